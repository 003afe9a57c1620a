"""Reads and commits the messages of devices that have been let in. It owns no socket."""

import math
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import NamedTuple

from airquilt.core.times import DAY_MS, FUTURE_SLACK_MS
from airquilt.formats.plausibility import is_failed_read
from airquilt.intake.devices import discovery, fields, pace
from airquilt.intake.devices.directory import Directory
from airquilt.intake.devices.kind import Kind, Message, Unreadable, Value, document
from airquilt.intake.devices.kinds import kind_named
from airquilt.intake.writer import Reading, write
from airquilt.store import Store, arrivals, clock, devices
from airquilt.store.arrivals import REDATED_MS
from airquilt.store.devices import Announced, Device, Traffic
from airquilt_agent.protocol.quantities import Label, LabelError

MAX_BODY_BYTES = 256 * 2**10  # Some 3,000 readings of plain JSON. No firmware sends a twentieth of it.
TOO_LARGE = f"a message may have {MAX_BODY_BYTES // 2**10} KB"
MAX_KEPT_BYTES = 16 * 2**10
MAX_SENDER, MAX_PROBLEM = 64, 200
REFUSALS_EVERY_S = 1.0  # So that a flood of refused messages costs few commits.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)


class Delivery(NamedTuple):
    """A `retained` message was kept by the broker, and one that is `queued` waited there: their age is unknown."""

    device: Device
    message: Message
    heard_ms: int
    sensors: Sequence[Announced] = ()
    retained: bool = False
    queued: bool = False


class Outcome(NamedTuple):
    """How many values are now stored, as new or as repeats, and why the rest could not be read."""

    values: int = 0
    problem: str = ""


class Receiver:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._refusals: Counter[tuple[str, str]] = Counter()
        self._counted_s = -math.inf
        self._overheard: set[tuple[int, str, str]] = set()  # Those that are noted for that day.
        self._overheard_day = 0

    def refuse(self, device: Device, reason: str) -> None:
        self._refusals[device.name, reason] += 1

    def authenticate(self, directory: Directory, address: str, secret: str) -> Device | None:
        """If only one of the two is right, that tells which device was mistyped."""
        named, holder = directory.by_address.get(address), directory.by_password.get(secret)
        if named == holder:
            return named
        if named:
            self.refuse(named, "wrong password" if named.key else "revoked key")
        elif holder:
            self.refuse(holder, f"wrong user name or address; its own is {holder.address}")
        return None

    def overhear(self, broker: int, kind: str, sender: str, heard_ms: int) -> None:
        """Offer a device that no node stands for."""
        if heard_ms // DAY_MS != self._overheard_day:
            self._overheard, self._overheard_day = set(), heard_ms // DAY_MS
        if (broker, kind, sender) not in self._overheard and len(self._overheard) < devices.MAX_OVERHEARD:
            offer = Announced(broker, f"{kind} {sender}", "", kind, sender, sender, heard_ms=heard_ms)
            devices.overhear(self._store, offer)
            self._overheard.add((broker, kind, sender))

    def receive(self, deliveries: Sequence[Delivery]) -> list[Outcome | None]:
        """One commit for all. None is for a device that has just been revoked. Call it now and then, even with none."""
        store, outcomes = self._store, list[Outcome | None]()
        if not deliveries and not (self._refusals and time.monotonic() > self._counted_s + REFUSALS_EVERY_S):
            return outcomes
        record = clock.check(store)
        now_ms, readings = record.checked.wall_ms, list[Reading]()
        with store.writing():
            traffic = devices.traffic(store, {each.device.node for each in deliveries}, revoked=False)
            for delivery in deliveries:
                sent = traffic.get(delivery.device.node)
                outcomes.append(
                    self._take(delivery, sent, readings, believed=not record.doubt) if sent else None
                )
            write(store, readings, now_ms=now_ms)
            devices.save_traffic(store, traffic)
            arrivals.count_refusals(store, self._refusals, now_ms=now_ms)
            arrivals.count_traffic(store, messages=len(deliveries), readings=0, lag_s=None)
        self._refusals.clear()
        self._counted_s = time.monotonic()
        return outcomes

    def _is_own(self, delivery: Delivery, sent: Traffic, stated: str) -> bool:
        """A webhook carries many devices. A node with no id takes the first that no other node stands for."""
        device = delivery.device
        if not sent.sender and devices.take_sender(self._store, device, stated):
            sent.sender = stated
        if stated == sent.sender:
            return True
        self.overhear(device.broker, device.kind, stated, delivery.heard_ms)
        if not sent.sender:
            self.refuse(device, "only the devices of other nodes are heard so far")
        elif not sent.messages:  # Or one whose id was mistyped would wait for ever, with no word of why.
            self.refuse(device, f"only devices other than '{sent.sender}' are heard; check that id")
        return False

    def _take(self, delivery: Delivery, sent: Traffic, readings: list[Reading], *, believed: bool) -> Outcome:
        device, message, heard_ms = delivery[:3]
        kind = kind_named(device.kind)
        if (stated := _stated_sender(kind, message)) and not self._is_own(delivery, sent, stated):
            return Outcome()
        values, problem = _read(kind, delivery, sent)
        if delivery.retained:
            values = [value for value in values if value.time_ms]
        else:
            if sent.heard_ms and 0 <= sent.heard_ms - heard_ms < REDATED_MS:
                heard_ms = sent.heard_ms + 1  # Or the second of two in a millisecond would pass for a repeat.
            pace.note_arrival(sent, kind, heard_ms)
            sent.messages, sent.last_body = sent.messages + 1, message.body[:MAX_KEPT_BYTES]
            if believed and any((value.time_ms or 0) > heard_ms + FUTURE_SLACK_MS for value in values):
                problem = (
                    problem or "its time is in the future, so it is stored as undated; set the device's clock"
                )
            if problem:
                sent.unreadable += 1
                arrivals.set_aside(self._store, device.node, problem, sent.last_body, now_ms=heard_ms)
                devices.trim_kept(self._store, device.node)
            if not all(value.time_ms for value in values) and _is_repeat(sent, kind, message, heard_ms):
                return Outcome(len(values), problem)
        readings += _readings(device.node, values, heard_ms, dated=believed and not delivery.queued)
        return Outcome(len(values), problem)


