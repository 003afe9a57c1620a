"""The cycle's results that hold no arrays. They stand apart from their makers, which are slow to import."""

from typing import Literal, TypedDict

from msgspec import Struct, field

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
    basis: str = ""  # The weakest of its pollutants'.
    lacks: tuple[str, ...] = ()  # Pollutants that it measures now, with too few hours to count.


class SiteIndices(Result):
    """The AQI of one hour, for each node at the site where it then was."""

    kind = "sites"
    hour_ms: int
    standard: str
    deployments: dict[int, SiteIndex]


class ControlChart(Struct):
    """Each list has an item an hour. `level` is the median site's worst pollutant, as a multiple of its limit."""

    t2: Numbers
    t2_limit: Numbers
    q: Numbers
    q_limit: Numbers
    unusual: list[bool]
    cluster: list[int]
    level: Numbers = []


class PeakValue(Struct):
    """A site's value in an event's peak hour, where `usual` is the median site's.

    With no site it is the median site's value, and `usual` is what that reads at this hour of the day.
    """

    site: str | None
    node: str | None
    quantity: str
    value: float | None
    usual: float | None
    unit: str
    direction: Literal["high", "low"]


class UnusualEvent(Struct):
    """A run of unusual hours, with the share that each site and quantity contributed.

    `peak_ratio` is its worst hour as a multiple of the limit, and `severity` the sum of all its hours' multiples.
    """

    start_ms: int
    end_ms: int
    peak_ms: int
    hours: int
    statistic: str
    severity: float | None
    sites: dict[str, float | None]
    quantities: dict[str, float | None]
    peak_ratio: float | None = None
    values: list[PeakValue] = []


class DailyPattern(Struct):
    """A cluster of hours. `usual_hours` are those in which it is clearly more common than overall."""

    description: str
    share: float | None
    by_hour: Numbers
    by_weekday: Numbers
    usual_hours: list[int] = []
    season: str = ""


class Mark(Struct):
    quantity: str
    direction: Literal["high", "low"]
    value: float | None
    unit: str


class KindOfDay(Struct):
    """A cluster of days. `course` has each quantity at the 24 local hours; `leading` is highest at `peak_hour`."""

    days: int
    share: float | None
    marks: list[Mark]
    season: str
    leading: str
    peak_hour: int
    course: dict[str, Numbers]
    dates: list[str]


class Patterns(Result):
    """The control chart, its events from the worst down, and the clusters of days and of hours, in `timezone`.

    It was made from `quantities`. `choices` are all that the period has, if some were chosen.
    """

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
    quantities: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    days: list[KindOfDay] = field(default_factory=list)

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
