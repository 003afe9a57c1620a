"""How places differ from the stations and each other in their static features."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy

from airquilt.analysis.aqinf.history import History, known_mean
from airquilt.analysis.gaps import median
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Floats, Ints, Sites
from airquilt_agent.protocol.errors import InputError

NEARBY_PLACES = 4
SAME_PLACE_KM = 0.01
DISTANCE_FEATURES = 2
MAX_PLACES = 100_000  # Forty times the usual map; at both limits a run takes about 1.5 GB.
MAX_PAIRS = 30_000_000  # Of a place and a station; each table of them takes 240 MB.
_LARGEST_SCORE = 10.0


def _column(sites: Sites, name: str) -> Floats:
    """Counts of points of interest and roads are skewed, so they are compared by ratio."""
    return np.arcsinh(sites.features[name]) if name.startswith(("poi_", "road_")) else sites.features[name]


def _scale(column: Floats) -> tuple[float, float]:
    """Return the median and the mean departure from it, which is 0 for a constant column."""
    middle = float(median(column))
    return middle, float(known_mean(np.abs(column - middle)))


def _scores(column: Floats, stations: Floats) -> Floats:
    """Put `column` on the scale of `stations`. An unknown value stands at their median."""
    middle, spread = _scale(stations)
    return np.clip(np.nan_to_num((column - middle) / spread), -_LARGEST_SCORE, _LARGEST_SCORE)


class Features:
    """The features are distance, weather, and the site columns that vary and that `at` has too."""

    def __init__(self, history: History, at: Sites) -> None:
        self.stations = stations = history.stations
        if len(at) > MAX_PLACES or len(at) * len(stations) > MAX_PAIRS:
            most = min(MAX_PLACES, MAX_PAIRS // len(stations))
            raise InputError(
                f"aqinf takes at most {most:,} places with {len(stations):,} stations, "
                f"not {len(at):,}; use a coarser grid"
            )
        self._names = [
            name
            for name in sorted(stations.features.keys() & at.features.keys())
            if _scale(_column(stations, name))[1] > 0 and np.isfinite(at.features[name]).any()
        ]
        self._weather = [column for column in history.microclimates if _scale(column)[1] > 0]
        known = [_column(stations, name) for name in self._names] + self._weather
        self.of_stations = [_scores(column, column) for column in known]

        points = np.unique(stations.km, axis=0)
        gaps = np.asarray(scipy.spatial.KDTree(points).query(points, 2)[0])[:, 1]
        self._spacing_km = max(float(np.median(gaps)), 10 * SAME_PLACE_KM) if len(points) > 1 else 1.0
        self._radius_km = max(float(np.sqrt(points.var(axis=0).sum())), self._spacing_km)

    def __len__(self) -> int:
        return DISTANCE_FEATURES + len(self.of_stations)

    def of_distance(self, km: Floats) -> list[Floats]:
        """Weights can fall as a power of distance, exponentially, or by any product of the two."""
        return [np.log1p(km / (0.5 * self._spacing_km)), km / self._radius_km]

    def of_places(self, at: Sites, km: Floats) -> Floats:
        """Return scores as (column, place). Weather is interpolated from the stations `km` away."""
        rows = [_scores(_column(at, name), _column(self.stations, name)) for name in self._names]
        if self._weather:
            weights = np.maximum(km, SAME_PLACE_KM) ** -2.0
            for column, scores in zip(self._weather, self.of_stations[len(rows) :], strict=True):
                total = weights @ np.isfinite(column)
                rows.append(weights @ scores / np.where(total > 0, total, 1))
        return np.reshape(rows, (len(rows), len(at)))


def _nearby_pairs(points: Floats) -> Ints:
    """Return both directions between each place and its nearest few, as (2, pair)."""
    count = len(points)
    nearest = scipy.spatial.KDTree(points).query(points, min(NEARBY_PLACES + 1, count))[1].reshape(count, -1)
    own, other = np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()
    pairs = np.stack(np.divmod(np.union1d(own * count + other, other * count + own), count))
    return pairs[:, pairs[0] != pairs[1]]


class Places:
    """These are the places of a graph's unlabelled nodes.

    With `held_out` they are stations, each blind to the readings at its own position. They
    are not linked to each other, as a neighbour would hand those readings back.
    """

    def __init__(self, features: Features, at: Sites, *, held_out: bool = False) -> None:
        self._features, self.held_out = features, held_out
        self.km = distances_km(at, features.stations)
        self.coincident = self.km < SAME_PLACE_KM
        self._columns = features.of_places(at, np.where(self.coincident & held_out, np.inf, self.km))
        points = at.km
        self.nearby = np.empty((2, 0), np.int64) if held_out else _nearby_pairs(points)
        own, other = self.nearby
        apart = features.of_distance(np.linalg.norm(points[own] - points[other], axis=1))
        self.nearby_differences = np.vstack([*apart, np.abs(self._columns[:, own] - self._columns[:, other])])

    def __len__(self) -> int:
        return len(self.km)

    def each_difference(self) -> Iterator[Floats]:
        """Yield a (place, station) table for each feature. Together they might not fit in memory."""
        yield from self._features.of_distance(self.km)
        for ours, theirs in zip(self._columns, self._features.of_stations, strict=True):
            yield np.abs(ours[:, None] - theirs)

    @cached_property
    def differences(self) -> Floats:
        """Return all the tables as (feature, place, station), for the few places used in fitting."""
        return np.array(list(self.each_difference()))
