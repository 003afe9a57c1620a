"""Decides on what is published by MQTT: whether its sender may, and whose readings or announcement it is."""

from collections.abc import Sequence
from typing import NamedTuple

from paho.mqtt.client import topic_matches_sub

from airquilt.intake.devices import credentials, discovery
from airquilt.intake.devices.directory import Directory, usual_sender
from airquilt.intake.devices.kind import Message
from airquilt.intake.devices.kinds import kind_named
from airquilt.intake.devices.logins import Login, Verdict
from airquilt.intake.devices.pace import RateLimit
from airquilt.intake.devices.receiver import MAX_BODY_BYTES, TOO_LARGE, Delivery, Receiver
from airquilt.store import Store, devices
from airquilt.store.devices import OWN_BROKER, Device
from airquilt.store.settings import load_settings

MESSAGES_PER_S, BURST = 50, 5000  # A sensor each, and a Smart Citizen Kit's backlog of three days.


class Publication(NamedTuple):
    """It has no `login` if it comes from the operator's broker, which has decided who may write."""

    broker: int
    topic: str
    body: bytes
    heard_ms: int
    retained: bool = False
    queued: bool = False
    login: Login | None = None


class Publications:
    def __init__(self, store: Store) -> None:
        self._store, self._receiver, self.directory = store, Receiver(store), Directory(store)
        self._limit = RateLimit(MESSAGES_PER_S, BURST)

    def handle(self, published: Sequence[Publication]) -> list[Verdict]:
        """One commit for all. If it raises, they may be given again. Call it now and then, even with none."""
        self.directory.refresh()
        verdicts = [self._admit(each, each.login) if each.login else Verdict.TAKEN for each in published]
        admitted = {at: each for at, each in enumerate(published) if verdicts[at] == Verdict.TAKEN}
        self.directory.announce(
            (each.broker, each.topic, each.body[:MAX_BODY_BYTES])
            for each in admitted.values()
            if discovery.announces(each.topic)
        )
        zone, deliveries = load_settings(self._store).timezone if admitted else "", {}
        for at, each in admitted.items():
            owners = self.directory.owners(each.broker, each.topic) if each.body else {}
            if each.body and not owners:
                self._offer(each)
            for device, sensors in owners.items():
                counted = each.login and each.login.address == device.address
                if not counted and self._is_over_limit(device, each):
                    verdicts[at] = Verdict.OVER_LIMIT
                else:
                    message = Message(each.body, each.topic, zone=zone)
                    deliveries[at, device] = Delivery(
                        device, message, each.heard_ms, sensors, each.retained, each.queued
                    )
        for (at, _), outcome in zip(deliveries, self._receiver.receive([*deliveries.values()]), strict=True):
            verdicts[at] = Verdict.UNKNOWN if outcome is None else verdicts[at]
        return verdicts

    def _admit(self, each: Publication, login: Login) -> Verdict:
        if login.local and login.address not in self.directory.by_address:
            return Verdict.TAKEN
        if not login.address:
            return self._admit_kit(each)
        if not (device := self._receiver.authenticate(self.directory, login.address, login.secret)):
            return Verdict.UNKNOWN
        if device.broker != OWN_BROKER or not (writable := credentials.writable(device)):
            if login.local:
                return Verdict.TAKEN
            self._receiver.refuse(
                device, "it connects to the coordinator by MQTT, and was not enrolled for that"
            )
            return Verdict.UNKNOWN
        if self._is_over_limit(device, each):
            return Verdict.OVER_LIMIT
        if not each.topic or any(topic_matches_sub(own, each.topic) for own in writable):
            return Verdict.TAKEN
        kind, sender = kind_named(device.kind), usual_sender(each.topic)
        if sender and sender[0] == device.kind and kind.sender_is and self._learn_id(device, each, sender[1]):
            return Verdict.TAKEN
        if kind.also_publishes and not sender and not self.directory.owners(each.broker, each.topic):
            return Verdict.IGNORED
        self._receiver.refuse(device, f"it publishes on another topic than {writable[0]}; check its id")
        self._offer(each)
        return Verdict.FORBIDDEN

    def _admit_kit(self, each: Publication) -> Verdict:
        """A client with no login may write only where the topic itself is the secret."""
        owners = self.directory.owners(each.broker, each.topic)
        guarded = [device for device in owners if kind_named(device.kind).secret != "topic"]
        for device in guarded:
            self._receiver.refuse(device, "it publishes with no user name and password")
        return Verdict.TAKEN if not each.topic or (owners and not guarded) else Verdict.FORBIDDEN

    def _learn_id(self, device: Device, each: Publication, sender: str) -> bool:
        """A device whose firmware fixes its id takes the one that it first publishes under, if that is free."""
        if device.sender or device.topic or self.directory.owners(each.broker, each.topic):
            return False
        return devices.take_sender(self._store, device, sender) and self.directory.refresh()

    def _offer(self, each: Publication) -> None:
        if (sender := usual_sender(each.topic)) and kind_named(sender[0]).secret != "topic":
            self._receiver.overhear(each.broker, *sender, each.heard_ms)

    def _is_over_limit(self, device: Device, each: Publication) -> bool:
        """What a broker has queued comes all at once, through no fault of the device."""
        if len(each.body) > MAX_BODY_BYTES:
            self._receiver.refuse(device, TOO_LARGE)
        elif not (each.queued or self._limit.allows(device.node)):
            self._receiver.refuse(device, f"a device may publish {MESSAGES_PER_S} messages a second")
        else:
            return False
        return True
