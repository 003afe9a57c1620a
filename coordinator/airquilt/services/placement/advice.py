"""This module turns a plan into advice on where new sensors go, and which nodes should move."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import shapely

from airquilt.analysis.grid import Grid, main_body
from airquilt.analysis.model import Bools, Cube, Floats, NotEnoughData, Sites
from airquilt.analysis.placement import place, relocations
from airquilt.analysis.stations import require_mappable, usable
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.formats.geojson import parse_area
from airquilt.services.analysis_input import AnalysisInput, load_analysis_input
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.services.maps.estimation import grid_for, mapped_quantities
from airquilt.services.placement.plan import Plan, load_plan, save_plan
from airquilt.store import Store, network, results
from airquilt.store.hours import as_sites
from airquilt.store.results import Placement
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS

FEWEST_STATIONS = 3  # Fewer span no area, so the operator has to give one.
REPUBLISH_CHANGE = 0.25  # The same sites are advised anew only when their gain has changed by this much.


class PlanningDomain(NamedTuple):
    """The domain has a plan's candidates and weighted targets, and the grid that its area lies on."""

    candidates: Sites
    targets: Sites
    weights: Floats | None
    grid: Grid


def input_for_planning(store: Store) -> AnalysisInput:
    """Load the recent readings. With none yet, use the sites of the nodes enrolled so far."""
    try:
        return load_analysis_input(store)
    except NotEnoughData:
        deployments = list(
            {d.site.name: d for d in network.deployments(store) if d.start_ms <= now_ms() < d.end_ms}.values()
        )
        land_use = load_land_use(store)
        sites = with_land_use(as_sites([d.site for d in deployments]), land_use)
        cube = Cube([], [], sites, np.empty((0, 0, len(sites))))
        return AnalysisInput(load_settings(store), cube, deployments, now_ms() // HOUR_MS, land_use)


def advise(inputs: AnalysisInput, plan: Plan, previous: Placement | None = None) -> Placement:
    """Advise by `plan`. `previous` is the advice in force, which stands unless the evidence has changed."""
    domain, quantities = planning_domain(inputs, plan), quantities_of(inputs.cube, plan)
    # A node that has left a site is not there to be built on.
    present = [at for at, d in enumerate(inputs.deployments) if d.start_ms <= now_ms() < d.end_ms]
    cube = inputs.cube if len(present) == len(inputs.deployments) else inputs.cube.select(sites=present)
    node_at = {
        site: deployment.node
        for site, deployment in zip(inputs.cube.sites.ids, inputs.deployments, strict=True)
    }
    previous = previous if previous and previous["method"] == plan.method else None
    terms: dict[str, Any] = {
        "targets": domain.targets,
        "method": plan.method,
        "weights": domain.weights,
        "required": plan.required,
        "forbidden": plan.forbidden,
        "spacing_m": plan.spacing_m,
    }
    earlier = [pick["site"] for pick in previous["sites"]] if previous else []
    picks = place(cube, quantities, domain.candidates, plan.count, previous=earlier, **terms)
    moves = []
    if plan.moves and len(cube.times):
        moved = {move["from"]: move["site"] for move in previous["moves"]} if previous else {}
        taken = [pick.site for pick in picks]
        moves = relocations(
            cube, quantities, domain.candidates, plan.moves, picks=taken, previous=moved, **terms
        )
    totals = accumulate(pick.gain for pick in picks)
    return {
        "method": plan.method,
        "quantities": quantities,
        "sites": [
            {
                "rank": rank,
                "site": pick.site,
                "lat": pick.lat,
                "lon": pick.lon,
                "gain": round(pick.gain, 5),
                "reason": pick.reason,
                "total_gain": round(total, 5),
            }
            for rank, (pick, total) in enumerate(zip(picks, totals, strict=True), 1)
        ],
        "moves": [
            {
                "node": node_at[move.site],
                "from": move.site,
                "site": move.to_site,
                "lat": move.lat,
                "lon": move.lon,
                "gain": round(move.gain, 5),
                "reason": move.reason,
            }
            for move in moves
        ],
    }


def advice_in_force(store: Store) -> Placement | None:
    latest = results.latest_advice(store)
    return latest.body if latest else None


def publish(store: Store, advice: Placement) -> bool:
    """Store advice that differs from that in force, for `serve` to push. Return whether it was stored."""

    def places(advice: Placement) -> tuple[object, ...]:
        sites = {(site["site"], site["lat"], site["lon"]) for site in advice["sites"]}
        return advice["method"], sites, {(move["node"], move["site"]) for move in advice["moves"]}

    with store.writing():
        if (old := advice_in_force(store)) and places(old) == places(advice):
            was, now = (sum(site["gain"] for site in each["sites"]) for each in (old, advice))
            if abs(now - was) <= REPUBLISH_CHANGE * abs(was):
                return False
        results.add_advice(store, advice, now_ms=now_ms())
        return True


def renew(store: Store, inputs: AnalysisInput) -> Placement | None:
    """Advise by the saved plan, and return the advice if it is new. Advice whose evidence is gone is withdrawn."""
    plan, old = load_plan(store), advice_in_force(store)

    def put(advice: Placement) -> bool:
        with store.writing():  # The operator may have saved another plan meanwhile.
            return plan == load_plan(store) and publish(store, advice)

    try:
        found = advise(inputs, plan, old)
    except NotEnoughData:
        if old:  # Nodes keep advice until they get a newer one.
            put(old | {"sites": [], "moves": []})
        raise
    return found if put(found) else None


def adopt(store: Store, plan: Plan, advice: Placement) -> None:
    """Make this the standing plan, and its advice the one in force."""
    with store.writing():
        save_plan(store, plan)
        publish(store, advice)


def quantities_of(cube: Cube, plan: Plan) -> list[str]:
    for quantity in plan.quantities:
        require_mappable(quantity)
    if plan.quantities:
        return list(dict.fromkeys(plan.quantities))
    mapped = mapped_quantities(cube)
    stations = {q: usable(cube, q).sum() for q in [q for q in mapped if q in POLLUTANTS] or mapped}
    return [quantity for quantity, count in stations.items() if 2 * count >= max(stations.values())] or [
        "pm25"
    ]


def planning_domain(inputs: AnalysisInput, plan: Plan) -> PlanningDomain:
    candidates, targets = (
        as_sites([place.as_site() for place in places]) for places in (plan.candidates, plan.targets)
    )
    grid, inside = _area_cells(inputs.cube, plan, targets if len(targets) else candidates)
    cells = grid.cells().select(inside)
    if plan.area and len(candidates):
        kept = _within(parse_area(plan.area), candidates) | np.isin(candidates.ids, plan.required)
        if not kept.any():
            raise InputError(
                "no candidate lies in the area; check that both give longitude and latitude alike"
            )
        # One that is forbidden stays listed, so that naming it is no error.
        candidates = candidates.select(kept | np.isin(candidates.ids, plan.forbidden))
    if not len(targets):
        targets = (
            candidates if len(candidates) and (plan.weight in candidates.features or not plan.area) else cells
        )
    candidates, targets = (
        with_land_use(s, inputs.land_use) for s in (candidates if len(candidates) else cells, targets)
    )
    if plan.weight and plan.weight not in targets.features:
        columns = ", ".join(targets.features) or "none; give targets or candidates that have it"
        raise InputError(f"the places have no column '{plan.weight}' to weigh them by; they have {columns}")
    weights = np.nan_to_num(targets.features[plan.weight]) if plan.weight else None
    return PlanningDomain(candidates, targets, weights, grid)


def _area_cells(cube: Cube, plan: Plan, given: Sites) -> tuple[Grid, Bools]:
    """Grid the operator's area, or else the outline of the places given, or else that of the sensors."""
    if plan.area:
        area = parse_area(plan.area)
        lon, lat = shapely.get_coordinates(area).T
        grid = Grid.around(lat, lon, margin=0)
        if not (inside := _within(area, grid.cells())).any():
            raise InputError(
                f"the area holds no cell of {grid.cell_m:g} m; draw a larger one, or give candidates"
            )
        return grid, inside
    sites = given if len(given) else main_body(cube.sites)
    if not len(given) and (len(sites) < FEWEST_STATIONS or not mapped_quantities(cube)):
        raise NotEnoughData(
            f"waiting for readings from {FEWEST_STATIONS} outdoor sites with a position, "
            "or for an area or candidates to plan in"
        )
    grid = Grid.around(sites.lat, sites.lon) if len(given) else grid_for(cube)
    columns = (sites.lon - grid.west) % 360 / grid.lon_step
    outline = shapely.MultiPoint(
        np.column_stack([columns, (sites.lat - grid.south) / grid.lat_step])
    ).convex_hull
    row, column = np.divmod(np.arange(len(grid)), grid.columns)
    return grid, shapely.contains_xy(outline.buffer(2), column + 0.5, row + 0.5)


def _within(area: shapely.Geometry, places: Sites) -> Bools:
    return shapely.intersects_xy(area, places.lon, places.lat)
