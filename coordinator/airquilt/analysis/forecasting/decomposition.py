"""A series is decomposed into its level and its daily cycle, which give the features of a forecast."""

from collections.abc import Iterator, Sequence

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
from airquilt.analysis.model import Floats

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


class Decomposition:
    """All tables are (time, site). `now` has the gaps filled, and `scale` is the mean hourly change.

    A site's first day can only be decomposed once it is over, so until then its features are 0.
    """

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.scale = mean_change(abs_changes(values))
        self.days = np.maximum(np.isfinite(values).cumsum(axis=0) / DAY, 1)
        hours, sites = np.arange(len(values))[:, None], np.arange(values.shape[1])
        first_day_end = np.isfinite(values).argmax(axis=0) + DAY - 1
        self._ready = hours >= first_day_end

        day = day_mean(values)
        self._day = np.where(self._ready, day, day[first_day_end.clip(max=len(day) - 1), sites])
        self._cycle = daily_profile(values - self._day, CYCLE_DAYS, CYCLE_PRIOR_DAYS)
        self._recent_cycle = daily_profile(values - self._day, RECENT_CYCLE_DAYS, CYCLE_PRIOR_DAYS)
        self._expected = np.where(hours > first_day_end, earlier(self._cycle, DAY), self._cycle)

        level = values - self._expected
        self._fast, self._slow = ewma(level, FAST_HOURS), ewma(level, SLOW_HOURS)
        self._level = np.where(hours > first_day_end - DAY, held(level), self._day)
        self.now = np.where(self._ready, self._level + self._expected, held(values))

    def departures(self) -> list[Floats]:
        """Return how far the level is above its means over hours, a day, and many days."""
        return [(self._level - mean) * self._ready for mean in (self._fast, self._day, self._slow)]

    def departure(self, rows: Rows) -> Floats:
        """Return how far the level is above its mean over many days."""
        return np.where(self._ready[rows], rows.of(self._level) - rows.of(self._slow), 0)

    def regressors(self, rows: Rows, horizons: Sequence[int]) -> Regressors:
        state = self._state(rows)
        for horizon in horizons:
            baseline, terms = self._horizon_terms(rows, horizon)
            yield baseline, np.vstack([state, terms])

    def _state(self, rows: Rows) -> Floats:
        """Return the features of every horizon, as (feature, row). None depends on where zero is."""
        level, yesterday = rows.of(self._level), rows.of(self._level, -DAY)
        features = [
            *(level - rows.of(mean) for mean in (self._fast, self._day, self._slow)),
            *(level - rows.of(self._level, -lag) for lag in LAGS),
            yesterday - rows.of(self._day, -DAY),
            yesterday - rows.of(self._level, -DAY - 1),
            rows.of(self._expected) - rows.of(self._expected, -1),
            rows.of(self._expected),
        ]
        return np.where(self._ready[rows], features, 0)

    def _horizon_terms(self, rows: Rows, horizon: int) -> tuple[Floats, Floats]:
        """Return the baseline change, and features of how the same hours went on earlier days."""
        back, ready, expected = day_before(horizon), self._ready[rows], rows.of(self._expected)
        usual = rows.of(self._cycle, back)
        level = rows.of(self._level)
        reversion = (rows.of(self._day) + rows.of(self._slow)) / 2 - level
        baseline = (
            CYCLE_SHARE * (usual - expected)
            - REVERSION_SHARE * np.expm1(-horizon / REVERSION_HOURS) * reversion
        )
        features = [
            usual - expected,
            rows.of(self._recent_cycle, back) - usual,
            rows.of(self._recent_cycle, -DAY) - expected,
            rows.of(self._level, back) - rows.of(self._level, -DAY),
            (rows.of(self._cycle, back - 1) + rows.of(self._cycle, day_before(horizon + 1))) / 2 - usual,
        ]
        return baseline * ready, np.where(ready, features, 0)
