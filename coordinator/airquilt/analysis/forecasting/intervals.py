"""90% intervals for any method, from its errors on the training examples.

The size of an error is predicted from how restless the site has been, so an interval narrows in a calm
spell, and for light at night. The errors' quantiles, in units of that size, then set both ends.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import nnls

from airquilt.analysis.forecasting.past import Past
from airquilt.analysis.forecasting.tables import (
    DAY,
    Rows,
    daily_profile,
    day_before,
    earlier,
    fading_mean,
    moves,
    outcomes,
    pace,
)
from airquilt.analysis.model import Floats
from airquilt.analysis.stations import valid_range

QUANTILES = (0.05, 0.95)
LEAST_SIZE = 0.05  # In paces.
REACH = (0.5, 5.0)  # In sizes. Quantiles outside this come from a handful of freak examples.
WALK_REACH = 2.5  # In paces: the 90% interval of one step of a random walk.
UNSEEN_HOURS = 12  # A record has not shown all that can happen; one this short would show half.


class Intervals:
    def __init__(self, past: Past, horizons: Sequence[int], fitted: Floats) -> None:
        """`fitted` is the method's prediction for `past.examples`, as (horizon, row)."""
        self._past, self._horizons = past, horizons
        hourly, daily = moves(past.values), np.abs(past.values - earlier(past.values, DAY))
        self._pace = pace(hourly)
        self._restlessness = [
            self._pace,
            fading_mean(hourly, 4),
            fading_mean(daily, 2 * DAY),
            fading_mean(np.abs(past.values - fading_mean(past.values, 7 * DAY)), 7 * DAY),
        ]
        self._by_hour = [daily_profile(hourly, 7), daily_profile(daily, 7)]

        rows = past.examples
        self._fits = []
        for horizon, mean, signs in zip(horizons, fitted, self._signs(rows, fitted), strict=True):
            errors = (outcomes(past.training, rows, horizon) - mean) / rows.of(self._pace)
            known = np.isfinite(errors)
            hours = len(np.unique(rows.hour[known]))
            self._fits.append(_calibrate(signs[:, known], errors[known], hours, horizon))

    def _signs(self, rows: Rows, means: Floats) -> Iterator[Floats]:
        """For each horizon, what foretells the size of an error, as (sign, row) in paces."""
        unit, latest = rows.of(self._pace), rows.of(self._past.latest)
        shared = [rows.of(table) for table in (*self._restlessness, self._by_hour[0])]
        is_amount = valid_range(self._past.quantity) == (0, np.inf)
        for horizon, mean in zip(self._horizons, means, strict=True):
            at_target = [rows.of(table, day_before(horizon)) for table in self._by_hour]
            yield np.array([*shared, *at_target, np.abs(mean - latest), mean * is_amount]) / unit

    def around(self, rows: Rows, means: Floats) -> tuple[Floats, Floats]:
        """The low and the high ends, each (horizon, row). Each silent hour adds a step of a random walk."""
        unit, silence = rows.of(self._pace), WALK_REACH * np.sqrt(self._past.age[rows])
        reaches = [
            np.hypot(reach[:, None] * (weights @ signs + LEAST_SIZE), silence) * unit
            for (weights, reach), signs in zip(self._fits, self._signs(rows, means), strict=True)
        ]
        down, up = np.stack(reaches, axis=1)
        return means - down, means + up


def _calibrate(signs: Floats, errors: Floats, hours: int, horizon: int) -> tuple[Floats, Floats]:
    """The weight of each sign, and how many sizes the interval reaches down and up."""
    if hours < max(horizon, UNSEEN_HOURS):  # Too few errors to go by, so take it for a random walk.
        return np.sqrt(horizon) * np.eye(len(signs))[0], np.full(2, WALK_REACH)
    # Each example is scaled to one length, and the wildest are capped, so that none decides the fit.
    lengths = np.linalg.norm(signs, axis=0)
    sizes = np.abs(errors) / lengths
    weights, _ = nnls((signs / lengths).T, np.minimum(sizes, np.quantile(sizes, 0.97)))
    reach = np.quantile(errors / (weights @ signs + LEAST_SIZE), QUANTILES) * [-1, 1]
    return weights, reach.clip(*REACH) * (1 + UNSEEN_HOURS / hours)
