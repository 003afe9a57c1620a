"""Every forecasting method takes a `History` and returns a `Model`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from airquilt.analysis.entity_knn.neighbours import group_numbers, nearest, static_space
from airquilt.analysis.forecasting.tables import DAY, Rows, across_sites, ages, held, sample
from airquilt.analysis.forecasting.weather import Weather, WeatherModel
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Cube, Floats
from airquilt.analysis.stations import valid_range

NEIGHBOURS = 6
MAX_EXAMPLES = 12_000  # More are no more accurate, and a limit keeps the cost of a fit flat.


class Model(NamedTuple):
    """`predict` gives (horizon, row). `links` has a 1 where the row's site borrows from the column's."""

    predict: Callable[[Rows], Floats]
    links: csr_array


def clipped_series(cube: Cube, quantity: str) -> Floats:
    return cube.series(quantity).clip(*valid_range(quantity))


class History:
    """A history holds one quantity as (time, site) tables, for the cube's `columns` that measure it.

    Fits may use only the first `training_hours`. A `weather_model` is one that was fitted on a longer record.
    """

    def __init__(
        self,
        cube: Cube,
        quantity: str,
        training_hours: int,
        weather: Weather | None = None,
        weather_model: WeatherModel | None = None,
        learned: Learned | None = None,
    ) -> None:
        self.weather, self.weather_model = weather or {}, weather_model
        self.cube, self.quantity, self.training_hours = cube, quantity, training_hours
        self._series = clipped_series(cube, quantity)
        self.columns = np.flatnonzero(np.isfinite(self._series).any(axis=0))
        self.values = self._series.take(self.columns, axis=1)
        self.training = self.values[:training_hours]
        self.age = ages(self.values)
        self.learned = (Learned() if learned is None else learned).part(self.columns.tobytes())

    @cached_property
    def latest(self) -> Floats:
        return held(self.values)

    @cached_property
    def examples(self) -> Rows:
        return sample(self.training, MAX_EXAMPLES)

    @cached_property
    def neighbours(self) -> csr_array:
        """Link each site to the most similar ones with a full day, by position, features and level."""
        return self.learned.once("neighbours", self._similar_sites)

    def _similar_sites(self) -> csr_array:
        sites, week = self.cube.sites, self._series[: self.training_hours][-7 * DAY :]
        space = static_space(sites, {"mean": across_sites((week - across_sites(week)).T)})
        space["position"] *= len(space)  # Weather arrives by place, however many features there are.
        lenders = (np.isfinite(week).sum(axis=0) >= DAY) & np.isfinite(week[-DAY:]).any(axis=0)
        links: Any = nearest(space, NEIGHBOURS, group_numbers(sites, None), lenders)
        measuring: csr_array = links[self.columns][:, self.columns]
        return measuring


Method = Callable[[History, Sequence[int]], Model]
