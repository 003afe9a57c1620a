"""The cycle's results that hold no arrays. They stand apart from their makers, which are slow to import."""

from typing import TypedDict

from msgspec import Struct

from airquilt.core.rows import Numbers
from airquilt.store.results import Result


class SiteIndex(Struct):
    """`unconfirmed` is whether the AQI rests on values that may be a local event or a fault."""

    node: str
    site: str
    indoor: bool
    aqi: int
    category: str
    dominant: str
    partial: bool = False
    unconfirmed: bool = False


class SiteIndices(Result):
    """The AQI of one hour, for each node at the site where it then was."""

    kind = "sites"
    hour_ms: int
    standard: str
    deployments: dict[int, SiteIndex]


class ControlChart(Struct):
    """Each list has an item an hour."""

    t2: Numbers
    t2_limit: Numbers
    q: Numbers
    q_limit: Numbers
    unusual: list[bool]
    cluster: list[int]


class UnusualEvent(Struct):
    """A run of unusual hours, with the share that each site and quantity contributed."""

    start_ms: int
    end_ms: int
    peak_ms: int
    hours: int
    statistic: str
    severity: float | None
    sites: dict[str, float | None]
    quantities: dict[str, float | None]


class DailyPattern(Struct):
    description: str
    share: float | None
    by_hour: Numbers
    by_weekday: Numbers


class Patterns(Result):
    """The control chart, the events on it, and the clusters of hours, which are told in `timezone`."""

    kind = "patterns"
    method: str
    first_ms: int
    hour_ms: int
    ranks: dict[str, int]
    explained: float | None
    chart: ControlChart
    events: list[UnusualEvent]
    patterns: list[DailyPattern]
    timezone: str | None = None

    @property
    def variant(self) -> str:
        return self.method


class SkillRow(TypedDict):
    """How recent forecasts fared against "same as now". A row with no site is for the network."""

    quantity: str
    site: str | None
    horizon: int
    rmse: float | None
    same_as_now_rmse: float | None
    ratio: float | None
    unit: str


class Skill(Result):
    kind = "skill"
    method: str
    rows: list[SkillRow]


class TrendRow(TypedDict):
    site: str
    quantity: str
    per_year: float | None
    own_per_year: float | None
    unit: str
    years: float | None
    neighbours: str
    note: str


class Trends(Result):
    """Gases are in µg/m³ at the reference temperature of `standard`."""

    kind = "trends"
    standard: str
    rows: list[TrendRow]
