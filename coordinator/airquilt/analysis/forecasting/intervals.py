"""90% intervals for any method, from its errors on the training examples.

The size of an error is predicted from how restless the site has been, so an interval narrows in a calm
spell, and for light at night. The errors' quantiles, in units of that size, then set both ends.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import nnls

from airquilt.analysis.forecasting.past import Past, Rows, day_before, moves, outcomes, pace
from airquilt.analysis.forecasting.tables import DAY, daily_profile, fading_mean
from airquilt.analysis.model import Floats

QUANTILES = (0.05, 0.95)
MIN_ERRORS = 10
LEAST_SIZE = 0.05  # In paces.
SURPRISE = 2.0


class Intervals:
    def __init__(self, past: Past, horizons: Sequence[int], fitted: Floats) -> None:
        """`fitted` is the method's prediction for `past.examples`, as (horizon, row)."""
        self._past, self._horizons = past, horizons
        sizes = moves(past.values)
        self._pace = pace(sizes)
        self._lately = fading_mean(sizes, 4)
        self._by_hour = daily_profile(sizes, 7)
        self._swing = fading_mean(np.abs(past.values - fading_mean(past.values, 7 * DAY)), 7 * DAY)
        rows, hours = past.examples, len(np.unique(past.examples.hour))
        self._fits = []
        for horizon, mean, signs in zip(horizons, fitted, self._signs(rows, fitted), strict=True):
            errors = (outcomes(past.values, rows, horizon, past.training_hours) - mean) / rows.of(self._pace)
            known = np.isfinite(errors)
            weights, ends = _calibrate(signs[:, known], errors[known], horizon)
            # A short record has not yet shown all that can happen.
            self._fits.append((weights, ends * (1 + SURPRISE * (horizon + 6) / hours)))

    def _signs(self, rows: Rows, means: Floats) -> Iterator[Floats]:
        """For each horizon, what foretells the size of an error, as (sign, row) in paces."""
        unit, latest = rows.of(self._pace), rows.of(self._past.latest)
        shared = [unit, rows.of(self._lately), rows.of(self._by_hour), rows.of(self._swing)]
        for horizon, mean in zip(self._horizons, means, strict=True):
            signs = [*shared, rows.of(self._by_hour, day_before(horizon)), np.abs(mean - latest)]
            yield np.array(signs) / unit

    def around(self, rows: Rows, means: Floats) -> Floats:
        """The low and the high ends as (end, horizon, row). Each silent hour adds a step of a random walk."""
        unit, silence = rows.of(self._pace), np.sqrt(self._past.age[rows])
        reaches = [
            np.hypot(ends[:, None] * (weights @ signs + LEAST_SIZE), 2 * silence) * unit * [[-1], [1]]
            for (weights, ends), signs in zip(self._fits, self._signs(rows, means), strict=True)
        ]
        bounds: Floats = means + np.stack(reaches, axis=1)
        return bounds


def _calibrate(signs: Floats, errors: Floats, horizon: int) -> tuple[Floats, Floats]:
    """The weight of each sign, and how many sizes the interval reaches down and up."""
    if len(errors) < MIN_ERRORS:  # Take it for a random walk.
        return np.sqrt(horizon) * np.eye(len(signs))[0], np.array([2.0, 2.0])
    tame = 1 / np.linalg.norm(signs, axis=0)
    sizes = np.abs(errors) * tame
    weights, _ = nnls((signs * tame).T, np.minimum(sizes, np.quantile(sizes, 0.97)))
    ends = np.quantile(errors / (weights @ signs + LEAST_SIZE), QUANTILES) * [-1, 1]
    return weights, np.maximum(ends, ends.max() / 4)
