"""Points and polygons from GeoJSON."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from airquilt.formats.aliases import bare, squashed
from airquilt.formats.limits import check_site_count
from airquilt.formats.names import LATITUDES, LONGITUDES
from airquilt.formats.table import MAX_COLUMNS
from airquilt_agent.protocol.errors import InputError

Area = shapely.Polygon | shapely.MultiPolygon
Json = Mapping[str, Any]

_POSITION_KEYS = {*LATITUDES, *LONGITUDES}
# What walking a document of the wrong shape raises.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


def _features(content: str | Json, name: str) -> list[tuple[Json, Json]]:
    """Every (geometry, properties) in a document. A feature's id is among its properties."""
    try:
        document = json.loads(content.removeprefix("\ufeff")) if isinstance(content, str) else content
        system = str((document.get("crs") or {}).get("properties", {}).get("name", "CRS84"))
        features = list(_walk(document, {}))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: this is not JSON ({error.msg}); export it as GeoJSON"
        ) from None
    except _MALFORMED:
        raise InputError(
            f"{name} is not GeoJSON; it needs a Feature, a FeatureCollection or a geometry"
        ) from None
    if not system.endswith(("CRS84", "4326", "4258", "4269")):
        raise InputError(f"{name} is in {system[:60]}; export it in WGS 84 (EPSG:4326)")
    return features


def _walk(item: Json, properties: Json) -> Iterator[tuple[Json, Json]]:
    if item["type"] == "Feature":
        properties = ({"id": item["id"]} if "id" in item else {}) | dict(item.get("properties") or {})
        yield from _walk(item["geometry"] or {"type": "Point", "coordinates": []}, properties)
    elif item["type"] in ("FeatureCollection", "GeometryCollection"):
        for part in item["features" if item["type"] == "FeatureCollection" else "geometries"]:
            yield from _walk(part, properties)
    else:
        yield {"type": str(item["type"]), "coordinates": list(item["coordinates"])}, properties


@lru_cache(maxsize=MAX_COLUMNS)
def _is_position(key: str) -> bool:
    """Exports often repeat the geometry among the properties."""
    return squashed(bare(key)) in _POSITION_KEYS


def point_columns(content: str, name: str) -> dict[str, list[str]]:
    """Points as columns of text: `lat`, `lon` and their properties."""
    rows = []
    for number, (geometry, properties) in enumerate(_features(content, name), 1):
        position: list[Any] = geometry["coordinates"]
        if geometry["type"] == "MultiPoint" and len(position) == 1 and isinstance(position[0], list):
            position = position[0]
        elif geometry["type"] != "Point":
            raise InputError(
                f"{name}, feature {number}: a site must be a Point, not a {geometry['type'][:30]}"
            )
        lon, lat, *_ = [*position, None, None]
        own = {key.casefold(): value for key, value in properties.items() if not _is_position(key)}
        rows.append({"lat": lat, "lon": lon} | own)
    keys = dict.fromkeys(["lat", "lon", *(key for row in rows for key in row)])
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} properties; keep those that you need")
    check_site_count(name, len(rows), len(keys))
    return {key: ["" if row.get(key) is None else str(row[key]) for row in rows] for key in keys}


def parse_area(content: str | Json, name: str = "the area") -> Area:
    """The polygons in GeoJSON, as text or loaded, joined into one shape in longitude and latitude.

    An area that crosses the date line comes back cut along it, so longitudes stay within ±180.
    """
    area = shapely.union_all([_outline(geometry, name) for geometry, _ in _features(content, name)])
    if not isinstance(area, Area) or area.is_empty:
        raise InputError(
            f"{name} has no polygon with any area; draw the outline as a Polygon or MultiPolygon"
        )
    return area


def shapes(content: str, name: str) -> list[tuple[shapely.Geometry, Json]]:
    """Each feature's point or outline, with its properties. Any other feature has an empty shape."""
    return [
        (_point(geometry, name) if geometry["type"] == "Point" else _outline(geometry, name), properties)
        for geometry, properties in _features(content, name)
    ]


def _point(geometry: Json, name: str) -> shapely.Point:
    match geometry["coordinates"]:
        case []:
            return shapely.Point()
        case [int() | float() as lon, int() | float() as lat, *_] if abs(lon) <= 180 and abs(lat) <= 90:
            return shapely.Point(lon, lat)
    raise InputError(
        f"{name}: {str(geometry['coordinates'])[:60]} is no position; give [longitude, latitude] in degrees"
    )


def _outline(geometry: Json, name: str) -> shapely.Geometry:
    parts = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}
    return shapely.union_all([_polygon(rings, name) for rings in parts.get(geometry["type"], ()) if rings])


def _polygon(rings: Any, name: str) -> shapely.Geometry:
    try:
        outlines = [np.array([(point[0], point[1]) for point in ring], dtype=float) for ring in rings]
        sound = all(len(outline) >= 3 and np.isfinite(outline).all() for outline in outlines)
    except _MALFORMED:
        sound = False
    if not sound:
        raise InputError(f"{name} has a broken polygon; each ring needs three or more [lon, lat] pairs")
    for outline in outlines:
        if (off := (np.abs(outline) > (360, 90)).any(axis=1)).any():
            lon, lat = outline[off.argmax()]
            raise InputError(
                f"{name}: [{lon:.9g}, {lat:.9g}] is off the globe; give [longitude, latitude] in degrees"
            )
        # Each edge takes the short way round, and a hole lies on the same turn as its shell.
        outline[:, 0] = np.unwrap(np.r_[outlines[0][0, 0], outline[:, 0]], period=360)[1:]
    if np.ptp(outlines[0][:, 0]) > 180:
        raise InputError(f"{name} reaches more than half way round the globe; draw a smaller area")
    whole = shapely.make_valid(
        shapely.Polygon(outlines[0], outlines[1:]), method="structure", keep_collapsed=False
    )
    if whole.is_empty or -180 <= whole.bounds[0] <= whole.bounds[2] <= 180:
        return whole
    pieces = (translate(whole, turn) & shapely.box(-180, -90, 180, 90) for turn in (-360, 0, 360))
    return shapely.union_all([part for piece in pieces for part in shapely.get_parts(piece) if part.area > 0])
