"""Which devices are heard on which topics, by their enrolment and by what they have announced."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from paho.mqtt.client import topic_matches_sub

from airquilt.intake.devices import credentials, discovery
from airquilt.intake.devices.kinds import NAMES, kind_named
from airquilt.store import Store, devices, network
from airquilt.store.devices import Announced, Device

Origin = tuple[int, str]  # A broker, and the topic of a discovery message.


@cache
def _usual_topics() -> dict[str, re.Pattern[str]]:
    """By kind. The one group is the sender."""
    topics = {name: kind_named(name).topic for name in NAMES}
    return {
        name: re.compile(topic.replace("+", "[^/]+").format(sender=f"({credentials.SENDER})"))
        for name, topic in topics.items()
        if topic
    }


def usual_sender(topic: str) -> tuple[str, str] | None:
    """Return the kind and the id of the device that would publish its readings on this topic."""
    matches = ((kind, pattern.fullmatch(topic)) for kind, pattern in _usual_topics().items())
    return next(((kind, found[1]) for kind, found in matches if found), None)


class Directory:
    """It is kept in memory, and `refresh` takes up what other processes have stored."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version: int | None = None
        self._announced: dict[Origin, list[Announced]] = {}
        self.by_address: dict[str, Device] = {}
        self.by_password: dict[str, Device] = {}
        self.refresh()

    def refresh(self) -> bool:
        """Return whether there was news."""
        if (version := network.directory_version(self._store)) == self._version:
            return False
        self.by_address = {device.address: device for device in devices.listing(self._store)}
        self._devices = [device for device in self.by_address.values() if device.key]
        self.by_password = {credentials.password(device): device for device in self._devices}
        self._by_sender = {(d.broker, d.kind, credentials.sender(d)): d for d in self._devices}
        self._elsewhere = [device for device in self._devices if device.topic]
        self._announced = {}
        for sensor in devices.announcements(self._store):
            if sensor.field:
                self._announced.setdefault((sensor.broker, sensor.origin), []).append(sensor)
        self._index_sensors()
        self._version = version
        return True

    def _index_sensors(self) -> None:
        self._sensors: defaultdict[tuple[int, str], list[Announced]] = defaultdict(list)
        for sensors in self._announced.values():
            for sensor in sensors:
                if (sensor.broker, sensor.kind, sensor.sender) in self._by_sender and sensor.topic:
                    self._sensors[sensor.broker, sensor.topic].append(sensor)
        self._filters: dict[tuple[int, bool], set[str]] = {}

    def owners(self, broker: int, topic: str) -> dict[Device, list[Announced]]:
        """Return the devices whose readings are on this topic, with the sensors that each has announced there."""
        owners: dict[Device, list[Announced]] = {}
        for sensor in self._sensors.get((broker, topic), ()):
            owners.setdefault(self._by_sender[broker, sensor.kind, sensor.sender], []).append(sensor)
        for device in self._elsewhere:
            if device.broker == broker and topic_matches_sub(device.topic, topic):
                owners.setdefault(device, [])
        if (sender := usual_sender(topic)) and (owner := self._by_sender.get((broker, *sender))):
            owners.setdefault(owner, [])
        return owners

    def filters(self, broker: int, *, discover: bool) -> set[str]:
        """Return what to subscribe to. None overlaps a wider one, or a broker might deliver its messages twice."""
        if (broker, discover) not in self._filters:
            usual = (kind_named(name).topic.format(sender="+") for name in _usual_topics())
            wide = [*discovery.TOPICS, *usual] if discover else []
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

    def announce(self, messages: Iterable[tuple[int, str, bytes]]) -> None:
        """Store what is new in these discovery messages, each a broker, a topic and a body."""
        found = {
            (broker, topic): discovery.announced_on(broker, topic, body) for broker, topic, body in messages
        }
        news = {
            key: sensors for key, sensors in found.items() if {*sensors} != {*self._announced.get(key, ())}
        }
        if news := news and self._within_limits(news):
            devices.announce(self._store, news, [sensor for sensors in news.values() for sensor in sensors])
            self._announced |= news
            self._index_sensors()

    def _within_limits(self, news: dict[Origin, list[Announced]]) -> dict[Origin, list[Announced]]:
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
