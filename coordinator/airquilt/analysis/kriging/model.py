"""One quantity in one tile and season, fitted and ready to be mapped."""

from collections.abc import Iterator

import numpy as np

from airquilt.analysis.kriging.components import hourly_component, persistent_component
from airquilt.analysis.kriging.decomposition import Scale, decompose
from airquilt.analysis.kriging.intervals import Intervals
from airquilt.analysis.kriging.kernel import Frame, Kernel
from airquilt.analysis.kriging.solving import Surface
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Floats, Sites

BLOCK_VALUES = 200_000  # Hours or stations, times places, at once: small enough for the processor's cache.

Bands = tuple[Floats, Floats, Floats]  # The mean, low and high, as (hour, place).


class Model:
    """Every hour and every station of `series` must have a reading.

    `errors` are the stations' leave-one-out errors on the standard `scale`, as (hour, station).
    """

    def __init__(self, scale: Scale, series: Floats, sites: Sites, learned: Learned | None = None) -> None:
        learned = learned or Learned()
        self.scale, self.frame = scale, Frame(sites)
        self.stations = stations = self.frame.points(sites)
        self.level, growth, offsets, residuals = decompose(scale.standardise(series), skewed=scale.skewed)
        reference = sites.reference & ~sites.reference.all()
        persistent = persistent_component(
            offsets, np.isfinite(series).sum(axis=0, dtype=np.float64), stations, reference, learned
        )
        hourly, gap_variance = hourly_component(residuals, stations, reference, learned)

        pairs = zip(hourly.surface, persistent.surface, strict=True)
        near, linear, mean = (now + np.multiply.outer(growth, always[0]) for now, always in pairs)
        self.surface = Surface(near, linear, mean + self.level)
        self.errors = np.where(np.isnan(series), np.nan, hourly.errors + growth[:, None] * persistent.errors)
        self.intervals = Intervals(
            Kernel(*map(np.add, hourly.kernel, persistent.kernel)), stations, self.errors, gap_variance
        )

    def estimate(self, at: Sites, hours: slice) -> Iterator[tuple[slice, list[Floats]]]:
        """Yield blocks of places, each with its mean, low and high as (hour, place)."""
        surface, points = Surface(*(part[hours] for part in self.surface)), self.frame.points(at)
        step = BLOCK_VALUES // max(len(surface.mean), len(self.stations.position))
        for start in range(0, len(at), step):
            block = slice(start, start + step)
            mean = surface.at(self.stations, points.select(block))
            bands = mean, *self.intervals.around(mean, points.select(block), hours)
            yield block, [self.scale.restore(band) for band in self._adjusted(bands, at.select(block), hours)]

    def _adjusted(self, bands: Bands, places: Sites, hours: slice) -> Bands:
        """A subclass may change the bands, on the standard scale."""
        return bands