def _stated_sender(kind: Kind, message: Message) -> str:
    with suppress(Unreadable, *MISSHAPEN):
        if kind.sender_at and not message.topic:
            stated: str = reduce(getitem, kind.sender_at, document(message)).lower()
            return stated if len(stated) <= MAX_SENDER and stated.isprintable() else ""
    return ""


def _read(kind: Kind, delivery: Delivery, sent: Traffic) -> tuple[list[Value], str]:
    """The values that are numbers, each with its label, and what was wrong with the rest."""
    message, values, problem = delivery.message, list[Value](), ""
    try:
        for value in discovery.read(message, delivery.sensors) if delivery.sensors else kind.read(message):
            if math.isnan(value.number):
                continue
            try:
                known = fields.understood(value, sent.memory.fields, mapped=kind.mapped)
            except Unreadable as error:
                known, problem = None, str(error)
            if known and known.label and not is_failed_read(known.label, known.number):
                values.append(known)
    except (Unreadable, LabelError) as error:
        problem = str(error)
    except MISSHAPEN:
        problem = f"it is not laid out as '{kind.title}' messages are"
    return values, "".join(filter(str.isprintable, problem[:MAX_PROBLEM]))


def _is_repeat(sent: Traffic, kind: Kind, message: Message, heard_ms: int) -> bool:
    """Of a message with no time. Without a counter in it, an equal one may be the next reading of steady air."""
    checksum, recent = zlib.crc32(message.body), sent.memory.recent
    key = checksum if kind.counts else zlib.crc32(message.topic.encode())
    before, before_ms = recent.get(key, (None, 0))
    if before == checksum and (kind.counts or heard_ms - before_ms < pace.repeat_window_ms(sent)):
        return True
    recent.pop(key, None)
    recent[key] = checksum, heard_ms
    if len(recent) > (pace.REMEMBERED if kind.counts else fields.MAX_FIELDS):
        del recent[next(iter(recent))]
    return False


def _readings(node: int, values: Iterable[Value], heard_ms: int, *, dated: bool) -> Iterator[Reading]:
    """A mean that its arrival dates has just ended."""
    together: dict[tuple[str, int | None, int, str], dict[Label, float]] = {}
    for value in values:
        assert value.label
        together.setdefault((value.channel, value.time_ms, value.period_ms, value.model), {})[value.label] = (
            value.number
        )
    for (channel, time_ms, period_ms, model), numbers in together.items():
        yield Reading(
            node, channel, time_ms or heard_ms - period_ms, period_ms, numbers, model, dated or bool(time_ms)
        )
