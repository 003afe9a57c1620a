"""Decides on what is published on brokers: whose it is, or whether it announces a device."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from paho.mqtt.client import topic_matches_sub

from airquilt.intake.devices import credentials, discovery
from airquilt.intake.devices.kind import Message
from airquilt.intake.devices.kinds import NAMES, kind_named
from airquilt.intake.devices.pace import RateLimit
from airquilt.intake.devices.receiver import MAX_BODY_BYTES, Delivery, Receiver
from airquilt.store import Store, devices, network
from airquilt.store.devices import Announced, Device
from airquilt.store.settings import load_settings

MESSAGES_PER_S, BURST = 50, 5000  # A sensor each, and a Smart Citizen Kit's backlog of three days.


class Publication(NamedTuple):
    broker: int
    topic: str
    body: bytes
    heard_ms: int
    retained: bool = False
    queued: bool = False


@cache
def _usual_topics() -> dict[str, re.Pattern[str]]:
    """By kind. The one group is the sender."""
    topics = {name: kind_named(name).topic for name in NAMES}
    return {
        name: re.compile(topic.replace("+", "[^/]+").format(sender=f"({credentials.SENDER})"))
        for name, topic in topics.items()
        if topic
    }


def _usual_filters() -> list[str]:
    return [*discovery.TOPICS, *(kind_named(name).topic.format(sender="+") for name in _usual_topics())]


class Publications:
    """It is `guarded` if its broker lets only enrolled devices write, each as `device_rules` says."""

    def __init__(self, store: Store, *, guarded: bool = False) -> None:
        self._store, self._receiver, self._guarded = store, Receiver(store), guarded
        self._limit = RateLimit(MESSAGES_PER_S, BURST)
        self._version: int | None = None
        self._announced: dict[tuple[int, str], list[Announced]] = {}  # By broker and origin.
        self._devices: list[Device] = []
        self._index()

    def refresh(self) -> bool:
        """Take up what other processes have stored. Returns whether there was news."""
        if (version := network.directory_version(self._store)) == self._version:
            return False
        self._devices, self._announced = [d for d in devices.listing(self._store) if d.key], {}
        for sensor in devices.announcements(self._store):
            if sensor.field:
                self._announced.setdefault((sensor.broker, sensor.origin), []).append(sensor)
        self._index()
        self._version = version
        return True

    def _index(self) -> None:
        self._by_sender = {(d.broker, d.kind, credentials.sender(d)): d for d in self._devices}
        self._awaiting = credentials.awaiting_id(self._devices) if self._guarded else {}
        self._elsewhere = [device for device in self._devices if device.topic]
        self._sensors: defaultdict[tuple[int, str], list[Announced]] = defaultdict(list)
        for sensors in self._announced.values():
            for sensor in sensors:
                if (sensor.broker, sensor.kind, sensor.sender) in self._by_sender and sensor.topic:
                    self._sensors[sensor.broker, sensor.topic].append(sensor)
        self._filters: dict[tuple[int, bool], set[str]] = {}

    def filters(self, broker: int, *, discover: bool) -> set[str]:
        """What to subscribe to. None overlaps a wider one, or a broker might deliver its messages twice."""
        if (broker, discover) not in self._filters:
            wide = _usual_filters() if discover else []
            there = [d for d in self._devices if d.broker == broker and (d.topic or not discover)]
            own = {*map(credentials.topic, there)} - {""}
            for device in there:
                if device.kind == "esphome" and not discover:
                    own.update(discovery.topics_of_esphome(credentials.sender(device)))
            wide += [topic for topic in own if re.search("[+#]", topic)]
            own |= {topic for on, topic in self._sensors if on == broker}
            narrow = {topic for topic in own if not any(topic_matches_sub(each, topic) for each in wide)}
            self._filters[broker, discover] = {*wide, *narrow}
        return self._filters[broker, discover]

    def handle(self, published: Sequence[Publication]) -> None:
        """If it raises, the same may be given again. Call it now and then, even with none."""
        configs = {each[:2]: each.body for each in published if _announces(each.topic)}
        self._announce(
            {key: discovery.announced_on(*key, body[:MAX_BODY_BYTES]) for key, body in configs.items()}
        )
        zone = load_settings(self._store).timezone if published else ""
        deliveries = []
        for each in published:
            for device, sensors in self._owners(each.broker, each.topic, each.heard_ms) if each.body else ():
                if len(each.body) > MAX_BODY_BYTES:
                    self._receiver.refuse(device, f"a message may have {MAX_BODY_BYTES // 2**10} KB")
                elif not self._limit.allows(device.node):
                    self._receiver.refuse(device, f"a device may publish {MESSAGES_PER_S} messages a second")
                else:
                    message = Message(each.body, each.topic, zone=zone)
                    deliveries.append(
                        Delivery(device, message, each.heard_ms, sensors, each.retained, each.queued)
                    )
        self._receiver.receive(deliveries)

    def _announce(self, found: dict[tuple[int, str], list[Announced]]) -> None:
        news = {
            key: sensors for key, sensors in found.items() if {*sensors} != {*self._announced.get(key, ())}
        }
        if news := news and self._within_limits(news):
            devices.announce(self._store, news, [sensor for sensors in news.values() for sensor in sensors])
            self._announced |= news
            self._index()

    def _within_limits(
        self, news: dict[tuple[int, str], list[Announced]]
    ) -> dict[tuple[int, str], list[Announced]]:
        """One ESPHome device, under its own prefix, must not use up the room of all."""
        held, admitted = Counter((broker, topic.split("/")[0]) for broker, topic in self._announced), {}
        room = devices.MAX_ANNOUNCED - len(self._announced)
        for (broker, topic), sensors in news.items():
            if (broker, topic) not in self._announced:
                prefix = topic.split("/")[0]
                if room <= 0 or (
                    prefix != discovery.PREFIX and held[broker, prefix] >= discovery.MAX_SENSORS
                ):
                    continue
                held[broker, prefix] += 1
                room -= 1
            admitted[broker, topic] = sensors
        return admitted

    def _owners(self, broker: int, topic: str, heard_ms: int) -> Iterator[tuple[Device, list[Announced]]]:
        """With the sensors that each has announced on this topic."""
        owners: defaultdict[Device, list[Announced]] = defaultdict(list)
        for sensor in self._sensors.get((broker, topic), ()):
            owners[self._by_sender[broker, sensor.kind, sensor.sender]].append(sensor)
        for device in self._elsewhere:
            if device.broker == broker and topic_matches_sub(device.topic, topic):
                owners.setdefault(device, [])
        for kind, pattern in _usual_topics().items():
            if found := pattern.fullmatch(topic):
                if owner := self._by_sender.get((broker, kind, found[1])) or self._learn_id(kind, found[1]):
                    owners.setdefault(owner, [])
                elif not owners and kind_named(kind).secret != "topic":
                    self._receiver.overhear(broker, kind, found[1], heard_ms)
        return iter(owners.items())

    def _learn_id(self, kind: str, sender: str) -> Device | None:
        """Only the login of the device that awaits its id can have written under one that no node has."""
        device = self._awaiting.get(kind)
        if not device or any(
            other.sender == sender for other in devices.listing(self._store)
        ):  # Just revoked.
            return None
        devices.route(self._store, device := device._replace(sender=sender))
        self.refresh()
        return device


def _announces(topic: str) -> bool:
    if not topic.endswith("/config") or "/airquilt_" in topic:  # Ours, of which there may be 100,000.
        return False
    return any(topic_matches_sub(each, topic) for each in discovery.TOPICS)
