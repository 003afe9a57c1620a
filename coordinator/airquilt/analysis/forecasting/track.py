"""A series taken apart into its levels and its daily cycle, and what those say of its next hours."""

from collections.abc import Iterator, Sequence

import numpy as np

from airquilt.analysis.forecasting.tables import (
    DAY,
    Rows,
    daily_profile,
    day_before,
    day_mean,
    earlier,
    fading_mean,
    held,
    moves,
    pace,
)
from airquilt.analysis.model import Floats

LAGS = (1, 2, 3, 6, 12)
FAST_HOURS = 4
SLOW_HOURS = 240
CYCLE_DAYS = 10
RECENT_CYCLE_DAYS = 3
CYCLE_DOUBT = 0.3  # One day's pattern is partly chance.
# The rule of thumb: most of the usual cycle recurs, and half of a departure fades within hours.
CYCLE_SHARE = 0.9
SETTLING_SHARE = 0.5
SETTLING_HOURS = 8

# For each horizon: a guess at the change as (row,), and features as (feature, row) that may improve it.
Design = Iterator[tuple[Floats, Floats]]


class Track:
    """Tables as (time, site). `now` is the series with its gaps filled, and `level` lacks its cycle.

    A site's first day can only be taken apart once it is over, so until then its features are 0.
    """

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.pace = pace(moves(values))
        self.days = np.maximum(np.isfinite(values).cumsum(axis=0) / DAY, 1)
        hours, sites = np.arange(len(values))[:, None], np.arange(values.shape[1])
        first_day_end = np.isfinite(values).argmax(axis=0) + DAY - 1
        self._ready = hours >= first_day_end

        day = day_mean(values)
        self._day = np.where(self._ready, day, day[first_day_end.clip(max=len(day) - 1), sites])
        self._cycle = daily_profile(values - self._day, CYCLE_DAYS, CYCLE_DOUBT)
        self._recent_cycle = daily_profile(values - self._day, RECENT_CYCLE_DAYS, CYCLE_DOUBT)
        self._expected = np.where(hours > first_day_end, earlier(self._cycle, DAY), self._cycle)

        level = values - self._expected
        self._fast, self._slow = fading_mean(level, FAST_HOURS), fading_mean(level, SLOW_HOURS)
        self._level = np.where(hours > first_day_end - DAY, held(level), self._day)
        self.now = np.where(self._ready, self._level + self._expected, held(values))

    def departures(self) -> list[Floats]:
        """How far the level is above its means over hours, a day, and many days."""
        return [(self._level - mean) * self._ready for mean in (self._fast, self._day, self._slow)]

    def departure(self, rows: Rows) -> Floats:
        """How far the level is above its mean over many days."""
        return np.where(self._ready[rows], rows.of(self._level) - rows.of(self._slow), 0)

    def design(self, rows: Rows, horizons: Sequence[int]) -> Design:
        state = self._state(rows)
        for horizon in horizons:
            guess, outlook = self._outlook(rows, horizon)
            yield guess, np.vstack([state, outlook])

    def _state(self, rows: Rows) -> Floats:
        """The features that serve every horizon, as (feature, row). None depends on where zero is."""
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

    def _outlook(self, rows: Rows, horizon: int) -> tuple[Floats, Floats]:
        """A rule of thumb for the change, and features of how the same hours went on earlier days."""
        back, ready, expected = day_before(horizon), self._ready[rows], rows.of(self._expected)
        usual = rows.of(self._cycle, back)
        level = rows.of(self._level)
        pull = (rows.of(self._day) + rows.of(self._slow)) / 2 - level
        guess = CYCLE_SHARE * (usual - expected) - SETTLING_SHARE * np.expm1(-horizon / SETTLING_HOURS) * pull
        features = [
            usual - expected,
            rows.of(self._recent_cycle, back) - usual,
            rows.of(self._recent_cycle, -DAY) - expected,
            rows.of(self._level, back) - rows.of(self._level, -DAY),
            (rows.of(self._cycle, back - 1) + rows.of(self._cycle, day_before(horizon + 1))) / 2 - usual,
        ]
        return guess * ready, np.where(ready, features, 0)
