"""A design records which locations hold a sensor, which are still free, and what each is worth."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.model import Bools, Cube, Floats, Sites, joined
from airquilt.analysis.placement.domain import Offer, Targets
from airquilt.analysis.placement.error_model import ErrorModel
from airquilt.analysis.placement.features import why_unused
from airquilt.analysis.placement.parameters import PARAMETERS, Prior
from airquilt.analysis.placement.posterior import Assumptions
from airquilt.analysis.placement.terms import Terms
from airquilt.analysis.stations import require_mappable
from airquilt_agent.protocol.errors import InputError


def outdoors(cube: Cube) -> Cube:
    return cube if cube.sites.on_map.all() else cube.select(sites=cube.sites.on_map)


class Design:
    """Locations are indexed through the outdoor, located stations and then the candidates.

    Errors, gains and losses are shares of today's RMS error, averaged over the quantities.
    """

    def __init__(
        self,
        cube: Cube,
        quantities: str | Sequence[str],
        offer: Offer,
        targets: Targets,
        terms: Terms,
        *,
        prior: Prior = PARAMETERS.prior,
        most_targets: int | None = None,
    ) -> None:
        names = [quantities] if isinstance(quantities, str) else list(dict.fromkeys(quantities))
        if not names:
            raise InputError("no quantity is named; give at least one to plan for, such as pm25")
        for name in names:
            require_mappable(name)
        if not 0 <= terms.spacing_m < np.inf:
            raise InputError(f"the spacing is {terms.spacing_m} m; give 0 or more")
        self.cube, self.terms = outdoors(cube), terms
        stations = self.cube.sites
        columns = {*stations.features, *offer.sites.features, *targets.sites.features}
        used = {name for name in columns if not why_unused(name, stations)}
        self.candidates = offer.sites.with_only(used)
        self.targets = targets._replace(sites=targets.sites.with_only(used))
        self.locations = joined([stations.with_only(used), self.candidates])
        self.ids, self.first_candidate = stations.ids + offer.sites.ids, len(stations)
        self.candidate = {site: index for index, site in enumerate(offer.sites.ids, self.first_candidate)}
        self.costs = np.append(np.zeros(len(stations)), offer.costs)
        most_targets = most_targets or min(
            PARAMETERS.max_targets, PARAMETERS.max_pairs // len(self.locations)
        )
        assumptions = Assumptions(prior, terms.wind)
        self.models = {
            name: ErrorModel(self.cube, name, self.locations, self.targets, assumptions, most_targets)
            for name in names
        }

        self.km = self.locations.km
        self.taken = np.arange(len(self.locations)) < self.first_candidate
        self._spacing_km = terms.spacing_m / 1000
        self._too_close = np.zeros(len(self.locations), dtype=np.int64)  # Sensors nearer than the spacing.
        if terms.spacing_m and self.taken.any():
            tree = KDTree(self.km[self.taken])
            self._too_close += tree.query_ball_point(self.km, self._spacing_km, return_length=True)

    def indices(self, sites: Sequence[str]) -> list[int]:
        """Return the locations of those of these ids that are candidates."""
        return [self.candidate[site] for site in dict.fromkeys(sites) if site in self.candidate]

    def named(self, index: int) -> tuple[str, float, float]:
        return self.ids[index], float(self.locations.lat[index]), float(self.locations.lon[index])

    def money_left(self) -> float:
        budget = self.terms.budget
        return np.inf if budget is None else round(budget - float(self.costs[self.taken].sum()), 6)

    def free(self) -> Bools:
        """Mark the locations of the candidates that could take a sensor now, within the spacing and the budget."""
        free: Bools = ~self.taken & (self._too_close == 0) & ~(self.costs > self.money_left())
        free[: self.first_candidate] = False
        return free

    def distances_km(self, index: int) -> Floats:
        return np.asarray(np.linalg.norm(self.km - self.km[index], axis=1))

    def measured_at(self, index: int) -> list[str]:
        return [name for name, model in self.models.items() if model.uses(index)]

    def error(self) -> float:
        return sum(model.error() for model in self.models.values()) / len(self.models)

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
        self._too_close += self.distances_km(index) < self._spacing_km

    def remove(self, index: int) -> None:
        for model in self.models.values():
            model.remove(index)
        self.taken[index] = False
        self._too_close -= self.distances_km(index) < self._spacing_km

    def _chosen(self, quantities: Sequence[str] | None) -> list[ErrorModel]:
        return [self.models[name] for name in (self.models if quantities is None else quantities)]


def error_left(cube: Cube, quantity: str, picks: Sites, cells: Sites, terms: Terms) -> Floats:
    """Return the share of today's RMS error that sensors at `picks` would leave in each cell."""
    offer = Offer(picks, np.zeros(len(picks)), [])
    design = Design(cube, quantity, offer, Targets.alike(cells), terms, most_targets=len(cells))
    model = design.models[quantity]
    today = model.squared_errors()
    for index in design.candidate.values():
        design.add(index)
    return np.asarray(np.sqrt(model.squared_errors() / today))
