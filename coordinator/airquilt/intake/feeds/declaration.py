"""What a feed declares. `polling` does the rest."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from airquilt.core.feed_kinds import FeedKind
from airquilt.core.feeds import Circle, Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS
from airquilt.formats.plausibility import is_failed_read
from airquilt.intake.devices.kind import number
from airquilt.intake.feeds.client import Client, RateLimit
from airquilt.store.weather import WeatherValue
from airquilt_agent.protocol.quantities import Label

MINUTE_MS = 60_000


class Measured(NamedTuple):
    """A reading of the station with that id. NaN is a value that the service has withdrawn."""

    station: str
    channel: str
    start_ms: int
    period_ms: int
    values: Mapping[Label, float]
    model: str = ""


Found = Station | Measured | WeatherValue


class History(NamedTuple):
    """`fetch` gets whole `step_ms`, at most `span_ms` at once, and none before it has been over for `lag_ms`.

    Until a period has been over for `late_ms`, an empty reply may mean that it is not published yet.
    """

    fetch: Callable[[Client, Station, Sensor, Period], Iterable[Found]]
    usual_days: int
    span_ms: int
    step_ms: int = HOUR_MS
    lag_ms: int = 0
    late_ms: int = 0


class Latest(NamedTuple):
    """One request for what is new in the whole area. `covers` gives the period that a poll at that time stands for."""

    fetch: Callable[[Client, Circle, Sequence[Station]], Iterable[Found]]
    covers: Callable[[int], Period]


class Service(Struct):
    """What the operator is told of a feed."""

    kind: FeedKind
    title: str
    gives: str
    credit: str
    terms: str
    link: str
    key: Literal["none", "optional", "needed"]
    key_link: str


class Feed(Service):
    limits: Sequence[RateLimit]
    every_ms: int
    quiet_ms: int  # With nothing newer than this, it counts as down.
    stations: Callable[[Client, Circle], Iterable[Station]]
    history: History
    latest: Latest | None = None
    revised_ms: tuple[int, int] = (0, 0)  # How much history is read again at each poll, and once a day.
    points_per_station: int = 0  # What one costs at each poll.
    has_nodes: bool = True
    relays: bool = False  # Its stations' own sources must be credited too.


def utc_ms(moment: datetime) -> int:
    """One with no offset is in UTC."""
    return round(1000 * (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def its_hour(at_ms: int) -> Period:
    return Period(start_ms := at_ms - at_ms % HOUR_MS, start_ms + HOUR_MS)


def numbers(labels: Mapping[str, Label], cells: Iterable[tuple[str, object]]) -> dict[Label, float]:
    """Return those of a row's named cells that have a label and hold a measurement."""
    values = ((labels[name], number(cell)) for name, cell in cells if name in labels)
    return {
        label: value for label, value in values if math.isfinite(value) and not is_failed_read(label, value)
    }
