"""The town plan: streets, districts and chimneys, in kilometres east and north of the centre."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from shapely.affinity import rotate
from shapely.geometry.base import BaseGeometry

from airquilt.analysis.landuse import POI_KINDS, ROAD_CLASSES
from airquilt.analysis.model import Floats, Ints

RADIUS_KM = 5.0
ARTERIALS = 7
OUTER_DISTRICTS = (
    "foundry",
    "millfield",
    "university",
    "hillside",
    "orchards",
    "market",
    "harbour",
    "meadows",
)

# Per kind: how many there are, and how closely they keep to the centre and to the main roads.
_POIS = {
    "food": (420, 2.2, 5),
    "shop": (620, 1.8, 7),
    "school": (60, 0.5, 0),
    "health": (70, 1.0, 2),
    "transport": (320, 0.5, 30),
    "fuel": (24, -0.5, 60),
}


class Plan(NamedTuple):
    """Arrays of places are (place, [east, north])."""

    outline: shapely.Polygon
    streets: list[Floats]
    road_class: Ints
    pois: Floats
    poi_kind: Ints
    districts: dict[str, Floats]
    stacks: Floats


def _polar(radius: Floats | float, angle: Floats | float) -> Floats:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def _loop(rng: np.random.Generator, radius: float, wobble: float, waves: int = 4) -> shapely.Polygon:
    angle = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    order = np.arange(2, 2 + waves)[:, None]
    bends = np.cos(order * angle + rng.uniform(0, 2 * np.pi, order.shape)) / order
    return shapely.Polygon(_polar(radius * (1 + wobble * bends.sum(axis=0)), angle))


def _spoke(rng: np.random.Generator, angle: float, start: float, end: float) -> shapely.LineString:
    radius = np.linspace(start, end, 60)
    return shapely.LineString(_polar(radius, angle + 0.09 * np.sin(radius * 0.9 + rng.uniform(0, 2 * np.pi))))


def _river(rng: np.random.Generator, angle: float) -> BaseGeometry:
    along = np.linspace(-7, 7, 120)
    phase = rng.uniform(0, 2 * np.pi)
    aside = -1.35 + 0.45 * np.sin(0.8 * along + phase) + 0.15 * np.sin(1.9 * along - phase)
    return rotate(shapely.LineString(np.c_[along, aside]), angle, (0, 0), use_radians=True).buffer(0.1)


def _lines(shape: BaseGeometry) -> list[shapely.LineString]:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, shapely.LineString) and part.length > 0.04]


def _street_grid(rng: np.random.Generator, block: BaseGeometry) -> BaseGeometry:
    """Long streets with cross streets between them. Further out they are sparser and wind more."""
    centre = shapely.get_coordinates(block.centroid)[0]
    out = float(np.hypot(*centre)) / RADIUS_KM
    reach = shapely.hausdorff_distance(block.centroid, block) + 0.2
    spacing = 0.085 + 0.085 * out
    rows = np.arange(-reach, reach, spacing)
    columns = np.arange(-reach, reach, 1.5 * spacing)
    rows, columns = (ticks + rng.uniform(-0.2, 0.2, len(ticks)) * spacing for ticks in (rows, columns))
    nodes = columns[None, :] + 1j * rows[:, None]
    phase = rng.uniform(0, 2 * np.pi, 2)
    nodes += 0.11 * out**2 * (np.sin(3.5 * nodes.imag + phase[0]) + 1j * np.sin(3 * nodes.real + phase[1]))
    turn = np.arctan2(centre[1], centre[0]) + rng.normal(0, 0.2) + np.pi / 2 * rng.integers(2)
    nodes = nodes * np.exp(1j * turn) + complex(*centre)
    lengthwise = np.stack([nodes[:, :-1], nodes[:, 1:]], axis=-1).reshape(-1, 2)
    crosswise = np.stack([nodes[:-1], nodes[1:]], axis=-1).reshape(-1, 2)
    edges = np.r_[
        lengthwise[rng.random(len(lengthwise)) > 0.03 + 0.1 * out],
        crosswise[rng.random(len(crosswise)) > 0.08 + 0.4 * out],
    ]
    lines = np.asarray(shapely.linestrings(np.stack([edges.real, edges.imag], axis=-1)))
    shapely.prepare(block)
    inside = shapely.contains(block, lines)
    crossing = shapely.MultiLineString([*lines[~inside & shapely.intersects(block, lines)]])
    return shapely.line_merge(shapely.MultiLineString([*lines[inside], *_lines(crossing & block)]))


def _points_of_interest(
    rng: np.random.Generator, streets: list[Floats], road_class: Ints, parks: Floats, stacks: Floats
) -> dict[str, Floats]:
    spots = np.concatenate(streets)
    classes = road_class.repeat(list(map(len, streets)))
    on_main_road = np.isin(classes, [ROAD_CLASSES.index("primary"), ROAD_CLASSES.index("secondary")])
    central = np.exp(-np.hypot(*spots.T) / 2)
    found = {
        "park": parks,
        "industry": stacks.repeat(14, axis=0) + rng.normal(0, 0.22, (14 * len(stacks), 2)),
    }
    for kind, (count, centrality, roadside) in _POIS.items():
        appeal = central**centrality * (1 + roadside * on_main_road) * (np.hypot(*spots.T) < RADIUS_KM)
        found[kind] = rng.choice(spots, count, p=appeal / appeal.sum()) + rng.normal(0, 0.02, (count, 2))
    return found


def draw_plan(rng: np.random.Generator) -> Plan:
    """An old town inside a boulevard, arterials out to a ring motorway, suburbs, parks and a river."""
    north = rng.uniform(0, 2 * np.pi)
    outline = _loop(rng, 0.96 * RADIUS_KM, 0.11, waves=7)
    boulevard, orbital, ring = _loop(rng, 0.8, 0.12), _loop(rng, 2.1, 0.12), _loop(rng, 3.45, 0.09)
    angles = north + 2 * np.pi * (np.arange(ARTERIALS) + rng.uniform(-0.18, 0.18, ARTERIALS)) / ARTERIALS
    between = [(one + other) / 2 for one, other in pairwise([*angles, angles[0] + 2 * np.pi])]
    spokes = [_spoke(rng, angle, 0, 1.15 * RADIUS_KM) for angle in angles]
    river = _river(rng, north)
    collectors = shapely.MultiLineString([_spoke(rng, angle, 0.5, 1.3 * RADIUS_KM) for angle in between])
    roads = {
        "motorway": [ring.exterior, *(spoke - ring for spoke in spokes[::3])],
        "primary": [
            boulevard.exterior,
            *((spoke & ring if at % 3 == 0 else spoke) - boulevard for at, spoke in enumerate(spokes)),
        ],
        "secondary": [
            orbital.exterior,
            (collectors & outline) - boulevard,
            *(s & boulevard for s in spokes[::2]),
        ],
    }
    parks = _polar(np.sqrt(rng.uniform(0.04, 0.8, 16)) * RADIUS_KM, rng.uniform(0, 2 * np.pi, 16))
    greens = [shapely.Point(park).buffer(rng.uniform(0.12, 0.36), quad_segs=2) for park in parks]
    built = outline - shapely.union_all([river, *greens])
    borders = shapely.union_all(
        [outline.exterior, collectors - boulevard, *(line for lines in roads.values() for line in lines)]
    )
    blocks = [block & built for block in shapely.get_parts(shapely.polygonize([borders]))]
    roads["local"] = [_street_grid(rng, block) for block in blocks if block.area > 0.02]
    roads["local"].append(river.boundary & ring)

    named = [(name, line) for name, shapes in roads.items() for shape in shapes for line in _lines(shape)]
    streets = [shapely.get_coordinates(line) for _, line in named]
    road_class = np.array([ROAD_CLASSES.index(name) for name, _ in named])
    bearings = north + 2 * np.pi * np.arange(len(OUTER_DISTRICTS)) / len(OUTER_DISTRICTS)
    districts = {"old-town": np.zeros(2)} | dict(zip(OUTER_DISTRICTS, _polar(2.9, bearings), strict=True))
    stacks = np.array([districts["foundry"], 1.1 * districts["harbour"], 0.8 * districts["hillside"]])
    stacks += rng.normal(0, 0.2, stacks.shape)
    pois = _points_of_interest(rng, streets, road_class, parks, stacks)
    poi_kind = np.repeat([POI_KINDS.index(kind) for kind in pois], [len(spots) for spots in pois.values()])
    return Plan(
        outline, streets, road_class, np.concatenate(list(pois.values())), poi_kind, districts, stacks
    )
