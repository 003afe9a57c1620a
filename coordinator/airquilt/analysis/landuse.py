"""Streets and points of interest, and what they say about the surroundings of any place."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from airquilt.analysis.geometry import KM_PER_DEGREE, points_km
from airquilt.analysis.model import Bools, Floats, Ints
from airquilt_agent.protocol.errors import InputError

ROAD_CLASSES = ("motorway", "primary", "secondary", "local")
POI_KINDS = ("food", "shop", "school", "health", "transport", "fuel", "industry", "park")
FEATURES = (*(f"road_{name}" for name in ROAD_CLASSES), *(f"poi_{name}" for name in POI_KINDS))

RADIUS_KM = 0.3  # Traffic's fumes have mostly faded to the background at this distance.
PIECE_KM = 0.06
BLANK_KM = 3.0  # With nothing mapped this near, a place is taken to lie beyond the extract's outline.
BATCH = 1000  # Places at a time, which bounds the pairs in memory.


class Bounds(NamedTuple):
    """Degrees. Across the date line, `west` is the greater."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, lat: Floats, lon: Floats) -> "Bounds":
        turned = lon % 360
        if np.ptp(turned) < np.ptp(lon) - 1:
            return cls(float(turned.min()), float(lat.min()), float(turned.max() - 360), float(lat.max()))
        return cls(float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max()))

    def contain(self, lat: Floats, lon: Floats) -> Bools:
        width = self.east - self.west + 360 * (self.east < self.west)
        return (lat >= self.south) & (lat <= self.north) & ((lon - self.west) % 360 <= width)


class Pieces(NamedTuple):
    """Streets cut into short straight pieces. Positions are as `points_km` gives them."""

    middle: Floats
    heading: Floats
    length_km: Floats
    road_class: Ints


