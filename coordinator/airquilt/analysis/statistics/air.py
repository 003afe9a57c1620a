"""A pollutant's figures against one set of limits."""

from collections.abc import Iterator, Sequence

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.limits import Limit, LimitSet
from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.analysis.statistics.completeness import US_OZONE_MEAN_CAPTURE, completeness
from airquilt.analysis.statistics.figures import Figure, capture, distribution, highest, mean_of
from airquilt.analysis.statistics.record import Record, Year, years_of
from airquilt.analysis.statistics.verdicts import Judgement, Outcome, Rule, judge

SEASON_MONTHS = 6
EIGHT_HOUR_QUANTITIES = ("o3", "co")


def air_figures(
    record: Record, quantity: str, limits: LimitSet, indicative: Bools, earlier: Sequence[Record] = ()
) -> list[Figure]:
    """Values are in the unit of the quantity's limits. `earlier` holds the whole years before, oldest first."""
    unit, years, before = limits.unit(quantity), years_of(record), [Year(each, each.span) for each in earlier]
    figures = [capture(record), Figure("mean", unit, mean_of(record))]
    for limit in limits.of(quantity):
        test = _Test(limit, limits, indicative)
        outcomes = [test.outcome(year) for year in before if limit.years > 1], list(map(test.outcome, years))
        figures += test.figures(record, judge(*outcomes, test.rule))
    figures += [*distribution(record, unit), Figure("max_day", unit, highest(record.daily))]
    if quantity in EIGHT_HOUR_QUANTITIES:
        figures.append(Figure("max_8h", unit, highest(record.eight_hourly)))
    return list({figure.statistic: figure for figure in figures}.values())


def without_hours(figures: Sequence[Figure], quantity: str, limits: LimitSet, daily: Bools) -> list[Figure]:
    """Sites that are `daily` keep only the figures and verdicts that daily means can give."""
    names = [judged_statistic(limit) for limit in limits.of(quantity) if limit.averaging == "day"]
    kept = "capture", "mean", "mean_3_years", "max_day", *names, *(f"{name}_3_years" for name in names)
    return [
        figure
        if figure.statistic in kept or figure.statistic.startswith("day_")
        else figure._replace(
            value=np.where(daily, np.nan, figure.value),
            verdict=None if figure.verdict is None else figure.verdict * ~daily,
        )
        for figure in figures
    ]


def judged_statistic(limit: Limit) -> str:
    """The one that carries the limit's verdict."""
    if limit.averaging in ("year", "season"):
        return "mean" if limit.averaging == "year" else "peak_season"
    if limit.averaging == "8h" and limit.quantity != "o3":  # CO has a limit for daily means too.
        return "periods_over" if limit.sampling == "8h apart" else "days_over_8h"
    return "hours_over" if limit.sampling == "hour" else "days_over"


