"""A design records which locations hold a sensor, which are still free, and what each is worth."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Bools, Cube, Floats, Sites
from airquilt.analysis.placement.domain import Targets, joined
from airquilt.analysis.placement.error_model import ErrorModel
from airquilt.analysis.stations import require_mappable
from airquilt_agent.protocol.errors import InputError


class Design:
    """Locations are indexed through the outdoor, located stations and then the candidates.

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
        self.locations, self.ids = joined([self.cube.sites, candidates]), self.cube.sites.ids + candidates.ids
        self.first_candidate = len(self.cube.sites)
        self.candidate = {site: index for index, site in enumerate(candidates.ids, self.first_candidate)}
        self.models = {name: ErrorModel(self.cube, name, self.locations, targets) for name in names}

        self.km = points_km(self.locations.lat, self.locations.lon)
        self.taken = np.arange(len(self.locations)) < self.first_candidate
        self._spacing_km = spacing_m / 1000
        self._too_close = np.zeros(len(self.locations), dtype=np.int64)  # Sensors nearer than the spacing.
        if spacing_m and self.taken.any():
            stations = KDTree(self.km[self.taken])
            self._too_close += stations.query_ball_point(self.km, self._spacing_km, return_length=True)

    def free(self) -> Bools:
        """Mark the locations of the candidates that could take a sensor now."""
        free: Bools = ~self.taken & (self._too_close == 0)
        free[: self.first_candidate] = False
        return free

    def measured_at(self, index: int) -> list[str]:
        return [name for name, model in self.models.items() if model.uses(index)]

    def gains(self, quantities: Sequence[str] | None = None) -> Floats:
        """Return each location's gain from a sensor of `quantities`, which by default are all of them."""
        gains = [model.gains() for model in self._chosen(quantities)]
        return np.asarray(sum(gains, np.zeros(len(self.locations))) / len(self.models))

    def losses(self) -> Floats:
        return np.asarray(np.mean([model.losses() for model in self.models.values()], axis=0))

    def add(self, index: int, quantities: Sequence[str] | None = None) -> None:
        for model in self._chosen(quantities):
            model.add(index)
        self.taken[index] = True
        self._too_close += self._within_spacing(index)

    def remove(self, index: int) -> None:
        for model in self._chosen(self.measured_at(index)):
            model.remove(index)
        self.taken[index] = False
        self._too_close -= self._within_spacing(index)

    def _chosen(self, quantities: Sequence[str] | None) -> list[ErrorModel]:
        return [self.models[name] for name in (self.models if quantities is None else quantities)]

    def _within_spacing(self, index: int) -> Bools:
        return np.asarray(np.linalg.norm(self.km - self.km[index], axis=1) < self._spacing_km)
