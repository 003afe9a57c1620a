"""The chance that a day's mean will be over a limit, from how wrong such means were in the training hours.

With m the forecast mean, y what came and k a floor for clean air, log((y + k) / (m + k)) is taken to follow
Student's t, with the mean and the spread that it had in the training examples.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from airquilt.analysis.forecasting.history import History
from airquilt.analysis.forecasting.tables import DAY, MIN_SCALE, outcomes
from airquilt.analysis.model import Floats, NotEnoughData

EVERY_HOURS = 3  # Forecasts this far apart give a day's mean as well as all of them do.
FLOOR_SHARE = 0.5  # Of the mean level.
CAPTURE = 0.75
MIN_DAYS = 5
DEGREES_OF_FREEDOM = 6
FITTED_DAYS = (
    4  # A fit has in effect learned this many of its days by heart, so its errors there are too small.
)


class Exceedance(NamedTuple):
    """A day's forecast mean, and the chance that it is over the limit. Each is (origin, site)."""

    mean: Floats
    chance: Floats


def sampled(day: range) -> range:
    """The horizons that stand for a day of them."""
    return day[EVERY_HOURS // 2 :: EVERY_HOURS]


class DailyErrors(NamedTuple):
    floor: float
    bias: float
    spread: float

    @classmethod
    def of(cls, history: History, fitted: Floats, day: range) -> Self:
        """`fitted` is the day's forecast mean for each of `history.examples`."""
        hours = np.array([outcomes(history.training, history.examples, horizon) for horizon in day])
        known = np.isfinite(hours).mean(axis=0) >= CAPTURE
        days = len(np.unique(history.examples.hour[known])) / DAY
        if days < MIN_DAYS:
            raise NotEnoughData(f"waiting for a week of {history.quantity} to judge tomorrow's chances by")
        came = np.nanmean(hours[:, known], axis=0)
        floor = FLOOR_SHARE * came.mean() + MIN_SCALE
        errors = np.log((came + floor) / (fitted[known] + floor))
        return cls(floor, errors.mean(), errors.std() * (1 + FITTED_DAYS / days) + MIN_SCALE)

    def chance(self, mean: Floats, limit: float) -> Floats:
        margin = np.log((mean + self.floor) / (limit + self.floor)) + self.bias
        return np.asarray(stdtr(DEGREES_OF_FREEDOM, margin / self.spread))
