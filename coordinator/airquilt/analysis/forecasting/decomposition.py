"""A series is decomposed into its level and its daily cycle, which give the features of a forecast."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from airquilt.analysis.forecasting.tables import (
    DAY,
    Rows,
    abs_changes,
    daily_profile,
    day_before,
    day_mean,
    earlier,
    ewma,
    held,
    mean_change,
)
from airquilt.analysis.model import Bools, Floats

LAGS = (1, 2, 3, 6, 12)
FAST_HOURS = 4
SLOW_HOURS = 240
CYCLE_DAYS = 10
RECENT_CYCLE_DAYS = 3
CYCLE_PRIOR_DAYS = 0.3  # One day's pattern is partly chance.
# In the baseline, most of the usual cycle recurs, and half of a departure fades within hours.
CYCLE_SHARE = 0.9
REVERSION_SHARE = 0.5
REVERSION_HOURS = 8

# Each horizon has a baseline change as (row,), and features as (feature, row) that may improve it.
Regressors = Iterator[tuple[Floats, Floats]]


class Decomposition(NamedTuple):
    """All tables are (time, site). `now` has the gaps filled, and `scale` is the mean hourly change.

    A site's first day can only be decomposed once it is over, so until then its features are 0.
    """

    values: Floats
    now: Floats
    scale: Floats
    days: Floats  # How many the site has had readings for.
    ready: Bools
    level: Floats
    fast: Floats  # The level's means over hours, a day, and many days.
    day: Floats
    slow: Floats
    cycle: Floats
    recent_cycle: Floats
    expected: Floats  # The cycle as it was known a day earlier.

    @classmethod
    def of(cls, values: Floats, changes: Floats | None = None) -> Self:
        """`changes` are the `abs_changes`, which a block of sites must take from the whole table."""
        scale = mean_change(abs_changes(values) if changes is None else changes)
        days = np.maximum(np.isfinite(values).cumsum(axis=0) / DAY, 1)
        hours, sites = np.arange(len(values))[:, None], np.arange(values.shape[1])
        first_day_end = np.isfinite(values).argmax(axis=0) + DAY - 1
        ready = hours >= first_day_end

        day = day_mean(values)
        day = np.where(ready, day, day[first_day_end.clip(max=len(day) - 1), sites])
        cycle = daily_profile(values - day, CYCLE_DAYS, CYCLE_PRIOR_DAYS)
        recent_cycle = daily_profile(values - day, RECENT_CYCLE_DAYS, CYCLE_PRIOR_DAYS)
        expected = np.where(hours > first_day_end, earlier(cycle, DAY), cycle)

        level = values - expected
        fast, slow = ewma(level, FAST_HOURS), ewma(level, SLOW_HOURS)
        level = np.where(hours > first_day_end - DAY, held(level), day)
        now = np.where(ready, level + expected, held(values))
        return cls(values, now, scale, days, ready, level, fast, day, slow, cycle, recent_cycle, expected)

    def departures(self) -> list[Floats]:
        """Return how far the level is above its means over hours, a day, and many days."""
        return [(self.level - mean) * self.ready for mean in (self.fast, self.day, self.slow)]

    def departure(self, rows: Rows) -> Floats:
        """Return how far the level is above its mean over many days."""
        return np.where(self.ready[rows], rows.of(self.level) - rows.of(self.slow), 0)

    def regressors(self, rows: Rows, horizons: Sequence[int]) -> Regressors:
        state = self._state(rows)
        for horizon in horizons:
            baseline, terms = self._horizon_terms(rows, horizon)
            yield baseline, np.vstack([state, terms])

    def _state(self, rows: Rows) -> Floats:
        """Return the features of every horizon, as (feature, row). None depends on where zero is."""
        level, yesterday = rows.of(self.level), rows.of(self.level, -DAY)
        features = [
            *(level - rows.of(mean) for mean in (self.fast, self.day, self.slow)),
            *(level - rows.of(self.level, -lag) for lag in LAGS),
            yesterday - rows.of(self.day, -DAY),
            yesterday - rows.of(self.level, -DAY - 1),
            rows.of(self.expected) - rows.of(self.expected, -1),
            rows.of(self.expected),
        ]
        return np.where(self.ready[rows], features, 0)

    def _horizon_terms(self, rows: Rows, horizon: int) -> tuple[Floats, Floats]:
        """Return the baseline change, and features of how the same hours went on earlier days."""
        back, ready, expected = day_before(horizon), self.ready[rows], rows.of(self.expected)
        usual = rows.of(self.cycle, back)
        level = rows.of(self.level)
        reversion = (rows.of(self.day) + rows.of(self.slow)) / 2 - level
        baseline = (
            CYCLE_SHARE * (usual - expected)
            - REVERSION_SHARE * np.expm1(-horizon / REVERSION_HOURS) * reversion
        )
        features = [
            usual - expected,
            rows.of(self.recent_cycle, back) - usual,
            rows.of(self.recent_cycle, -DAY) - expected,
            rows.of(self.level, back) - rows.of(self.level, -DAY),
            (rows.of(self.cycle, back - 1) + rows.of(self.cycle, day_before(horizon + 1))) / 2 - usual,
        ]
        return baseline * ready, np.where(ready, features, 0)
