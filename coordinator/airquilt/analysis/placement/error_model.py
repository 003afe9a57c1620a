"""The error model gives the map's expected error for one quantity, and each sensor's effect on it."""

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.geometry import points_km
from airquilt.analysis.kriging.decomposition import Scale, decompose
from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.kriging.tiles import Tiling
from airquilt.analysis.model import Bools, Cube, Floats, Sites
from airquilt.analysis.placement.domain import Targets, joined
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt.analysis.placement.posterior import TilePosterior
from airquilt.analysis.stations import usable


class ErrorModel:
    """`locations` are the sites of `cube`, then the candidates. Gains are shares of today's RMS error."""

    def __init__(self, cube: Cube, quantity: str, locations: Sites, targets: Targets) -> None:
        reporting = usable(cube, quantity) if quantity in cube.quantities else np.zeros(len(cube.sites), bool)
        # A site that has sent nothing at all is new, or waits for repair. Either way its place is taken.
        stations = np.flatnonzero(reporting | np.isnan(cube.values).all(axis=(0, 1)))
        contrasts = _contrasts(cube, quantity, reporting)
        self.reporting, self._size = reporting, len(locations)

        network = locations.select(stations)
        tiling = Tiling(network)
        home, target_home = tiling.home_of(locations), tiling.home_of(targets.sites)
        radii, target_radii = _SearchRadii(locations, network), _SearchRadii(targets.sites, network)
        self._tiles: list[tuple[TilePosterior, Bools]] = []  # Each comes with the locations that affect it.
        self._initial = 0.0
        for number, members in enumerate(tiling.tiles):
            own, sensors = np.flatnonzero(home == number), stations[members.stations]
            in_range = (target_home == number) | target_radii.overlap(radii.km[own])
            if len(own) and in_range.any():
                most = min(PARAMETERS.max_targets, PARAMETERS.max_pairs // len(own))
                nearby = targets.select(in_range).thinned(most)
                tile = TilePosterior(quantity, locations, sensors, contrasts[:, sensors], own, nearby)
                self._tiles.append((tile, radii.overlap(radii.km[own])))
                self._initial += tile.squared_errors()[tiling.home_of(nearby.sites) == number].sum()
        self._initial *= 1 + PARAMETERS.unmodelled
        self._remaining = 1.0  # The squared error now, as a share of today's.

    def uses(self, index: int) -> bool:
        return any(index in tile.sensors for tile, _ in self._tiles)

    def gains(self) -> Floats:
        """Return what a new sensor would gain at each location."""
        after = np.maximum(self._remaining - self._reductions(), 0)
        return np.asarray(np.sqrt(self._remaining) - np.sqrt(after))

    def losses(self) -> Floats:
        """Return what removing each location's sensor would lose, or 0 where there is none."""
        return np.asarray(np.sqrt(self._remaining + self._increases()) - np.sqrt(self._remaining))

    def add(self, index: int) -> None:
        self._remaining = max(self._remaining - self._reductions()[index], 0)
        for tile, affected in self._tiles:
            if affected[index]:
                tile.add(index)

    def remove(self, index: int) -> None:
        self._remaining += self._increases(index)[index]
        for tile, _ in self._tiles:
            if index in tile.sensors:
                tile.remove(index)

    def _reductions(self) -> Floats:
        squared = np.zeros(self._size)
        for tile, _ in self._tiles:
            squared[tile.own] = tile.gains()
        return squared / self._initial

    def _increases(self, only: int | None = None) -> Floats:
        squared = np.zeros(self._size)
        for tile, _ in self._tiles:
            if only is None or only in tile.own:
                own = np.isin(tile.sensors, tile.own)
                squared[np.array(tile.sensors, dtype=np.int64)[own]] = tile.losses()[own]
        return squared / self._initial


def error_left(cube: Cube, quantity: str, picks: Sites, cells: Sites) -> Floats:
    """Return the share of today's RMS error that sensors at `picks` would leave in each cell."""
    reporting = usable(cube, quantity)
    stations, contrasts = cube.sites.select(reporting), _contrasts(cube, quantity, reporting)[:, reporting]
    locations, tiling, left = joined([stations, picks]), Tiling(stations), np.ones(len(cells))
    new, home = np.arange(len(stations), len(locations)), tiling.home_of(cells)
    for number in np.unique(home):
        sensors, here = tiling.tiles[number].stations, home == number
        targets = Targets(cells.select(here), np.ones(here.sum()))
        tile = TilePosterior(quantity, locations, sensors, contrasts[:, sensors], new, targets)
        today = tile.squared_errors()
        for index in new.tolist():
            tile.add(index)
        left[here] = tile.squared_errors() / today
    return np.sqrt((left + PARAMETERS.unmodelled) / (1 + PARAMETERS.unmodelled))


class _SearchRadii:
    """Each place has a radius within which a sensor still informs it."""

    def __init__(self, places: Sites, stations: Sites) -> None:
        self.km = points_km(places.lat, places.lon)
        # Where there are too few stations, the distance is infinite.
        distances, _ = KDTree(points_km(stations.lat, stations.lon)).query(self.km, [PARAMETERS.radius_rank])
        self._radius_km = PARAMETERS.radius_factor * np.ravel(distances)

    def overlap(self, km: Floats) -> Bools:
        """Mark the places whose radius reaches the box around the points `km`."""
        nearest = self.km.clip(km.min(axis=0, initial=np.inf), km.max(axis=0, initial=-np.inf))
        return np.asarray(np.linalg.norm(self.km - nearest, axis=1) <= self._radius_km)


def _contrasts(cube: Cube, quantity: str, reporting: Bools) -> Floats:
    """Return readings less their hour's level as (sampled hour, site), with a mean square of 1."""
    if not reporting.any():
        return np.empty((0, len(cube.sites)))
    series = np.where(reporting, cube.series(quantity), np.nan)
    hours = np.flatnonzero(np.isfinite(series).any(axis=1))
    series = series[hours[np.unique(np.linspace(0, len(hours) - 1, PARAMETERS.max_hours).astype(int))]]
    read, scale = np.isfinite(series).any(axis=0), Scale(quantity, series)
    values = scale.standardise(series)
    values -= decompose(values[:, read], skewed=scale.skewed).level[:, None]
    size = np.sqrt(np.nanmean(values**2))
    return values / size if size > np.sqrt(TINY) else np.empty((0, len(cube.sites)))
