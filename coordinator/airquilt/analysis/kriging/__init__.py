"""Ordinary kriging draws the default map. docs/kriging.md describes it for operators.

A standardised reading at station s in hour h is modelled as

    z[h, s] = level[h] + growth[h]·offset[s] + residual[h, s].

Offsets and residuals are kriged separately, each with a blend of the kernels in `kernel.py`. For the
stations' covariance C, their covariances c with a place, and their values z, the estimate is

    m + cᵀ·C⁻¹·(z − m), where m = 1ᵀ·C⁻¹·z / 1ᵀ·C⁻¹·1.

With n stations, fitting costs O(n³ + hours·n²) for each kernel, and mapping O(hours·n·places). Tiles keep n
at 200 or less, so a larger network costs in proportion to its size.

Source: the kriging tutorial of GSTools (examples/05_kriging) describes ordinary kriging. The decomposition,
the blending of kernels and the calibration of intervals are our own.
"""

import math
from collections.abc import Iterator

import numpy as np

from airquilt.analysis import idw
from airquilt.analysis.kriging.components import hourly_component, persistent_component
from airquilt.analysis.kriging.decomposition import Scale, decompose
from airquilt.analysis.kriging.intervals import Intervals
from airquilt.analysis.kriging.kernel import Frame, Kernel
from airquilt.analysis.kriging.solving import Surface
from airquilt.analysis.kriging.tiles import Tiling
from airquilt.analysis.model import Cube, Estimate, Floats, Ints, Sites

SEASON_HOURS = 1500  # Sources change and sensors drift, so one model serves for about two months at most.
BLOCK_VALUES = 200_000  # Hours or stations, times places, at once: small enough for the processor's cache.


class Model:
    """A model covers one quantity in one tile and season.

    Every hour and every station of `series` must have a reading.
    """

    def __init__(self, quantity: str, series: Floats, sites: Sites) -> None:
        self.scale, self.frame = Scale(quantity, series), Frame(sites)
        self.stations = stations = self.frame.points(sites)
        level, growth, offsets, residuals = decompose(
            self.scale.standardise(series), skewed=self.scale.skewed
        )
        reference = sites.reference & ~sites.reference.all()
        persistent = persistent_component(
            offsets, np.isfinite(series).sum(axis=0, dtype=np.float64), stations, reference
        )
        hourly, gap_variance = hourly_component(residuals, stations, reference)

        pairs = zip(hourly.surface, persistent.surface, strict=True)
        near, linear, mean = (now + np.multiply.outer(growth, always[0]) for now, always in pairs)
        self.surface = Surface(near, linear, mean + level)
        errors = np.where(np.isnan(series), np.nan, hourly.errors + growth[:, None] * persistent.errors)
        self.intervals = Intervals(
            Kernel(*map(np.add, hourly.kernel, persistent.kernel)), stations, errors, gap_variance
        )

    def estimate(self, at: Sites, hours: slice) -> Iterator[tuple[slice, list[Floats]]]:
        """Yield blocks of places, each with its mean, low and high as (hour, place)."""
        surface, points = Surface(*(part[hours] for part in self.surface)), self.frame.points(at)
        step = BLOCK_VALUES // max(len(surface.mean), len(self.stations.position))
        for start in range(0, len(at), step):
            block = slice(start, start + step)
            mean = surface.at(self.stations, points.select(block))
            bands = mean, *self.intervals.around(mean, points.select(block), hours)
            yield block, [self.scale.restore(band) for band in bands]


def estimate(cube: Cube, quantity: str, at: Sites, *, first_hour: int = 0) -> Estimate:
    """Return the best value and a 90% interval, each as (hour from `first_hour`, place).

    All sites must be located.
    """
    series, tiling = cube.series(quantity), Tiling(cube.sites)
    home = tiling.home_of(at)
    bands = np.empty((3, len(series) - first_hour, len(at)))
    for number in np.unique(home):
        stations, places = tiling.tiles[number].stations, np.flatnonzero(home == number)
        bands[:, np.argwhere(np.isnan(series[first_hour:, stations]).all(axis=1)), places] = np.nan
        for season in _seasons(len(series)):
            reported = np.isfinite(series[season[:, None], stations])
            hours, live = season[reported.any(axis=1)], stations[reported.any(axis=0)]
            wanted = slice(np.searchsorted(hours, first_hour), None)
            if len(hours[wanted]):
                model = Model(quantity, series[hours[:, None], live], cube.sites.select(live))
                for block, estimates in model.estimate(at.select(places), wanted):
                    cells = _cells(hours[wanted] - first_hour, places[block])
                    for band, values in zip(bands, estimates, strict=True):
                        band[cells] = values
    if len(tiling.tiles) > 1:
        _fill_outages(bands, cube, quantity, at, first_hour)
    return Estimate(*bands)


def _cells(hours: Ints, places: Ints) -> tuple[Ints, Ints | slice]:
    """Index these rising rows and columns. A run of columns is several times quicker to write."""
    if places[-1] - places[0] == len(places) - 1:
        return hours, slice(places[0], places[-1] + 1)
    return hours[:, None], places


def _seasons(hours: int) -> list[Ints]:
    return np.array_split(np.arange(hours), math.ceil(hours / SEASON_HOURS))


def _fill_outages(bands: Floats, cube: Cube, quantity: str, at: Sites, first_hour: int) -> None:
    """Where a whole tile is silent for an hour, weight the rest of the network by inverse distance."""
    holes = np.isnan(bands[0]) & np.isfinite(cube.series(quantity)[first_hour:]).any(axis=1, keepdims=True)
    if (places := holes.any(axis=0)).any():
        distant = idw.estimate(cube, quantity, at.select(places), first_hour=first_hour)
        bands[:, holes] = np.array(distant)[:, holes[:, places]]
