"""The hours and sites that are examined together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.series import Singles, blanked, by_day, filled, mean, median, smoothed
from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Bools, Sites

NEIGHBOURS = 10
MIN_HOURS = 48  # Two of each hour of the day: the least from which a channel's habits are learned.
UNKNOWN_KM = 1e5  # Sites without coordinates are neighbours of last resort.


@dataclass(frozen=True)
class Window:
    """Arrays are (time, quantity, site) unless they say otherwise. A channel is one quantity at one site."""

    values: Singles
    trusted: Bools
    quantities: list[str]
    sites: Sites
    past: slice  # The hours to learn from.
    live: bool  # Whether an hour must be judged without later ones.

    def trait(self, name: str) -> Singles:
        """A field of Traits, as (quantity, 1)."""
        return np.array([[getattr(traits_of(quantity), name)] for quantity in self.quantities], np.float32)

    def knows(self, values: Singles) -> Bools:
        """(quantity, site): whether there is enough of a channel to learn from."""
        return np.asarray((~np.isnan(values[self.past])).sum(axis=0) >= MIN_HOURS)

    def smoothed(self, values: Singles, hours: int) -> Singles:
        return smoothed(values, hours, live=self.live)

    def daily(self, values: Singles, prior: float, weight: float) -> Singles:
        """The mean at each hour's time of day, drawn towards `prior` as if by `weight` more days."""
        return mean(by_day(values[self.past]), prior, weight)[np.arange(len(values)) % 24]

    @cached_property
    def nearest(self) -> NDArray[np.intp]:
        """(neighbour, quantity, site): the nearest outdoor sites that measure it, -1 for each lacking."""
        km = np.nan_to_num(distances_km(self.sites, self.sites), nan=UNKNOWN_KM)
        np.fill_diagonal(km, np.inf)
        km[self.sites.indoor] = np.inf
        useful = self.knows(self.values) & ~self.sites.indoor
        km = np.where(useful[:, None], km, np.inf)
        order = np.argsort(km, axis=2, kind="stable")[..., :NEIGHBOURS]
        return np.where(np.isfinite(np.take_along_axis(km, order, axis=2)), order, -1).transpose(2, 0, 1)

    def around(self, values: Singles) -> Singles:
        """The neighbours' values, as (neighbour, time, quantity, site)."""
        channels = np.pad(values.transpose(1, 2, 0), [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
        return channels[np.arange(len(channels))[:, None], self.nearest].transpose(0, 3, 1, 2)

    def median_around(self, values: Singles) -> Singles:
        return np.ascontiguousarray(median(self.around(values)))

    def mean_around(self, values: Singles, count: int = NEIGHBOURS) -> Singles:
        """The mean over the nearest `count` neighbours; NaN where none has a value."""
        links = (self.nearest[:count, :, None] == np.arange(len(self.sites))[:, None]).any(axis=0)

        def total(terms: Singles) -> Singles:
            sums = np.empty_like(terms)
            np.matmul(terms.swapaxes(0, 1), links.astype(np.float32), out=sums.swapaxes(0, 1))
            return sums

        present = total((~np.isnan(values)).astype(np.float32))
        return total(filled(values)) / blanked(present, present == 0)
