"""A series taken apart into its levels and its daily cycle, and what those say of its next hours."""

import numpy as np

from airquilt.analysis.forecasting.past import Rows, day_before, moves, pace
from airquilt.analysis.forecasting.tables import DAY, daily_profile, day_mean, earlier, fading_mean, held
from airquilt.analysis.model import Floats

LAGS = (1, 2, 3, 6, 12)
SLOW_HOURS = 240
FAST_HOURS = 4
CYCLE_DAYS = 10
RECENT_CYCLE_DAYS = 3
CYCLE_DOUBT = 0.3  # One day's pattern is partly chance.
SETTLING_HOURS = 8
SETTLING_SHARE = 0.5
CYCLE_SHARE = 0.9


class Track:
    """Tables as (time, site). `level` is the series without its cycle, and `now` has its gaps filled."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.pace = pace(moves(values))
        self.day = day_mean(values)
        self.slow = fading_mean(values, SLOW_HOURS)
        self.cycle = daily_profile(values - self.day, CYCLE_DAYS, CYCLE_DOUBT)
        self.recent_cycle = daily_profile(values - self.day, RECENT_CYCLE_DAYS, CYCLE_DOUBT)
        expected = earlier(self.cycle, DAY)
        level = values - expected
        self.fast = fading_mean(level, FAST_HOURS)
        # Looking back from a young series finds its first value, whatever its distance from zero.
        started = np.logical_or.accumulate(np.isfinite(values), axis=0)
        first = level[started.argmax(axis=0), np.arange(values.shape[1])]
        self.level = np.where(started, held(level), np.nan_to_num(first))
        self.now = self.level + expected

    def departures(self) -> list[Floats]:
        """How far the level is above its means over hours, a day, and many days."""
        return [self.level - mean for mean in (self.fast, self.day, self.slow)]

    def state(self, rows: Rows) -> list[Floats]:
        """The features that serve every horizon. None depends on where zero is."""
        level = rows.of(self.level)
        return [
            *(level - rows.of(mean) for mean in (self.fast, self.day, self.slow)),
            *(level - rows.of(self.level, -lag) for lag in LAGS),
            rows.of(self.level, -DAY) - rows.of(self.day, -DAY),
            rows.of(self.level, -DAY) - rows.of(self.level, -DAY - 1),
            rows.of(self.cycle, -DAY) - rows.of(self.cycle, -DAY - 1),
            rows.of(self.cycle, -DAY),
        ]

    def outlook(self, rows: Rows, horizon: int) -> tuple[Floats, list[Floats]]:
        """A rule of thumb for the change, and features of how the same hours went on earlier days."""
        back = day_before(horizon)
        usual, lately, yesterday = (
            rows.of(table, back) - rows.of(table, -DAY) for table in (self.cycle, self.recent_cycle, self.now)
        )
        around = (rows.of(self.cycle, back - 1) + rows.of(self.cycle, day_before(horizon + 1))) / 2
        pull = (rows.of(self.day) + rows.of(self.slow)) / 2 - rows.of(self.level)
        guess = CYCLE_SHARE * usual - SETTLING_SHARE * np.expm1(-horizon / SETTLING_HOURS) * pull
        return guess, [usual, lately - usual, yesterday - usual, around - rows.of(self.cycle, back)]
