"""Every forecasting method takes a `History` and returns a `Model`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from airquilt.analysis.entity_knn.neighbours import group_numbers, nearest, static_space
from airquilt.analysis.forecasting.excerpt import Excerpt
from airquilt.analysis.forecasting.tables import DAY, Rows, across_sites, ages, held, sample
from airquilt.analysis.forecasting.weather import Weather, WeatherModel
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Cube, Floats
from airquilt.analysis.stations import mappable, valid_range

NEIGHBOURS = 6
MAX_EXAMPLES = 12_000  # More are no more accurate, and a limit keeps the cost of a fit flat.


class Model(NamedTuple):
    """`predict` gives (horizon, row). `links` has a 1 where the row's site borrows from the column's."""

    predict: Callable[[Rows], Floats]
    links: csr_array


def clipped_series(cube: Cube, quantity: str) -> Floats:
    return cube.series(quantity).clip(*valid_range(quantity))


def city_means(cube: Cube) -> dict[str, Floats]:
    """Return each quantity's mean over the sites, as (time, 1). Every other one's forecast draws on it."""
    return {name: across_sites(clipped_series(cube, name)) for name in filter(mappable, cube.quantities)}


class History:
    """A history holds one quantity as (time, site) tables, for the cube's `columns` that measure it.

    Fits may use only the hours before `since`, and forecasts start from the others. Without it, fits use all
    hours and forecasts start from the last. A `weather_model` is one that was fitted on a longer record.
    `means` are the `city_means`, for a caller that has them already.
    """

    def __init__(
        self,
        cube: Cube,
        quantity: str,
        since: int | None = None,
        weather: Weather | None = None,
        weather_model: WeatherModel | None = None,
        learned: Learned | None = None,
        means: Mapping[str, Floats] | None = None,
    ) -> None:
        self.weather, self.weather_model = weather or {}, weather_model
        self.cube, self.quantity, self._means = cube, quantity, means
        self.training_hours = len(cube.times) if since is None else since
        self.first_origin = len(cube.times) - 1 if since is None else since
        self.columns = np.flatnonzero(np.isfinite(cube.series(quantity)).any(axis=0))
        self.values = cube.series(quantity).take(self.columns, axis=1).clip(*valid_range(quantity))
        self.training = self.values[: self.training_hours]
        self.learned = (learned or Learned()).part(self.columns.tobytes())

    @cached_property
    def latest(self) -> Floats:
        return held(self.values)

    @cached_property
    def examples(self) -> Rows:
        return sample(self.training, MAX_EXAMPLES)

    @cached_property
    def origins(self) -> Rows:
        """Each hour to forecast from, with each site that had not been silent for a day then."""
        lead_in = min(DAY, self.first_origin)
        hour, site = np.nonzero(ages(self.values[self.first_origin - lead_in :])[lead_in:] < DAY)
        return Rows(self.first_origin + hour, site)

    @cached_property
    def excerpt(self) -> Excerpt:
        hours, sites = self.values.shape
        return Excerpt(hours, sites, self.examples, self.origins)

    @cached_property
    def other_means(self) -> list[Floats]:
        return [
            mean for name, mean in (self._means or city_means(self.cube)).items() if name != self.quantity
        ]

    @cached_property
    def neighbours(self) -> csr_array:
        """Link each site to the most similar ones with a full day, by position, features and level."""
        return self.learned.once("neighbours", self._similar_sites)

    def _similar_sites(self) -> csr_array:
        sites, week = (
            self.cube.sites,
            clipped_series(self.cube, self.quantity)[: self.training_hours][-7 * DAY :],
        )
        space = static_space(sites, {"mean": across_sites((week - across_sites(week)).T)})
        space["position"] *= len(space)  # Weather arrives by place, however many features there are.
        lenders = (np.isfinite(week).sum(axis=0) >= DAY) & np.isfinite(week[-DAY:]).any(axis=0)
        links: Any = nearest(space, NEIGHBOURS, group_numbers(sites, None), lenders)
        measuring: csr_array = links[self.columns][:, self.columns]
        return measuring


Method = Callable[[History, Sequence[int]], Model]
