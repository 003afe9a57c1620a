"""The error model gives the map's expected error for one quantity, and each sensor's effect on it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.clusters import clusters
from airquilt.analysis.kriging.decomposition import Scale, decompose
from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.kriging.tiles import Tiling
from airquilt.analysis.model import Bools, Cube, Floats, Ints, Sites
from airquilt.analysis.placement.domain import Targets
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt.analysis.placement.posterior import Assumptions, TilePosterior
from airquilt.analysis.stations import usable


class _Tile(NamedTuple):
    posterior: TilePosterior
    targets: Ints  # These are in its range.
    at_home: Bools  # Of those, it has the last word on these.
    affected_by: Bools  # A sensor at these locations changes it.


class ErrorModel:
    """`locations` are the sites of `cube`, then the candidates. Gains are shares of today's RMS error.

    Each tile keeps at most `most_targets`, and `targets` has those that were kept.
    """

    def __init__(
        self,
        cube: Cube,
        quantity: str,
        locations: Sites,
        targets: Targets,
        assumptions: Assumptions,
        most_targets: int,
    ) -> None:
        reporting = usable(cube, quantity) if quantity in cube.quantities else np.zeros(len(cube.sites), bool)
        # A site that has sent nothing at all is new, or waits for repair. Either way its place is taken.
        stations = np.flatnonzero(reporting | np.isnan(cube.values).all(axis=(0, 1)))
        contrasts = _contrasts(cube, quantity, reporting)
        self.reporting, self._size = reporting, len(locations)

        network = locations.select(stations)
        tiling = Tiling(network)
        home, target_home = tiling.home_of(locations), tiling.home_of(targets.sites)
        draws = [
            targets.drawn(np.flatnonzero(target_home == n), most_targets) for n in np.unique(target_home)
        ]
        rows, weights = map(np.concatenate, zip(*draws, strict=True))
        order = rows.argsort()
        self.targets = targets.select(rows[order])._replace(weights=weights[order])
        target_home = target_home[rows[order]]
        radii, target_radii = _SearchRadii(locations, network), _SearchRadii(self.targets.sites, network)
        self._tiles: list[_Tile] = []
        for number, members in enumerate(tiling.tiles):
            own, sensors = np.flatnonzero(home == number), stations[members.stations]
            at_home = target_home == number
            in_range = np.flatnonzero(at_home | target_radii.overlap(radii.km[own]))
            if len(own) and len(in_range):
                nearby = self.targets.sites.select(in_range)
                tile = TilePosterior(
                    quantity, locations, sensors, contrasts[:, sensors], own, nearby, assumptions
                )
                affected_by = radii.overlap(np.vstack([radii.km[own], target_radii.km[at_home]]))
                self._tiles.append(_Tile(tile, in_range, at_home[in_range], affected_by))
        self._today = self._modelled()
        # A tile lacks some stations around its neighbours' targets, and would overrate the error there.
        self._trust = [
            np.minimum(self._today[tile.targets] / tile.posterior.squared_errors(), 1) for tile in self._tiles
        ]
        self._initial = float(self.targets.weights @ self.squared_errors())
        self.mean_today = self._initial / float(self.targets.weights.sum())  # The mean squared error.
        self.emphasise(np.ones(len(self._today)))

    @property
    def follows_wind(self) -> bool:
        return any(tile.posterior.follows_wind for tile in self._tiles)

    def emphasise(self, factors: Floats) -> None:
        """Multiply the targets' weights by these factors in `reductions`, `gains` and `losses`."""
        weights = factors * self.targets.weights
        for tile, trust in zip(self._tiles, self._trust, strict=True):
            tile.posterior.weigh(weights[tile.targets] * trust)

    def _modelled(self) -> Floats:
        squared = np.zeros(len(self.targets.sites))
        for tile in self._tiles:
            squared[tile.targets[tile.at_home]] = tile.posterior.squared_errors()[tile.at_home]
        return squared

    def squared_errors(self) -> Floats:
        """Return each target's expected squared error, with the part that no sensor removes."""
        return self._modelled() + PARAMETERS.unmodelled * self._today

    def error(self) -> float:
        """Return the RMS error now, as a share of today's."""
        return float(np.sqrt(self.targets.weights @ self.squared_errors() / self._initial))

    def uses(self, index: int) -> bool:
        return any(index in tile.posterior.sensors for tile in self._tiles)

    def reductions(self) -> Floats:
        """Return the share of today's squared error that a new sensor would remove at each location."""
        squared = np.zeros(self._size)
        for tile in self._tiles:
            squared[tile.posterior.own] = tile.posterior.gains()
        return squared / self._initial

    def gains(self) -> Floats:
        """Return what a new sensor would gain at each location."""
        now = self.error()
        return np.asarray(now - np.sqrt(np.maximum(now**2 - self.reductions(), 0)))

    def losses(self) -> Floats:
        """Return what removing each location's sensor would lose, or 0 where there is none."""
        squared, now = np.zeros(self._size), self.error()
        for posterior, *_ in self._tiles:
            own = np.isin(posterior.sensors, posterior.own)
            squared[np.array(posterior.sensors, dtype=np.int64)[own]] = posterior.losses()[own]
        return np.asarray(np.sqrt(now**2 + squared / self._initial) - now)

    def add(self, index: int) -> None:
        for tile in self._tiles:
            if tile.affected_by[index]:
                tile.posterior.add(index)

    def remove(self, index: int) -> None:
        for tile in self._tiles:
            if index in tile.posterior.sensors:
                tile.posterior.remove(index)


class _SearchRadii:
    """Each place has a radius within which a sensor still informs it."""

    def __init__(self, places: Sites, stations: Sites) -> None:
        self.km = places.km
        groups = clusters(stations)
        # Where there are too few stations, the distance is infinite. It must not reach another cluster.
        rank = PARAMETERS.radius_rank if len(groups) == 1 else min(PARAMETERS.radius_rank, len(groups[-1]))
        distances, _ = KDTree(stations.km).query(self.km, [rank])
        self._radius_km = PARAMETERS.radius_factor * np.ravel(distances)

    def overlap(self, km: Floats) -> Bools:
        """Mark the places whose radius reaches the box around the points `km`."""
        nearest = self.km.clip(km.min(axis=0, initial=np.inf), km.max(axis=0, initial=-np.inf))
        return np.asarray(np.linalg.norm(self.km - nearest, axis=1) <= self._radius_km)


def _contrasts(cube: Cube, quantity: str, reporting: Bools) -> Floats:
    """Return readings less their cluster's level as (sampled hour, site), with a mean square of 1."""
    if not reporting.any():
        return np.empty((0, len(cube.sites)))
    series = np.where(reporting, cube.series(quantity), np.nan)
    hours = np.flatnonzero(np.isfinite(series).any(axis=1))
    series = series[hours[np.unique(np.linspace(0, len(hours) - 1, PARAMETERS.max_hours).astype(int))]]
    scale = Scale(quantity, series)
    values, read = scale.standardise(series), np.flatnonzero(np.isfinite(series).any(axis=0))
    for cluster in clusters(cube.sites.select(read)):
        cells = np.flatnonzero(np.isfinite(values[:, read[cluster]]).any(axis=1))[:, None], read[cluster]
        values[cells] -= decompose(values[cells], skewed=scale.skewed).level[:, None]
    size = np.sqrt(np.nanmean(values**2))
    return values / size if size > np.sqrt(TINY) else np.empty((0, len(cube.sites)))
