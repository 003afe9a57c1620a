"""What a kind of device is declared with. A kind owns no socket, clock or store."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from airquilt.core.times import FOREVER_MS
from airquilt.formats.numbers import is_missing
from airquilt_agent.protocol.quantities import Label

EARLIEST_MS = 1_000_000_000_000  # September 2001. A clock that says less has never been set.
MAX_DEPTH = 4
GARBLED = math.inf


class Unreadable(Exception):
    """A message, or a part of it, that cannot be made sense of. It is kept and shown."""


class Message(NamedTuple):
    """`event` is from a post's query. `zone` is the network's, for a time that states none."""

    body: bytes
    topic: str = ""
    event: str = ""
    zone: str = "UTC"


class Value(NamedTuple):
    """One number, in the sender's unit. With no `time_ms`, its arrival dates it.

    Where names belong to the device, `channel` is that name, and `label` is None unless the message states it.
    """

    channel: str
    label: Label | None
    number: float
    time_ms: int | None = None
    model: str = ""
    period_ms: int = 0


class Step(NamedTuple):
    """What to do, and what to type. Both may name the parts of a device's setup, such as {host} or {password}."""

    text: str
    code: str = ""


@dataclass(frozen=True)
class Kind:
    """`read` gives all the values that it can before it raises. `pace_s` stands until the device shows its own."""

    title: str
    read: Callable[[Message], Iterable[Value]]
    pace_s: int
    post_steps: tuple[Step, ...] = ()
    publish_steps: tuple[Step, ...] = ()
    topic: str = ""  # With {sender} for the id that it goes by.
    announces_on: str = ""  # The topic of its discovery messages, in the same form.
    also_publishes: bool = False  # Whether its firmware has other topics, whose messages are no mistake.
    sender_is: str = ""  # What its maker calls that id, if we cannot choose it.
    sender_at: tuple[str, ...] = ()  # Where a post states it, if one address hears many devices.
    secret: Literal["password", "path", "topic"] = "password"  # Where the device can carry one.
    tls: bool = False  # Whether all such devices can check our certificate.
    mapped: bool = False  # Whether names and units are the device's own, for the operator to map.
    indoors: bytes = b""  # A pattern that shows in the messages of one that says it is indoors.
    counts: bool = False  # Whether a counter makes each message differ, so that an equal one is a repeat.


def document(message: Message) -> Any:
    try:
        return json.loads(message.body)
    except (ValueError, RecursionError):
        raise Unreadable("it is not JSON") from None


def number(given: object) -> float:
    """NaN for anything but a finite number, which may be written as text."""
    if isinstance(given, int | float | str) and not isinstance(given, bool):
        with suppress(ValueError, OverflowError):
            return value if math.isfinite(value := float(given)) else math.nan
    return math.nan


def measured(given: object) -> float:
    """As `number`, but GARBLED for text that is neither a number nor a mark for a missing one."""
    is_text = isinstance(given, str) and not is_missing(given)
    return GARBLED if math.isnan(value := number(given)) and is_text else value


def named(
    fields: Mapping[str, Any],
    labels: Mapping[str, Label],
    channel: str,
    time_ms: int | None = None,
    model: str = "",
) -> Iterator[Value]:
    """Those of the fields that have a label."""
    return (
        Value(channel, label, measured(fields[key]), time_ms, model)
        for key, label in labels.items()
        if key in fields
    )


def leaves(tree: Any, prefix: str = "", depth: int = MAX_DEPTH) -> Iterator[tuple[str, float]]:
    """Each number in nested objects and lists, under a name such as `air.pm25`."""
    for key, given in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if not isinstance(given, dict | list):
            yield f"{prefix}{key}", measured(given)
        elif depth > 1:
            yield from leaves(given, f"{prefix}{key}.", depth - 1)


def decoded(tree: Any, received: object, remedy: str) -> Iterator[Value]:
    """Return the values that a LoRaWAN server has made of an uplink's bytes."""
    if not tree:
        raise Unreadable(f"it holds only bytes; {remedy}")
    time_ms = clock_ms(received)
    return (Value(name, None, value, time_ms) for name, value in leaves(tree))


def stated_ms(given: object, zone: str = "UTC") -> int:
    """An ISO time, or Unix seconds or milliseconds."""
    time_ms = unix if (unix := number(given)) >= EARLIEST_MS else 1000 * unix
    if isinstance(given, str) and math.isnan(unix):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(given.upper())
            time_ms = (
                1000 * moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).astimezone(UTC).timestamp()
            )
    if not EARLIEST_MS <= time_ms < FOREVER_MS:
        raise Unreadable(f"{str(given)[:40]!r} is not a time since 2001; write it like 2026-03-01T14:00:00Z")
    return round(time_ms)


def clock_ms(given: object) -> int | None:
    """The second that a device sent at, or None if its clock is unset."""
    try:
        return stated_ms(given) // 1000 * 1000
    except Unreadable:
        return None
