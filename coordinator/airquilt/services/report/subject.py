"""What the report knows of one quantity."""

from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

from airquilt.analysis.history.averages import network_mean
from airquilt.analysis.limits import Limit
from airquilt.analysis.model import Floats, Times
from airquilt.analysis.statistics.air import judged_statistic
from airquilt.formats.report.charts import Threshold
from airquilt.formats.wording import amount, count, name_of
from airquilt.services.history.mean_map import MeanMap
from airquilt.services.history.summary import Summary
from airquilt.services.statistics.rows import StatisticRow
from airquilt.services.statistics.scope import Scope
from airquilt.services.statistics.sites import Assessed
from airquilt_agent.protocol.quantities import POLLUTANTS, Label, conversion

COMPARABLE = 0.75  # Of the best capture. The mean of a site with less may be that of another season.


class Subject:
    """It keeps the figures of the outdoor sites, and lets the hours go."""

    def __init__(self, scope: Scope, assessed: Assessed) -> None:
        measured = assessed.measured
        self.scope, self.quantity, self.unit = scope, measured.quantity, measured.unit
        self.name, outdoor = name_of(measured.quantity), ~measured.sites.indoor
        self.sites, self.uncorrected = (
            measured.sites.select(outdoor),
            int(measured.uncorrected[outdoor].sum()),
        )
        self.is_air, self.limits = self.quantity in POLLUTANTS, scope.limits.of(self.quantity)
        self.annual, self.day_limit = (
            scope.limits.limit(self.quantity, "year"),
            scope.limits.for_days(self.quantity),
        )
        self.rows: defaultdict[str, dict[str, StatisticRow]] = defaultdict(dict)
        names = set(self.sites.ids)
        for row in assessed.rows:
            if row.station in names:
                self.rows[row.statistic][row.station] = row
        self.hours = int(measured.record.counts[outdoor].sum())
        self.days: Times = np.array(scope.span.days).astype("datetime64[D]")
        self.has_readings = measured.record.counts[outdoor].any(axis=0)
        # What turns the unit of maps and summaries into the limits' own.
        self.factor = (
            1 / conversion(Label(self.quantity, self.unit), scope.limits.reference_c)[0]
            if self.is_air
            else 1.0
        )
        self.daily: Floats | None = None
        if self.day_limit:
            self.daily = network_mean(
                measured.record.samples(self.day_limit)[outdoor].max(axis=2).T, self.quantity
            )
        self.summary: Summary | None = None
        self.map: MeanMap | None = None

    def values(self, statistic: str) -> dict[str, float]:
        """Return a statistic by site, from the highest."""
        known = {name: row.value for name, row in self.rows[statistic].items() if row.value is not None}
        return dict(sorted(known.items(), key=lambda item: -item[1]))

    @cached_property
    def full(self) -> set[str]:
        """The sites whose records can be compared."""
        captures = self.values("capture")
        least = COMPARABLE * max(captures.values(), default=0)
        ample = {name for name, capture in captures.items() if capture >= least}
        return ample - {*self.rows["estimated_mean"]} or ample

    def comparable(self, statistic: str) -> dict[str, float]:
        return {name: value for name, value in self.values(statistic).items() if name in self.full}

    def verdicts(self, statistic: str) -> Counter[str]:
        return Counter(row.verdict for row in self.rows[statistic].values() if row.verdict)

    def tally(self, limit: Limit) -> Counter[str]:
        return self.verdicts(judged_statistic(limit))

    @cached_property
    def exceeded(self) -> list[Limit]:
        """The limits that any site exceeded, the most widely exceeded first."""
        sites = {limit: self.tally(limit)["exceeded"] for limit in self.limits}
        return sorted(filter(sites.get, sites), key=lambda limit: -sites[limit])

    def threshold(self, limit: Limit | None) -> Threshold | None:
        limits = self.scope.limits
        return limit and Threshold(limit.level, f"{limits.short_title} {limits.noun}: {limit.level:g}")

    def mapped_amount(self, value: float | None) -> str:
        """Write a value of a map or a summary in the limits' unit."""
        return self.amount(value and self.factor * value)

    def amount(self, value: float | None) -> str:
        return amount(None if value is None else float(value), self.unit)

    def spread(self, statistic: str) -> str:
        """Write a range like "from 23 µg/m³ at A to 51 µg/m³ at B"."""
        (top, most), *rest = self.comparable(statistic).items()
        if not rest:
            return f"{self.amount(most)} at {site(top)}"
        return f"from {self.amount(rest[-1][1])} at {site(rest[-1][0])} to {self.amount(most)} at {site(top)}"


def site(name: str) -> str:
    """A bare code would be taken for one of the sentence's numbers."""
    return f"site {name}" if name[:1].isdigit() else name


def share_of_sites(part: int, whole: int, noun: str = "site") -> str:
    if part == whole:
        return (
            f"the one {noun}" if whole == 1 else f"both {noun}s" if whole == 2 else f"all {whole:,} {noun}s"
        )
    return f"{f'{part:,}' if part else 'none'} of {count(whole, noun)}"
