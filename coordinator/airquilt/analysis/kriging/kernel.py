"""The covariance of two places is a weighted sum of four ranges, four linear drifts and the features.

    k(a, b) = Σ w[r] / (1 + 2·d² / r²) + Σ w[j]·x[j](a)·x[j](b)

Here d is their distance, r runs over `RANGES`, and x[j] is the position along a bearing or a standardised
feature. Each station's nugget is added to its own variance. Every kernel has the same parts, so a blend of
many kernels costs no more to map than one.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Floats, Selection, Sites

RANGES = np.array([0.1, 0.35, 1.0, 3.0])  # As shares of the network's size.
BEARINGS = np.radians([0, 45, 90, 135])
SMALLEST_SIZE_KM = 1.0
DRIFT_MARGIN = 0.5  # A drift runs on this far beyond the outermost site, and then levels off.
FEATURE_MARGIN = 1.0  # The same for a feature, in standard deviations.

# Where each kind of part lies in a vector of weights.
BY_RANGE = slice(0, len(RANGES))
LINEAR = slice(len(RANGES), None)
BY_DRIFT = slice(len(RANGES), len(RANGES) + len(BEARINGS))
BY_FEATURE = slice(len(RANGES) + len(BEARINGS), None)


class Points(NamedTuple):
    """Points are a kernel's inputs: `position` is (place, 3) and `linear` is (place, drift or feature)."""

    position: Floats
    linear: Floats

    @property
    def parts(self) -> int:
        return len(RANGES) + int(self.linear.shape[1])

    def select(self, which: Selection) -> "Points":
        return Points(self.position[which], self.linear[which])


class Frame:
    """A frame holds the centre, size and feature scales of some sites, so that a kernel has no units."""

    def __init__(self, sites: Sites) -> None:
        km = points_km(sites.lat, sites.lon)
        self.centre = km.mean(axis=0)
        self.size_km = max(float(np.median(pdist(km))) if len(km) > 1 else 0, SMALLEST_SIZE_KM)
        self.radius = np.linalg.norm(km - self.centre, axis=1).max() / self.size_km + DRIFT_MARGIN
        self.headings = _headings(self.centre)
        known = {name: column[np.isfinite(column)] for name, column in sites.features.items()}
        self.features = {name: _Scale(column) for name, column in known.items() if len(set(column)) > 1}

    def points(self, sites: Sites) -> Points:
        """Convert sites to points. A feature that a site lacks counts as average."""
        position = (points_km(sites.lat, sites.lon) - self.centre) / self.size_km
        beyond = np.maximum(np.linalg.norm(position, axis=1, keepdims=True) / self.radius, 1)
        unknown = np.full(len(sites), np.nan)
        features = [scale(sites.features.get(name, unknown)) for name, scale in self.features.items()]
        return Points(
            position, np.nan_to_num(np.column_stack([position / beyond @ self.headings, *features]))
        )


class _Scale:
    """A scale standardises one feature, and compresses the long tail of one that is never negative."""

    def __init__(self, known: Floats) -> None:
        self.knee = known.mean() if known.min() >= 0 else np.abs(known).max()
        drawn_in = np.arcsinh(known / self.knee)
        self.mean, self.spread = drawn_in.mean(), max(drawn_in.std(), 1e-9)
        margin = FEATURE_MARGIN * self.spread
        self.limits = drawn_in.min() - margin, drawn_in.max() + margin

    def __call__(self, values: Floats) -> Floats:
        return np.asarray((np.arcsinh(values / self.knee).clip(*self.limits) - self.mean) / self.spread)


def _headings(centre: Floats) -> Floats:
    """Return unit vectors along the ground at `centre`, as (3, bearing)."""
    lon, lat = np.arctan2(centre[1], centre[0]), np.arctan2(centre[2], np.hypot(centre[0], centre[1]))
    east = [-np.sin(lon), np.cos(lon), 0]
    north = [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)]
    return np.asarray(np.outer(east, np.sin(BEARINGS)) + np.outer(north, np.cos(BEARINGS)))


def cauchy_correlation(a: Points, b: Points) -> Floats:
    """Return 1 / (1 + 2·d² / r²) for each range r, as (range, place of a, place of b)."""
    half_squares = RANGES[:, None, None] ** 2 / 2
    near = cdist(a.position, b.position, "sqeuclidean") + half_squares
    return np.asarray(np.divide(half_squares, near, out=near))


def covariance(weights: Floats, a: Points, b: Points, by_range: Floats | None = None) -> Floats:
    """Return k(a, b) as (..., place of a, place of b), for weights as (..., part).

    `by_range` is the `cauchy_correlation`, for a caller that has it already.
    """
    total = np.tensordot(
        weights[..., BY_RANGE], cauchy_correlation(a, b) if by_range is None else by_range, 1
    )
    total += (a.linear * weights[..., None, LINEAR]) @ b.linear.T
    return total


def variance(weights: Floats, at: Points) -> Floats:
    """Return the diagonal of `covariance`."""
    return np.asarray(weights[BY_RANGE].sum() + at.linear**2 @ weights[LINEAR])


def part_weights(at: Points, *, ranges: tuple[float, ...] | float, drift: float, features: float) -> Floats:
    """Return weights that divide `drift` and `features` evenly among the parts of each kind."""
    weights = np.empty(at.parts)
    weights[BY_RANGE] = ranges
    weights[BY_DRIFT] = 2 * drift / len(BEARINGS)
    weights[BY_FEATURE] = features / max(len(weights[BY_FEATURE]), 1)
    return weights


class Kernel(NamedTuple):
    """A kernel has `weights` as (..., part), and each station's `nugget` as (..., station)."""

    weights: Floats
    nugget: Floats

    def among(self, stations: Points, by_range: Floats | None = None) -> Floats:
        """Return the stations' covariance with their nuggets, as (..., station, station)."""
        total = covariance(self.weights, stations, stations, by_range)
        np.einsum("...ii->...i", total)[...] += self.nugget
        return total
