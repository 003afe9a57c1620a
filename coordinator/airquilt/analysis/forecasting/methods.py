"""This module checks a request for a forecast, and hands it to the chosen method."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.entity_knn.neighbours import lender_ids
from airquilt.analysis.forecasting import baselines, city, pooled
from airquilt.analysis.forecasting.exceedance import DailyErrors, Exceedance, sampled
from airquilt.analysis.forecasting.history import History, Method
from airquilt.analysis.forecasting.intervals import Intervals
from airquilt.analysis.forecasting.tables import DAY, Rows
from airquilt.analysis.forecasting.weather import WeatherModel, checked, fit
from airquilt.analysis.learned import Learned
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
    weather: Mapping[str, ArrayLike] | None = None,
    weather_model: WeatherModel | None = None,
) -> Forecast:
    """Forecast `quantity` some hours ahead of each hour from `since`, or of the last hour alone.

    The fit uses the hours before `since`, or all of them. No origin sees anything after itself.
    A site that has been silent for a day gets NaN.
    `weather` has, by name, the city's forecast as issued in each hour of the cube, as (time, lead - 1).
    The default method learns from the cube what it does, unless `learn_weather` has given a `weather_model`.
    """
    return Forecaster(cube, quantity, horizons, since, method, weather, weather_model).forecast()


class Forecaster:
    """One fit, for several questions. It takes what `forecast` does, and may reuse what an earlier one `learned`.

    Given the `city_means` of all quantities, it needs only its own in the cube.
    """

    def __init__(
        self,
        cube: Cube,
        quantity: str,
        horizons: Iterable[int],
        since: np.datetime64 | str | None = None,
        method: str = "pooled",
        weather: Mapping[str, ArrayLike] | None = None,
        weather_model: WeatherModel | None = None,
        learned: Learned | None = None,
        means: Mapping[str, Floats] | None = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"there is no forecasting method '{method}'; choose from {', '.join(METHODS)}")
        if quantity == "wind_direction":
            raise InputError(
                "wind_direction cannot be forecast, as directions do not average; choose another"
            )
        self._horizons, self._limits = whole_hours(horizons), valid_range(quantity)
        first = None if since is None else cube.hour(since)
        require_history(cube.series(quantity)[:first], quantity)
        issued = checked(weather or {}, len(cube.times))
        self._history = History(cube, quantity, first, issued, weather_model, learned, means)
        self._model = METHODS[method](self._history, self._horizons)

    @cached_property
    def _fitted(self) -> Floats:
        return self._predict(self._history.examples)

    def _predict(self, rows: Rows) -> Floats:
        return self._model.predict(rows).clip(*self._limits)

    def _slabs(self) -> Iterator[Rows]:
        hour, site = self._history.origins
        for first in range(0, len(hour), SLAB_ROWS):
            yield Rows(hour[first : first + SLAB_ROWS], site[first : first + SLAB_ROWS])

    def forecast(self) -> Forecast:
        history, cube = self._history, self._history.cube
        intervals = Intervals(history, self._horizons, lambda: self._fitted)
        origins = cube.times[history.first_origin :]
        parts = np.full((3, len(origins), len(self._horizons), len(cube.sites)), np.nan)
        for rows in self._slabs():
            mean = self._predict(rows)
            for part, table in zip(parts, (mean, *intervals.around(rows, mean)), strict=True):
                part[rows.hour - history.first_origin, :, history.columns[rows.site]] = table.T.clip(
                    *self._limits
                )
        measuring = cube.sites.select(history.columns)
        lenders = dict(zip(measuring.ids, lender_ids(self._model.links, measuring), strict=True))
        borrowed = [lenders.get(site, []) for site in cube.sites.ids]
        return Forecast(parts[0], parts[1], parts[2], origins, borrowed)

    def chance_over(self, limit: float, day: range) -> Exceedance:
        """That the mean of a `day` of hours ahead is over `limit`. Its `sampled` hours must be among the horizons."""
        history, chosen = self._history, [self._horizons.index(horizon) for horizon in sampled(day)]
        errors = DailyErrors.of(history, self._fitted[chosen].mean(axis=0), day)
        means = np.full((len(history.values) - history.first_origin, len(history.cube.sites)), np.nan)
        for rows in self._slabs():
            cells = rows.hour - history.first_origin, history.columns[rows.site]
            means[cells] = self._predict(rows)[chosen].mean(axis=0)
        return Exceedance(means, errors.chance(means, limit))


def learn_weather(
    cube: Cube, quantity: str, horizons: Iterable[int], weather: Mapping[str, ArrayLike]
) -> WeatherModel:
    """What the weather does to the city's mean. The cube may be years of that mean alone, as one site."""
    require_history(cube.series(quantity), quantity)
    history = History(cube, quantity, weather=checked(weather, len(cube.times)))
    return fit(city.record(history, city.city_mean(history.values), whole_hours(horizons)), len(cube.times))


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