class _Test:
    """One limit, applied to every site."""

    def __init__(self, limit: Limit, limits: LimitSet, indicative: Bools) -> None:
        self.limit, self.limits = limit, limits
        self.is_mean = limit.averaging in ("year", "season")
        self.may_be_sparse = indicative & (limits.indicative_capture is not None)

    @property
    def rule(self) -> Rule:
        limit = self.limit
        # The EU rounds a mean of counts as it does any figure, and the US does not.
        count_slack = 0.499 if limit.fewest_years == 1 else 0.001
        return Rule(
            limit.edge if limit.allowed is None else limit.allowed + count_slack,
            limit.years,
            limit.fewest_years,
            US_OZONE_MEAN_CAPTURE if limit.completeness == "ozone season" else 0,
        )

    def outcome(self, year: Year) -> Outcome:
        limit, samples = self.limit, year.record.samples(self.limit)
        counts = np.isfinite(samples).sum(axis=2)
        valid, possible = year.padded(counts) / samples.shape[2], len(year.whole.days) * samples.shape[2]
        complete, share = completeness(valid, year.months, limit.completeness, self.limits.capture)
        sparse = np.zeros(len(samples), np.bool_)
        if self.limits.indicative_capture:
            needed = self.limits.indicative_capture[not self.is_mean]
            # So little will do only if it is spread over the seasons.
            sparse = self.may_be_sparse & ~complete & completeness(valid, year.months, "quarters", needed)[0]
        counts = counts.sum(axis=1)
        if self.is_mean:
            value = self._mean(year.record)
            least = np.nansum(samples, axis=(1, 2)) / possible
        elif limit.allowed is None:
            value = _ranked(samples, self.limits.nth_highest(limit, counts))
            least = _ranked(samples, self.limits.nth_highest(limit, np.full(len(samples), possible)))
        else:
            least = self._count(samples)
            # The percentile exceeds exactly when the count reaches its rank.
            value = least + sparse * (limit.allowed + 1 - self.limits.nth_highest(limit, counts))
        return Outcome(year.whole, value, least, (complete | sparse) & np.isfinite(value), share)

    def _mean(self, record: Record) -> Floats:
        if self.limit.sampling == "year":
            return mean_of(record)
        daily = record.samples(self.limit)[..., 0]
        of_month = Year(record, record.span).months[:, None] == np.arange(12)
        totals, counts = np.nan_to_num(daily) @ of_month, np.isfinite(daily) @ (1.0 * of_month)
        days = of_month.sum(axis=0)
        if self.limit.sampling == "quarterly":
            quarters = ratio(*(each.reshape(-1, 4, 3).sum(axis=2) for each in (totals, counts)))
            means = ratio(np.nansum(quarters, axis=1), np.isfinite(quarters).sum(axis=1))
            return np.where(np.isnan(means), mean_of(record), means)
        # A season may run over the new year, as the southern summer does.
        of_season = (np.arange(12)[:, None] - np.arange(12)) % 12 < SEASON_MONTHS
        seen, whole = counts @ of_season, (days > 0) @ (1 * of_season) == SEASON_MONTHS
        return highest(
            ratio(totals @ of_season, seen * whole * (seen >= self.limits.capture * (days @ of_season)))
        )

    def _count(self, samples: Floats) -> Floats:
        over = self.limit.exceeded_by(samples).reshape(len(samples), -1)
        if self.limit.sampling == "8h apart":
            return np.array([_apart(np.flatnonzero(row).tolist()) for row in over], np.float64)
        return np.asarray(over.sum(axis=1), np.float64)

    def figures(self, record: Record, judged: Judgement) -> Iterator[Figure]:
        limit, name = self.limit, judged_statistic(self.limit)
        verdict, notes, over_years = judged
        if self.is_mean:
            yield Figure(name, limit.unit, self._mean(record), limit.level, verdict, notes=notes)
            yield Figure(f"{name}_3_years", limit.unit, over_years, limit.level)
            return
        samples = record.samples(limit)
        nth = self.limits.nth_highest(limit, np.isfinite(samples).sum(axis=(1, 2)))
        counted, allowed = name.split("_")[0], limit.allowed
        if allowed is None:  # What a year allows: the one that is asked about, or else a full one.
            whole = record.span.is_a_year & (record.counts.mean(axis=1) >= 24 * self.limits.capture)
            yearly = np.where(whole, nth - 1.0, self.limits.allowance(limit))
            yield Figure(name, counted, self._count(samples), yearly, verdict, limit.level, notes)
        else:
            yield Figure(name, counted, self._count(samples), allowed, verdict, limit.level, notes)
            yield Figure(f"{name}_3_years", counted, over_years, allowed, threshold=limit.level)
        if limit.sampling == "daily maximum":
            hours_over = limit.exceeded_by(record.flat).sum(axis=1, dtype=np.float64)
            yield Figure("hours_over", "hours", hours_over, threshold=limit.level)
        if limit.percentile or limit.nth:
            stem = "daily_max" if limit.sampling == "daily maximum" else limit.averaging
            name = f"{stem}_p{limit.percentile:g}" if limit.percentile else f"{stem}_{limit.nth}th_highest"
            yield Figure(
                name, limit.unit, _ranked(samples, nth), limit.level, verdict if allowed is None else None
            )
            if allowed is None:
                yield Figure(f"{name}_3_years", limit.unit, over_years, limit.level)


def _ranked(samples: Floats, nth: Ints) -> Floats:
    """Each site's nth highest, or NaN if it has fewer."""
    falling = np.sort(-samples.reshape(len(samples), -1), axis=1)
    found = -falling[np.arange(len(samples)), np.minimum(nth, falling.shape[1]) - 1]
    return np.where(nth <= falling.shape[1], found, np.nan)


def _apart(hours: list[int]) -> int:
    """The most 8-hour periods, among those that end in these hours, that do not overlap."""
    count, free_from = 0, 0
    for hour in hours:
        if hour >= free_from:
            count, free_from = count + 1, hour + 8
    return count
