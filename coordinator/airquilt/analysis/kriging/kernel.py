"""How alike two places are: a weighted sum of four ranges, four slopes and one term for each feature.

Every kernel is built of the same parts, so a blend of many kernels costs no more to map than one.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Floats, Selection, Sites

RANGES = np.array([0.1, 0.35, 1.0, 3.0])  # As shares of the network's size.
BEARINGS = np.radians([0, 45, 90, 135])
SMALLEST_SIZE_KM = 1.0
SLOPE_MARGIN = 0.5  # A slope runs on this far beyond the outermost site, and then levels off.
FEATURE_MARGIN = 1.0  # The same for a feature, in standard deviations.

# Where each kind of part lies in a vector of weights.
BY_RANGE = slice(0, len(RANGES))
LINEAR = slice(len(RANGES), None)
BY_SLOPE = slice(len(RANGES), len(RANGES) + len(BEARINGS))
BY_FEATURE = slice(len(RANGES) + len(BEARINGS), None)


class Points(NamedTuple):
    """Places as a kernel sees them. `position` is (place, 3); `linear` is (place, slopes and features)."""

    position: Floats
    linear: Floats

    @property
    def parts(self) -> int:
        return len(RANGES) + int(self.linear.shape[1])

    def select(self, which: Selection) -> "Points":
        return Points(self.position[which], self.linear[which])


class Frame:
    """The centre, size and feature scales of some sites, so that a kernel has no units."""

    def __init__(self, sites: Sites) -> None:
        km = points_km(sites.lat, sites.lon)
        self.centre = km.mean(axis=0)
        self.size_km = max(float(np.median(pdist(km))) if len(km) > 1 else 0, SMALLEST_SIZE_KM)
        self.radius = np.linalg.norm(km - self.centre, axis=1).max() / self.size_km + SLOPE_MARGIN
        self.headings = _headings(self.centre)
        known = {name: column[np.isfinite(column)] for name, column in sites.features.items()}
        self.features = {name: _Scale(column) for name, column in known.items() if len(set(column)) > 1}

    def points(self, sites: Sites) -> Points:
        """A feature that a site lacks counts as average."""
        position = (points_km(sites.lat, sites.lon) - self.centre) / self.size_km
        beyond = np.maximum(np.linalg.norm(position, axis=1, keepdims=True) / self.radius, 1)
        unknown = np.full(len(sites), np.nan)
        features = [scale(sites.features.get(name, unknown)) for name, scale in self.features.items()]
        return Points(
            position, np.nan_to_num(np.column_stack([position / beyond @ self.headings, *features]))
        )


class _Scale:
    """Standardises a feature. One that is never negative, such as a count, has its long tail drawn in."""

    def __init__(self, known: Floats) -> None:
        self.knee = known.mean() if known.min() >= 0 else np.abs(known).max()
        drawn_in = np.arcsinh(known / self.knee)
        self.mean, self.spread = drawn_in.mean(), max(drawn_in.std(), 1e-9)
        margin = FEATURE_MARGIN * self.spread
        self.limits = drawn_in.min() - margin, drawn_in.max() + margin

    def __call__(self, values: Floats) -> Floats:
        return np.asarray((np.arcsinh(values / self.knee).clip(*self.limits) - self.mean) / self.spread)


def _headings(centre: Floats) -> Floats:
    """Unit vectors along the ground at `centre`, as (3, bearing)."""
    lon, lat = np.arctan2(centre[1], centre[0]), np.arctan2(centre[2], np.hypot(centre[0], centre[1]))
    east = [-np.sin(lon), np.cos(lon), 0]
    north = [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)]
    return np.asarray(np.outer(east, np.sin(BEARINGS)) + np.outer(north, np.cos(BEARINGS)))


def nearness(a: Points, b: Points) -> Floats:
    """Cauchy correlation at each range, as (range, place of a, place of b)."""
    half_squares = RANGES[:, None, None] ** 2 / 2
    near = cdist(a.position, b.position, "sqeuclidean") + half_squares
    return np.asarray(np.divide(half_squares, near, out=near))


def covariance(weights: Floats, a: Points, b: Points) -> Floats:
    """(..., part) weights give (..., place of a, place of b)."""
    total = np.tensordot(weights[..., BY_RANGE], nearness(a, b), 1)
    total += (a.linear * weights[..., None, LINEAR]) @ b.linear.T
    return total


def variance(weights: Floats, at: Points) -> Floats:
    """The diagonal of `covariance`."""
    return np.asarray(weights[BY_RANGE].sum() + at.linear**2 @ weights[LINEAR])


def part_weights(at: Points, *, ranges: Floats | float, slopes: float, features: float) -> Floats:
    """Weights that share `slopes` and `features` out evenly among the parts of each kind."""
    weights = np.empty(at.parts)
    weights[BY_RANGE] = ranges
    weights[BY_SLOPE] = 2 * slopes / len(BEARINGS)
    weights[BY_FEATURE] = features / max(len(weights[BY_FEATURE]), 1)
    return weights


class Kernel(NamedTuple):
    """`weights` is (..., part), and `noise` is what is each station's alone, as (..., station)."""

    weights: Floats
    noise: Floats

    def among(self, stations: Points) -> Floats:
        """(..., station, station)."""
        total = covariance(self.weights, stations, stations)
        np.einsum("...ii->...i", total)[...] += self.noise
        return total
