"""This module lays out a plan on the ground: its candidates, and the targets with their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from airquilt.analysis.clusters import FEWEST_STATIONS, gap_km, nearest_cluster
from airquilt.analysis.exposure import people_per_cell
from airquilt.analysis.grid import Grid, main_body
from airquilt.analysis.model import Bools, Floats, NotEnoughData, Sites, joined
from airquilt.analysis.placement import features
from airquilt.core.areas import Area
from airquilt.services.land_use import with_land_use
from airquilt.services.placement.decisions import positions
from airquilt.services.placement.plan import Place, Plan
from airquilt.services.placement.planning_input import PlanningInput
from airquilt.store.hours import as_sites
from airquilt_agent.protocol.errors import InputError

FAR_KM = 100.0  # No station says anything of a place this far off, so it is taken for a mistake.
SAME_SPOT_KM = 0.03  # A candidate this near to a sensor, or to a site that was decided on, is that spot.


class Cells(NamedTuple):
    """`sites` are the cells of `grid` that lie `inside` an outline."""

    grid: Grid
    inside: Bools
    sites: Sites


class PlanningDomain(NamedTuple):
    """With no `targets`, they are the town around the candidates. `closed` are the candidates that are taken."""

    candidates: Sites
    closed: set[str]
    targets: Sites | None
    weights: Floats | None
    districts: list[str] | None
    grid: Grid
    notes: list[str]


def planning_domain(inputs: PlanningInput, plan: Plan) -> PlanningDomain:
    stations, notes = inputs.cube.sites, list[str]()
    candidates, listed_targets = (
        _near_the_network(_as_sites(places), stations, noun, notes)
        for places, noun in ((plan.candidates, "candidate"), (plan.targets, "target"))
    )
    own = listed_targets if len(listed_targets) else candidates
    weight = plan.weight_column
    districts = [each for each in inputs.districts if plan.goal == "districts" or each.population]
    by_district = plan.goal == "districts" or (
        plan.goal == "exposure" and not plan.weight and weight not in own.features
    )
    if by_district and not districts:
        raise InputError(_NO_DISTRICTS[plan.goal])

    area = plan.area.as_shape() if plan.area else None
    if area is not None:
        ground = _cells_of_area(area, stations, "the area")
    elif by_district:
        ground = _cells_of_area(
            shapely.union_all([each.geometry for each in districts]), stations, "the districts"
        )
    else:
        ground = _cells_around(own if len(own) else _network(inputs), stations)
    cells = ground.sites
    if area is not None and len(candidates):
        candidates = _within(area, candidates, plan)

    targets, weights = None, None
    if by_district and (plan.goal == "exposure" or not len(listed_targets)):
        targets = cells
        if plan.goal == "exposure":
            weights = people_per_cell(districts, ground.grid)[ground.inside]
    elif len(listed_targets):
        targets = listed_targets
    elif weight in candidates.features:
        targets = candidates
    elif area is not None or not len(candidates):
        targets = cells
    if targets is not None:
        targets = with_land_use(targets, inputs.recent.land_use)
    if weight and weights is None:
        if targets is None or weight not in targets.features:
            columns = ", ".join(own.features) or "none; give targets or candidates that have it"
            raise InputError(f"the places have no column '{weight}' to weigh them by; they have {columns}")
        weights = targets.features[weight]
    names = _district_names(districts, targets) if plan.goal == "districts" and targets is not None else None
    candidates = with_land_use(candidates if len(candidates) else cells, inputs.recent.land_use)
    closed = _closed(inputs, plan, candidates)
    if taken := [place.name for place in plan.candidates if place.name in closed]:
        some = f"{len(taken):,} of the candidates, such as '{taken[0]}'"
        notes.append(f"Left out as rejected, installed or holding a sensor: {some}.")
    return PlanningDomain(candidates, closed, targets, weights, names, ground.grid, notes)


def town(inputs: PlanningInput, domain: PlanningDomain) -> Sites:
    """Return the cells in the outline of the stations and the candidates together."""
    stations = inputs.cube.sites
    return with_land_use(
        _cells_around(joined([stations, domain.candidates]), stations).sites, inputs.recent.land_use
    )


def inside(area: shapely.Geometry, places: Sites) -> Bools:
    return shapely.intersects_xy(area, places.lon, places.lat)


_NO_DISTRICTS = {
    "districts": "the goal 'districts' needs districts; add their outlines first",
    "exposure": "the goal 'exposure' needs to know where people live; add districts with their population, "
    "or give targets with a 'population' column",
}


def _as_sites(places: Sequence[Place]) -> Sites:
    return as_sites([place.as_site() for place in places])


def _nearest_km(places: Sites, others: Sites) -> Floats:
    return np.asarray(KDTree(others.km).query(places.km)[0])


def _is_near(places: Sites, stations: Sites, subject: str) -> Bools:
    """Mark the places that the network can say something of. If there is none, say why."""
    if not len(stations) or not len(places):
        return np.ones(len(places), dtype=bool)
    away_km, far_km = _nearest_km(places, stations), max(FAR_KM, gap_km(stations))
    if (away_km <= far_km).any():
        return np.asarray(away_km <= far_km)
    swapped = Sites(places.ids, places.lon.clip(-90, 90), places.lat)
    remedy = (
        "latitude and longitude seem to be swapped, so swap them back: GeoJSON puts longitude first"
        if _nearest_km(swapped, stations).min() <= far_km
        else "check the positions or, to start in another town, enrol one node there first"
    )
    raise InputError(f"the nearest sensor is {away_km.min():,.0f} km from {subject}; {remedy}")


def _near_the_network(places: Sites, stations: Sites, noun: str, notes: list[str]) -> Sites:
    near = _is_near(places, stations, f"the {noun}s")
    if not near.all():
        far = places.select(~near)
        notes.append(
            f"Left out as far from every sensor: {len(far):,} of the {noun}s, such as '{far.ids[0]}'."
        )
    return places.select(near)


def _network(inputs: PlanningInput) -> Sites:
    stations = inputs.cube.sites
    if len(stations) < FEWEST_STATIONS or not len(inputs.recent.cube.times):
        raise NotEnoughData(
            f"waiting for readings from {FEWEST_STATIONS} outdoor sites with a position, "
            "or for an area or candidates to plan in"
        )
    cluster = nearest_cluster(stations, stations)
    return joined([main_body(stations.select(cluster == number)) for number in np.unique(cluster)])


def _cells_around(sites: Sites, stations: Sites) -> Cells:
    """Grid the outline of these sites, in each cluster apart."""
    cluster = nearest_cluster(stations, sites)
    groups = [sites.select(cluster == number) for number in np.unique(cluster)]
    grid = Grid.around_each([(each.lat, each.lon) for each in groups])
    cells, kept = grid.cells(), np.zeros(len(grid), dtype=bool)

    def in_cells(places: Sites, middle: float) -> Floats:
        east = (places.lon - middle + 180) % 360 - 180
        return np.column_stack([east / grid.lon_step, places.lat / grid.lat_step])

    for group in groups:
        outline = shapely.convex_hull(shapely.multipoints(in_cells(group, group.lon[0])))
        kept |= shapely.contains_xy(shapely.buffer(outline, 2), *in_cells(cells, group.lon[0]).T)
    return Cells(grid, kept, cells.select(kept))


def _cells_of_area(area: shapely.Geometry, stations: Sites, subject: str) -> Cells:
    """Grid an area's polygons, those of each cluster apart."""
    polygons = shapely.get_parts(area)
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(polygons)).T
    cluster = nearest_cluster(stations, Sites(list(map(str, range(len(lat)))), lat, lon))
    corners = [shapely.get_coordinates(polygons[cluster == number]) for number in np.unique(cluster)]
    grid = Grid.around_each([(each[:, 1], each[:, 0]) for each in corners], margin=0)
    cells = grid.cells()
    if not (kept := inside(area, cells)).any():
        raise InputError(
            f"there is no cell of {grid.cell_m:g} m in {subject}; draw a larger outline, or give candidates"
        )
    kept[kept] = _is_near(cells.select(kept), stations, subject)
    return Cells(grid, kept, cells.select(kept))


