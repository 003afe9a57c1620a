"""The hours and sites that are examined together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.parameters import WINDOWS
from airquilt.analysis.faults.series import Singles, blanked, by_day, filled, present, smoothed
from airquilt.analysis.faults.traits import has_local_sources, is_pollutant, sensor_of, traits_of
from airquilt.analysis.gaps import median
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Ints, Sites, Times

T = TypeVar("T")

UNKNOWN_KM = 1e5  # Sites without coordinates are neighbours of last resort.


@dataclass(frozen=True)
class Window:
    """Arrays are (time, quantity, site) unless they say otherwise. A series is one quantity at one site."""

    values: Singles
    times: Times
    trusted: Bools
    quantities: list[str]
    sites: Sites
    gain: Singles  # As (quantity, site): what puts each series on the scale of the others.
    past: slice  # The hours to learn from.
    live: bool  # Whether an hour must be judged without later ones.
    learned: Learned = field(default_factory=Learned)

    def learn(self, name: str, fit: Callable[[], T]) -> T:
        """All that is taken from the `past` goes through here, so that a longer window's lessons can serve."""
        return self.learned.once(name, fit)

    def trait(self, name: str) -> Singles:
        """A field of Traits, as (quantity, 1)."""
        return np.array([[getattr(traits_of(quantity), name)] for quantity in self.quantities], np.float32)

    def rows(self, *quantities: str) -> Bools:
        return np.isin(self.quantities, quantities)

    @property
    def has_local_sources(self) -> Bools:
        return np.array([has_local_sources(quantity) for quantity in self.quantities], np.bool_)

    @property
    def same_quantity(self) -> Bools:
        return np.eye(len(self.quantities), dtype=bool)

    @cached_property
    def same_sensor(self) -> Bools:
        """(quantity, quantity)."""
        sensors = np.array([sensor_of(quantity) for quantity in self.quantities])
        return np.asarray(sensors[:, None] == sensors)

    def count_sensors(self, marked: Bools) -> Ints:
        """How many sensors have a marked quantity: (..., quantity, site) gives (..., site)."""
        sensors = np.unique(self.same_sensor, axis=0)
        return np.asarray(np.sum([marked[..., rows, :].any(axis=-2) for rows in sensors], axis=0))

    @cached_property
    def related(self) -> Bools:
        """(quantity, quantity): different pollutants, which one source can raise together."""
        pollutant = np.array([is_pollutant(quantity) for quantity in self.quantities])
        return np.asarray(np.outer(pollutant, pollutant) & ~self.same_quantity)

    @cached_property
    def corroborating(self) -> Bools:
        """(quantity, quantity): the pollutants, from another sensor, that can show a place to be unlike others."""
        return np.asarray(self.related & ~self.same_sensor & np.isfinite(self.trait("apart").T))

    def knows(self, values: Singles) -> Bools:
        """(quantity, site): whether there is enough of a series to learn from."""
        return self.learn(
            "knows", lambda: np.asarray(present(values[self.past]).sum(axis=0) >= WINDOWS.min_hours)
        )

    def without(self, values: Singles, doubted: Bools) -> Singles:
        """Gaps in place of what is doubted, unless the operator trusts it."""
        return blanked(values, doubted & ~self.trusted)

    def smoothed(self, values: Singles, hours: int) -> Singles:
        return smoothed(values, hours, live=self.live)

    def days(self, values: Singles) -> Singles:
        """The hours to learn from, as (day, hour of that day, quantity, site)."""
        return by_day(values[self.past])

    def every_day(self, profile: Singles) -> Singles:
        """(hour of the day, quantity, site), repeated over the window."""
        return profile[np.arange(len(self.values)) % 24]

    @property
    def spacing_km(self) -> Singles:
        """(quantity, site): the median distance to the neighbours."""
        return self._neighbours[1]

    @property
    def nearest(self) -> NDArray[np.intp]:
        """(neighbour, quantity, site): the nearest outdoor sites that measure it; -1 for each one lacking."""
        return self._neighbours[0]

    @cached_property
    def _neighbours(self) -> tuple[NDArray[np.intp], Singles]:
        useful = self.knows(self.values) & ~self.sites.indoor
        return self.learn("neighbours", lambda: self._nearest_among(useful))

    def _nearest_among(self, useful: Bools) -> tuple[NDArray[np.intp], Singles]:
        km = np.nan_to_num(distances_km(self.sites, self.sites), nan=UNKNOWN_KM)
        np.fill_diagonal(km, np.inf)
        km[self.sites.indoor] = np.inf
        pools, pool_of = np.unique(useful, axis=0, return_inverse=True)
        km = np.where(pools[:, None], km, np.inf)
        order = np.argsort(km, axis=2, kind="stable")[..., : WINDOWS.neighbours]
        km = np.take_along_axis(km, order, axis=2)[pool_of].transpose(2, 0, 1)
        order = order[pool_of].transpose(2, 0, 1)
        km[_in_another_town(km)] = np.inf
        return np.where(np.isfinite(km), order, -1), median(blanked(km, np.isinf(km)))

    def around(self, series: Singles, row: int, lacking: float = np.nan) -> Singles:
        """The neighbours' values of one quantity: (time, site) gives (site, neighbour, time)."""
        spare = np.full((1, len(series)), lacking, np.float32)
        return np.ascontiguousarray(np.concatenate([series.T, spare]))[self.nearest[:, row].T]

    def consensus(self, values: Singles) -> Singles:
        """The neighbours' median; NaN where too few have a value to outvote one that is wrong."""
        middle = np.empty_like(values)
        for row in range(len(self.quantities)):
            middle[:, row] = median(self.around(values[:, row], row).swapaxes(0, 1)).T
        return blanked(middle, self.sum_around(present(values)) < WINDOWS.quorum)

    def mean_around(self, values: Singles) -> Singles:
        """The neighbours' mean; NaN where none has a value."""
        votes = self.sum_around(present(values))
        return np.divide(self.sum_around(filled(values)), blanked(votes, votes == 0))

    @cached_property
    def alone(self) -> Bools:
        """Where no neighbour has a value."""
        return np.asarray(self.sum_around(present(self.values)) == 0)

    @cached_property
    def _links(self) -> Singles:
        """(quantity, neighbour's site, site)."""
        sites = len(self.sites)
        links = np.zeros((len(self.quantities), sites + 1, sites), np.float32)  # The spare row takes the -1s.
        np.put_along_axis(links, self.nearest.swapaxes(0, 1), 1, axis=1)
        return links[:, :-1]

    def sum_around(self, terms: Singles) -> Singles:
        """The sum over the neighbours, of terms that have no gaps."""
        sums = np.empty(terms.shape, np.float32)
        np.matmul(terms.swapaxes(0, 1), self._links, out=sums.swapaxes(0, 1))
        return sums


def _in_another_town(km: Singles) -> Bools:
    """Which of these rising distances reach into another town, whose air says little of this one's.

    Three sites make a town. They keep one neighbour from elsewhere, to settle what the other two disagree on.
    """
    last_own = np.roll(km, 1, axis=0)
    elsewhere = (km > WINDOWS.other_town_km) & (km > WINDOWS.other_town_ratio * last_own)
    elsewhere[: WINDOWS.quorum - 1] = False
    elsewhere = np.logical_or.accumulate(elsewhere)
    elsewhere[: WINDOWS.quorum] = False
    return np.asarray(elsewhere)