@dataclass(frozen=True, eq=False)
class LandUse:
    """A town's streets and points of interest.

    `vertices` and `pois` are (point, [lon, lat]). Street i runs through `vertices[ends[i - 1] : ends[i]]`,
    at least two. `road_class` indexes ROAD_CLASSES, and `poi_kind` POI_KINDS. Show `credit` on any map.
    """

    vertices: Floats
    ends: Ints
    road_class: Ints
    pois: Floats
    poi_kind: Ints
    bounds: Bounds
    credit: str

    def __repr__(self) -> str:
        return f"<LandUse: {len(self.ends)} streets, {len(self.pois)} points of interest>"

    @cached_property
    def _street_of_vertex(self) -> Ints:
        return np.arange(len(self.ends)).repeat(np.diff(self.ends, prepend=0))

    @cached_property
    def pieces(self) -> Pieces:
        street = self._street_of_vertex
        points = points_km(self.vertices[:, 1], self.vertices[:, 0])
        steps = np.diff(points, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        counts = np.where(street[1:] == street[:-1], np.ceil(lengths / PIECE_KM), 0).astype(np.int64)
        step = np.arange(len(steps)).repeat(counts)
        along = (np.arange(len(step)) - (counts.cumsum() - counts)[step] + 0.5) / counts[step]
        return Pieces(
            middle=points[step] + along[:, None] * steps[step],
            heading=steps[step] / lengths[step, None],
            length_km=lengths[step] / counts[step],
            road_class=self.road_class[street[step]],
        )

    @cached_property
    def _trees(self) -> tuple[KDTree, KDTree]:
        pois = points_km(self.pois[:, 1], self.pois[:, 0])
        return KDTree(self.pieces.middle, balanced_tree=False), KDTree(pois, balanced_tree=False)

    def features(self, lat: ArrayLike, lon: ArrayLike) -> dict[str, Floats]:
        """Kilometres of street by class, and points of interest by kind, within RADIUS_KM of each place.

        NaN where a place has no position or lies outside what was mapped.
        """
        lat, lon = np.asarray(lat, dtype=np.float64).ravel(), np.asarray(lon, dtype=np.float64).ravel()
        table = np.full((len(FEATURES), len(lat)), np.nan)
        for rows, places in self._covered(lat, lon):
            table[: len(ROAD_CLASSES), rows] = self._road_km(places)
            near = places.sparse_distance_matrix(self._trees[1], RADIUS_KM, output_type="ndarray")
            table[len(ROAD_CLASSES) :, rows] = _tally(
                self.poi_kind[near["j"]], len(POI_KINDS), near["i"], places.n
            )
        return dict(zip(FEATURES, table, strict=True))

    def _covered(self, lat: Floats, lon: Floats) -> Iterator[tuple[Ints, KDTree]]:
        rows = np.flatnonzero(self.bounds.contain(lat, lon))
        points = points_km(lat[rows], lon[rows])
        street, poi = (tree.query(points, distance_upper_bound=BLANK_KM)[0] for tree in self._trees)
        nearest = np.minimum(street, poi)
        rows, points = rows[np.isfinite(nearest)], points[np.isfinite(nearest)]
        for start in range(0, len(rows), BATCH):
            yield rows[start : start + BATCH], KDTree(points[start : start + BATCH])

    def _road_km(self, places: KDTree) -> Floats:
        pieces = self.pieces
        near = places.sparse_distance_matrix(self._trees[0], RADIUS_KM + PIECE_KM / 2, output_type="ndarray")
        place, piece, distance = near["i"], near["j"], near["v"]
        inside = pieces.length_km[piece]
        # A piece that may cross the circle counts for the part of the chord that it covers.
        cut = np.flatnonzero(np.abs(distance - RADIUS_KM) < inside / 2)
        inside = np.where(distance < RADIUS_KM, inside, 0.0)
        place_cut, piece_cut = place[cut], piece[cut]
        offset = places.data[place_cut] - pieces.middle[piece_cut]
        foot = np.einsum("ij,ij->i", offset, pieces.heading[piece_cut])
        reach = np.sqrt(np.maximum(RADIUS_KM**2 - distance[cut] ** 2 + foot**2, 0))
        half = pieces.length_km[piece_cut] / 2
        inside[cut] = np.clip(foot + reach, -half, half) - np.clip(foot - reach, -half, half)
        return _tally(pieces.road_class[piece], len(ROAD_CLASSES), place, places.n, inside)

    def streets_geojson(self, max_points: int = 60_000) -> dict[str, Any]:
        """A street map of at most `max_points` points, about 20 bytes each as JSON.

        It has one MultiLineString for each class, with the property `class`, major roads first. Where not all
        fit, minor classes give way, and within a class the streets far from the middle.
        """
        west, south, east, north = self.bounds
        width = east - west + 360 * (east < west)
        centre = np.array([west + width / 2, (south + north) / 2])
        scale = KM_PER_DEGREE * np.array([np.cos(np.radians(centre[1])), 1])
        # Longitudes run on past 180, so that a map across the date line stays in one piece.
        flat = ((self.vertices - centre + 180) % 360 - 180) * scale
        tolerance_km = max(0.002, float(np.hypot(*(scale * (width, north - south)))) / 5000)
        street = self._street_of_vertex
        features = []
        for number, name in enumerate(ROAD_CLASSES):
            chosen = (self.road_class == number)[street]
            if not chosen.any():
                continue
            lines, whole = _fit_lines(flat[chosen], street[chosen], tolerance_km, max_points)
            max_points -= sum(map(len, lines))
            coordinates = [np.round(line / scale + centre, 5).tolist() for line in lines]
            geometry = {"type": "MultiLineString", "coordinates": coordinates}
            features.append({"type": "Feature", "properties": {"class": name}, "geometry": geometry})
            if not whole:
                break
        return {"type": "FeatureCollection", "credit": self.credit, "features": features}

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, **{f.name: getattr(self, f.name) for f in fields(self)})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "LandUse":
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as saved:
                arrays = dict(saved)
            bounds, credit = Bounds(*arrays.pop("bounds").tolist()), str(arrays.pop("credit"))
            return cls(**arrays, bounds=bounds, credit=credit)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            raise InputError("the saved land use is damaged; run 'airquilt landuse' again") from None


def _tally(kind: Ints, kinds: int, place: Ints, places: int, weights: Floats | None = None) -> Floats:
    """Sums as (kind, place)."""
    sums = np.bincount(kind * places + place, weights, kinds * places)
    return sums.reshape(kinds, places).astype(np.float64)


def _fit_lines(km: Floats, street: Ints, tolerance_km: float, max_points: int) -> tuple[list[Floats], bool]:
    """Joined and simplified lines, nearest the origin first, and whether all of them fitted."""
    streets = shapely.linestrings(km, indices=np.unique(street, return_inverse=True)[1])
    joined = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(np.asarray(streets))))
    lines = shapely.simplify(joined, tolerance_km, preserve_topology=False)
    lines = lines[np.argsort(shapely.distance(lines, shapely.Point(0, 0)), kind="stable")]
    ends = shapely.get_num_coordinates(lines).cumsum()
    fitting = int(np.searchsorted(ends, max_points, side="right"))
    return np.split(shapely.get_coordinates(lines[:fitting]), ends[:fitting])[:-1], fitting == len(lines)
