"""Latitudes and longitudes as people write them, and the usual mistakes in them."""

import re
from collections.abc import Iterator

import numpy as np

from airquilt.analysis.model import Bools, Floats
from airquilt.formats.cells import BadCell
from airquilt.formats.numbers import in_ascii, is_missing

STRAY_DEGREES = 2.0

_ANGLE = re.compile(
    r"([NSEW]?) *([+-]?\d+(?:\.\d+)?) *[°º]? *"
    r"(?:(\d+(?:\.\d+)?) *['\u2032’] *(?:(\d+(?:\.\d+)?) *(?:[\"″”]|'') *)?)?([NSEW]?)"
)


def degrees(cell: str, hemispheres: str) -> float:
    """Decimal degrees, or degrees, minutes and seconds, with a sign or a hemisphere."""
    if is_missing(cell):
        return np.nan
    text = " ".join(in_ascii(cell).split()).upper().replace(",", ".")
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(E[+-]?\d+)?", text):
        return float(text)
    found = _ANGLE.fullmatch(text)
    if not found or (side := found[1] + found[5]) not in ("", *hemispheres):
        raise BadCell(cell, f"is not an angle; write it like 40.4168 or 40°25'00\"{hemispheres[0]}")
    size = abs(float(found[2])) + float(found[3] or 0) / 60 + float(found[4] or 0) / 3600
    return -size if found[2].startswith("-") or side == hemispheres[1] else size


def first_mistake(lat: Floats, lon: Floats, unswap: str = "swap them") -> tuple[int, str] | None:
    """A position that cannot be right, and why. `unswap` is the remedy for swapped coordinates."""
    for wrong, problem in _mistakes(lat, lon, f"has latitude and longitude the wrong way round; {unswap}"):
        if wrong.any():
            at = int(wrong.argmax())
            return at, f"lat {lat[at]:.9g}, lon {lon[at]:.9g} {problem}".replace("nan", "empty")
    return None


def _mistakes(lat: Floats, lon: Floats, swapped: str) -> Iterator[tuple[Bools, str]]:
    yield np.isnan(lat) != np.isnan(lon), "is half a position; give both, or leave both empty"
    yield (np.abs(lat) > 90) & (np.abs(lat) <= 180) & (np.abs(lon) <= 90), swapped
    off = (np.abs(lat) > 90) | (lon < -180) | (lon > 360)
    yield off, "is off the globe; give degrees (WGS 84), not metres"
    yield (lat == 0) & (lon == 0), "is what a GPS gives without a fix; correct it, or leave both empty"
    if (located := np.isfinite(lat + lon)).sum() >= 3:
        middle = np.median(lat[located]), np.median(lon[located])
        away = np.hypot(lat - middle[0], lon - middle[1])
        if np.median(away[located]) < STRAY_DEGREES:
            near_if_swapped = np.hypot(lon - middle[0], lat - middle[1]) < STRAY_DEGREES / 2
            yield (away > STRAY_DEGREES) & near_if_swapped, swapped


def first_swapped(points: Floats, anchors: Floats) -> int | None:
    """A point that is far from all `anchors`, but beside one if swapped. Both are rows of (lat, lon)."""
    coarse = np.unique(anchors.round(1), axis=0)
    for at, point in enumerate(points):
        as_given, swapped = (np.hypot(*(coarse - place).T).min() for place in (point, point[::-1]))
        if as_given > STRAY_DEGREES and swapped < STRAY_DEGREES / 2:
            return at
    return None
