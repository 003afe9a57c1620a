"""A street map that is small enough for a first look on a phone."""

from typing import Any

SKETCH_POINTS, SKETCH_NAMES = 9000, 300


def sketch(streets: dict[str, Any]) -> dict[str, Any]:
    """The start of the stored GeoJSON, which has the most prominent first. `whole` says if that is all of it."""
    left, features, names = SKETCH_POINTS, [], streets.get("names", [])
    for feature in streets["features"]:
        lines = [line for line in feature["geometry"]["coordinates"] if (left := left - len(line)) >= 0]
        features.append(feature | {"geometry": {"type": "MultiLineString", "coordinates": lines}})
    whole = left >= 0 and len(names) <= SKETCH_NAMES
    return streets | {"features": features, "names": names[:SKETCH_NAMES], "whole": whole}
