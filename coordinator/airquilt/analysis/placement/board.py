"""A plan in the making: which spots hold a sensor, which are still free, and what each is worth."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Bools, Cube, Floats, Sites
from airquilt.analysis.placement.ground import Targets, joined
from airquilt.analysis.placement.outlook import Outlook
from airquilt.analysis.stations import require_mappable
from airquilt_agent.protocol.errors import InputError


class Board:
    """Spots are numbered through the outdoor, located stations and then the candidates.

    Gains and losses are shares of today's RMS error, averaged over the quantities.
    """

    def __init__(
        self,
        cube: Cube,
        quantities: str | Sequence[str],
        candidates: Sites,
        targets: Targets,
        spacing_m: float,
    ) -> None:
        names = [quantities] if isinstance(quantities, str) else list(dict.fromkeys(quantities))
        if not names:
            raise InputError("no quantity is named; give at least one to plan for, such as pm25")
        for name in names:
            require_mappable(name)
        if not 0 <= spacing_m < np.inf:
            raise InputError(f"the spacing is {spacing_m} m; give 0 or more")
        outdoors = cube.sites.located & ~cube.sites.indoor
        self.cube = cube if outdoors.all() else cube.select(sites=outdoors)
        self.candidates, self.targets = candidates, targets
        self.spots, self.ids = joined([self.cube.sites, candidates]), self.cube.sites.ids + candidates.ids
        self.first_candidate = len(self.cube.sites)
        self.candidate = {site: spot for spot, site in enumerate(candidates.ids, self.first_candidate)}
        area = targets.with_surroundings() if targets.sample else targets
        self.outlooks = {name: Outlook(self.cube, name, self.spots, area) for name in names}

        self.km = points_km(self.spots.lat, self.spots.lon)
        self.taken = np.arange(len(self.spots)) < self.first_candidate
        self._spacing_km = spacing_m / 1000
        self._crowding = np.zeros(len(self.spots), dtype=np.int64)  # Sensors nearer than the spacing.
        if spacing_m and self.taken.any():
            stations = KDTree(self.km[self.taken])
            self._crowding += stations.query_ball_point(self.km, self._spacing_km, return_length=True)

    def free(self) -> Bools:
        """The candidates that could take a sensor now, by spot."""
        free: Bools = ~self.taken & (self._crowding == 0)
        free[: self.first_candidate] = False
        return free

    def measured_at(self, spot: int) -> list[str]:
        return [name for name, outlook in self.outlooks.items() if outlook.uses(spot)]

    def gains(self, quantities: Sequence[str] | None = None) -> Floats:
        """By spot, for a sensor of `quantities` (default: all)."""
        gains = [outlook.gains() for outlook in self._chosen(quantities)]
        return np.asarray(sum(gains, np.zeros(len(self.spots))) / len(self.outlooks))

    def losses(self) -> Floats:
        return np.asarray(np.mean([outlook.losses() for outlook in self.outlooks.values()], axis=0))

    def add(self, spot: int, quantities: Sequence[str] | None = None) -> None:
        for outlook in self._chosen(quantities):
            outlook.add(spot)
        self.taken[spot] = True
        self._crowding += self._too_near(spot)

    def remove(self, spot: int) -> None:
        for outlook in self._chosen(self.measured_at(spot)):
            outlook.remove(spot)
        self.taken[spot] = False
        self._crowding -= self._too_near(spot)

    def _chosen(self, quantities: Sequence[str] | None) -> list[Outlook]:
        return [self.outlooks[name] for name in (self.outlooks if quantities is None else quantities)]

    def _too_near(self, spot: int) -> Bools:
        return np.asarray(np.linalg.norm(self.km - self.km[spot], axis=1) < self._spacing_km)
