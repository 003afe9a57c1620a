"""This module turns a plan into advice on where new sensors go, and which nodes should move."""

from dataclasses import replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import NotEnoughData, Sites
from airquilt.analysis.placement import confidence, features
from airquilt.analysis.placement.moves import relocations
from airquilt.analysis.placement.selection import Selection
from airquilt.analysis.placement.terms import Terms
from airquilt.services.placement import notes
from airquilt.services.placement.colocation import colocation
from airquilt.services.placement.decisions import ON_SITE_KM, positions
from airquilt.services.placement.domain import PlanningDomain, inside, planning_domain, town
from airquilt.services.placement.limits import limits_of
from airquilt.services.placement.plan import Plan
from airquilt.services.placement.planning_input import PlanningInput
from airquilt.store.results import AdvisedMove, AdvisedPlace, AdvisedSite, NearbySite, Placement, SiteDetails


class NothingToAdvise(NotEnoughData):
    """The plan's terms leave no site. Such advice is never pushed in place of the advice in force."""


class Draft:
    """A draft has a plan's `sites` and `moves`. Explaining them costs more, and waits for `finished`.

    `previous` is the advice in force, which stands unless the evidence has changed.
    """

    def __init__(self, inputs: PlanningInput, plan: Plan, previous: Placement | None = None) -> None:
        if previous and (previous["method"], previous.get("goal", "map")) != (plan.method, plan.goal):
            previous = None
        if not plan.count:
            raise NothingToAdvise("the plan has no sensors left to place; ask for 1 or more")
        self.inputs, self.plan = inputs, plan
        self.domain = planning_domain(inputs, plan)
        limits, self._notes = limits_of(inputs, plan) if plan.goal == "limit" else ({}, [])
        self._candidates, self.terms = _offered(inputs, plan, self.domain)
        self.terms = replace(self.terms, limits=limits)
        earlier = [pick["site"] for pick in previous["sites"]] if previous else []
        cube = inputs.cube
        self._selection = Selection(cube, cube.quantities, self._candidates, plan.count, self.terms, earlier)
        if not (picks := self._selection.picks):
            raise NothingToAdvise(notes.no_room(self._selection, plan))
        totals = accumulate(pick.gain for pick in picks)
        self.sites = [
            AdvisedSite(
                rank=rank,
                site=pick.site,
                lat=pick.lat,
                lon=pick.lon,
                gain=round(pick.gain, 5),
                reason=pick.reason,
                total_gain=round(total, 5),
            )
            for rank, (pick, total) in enumerate(zip(picks, totals, strict=True), 1)
        ]
        self.moves = self._moves(
            {move["from"]: move["site"] for move in previous["moves"]} if previous else {}
        )

    def _moves(self, previous: dict[str, str]) -> list[AdvisedMove]:
        """Moves serve the map of the whole town, so there are none under a goal or weights that favour a part."""
        inputs, plan, stations = self.inputs, self.plan, self.inputs.cube.sites
        if not plan.moves or plan.goal != "map" or plan.weight or not np.isfinite(inputs.cube.values).any():
            return []
        installed = positions([each for each in inputs.decisions if each.state == "installed"])
        staying = distances_km(stations, installed).min(axis=1, initial=np.inf) <= ON_SITE_KM
        staying |= np.array([inputs.node_at.get(site) in inputs.fixed for site in stations.ids], dtype=bool)
        if plan.area:
            staying |= ~inside(plan.area.as_shape(), stations)
        found = relocations(
            inputs.cube,
            inputs.cube.quantities,
            self._candidates,
            plan.moves,
            town(inputs, self.domain),
            self.terms,
            picks=[pick["site"] for pick in self.sites],
            staying=stations.select(staying).ids,
            previous=previous,
        )
        return [
            {
                "node": inputs.node_at[move.site],
                "from": move.site,
                "site": move.to_site,
                "lat": move.lat,
                "lon": move.lon,
                "gain": round(move.gain, 5),
                "reason": move.reason,
            }
            for move in found
        ]

    @cached_property
    def colocation(self) -> AdvisedPlace | None:
        return colocation(self.inputs, self.sites[-1])

    def finished(self) -> Placement:
        return {
            "method": self.plan.method,
            "quantities": self.inputs.cube.quantities,
            "sites": self.sites,
            "moves": self.moves,
            "goal": self.plan.goal,
            "limits": dict(self.terms.limits),
            "details": self._details(),
            "colocation": self.colocation,
            "notes": [
                *notes.describe(self.inputs, self.plan, self._selection),
                *self._notes,
                *self.domain.notes,
            ],
        }

    def _details(self) -> dict[str, SiteDetails]:
        selection, design = self._selection, self._selection.design
        sure, nearby = confidence.confidence(selection), confidence.alternatives(selection)

        def cost_of(site: str) -> float | None:
            return _known(design.costs[design.candidate[site]])

        details = {}
        for at, pick in enumerate(selection.picks):
            away_km = design.distances_km(design.candidate[pick.site])[: design.first_candidate]
            # A required site was never weighed against others, and no other may take its place.
            chance, required = selection.chances[at], pick.site in selection.offer.required
            details[pick.site] = SiteDetails(
                confidence=None if sure is None or required else round(sure[at], 3),
                chance=None if chance is None else round(chance, 3),
                cost=cost_of(pick.site),
                nearest_sensor_m=_known(np.round(1000 * away_km.min(initial=np.inf))),
                alternatives=[
                    NearbySite(site=site, lat=lat, lon=lon, distance_m=round(distance_m), cost=cost_of(site))
                    for site, lat, lon, distance_m in ([] if required else nearby[at])
                ],
            )
        return details


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _offered(inputs: PlanningInput, plan: Plan, domain: PlanningDomain) -> tuple[Sites, Terms]:
    """Return the candidates that are still open, and the plan's terms for them."""
    candidates = domain.candidates.select(~np.isin(domain.candidates.ids, list(domain.closed)))
    if not len(candidates):
        raise NothingToAdvise("every candidate holds a sensor or has been rejected; give more candidates")
    # A listed site that is closed or outside the area may still be named, but an unknown one is a mistake.
    gone = ({place.name for place in plan.candidates} | domain.closed) - set(candidates.ids)
    costs = candidates.features.get(features.COST, np.full(len(candidates), np.nan))
    return candidates, Terms(
        goal=plan.goal,
        method=plan.method,
        targets=domain.targets,
        weights=domain.weights,
        districts=domain.districts,
        required=[site for site in plan.required if site not in gone],
        forbidden=[site for site in plan.forbidden if site not in gone],
        spacing_m=plan.spacing_m,
        costs=costs if plan.site_cost is None else np.nan_to_num(costs, nan=plan.site_cost),
        budget=plan.budget,
        wind=inputs.wind,
    )
