"""A backtest compares the last days' forecasts with the naive rule, "the same as now"."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.forecasting.history import clipped_series
from airquilt.analysis.forecasting.methods import earliest_origin, forecast, whole_hours
from airquilt.analysis.forecasting.tables import DAY
from airquilt.analysis.model import Cube, Floats, Ints, NotEnoughData
from airquilt_agent.protocol.errors import InputError


class Skill(NamedTuple):
    """Skill is the RMSE of `cases` forecasts, that of the naive rule, and the intervals' coverage."""

    rmse: Floats
    naive_rmse: Floats
    coverage: Floats
    cases: Ints


class Backtest(NamedTuple):
    """Skill from `since` is given as (horizon,), (site,) and (horizon, site). It is NaN without cases."""

    since: np.datetime64
    horizons: list[int]
    by_horizon: Skill
    by_site: Skill
    by_horizon_and_site: Skill


def backtest(
    cube: Cube,
    quantity: str,
    horizons: Iterable[int],
    hours: int = 3 * DAY,
    *,
    method: str = "pooled",
    weather: Mapping[str, ArrayLike] | None = None,
) -> Backtest:
    """Fit before the last `hours`, forecast from each of them, and compare with what was then read.

    A young network is tested on the hours that follow its first two days.
    """
    if hours < 2:
        raise InputError(f"a backtest cannot cover {hours} hours; give 2 or more")
    hours_ahead, values = whole_hours(horizons), clipped_series(cube, quantity)
    earliest = earliest_origin(values)
    if earliest is None or earliest + min(hours_ahead) >= len(values):
        raise NotEnoughData(f"waiting for more than two days of {quantity} to test forecasts on")
    first = max(len(values) - hours, earliest)
    made, values = (
        forecast(cube, quantity, hours_ahead, since=cube.times[first], method=method, weather=weather),
        values[first:],
    )

    sums = np.zeros((4, len(hours_ahead), len(cube.sites)))
    for column, horizon in enumerate(hours_ahead):
        now, then = values[:-horizon], values[horizon:]
        mean, low, high = (part[:-horizon, column] for part in (made.mean, made.low, made.high))
        scored = np.isfinite(now + then)
        terms = (mean - then) ** 2, (now - then) ** 2, (low <= then) & (then <= high), scored
        sums[:, column] = [term.sum(axis=0, where=scored) for term in terms]
    return Backtest(cube.times[first], hours_ahead, *map(_skill, (sums.sum(axis=2), sums.sum(axis=1), sums)))


def _skill(sums: Floats) -> Skill:
    squares, naive_squares, coverage = sums[:3] / np.where(sums[3], sums[3], np.nan)
    return Skill(np.sqrt(squares), np.sqrt(naive_squares), coverage, sums[3].astype(np.int64))
