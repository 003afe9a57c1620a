"""Any method's 90% intervals are calibrated on its errors in the training examples.

The size of an error is predicted from the site's recent volatility, so an interval narrows in a calm spell,
and for light at night. The errors' quantiles, in units of that size, then set both ends.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import nnls

from airquilt.analysis.forecasting.history import History
from airquilt.analysis.forecasting.tables import (
    DAY,
    Rows,
    abs_changes,
    ages,
    daily_profile,
    day_before,
    earlier,
    ewma,
    held,
    mean_change,
    outcomes,
)
from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.stations import valid_range

QUANTILES = (0.05, 0.95)
LEAST_SIZE = 0.05  # In units of the scale.
MULTIPLIER_LIMITS = (0.5, 5.0)  # Quantiles outside these multiples come from a few freak examples.
WALK_MULTIPLIER = 2.5  # In units of the scale: the 90% interval of one step of a random walk.
SHORT_RECORD_HOURS = 12  # A record has not shown all that can happen; one this short would show half.


class Intervals:
    def __init__(self, history: History, horizons: Sequence[int], fitted: Callable[[], Floats]) -> None:
        """`fitted` gives the method's prediction for `history.examples`, as (horizon, row)."""
        self._history, self._horizons = history, horizons
        changes = abs_changes(history.values)
        tables = history.excerpt.of(lambda sites: _tables(history.values[:, sites].copy(), changes[:, sites]))
        self._latest, self._age, self._scale, *volatility, by_hour, by_day = tables
        self._volatility, self._by_hour = [self._scale, *volatility], [by_hour, by_day]
        self._fits = history.learned.each("intervals", horizons, lambda new: self._calibrated(new, fitted()))

    def _calibrated(self, wanted: Sequence[int], fitted: Floats) -> list[tuple[Floats, Floats]]:
        history, rows, fits = self._history, self._history.examples, {}
        at = history.excerpt.locate(rows)
        for horizon, mean, predictors in zip(
            self._horizons, fitted, self._predictors(at, fitted), strict=True
        ):
            if horizon in wanted:
                errors = (outcomes(history.training, rows, horizon) - mean) / at.of(self._scale)
                known = np.isfinite(errors)
                hours = len(np.unique(rows.hour[known]))
                fits[horizon] = _calibrate(predictors[:, known], errors[known], hours, horizon)
        return [fits[horizon] for horizon in wanted]

    def _predictors(self, rows: Rows, means: Floats) -> Iterator[Floats]:
        """Yield each horizon's predictors of an error's size, as (predictor, row of the excerpt) over the scale."""
        unit, latest = rows.of(self._scale), rows.of(self._latest)
        shared = [rows.of(table) for table in (*self._volatility, self._by_hour[0])]
        is_amount = valid_range(self._history.quantity) == (0, np.inf)
        for horizon, mean in zip(self._horizons, means, strict=True):
            at_target = [rows.of(table, day_before(horizon)) for table in self._by_hour]
            yield np.array([*shared, *at_target, np.abs(mean - latest), mean * is_amount]) / unit

    def around(self, rows: Rows, means: Floats) -> tuple[Floats, Floats]:
        """Return the low and high ends as (horizon, row). Each silent hour adds a random-walk step."""
        rows = self._history.excerpt.locate(rows)
        unit, silence = rows.of(self._scale), WALK_MULTIPLIER * np.sqrt(rows.of(self._age))
        margins = [
            np.hypot(multipliers[:, None] * (weights @ predictors + LEAST_SIZE), silence) * unit
            for (weights, multipliers), predictors in zip(
                self._fits, self._predictors(rows, means), strict=True
            )
        ]
        down, up = np.stack(margins, axis=1)
        return means - down, means + up


def _tables(values: Floats, hourly: Floats) -> Iterator[Floats | Ints]:
    """Yield the latest values, their ages, the scale, three more measures of volatility, and two by time of day."""
    daily = np.abs(values - earlier(values, DAY))
    yield from (held(values), ages(values), mean_change(hourly), ewma(hourly, 4), ewma(daily, 2 * DAY))
    yield ewma(np.abs(values - ewma(values, 7 * DAY)), 7 * DAY)
    yield from (daily_profile(hourly, 7), daily_profile(daily, 7))


def _calibrate(predictors: Floats, errors: Floats, hours: int, horizon: int) -> tuple[Floats, Floats]:
    """Return the predictors' weights, and the multiples of the size that the interval spans down and up."""
    if hours < max(horizon, SHORT_RECORD_HOURS):  # Too few errors to go by, so take it for a random walk.
        return np.sqrt(horizon) * np.eye(len(predictors))[0], np.full(2, WALK_MULTIPLIER)
    # Each example is scaled to one length, and the wildest are capped, so that none decides the fit.
    lengths = np.linalg.norm(predictors, axis=0)
    sizes = np.abs(errors) / lengths
    weights, _ = nnls((predictors / lengths).T, np.minimum(sizes, np.quantile(sizes, 0.97)))
    multipliers = np.quantile(errors / (weights @ predictors + LEAST_SIZE), QUANTILES) * [-1, 1]
    return weights, multipliers.clip(*MULTIPLIER_LIMITS) * (1 + SHORT_RECORD_HOURS / hours)
