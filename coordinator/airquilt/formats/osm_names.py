"""The names of streets and places in an OpenStreetMap extract, for labels and for search."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from airquilt.analysis.geometry import KM_PER_DEGREE
from airquilt.analysis.landuse import ROAD_CLASSES, Bounds
from airquilt.formats.osm import HIGHWAYS, middle_of, stretches

MAX_NAMES = 30_000  # About 400 kB as a browser gets them.
MAX_NAME_LENGTH = 80
REPEAT_KM = 0.5  # A long street is named about this often.
KINDS = ("town", "district", *ROAD_CLASSES, "landmark")  # From the most prominent.

_KINDS = {("highway", value): ROAD_CLASSES[at] for value, at in HIGHWAYS.items()} | {
    (key, value): kind
    for kind, key, values in (
        ("local", "highway", "pedestrian"),
        ("town", "place", "city town village"),
        ("district", "place", "borough suburb quarter neighbourhood hamlet"),
        ("landmark", "place", "square island"),
        ("landmark", "leisure", "park"),
        ("landmark", "amenity", "school kindergarten college university hospital"),
        ("landmark", "railway", "station"),
    )
    for value in values.split()
}
_KEYS = tuple(dict.fromkeys(key for key, _ in _KINDS))


class MapName(NamedTuple):
    """`angle` is the street's, in degrees anticlockwise from east, between -90 and 90."""

    name: str
    kind: str
    lat: float
    lon: float
    angle: int


def read_names(path: Path, within: Bounds) -> list[MapName]:
    """From a file that `read_land_use` has read. The most prominent come first, and then the most central."""
    import osmium

    best: dict[tuple[str, int, int], tuple[float, MapName]] = {}
    items = osmium.FileProcessor(path.absolute(), osmium.osm.NODE | osmium.osm.WAY).with_locations()
    named = items.with_filter(osmium.filter.KeyFilter("name"))
    for item in named.with_filter(osmium.filter.KeyFilter(*_KEYS)):
        for length_km, found in _names_of(item):
            narrowing = math.cos(math.radians(round(found.lat)))
            row, column = (
                int(each * KM_PER_DEGREE / REPEAT_KM) for each in (found.lat, found.lon * narrowing)
            )
            if length_km >= best.get(key := (found.name, row, column), (0,))[0]:
                best[key] = length_km, found
    middle = (within.south + within.north) / 2, (within.west + within.east) / 2
    names = [found for _, found in best.values()]
    return sorted(names, key=lambda each: (KINDS.index(each.kind), math.dist(each[2:4], middle)))[:MAX_NAMES]


def _names_of(item: Any) -> list[tuple[float, MapName]]:
    """Where its name could stand, each with the length of straight street that is there."""
    kind = next(filter(None, (_KINDS.get((key, item.tags.get(key))) for key in _KEYS)), None)
    if kind is None or (kind in ROAD_CLASSES and not item.is_way()):
        return []
    name = item.tags["name"][:MAX_NAME_LENGTH]
    if kind in ROAD_CLASSES:
        return [along(name, kind, *ends) for run in stretches(item) for ends in pairwise(run)]
    point = middle_of(item)
    return [(0, MapName(name, kind, round(point[1], 5), round(point[0], 5), 0))] if point else []


def along(
    name: str, kind: str, start: tuple[float, float], end: tuple[float, float]
) -> tuple[float, MapName]:
    """The length in kilometres of a straight piece between two (lon, lat), and a name at its middle."""
    lon, lat = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
    east, north = (end[0] - start[0]) * math.cos(math.radians(lat)), end[1] - start[1]
    angle = round((math.degrees(math.atan2(north, east)) + 90) % 180 - 90)
    return KM_PER_DEGREE * math.hypot(east, north), MapName(name, kind, round(lat, 5), round(lon, 5), angle)
