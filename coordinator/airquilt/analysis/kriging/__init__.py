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

import numpy as np

from airquilt.analysis import idw
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.kriging.decomposition import Scale
from airquilt.analysis.kriging.model import Model
from airquilt.analysis.kriging.tiles import Tiling
from airquilt.analysis.kriging.trust import MixedModel
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Cube, Estimate, Floats, Ints, Sites

SEASON_HOURS = 1500  # Sources change and sensors drift, so one model serves for about two months at most.
TILE_REFERENCES = 8  # A tile borrows the nearest references until it has this many.


def estimate(
    cube: Cube, quantity: str, at: Sites, *, first_hour: int = 0, learned: Learned | None = None
) -> Estimate:
    """Return the best value and a 90% interval, each as (hour from `first_hour`, place).

    All sites must be located. A tile that has the same stations again takes its kernels from `learned`.
    """
    series, tiling = cube.series(quantity), Tiling(cube.sites)
    home = tiling.home_of(at)
    bands = np.empty((3, len(series) - first_hour, len(at)))
    for number in np.unique(home):
        stations = _with_references(tiling.tiles[number].stations, cube.sites)
        places = np.flatnonzero(home == number)
        bands[:, np.argwhere(np.isnan(series[first_hour:, stations]).all(axis=1)), places] = np.nan
        for season in _seasons(len(series)):
            reported = np.isfinite(series[season[:, None], stations])
            hours, live = season[reported.any(axis=1)], stations[reported.any(axis=0)]
            wanted = slice(np.searchsorted(hours, first_hour), None)
            if len(hours[wanted]):
                sites = cube.sites.select(live)
                kind = MixedModel if 0 < sites.reference.sum() < len(sites) else Model
                kept = learned and learned.part((season[0], *sites.ids))
                model = kind(Scale(quantity, known := series[hours[:, None], live]), known, sites, kept)
                for block, estimates in model.estimate(at.select(places), wanted):
                    cells = _cells(hours[wanted] - first_hour, places[block])
                    for band, values in zip(bands, estimates, strict=True):
                        band[cells] = values
    if len(tiling.tiles) > 1:
        _fill_outages(bands, cube, quantity, at, first_hour)
    return Estimate(*bands)


def _with_references(stations: Ints, sites: Sites) -> Ints:
    others = np.setdiff1d(np.flatnonzero(sites.reference), stations)
    lacking = TILE_REFERENCES - sites.reference[stations].sum()
    if lacking <= 0 or not len(others):
        return stations
    km = distances_km(sites.select(others), sites.select(stations)).min(axis=1)
    return np.append(stations, others[np.argsort(km, kind="stable")[:lacking]])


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
