"""Streets and points of interest from an OpenStreetMap extract."""

from array import array
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from airquilt.analysis.landuse import POI_KINDS, ROAD_CLASSES, Bounds, LandUse
from airquilt.formats.sources import FilePath, check_unpacked_size
from airquilt_agent.protocol.errors import InputError

CREDIT = "© OpenStreetMap contributors"
MAX_BYTES = 1_000_000_000  # Several times the largest city's extract.

HIGHWAYS = {
    highway + link: ROAD_CLASSES.index(name)
    for name, highways in {
        "motorway": "motorway trunk",
        "primary": "primary",
        "secondary": "secondary tertiary",
        "local": "residential unclassified living_street road",
    }.items()
    for highway in highways.split()
    for link in ("", "_link")
}
# The first tag that matches decides; * is any value.
_POIS = {
    (key, value): POI_KINDS.index(kind)
    for kind, key, values in (
        ("food", "amenity", "restaurant cafe fast_food bar pub food_court"),
        ("school", "amenity", "school kindergarten college university"),
        ("health", "amenity", "hospital clinic doctors dentist pharmacy nursing_home"),
        ("fuel", "amenity", "fuel"),
        ("transport", "amenity", "bus_station ferry_terminal taxi parking"),
        ("transport", "highway", "bus_stop"),
        ("transport", "railway", "station halt tram_stop"),
        ("shop", "shop", "*"),
        ("industry", "landuse", "industrial quarry landfill port"),
        ("industry", "man_made", "works chimney wastewater_plant"),
        ("industry", "power", "plant"),
        ("park", "leisure", "park garden playground nature_reserve"),
    )
    for value in values.split()
}
_KEYS = tuple(dict.fromkeys(key for key, _ in _POIS))


def read_land_use(path: FilePath) -> LandUse:
    """Read an `.osm.pbf` or `.osm` file. A point of interest drawn as an outline counts at its middle."""
    try:
        import osmium
    except ImportError:
        raise InputError("reading OpenStreetMap files needs osmium; install 'airquilt[osm]'") from None
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the path")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path.name} is over {MAX_BYTES // 10**9} GB; cut the city out with 'osmium extract'"
        )
    check_unpacked_size(path, MAX_BYTES)
    found = _Found()
    try:
        # libosmium would take a relative name that starts "http:" for an address.
        items = osmium.FileProcessor(path.absolute(), osmium.osm.NODE | osmium.osm.WAY)
        box = items.header.box()
        for item in items.with_locations().with_filter(osmium.filter.KeyFilter(*_KEYS)):
            found.add(item)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"cannot read {path.name} as OpenStreetMap data ({str(error)[:120]}); "
            "give a whole .osm.pbf or .osm extract"
        ) from None
    if not found.ends:
        raise InputError(f"{path.name} has no streets; give an extract of the city with its nodes and ways")
    vertices, pois = np.array(found.vertices).reshape(-1, 2), np.array(found.pois).reshape(-1, 2)
    lon, lat = np.r_[vertices, pois].T
    bounds = Bounds.around(lat, lon)
    if box.valid():
        # Long ways trail out of an extract, so the box that it was cut to says best what is complete.
        stated = Bounds(box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat)
        if stated.east - stated.west < 180 and stated.contain(lat, lon).mean() > 0.5:
            bounds = stated
    ends, road_class, poi_kind = map(np.array, (found.ends, found.road_class, found.poi_kind))
    return LandUse(vertices, ends, road_class, pois, poi_kind, bounds, CREDIT)


def stretches(item: Any) -> list[list[tuple[float, float]]]:
    """A way's runs of (lon, lat), split where a node lies outside the extract. A node is a run of one."""
    locations = (node.location for node in (item.nodes if item.is_way() else [item]))
    runs = groupby(locations, key=lambda location: location.valid())
    return [[(location.lon, location.lat) for location in run] for valid, run in runs if valid]


def middle_of(item: Any) -> list[float]:
    """Its longitude and latitude, or nothing if it lies outside the extract."""
    points = {point for stretch in stretches(item) for point in stretch}
    return [sum(axis) / len(points) for axis in zip(*points, strict=True)]


class _Found:
    def __init__(self) -> None:
        self.vertices, self.pois = array("d"), array("d")
        self.ends, self.road_class, self.poi_kind = array("q"), array("q"), array("q")

    def add(self, item: Any) -> None:
        tag = item.tags.get
        if item.is_way() and (road_class := HIGHWAYS.get(tag("highway"))) is not None:
            for stretch in stretches(item) if tag("area") != "yes" else ():
                if len(stretch) > 1:
                    self.vertices.extend(degrees for point in stretch for degrees in point)
                    self.ends.append(len(self.vertices) // 2)
                    self.road_class.append(road_class)
            return
        for key in _KEYS:
            if (value := tag(key)) and (kind := _POIS.get((key, value), _POIS.get((key, "*")))) is not None:
                if point := middle_of(item):
                    self.pois.extend(point)
                    self.poi_kind.append(kind)
                return
