"""This module checks a request for a forecast, and hands it to the chosen method."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from airquilt.analysis.entity_knn.neighbours import lender_ids
from airquilt.analysis.forecasting import baselines, pooled
from airquilt.analysis.forecasting.history import History, Method
from airquilt.analysis.forecasting.intervals import Intervals
from airquilt.analysis.forecasting.tables import DAY, Rows
from airquilt.analysis.model import Cube, Floats, NotEnoughData, Times
from airquilt.analysis.stations import valid_range
from airquilt_agent.protocol.errors import InputError

MAX_HORIZON = 7 * DAY
MIN_SPAN_HOURS = 2 * DAY
MIN_READ_HOURS = DAY
SLAB_ROWS = 20_000  # Bounds the memory for features, however many origins there are.

METHODS: dict[str, Method] = {
    "pooled": pooled.fit,
    "entity-knn": baselines.entity_knn,
    "naive": baselines.naive,
}


class Forecast(NamedTuple):
    """A forecast has a best value and a 90% interval, each as (origin, horizon, site).

    `borrowed` lists, for each site, the ids of the neighbours whose readings it used.
    """

    mean: Floats
    low: Floats
    high: Floats
    origins: Times
    borrowed: list[list[str]]


def forecast(
    cube: Cube,
    quantity: str,
    horizons: Iterable[int],
    *,
    since: np.datetime64 | str | None = None,
    method: str = "pooled",
) -> Forecast:
    """Forecast `quantity` some hours ahead of each hour from `since`, or of the last hour alone.

    The fit uses the hours before `since`, or all of them. No origin sees anything after itself.
    A site that has been silent for a day gets NaN.
    """
    if method not in METHODS:
        raise InputError(f"there is no forecasting method '{method}'; choose from {', '.join(METHODS)}")
    if quantity == "wind_direction":
        raise InputError("wind_direction cannot be forecast, as directions do not average; choose another")
    hours_ahead = whole_hours(horizons)
    training_hours = len(cube.times) if since is None else cube.hour(since)
    first_origin = training_hours - 1 if since is None else training_hours
    require_history(cube.series(quantity)[:training_hours], quantity)

    history = History(cube, quantity, training_hours)
    model = METHODS[method](history, hours_ahead)
    limits = valid_range(quantity)
    intervals = Intervals(history, hours_ahead, model.predict(history.examples).clip(*limits))

    alive = history.age[first_origin:] < DAY
    parts = np.full((3, len(alive), len(hours_ahead), len(cube.sites)), np.nan)
    origins, sites = np.nonzero(alive)
    for first in range(0, len(origins), SLAB_ROWS):
        origin, site = origins[first : first + SLAB_ROWS], sites[first : first + SLAB_ROWS]
        rows = Rows(first_origin + origin, site)
        mean = model.predict(rows).clip(*limits)
        for part, table in zip(parts, (mean, *intervals.around(rows, mean)), strict=True):
            part[origin, :, history.columns[site]] = table.T.clip(*limits)
    measuring = cube.sites.select(history.columns)
    lenders = dict(zip(measuring.ids, lender_ids(model.links, measuring), strict=True))
    borrowed = [lenders.get(site, []) for site in cube.sites.ids]
    return Forecast(parts[0], parts[1], parts[2], cube.times[first_origin:], borrowed)


def whole_hours(horizons: Iterable[int]) -> list[int]:
    listed = list(horizons) if isinstance(horizons, Iterable) else []
    if not listed or any(horizon not in range(1, MAX_HORIZON + 1) for horizon in listed):
        raise InputError(
            f"horizons must be a list of whole hours from 1 to {MAX_HORIZON}, such as [1, 6, 24]"
        )
    return [int(horizon) for horizon in listed]


def earliest_origin(values: Floats) -> int | None:
    """Return the first hour that has enough history before it, which may be the one after the last."""
    read = np.flatnonzero(np.isfinite(values).any(axis=1))
    if len(read) < MIN_READ_HOURS:
        return None
    return int(max(read[0] + MIN_SPAN_HOURS, read[MIN_READ_HOURS - 1] + 1))


def require_history(values: Floats, quantity: str) -> None:
    earliest = earliest_origin(values)
    if earliest is None or earliest > len(values):
        hours = np.isfinite(values).any(axis=1).sum()
        raise NotEnoughData(f"waiting for two days of {quantity} to forecast from; hours so far: {hours}")
