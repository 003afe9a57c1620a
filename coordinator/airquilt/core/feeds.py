"""What is kept of a feed: what the operator asked for, the stations that it has found, and how it is doing."""

import math
from typing import Annotated

from msgspec import Meta, Struct

from airquilt_agent.protocol.ranges import Ranges

KM_PER_DEGREE = 111.195

Latitude = Annotated[float, Meta(ge=-90, le=90)]
Longitude = Annotated[float, Meta(ge=-180, le=180)]


class Circle(Struct, frozen=True):
    lat: float
    lon: float
    radius_km: float

    def km_to(self, lat: float, lon: float) -> float:
        """From its centre, and right within a city."""
        east = ((lon - self.lon + 180) % 360 - 180) * math.cos(math.radians((lat + self.lat) / 2))
        return KM_PER_DEGREE * math.hypot(lat - self.lat, east)

    def holds(self, lat: float, lon: float) -> bool:
        return self.km_to(lat, lon) <= self.radius_km


class Sensor(Struct, frozen=True, order=True):
    """What a service gives history for, one at a time. `kind` is in the service's own words."""

    id: str
    kind: str = ""


class Station(Struct, frozen=True):
    """`credit` names those behind the service who ask for it."""

    id: str
    name: str
    lat: float
    lon: float
    sensors: tuple[Sensor, ...]
    reference: bool = False
    credit: str = ""


class FeedSettings(Struct, frozen=True):
    """`url` is a stand-in's, `days` the history to fetch, and `points` the most to spend in a month."""

    area: Circle
    days: int
    points: int
    url: str
    added_ms: int


class FeedStatus(Struct):
    """`followed` has the periods that polls have covered, and `waiting` counts requests for history still to make."""

    listed_ms: int = 0
    available: int = 0
    tried_ms: int = 0
    next_ms: int = 0
    succeeded_ms: int = 0
    newest_ms: int = 0
    problem: str = ""
    lasting: bool = False
    failing_since_ms: int = 0
    failed_ms: int = 0
    barred_until_ms: int = 0
    history_problem: str = ""
    waiting: int = 0
    followed: Ranges = []
