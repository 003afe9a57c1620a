"""Waypoints as GPX 1.1, which phones and satellite navigators open."""

from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

NAMESPACE = "http://www.topografix.com/GPX/1/1"


class Waypoint(NamedTuple):
    name: str
    lat: float
    lon: float
    description: str


def as_gpx(waypoints: Iterable[Waypoint]) -> str:
    root = ElementTree.Element("gpx", version="1.1", creator="airquilt", xmlns=NAMESPACE)
    for name, lat, lon, description in waypoints:
        # The schema ends just short of 180 degrees east.
        point = ElementTree.SubElement(root, "wpt", lat=f"{lat:.6f}", lon=f"{(lon + 180) % 360 - 180:.6f}")
        for tag, text in ("name", name), ("desc", description):
            ElementTree.SubElement(point, tag).text = "".join(filter(str.isprintable, text))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