def _within(area: shapely.Geometry, candidates: Sites, plan: Plan) -> Sites:
    required = [*plan.required, *features.marked(candidates, features.REQUIRED)]
    kept = inside(area, candidates) | np.isin(candidates.ids, required)
    if not kept.any():
        raise InputError("no candidate lies in the area; check that both give longitude and latitude alike")
    return candidates.select(kept)


def _district_names(districts: Sequence[Area], targets: Sites) -> list[str]:
    """Name each target's district, or the smallest if several hold it, or else give ""."""
    names = np.full(len(targets), "", dtype=object)
    for district in sorted(districts, key=lambda each: -shapely.area(each.geometry)):
        names[inside(district.geometry, targets)] = district.name
    return list(names)


def _closed(inputs: PlanningInput, plan: Plan, candidates: Sites) -> set[str]:
    """Return the candidates that have been decided on, and those that hold a sensor and are not required."""
    decided = positions(inputs.decisions)
    occupied = candidates.select(_nearest_km(candidates, inputs.cube.sites) <= SAME_SPOT_KM).ids
    same_spot = candidates.select(_nearest_km(candidates, decided) <= SAME_SPOT_KM).ids
    required = {*plan.required, *features.marked(candidates, features.REQUIRED)}
    return ({*occupied, *same_spot} - required) | {*decided.ids}
