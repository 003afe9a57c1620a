"""The map's expected error for one quantity, and what each sensor would do to it."""

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.geometry import points_km
from airquilt.analysis.kriging.decomposition import Scale, decompose
from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.kriging.tiles import Tiling
from airquilt.analysis.model import Bools, Cube, Floats, Sites
from airquilt.analysis.placement.ground import Targets, joined
from airquilt.analysis.placement.patch import Patch
from airquilt.analysis.stations import usable

MOST_TARGETS = 1200  # For each patch. More change the gains by little.
MOST_PAIRS = 20_000_000
SAMPLED_HOURS = 720
# A place's map rests on sensors up to 1.5 times as far as its fourth nearest.
REACH_NEIGHBOUR, REACH = 4, 1.5
# A real map also errs by what no station has shown, such as plumes. As a share of the kernel's squared error.
UNSEEN = 0.15


class Outlook:
    """`spots` are the sites of `cube`, then the candidates. Gains are shares of today's RMS error."""

    def __init__(self, cube: Cube, quantity: str, spots: Sites, targets: Targets) -> None:
        reporting = usable(cube, quantity) if quantity in cube.quantities else np.zeros(len(cube.sites), bool)
        # A site that has sent nothing at all is new, or waits for repair. Either way its place is taken.
        stations = np.flatnonzero(reporting | np.isnan(cube.values).all(axis=(0, 1)))
        contrasts = _contrasts(cube, quantity, reporting)
        self.reporting, self._size = reporting, len(spots)

        tiling = Tiling(spots.select(stations))
        spot_home, target_home = tiling.home_of(spots), tiling.home_of(targets.sites)
        spot_reach, target_reach = (_Reach(sites, spots.select(stations)) for sites in (spots, targets.sites))
        self._patches: list[tuple[Patch, Bools]] = []  # Each with the spots where a sensor would affect it.
        self._today = 0.0
        for number, tile in enumerate(tiling.tiles):
            own, sensors = np.flatnonzero(spot_home == number), stations[tile.stations]
            touched = (target_home == number) | target_reach.touches(spot_reach.km[own])
            if not len(own) or not touched.any():
                continue
            nearby = targets.select(touched).thinned(min(MOST_TARGETS, MOST_PAIRS // len(own)))
            patch = Patch(quantity, spots, sensors, contrasts[:, sensors], own, nearby)
            self._patches.append((patch, spot_reach.touches(spot_reach.km[own])))
            self._today += (1 + UNSEEN) * patch.squared_errors()[tiling.home_of(nearby.sites) == number].sum()
        self._left = 1.0  # The squared error now, as a share of today's.

    def uses(self, spot: int) -> bool:
        return any(spot in patch.sensors for patch, _ in self._patches)

    def gains(self) -> Floats:
        """By spot."""
        return np.asarray(np.sqrt(self._left) - np.sqrt(np.maximum(self._left - self._removable(), 0)))

    def losses(self) -> Floats:
        """By spot; 0 for one that has no sensor."""
        return np.asarray(np.sqrt(self._left + self._returnable()) - np.sqrt(self._left))

    def add(self, spot: int) -> None:
        self._left = max(self._left - self._removable()[spot], 0)
        for patch, feels in self._patches:
            if feels[spot]:
                patch.add(spot)

    def remove(self, spot: int) -> None:
        self._left += self._returnable(spot)[spot]
        for patch, _ in self._patches:
            if spot in patch.sensors:
                patch.remove(spot)

    def _removable(self) -> Floats:
        squared = np.zeros(self._size)
        for patch, _ in self._patches:
            squared[patch.own] = patch.gains()
        return squared / self._today

    def _returnable(self, only: int | None = None) -> Floats:
        squared = np.zeros(self._size)
        for patch, _ in self._patches:
            if only is None or only in patch.own:
                own = np.isin(patch.sensors, patch.own)
                squared[np.array(patch.sensors, dtype=np.int64)[own]] = patch.losses()[own]
        return squared / self._today


def error_left(cube: Cube, quantity: str, picks: Sites, cells: Sites) -> Floats:
    """By cell, the share of today's RMS error that would be left with sensors at `picks`."""
    reporting = usable(cube, quantity)
    stations, contrasts = cube.sites.select(reporting), _contrasts(cube, quantity, reporting)[:, reporting]
    spots, tiling, left = joined([stations, picks]), Tiling(stations), np.ones(len(cells))
    new, home = np.arange(len(stations), len(spots)), tiling.home_of(cells)
    for number in np.unique(home):
        sensors, here = tiling.tiles[number].stations, home == number
        targets = Targets(cells.select(here), np.ones(here.sum()))
        patch = Patch(quantity, spots, sensors, contrasts[:, sensors], new, targets)
        today = patch.squared_errors()
        for spot in new.tolist():
            patch.add(spot)
        left[here] = np.sqrt((patch.squared_errors() / today + UNSEEN) / (1 + UNSEEN))
    return left


class _Reach:
    """How far from each of some places a sensor still matters to it."""

    def __init__(self, places: Sites, stations: Sites) -> None:
        self.km = points_km(places.lat, places.lon)
        self._reach_km = np.full(len(places), np.inf)
        if len(stations):
            tree = KDTree(points_km(stations.lat, stations.lon))
            self._reach_km = REACH * np.ravel(tree.query(self.km, [REACH_NEIGHBOUR])[0])

    def touches(self, km: Floats) -> Bools:
        """Which places reach the box around the points `km`."""
        nearest = self.km.clip(km.min(axis=0, initial=np.inf), km.max(axis=0, initial=-np.inf))
        return np.asarray(np.linalg.norm(self.km - nearest, axis=1) <= self._reach_km)


def _contrasts(cube: Cube, quantity: str, reporting: Bools) -> Floats:
    """(sampled hour, site): how each reading differs from its hour's level, with a mean square of 1."""
    if not reporting.any():
        return np.empty((0, len(cube.sites)))
    series = np.where(reporting, cube.series(quantity), np.nan)
    hours = np.flatnonzero(np.isfinite(series).any(axis=1))
    series = series[hours[np.unique(np.linspace(0, len(hours) - 1, SAMPLED_HOURS).astype(int))]]
    read, scale = np.isfinite(series).any(axis=0), Scale(quantity, series)
    values = scale.standardise(series)
    values -= decompose(values[:, read], skewed=scale.skewed).level[:, None]
    size = np.sqrt(np.nanmean(values**2))
    return values / size if size > np.sqrt(TINY) else np.empty((0, len(cube.sites)))
