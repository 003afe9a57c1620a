"""The air right around each sensor, which a city-wide map smooths away as that sensor's nugget.

A station's residual r, its reading less the smooth map there, is added back with the weight
k = 2 ** -(distance / half distance)². Several stations share a place in proportion to k / (1 - k), as in
Shepard's method, so the map passes through each reading. The cost is linear in the pairs that are near.
"""

import numpy as np
import scipy

from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Bools, Estimate, Floats, Ints, Sites

HALF_DISTANCES_KM = np.geomspace(0.08, 0.4, 8)
USUAL_HALF_KM = 0.15  # For a network with no sensors close enough together to tell.
PRIOR_PAIRS = 3.0  # How many pairs of sensors that guess is worth.
REACH = 3.0  # In half distances. Beyond it, a station's weight is under 0.2%.
DOUBT = 2.0  # The interval allows for an excess that reaches this many times as far.
REFERENCE_TRUST = 20.0  # How many low-cost sensors beside it a reference station outweighs.
MOST_PAIRS, BACKGROUND_STATIONS, LARGE_SHARE = 100, 8, 0.02


def half_distance_km(series: Floats, stations: Sites) -> float:
    """The distance at which half of one sensor's large excess is left, from (hour, station) readings.

    Each close pair shows what share of the largest excesses over their common background the second sensor had.
    """
    km = points_km(stations.lat, stations.lon)
    tree = scipy.spatial.KDTree(km)
    pairs = tree.query_pairs(2 * HALF_DISTANCES_KM[-1], output_type="ndarray")
    apart_km = np.linalg.norm(km[pairs[:, 0]] - km[pairs[:, 1]], axis=1)
    telling = np.flatnonzero(apart_km > HALF_DISTANCES_KM[0] / 2)
    telling = telling[np.argsort(apart_km[telling], kind="stable")[:MOST_PAIRS]]
    if not len(telling) or len(km) < 2 + BACKGROUND_STATIONS:
        return USUAL_HALF_KM
    pairs, apart_km = pairs[telling], apart_km[telling]
    around = series[:, np.asarray(tree.query(km[pairs].mean(axis=1), 2 + BACKGROUND_STATIONS)[1])[:, 2:]]
    count = np.isfinite(around).sum(axis=2)
    excess = series[:, pairs] - (np.nansum(around, axis=2) / np.where(count, count, np.nan))[..., None]
    both = np.isfinite(excess).all(axis=2, keepdims=True)
    excess = np.where(both, excess, 0)
    excess = (
        excess - excess.sum(axis=0) / np.maximum(both.sum(axis=0), 1)
    ) * both  # Less each sensor's bias.
    high, low = excess.max(axis=2), excess.min(axis=2)
    large = (high > 0) & (high >= np.quantile(high, 1 - LARGE_SHARE, axis=0))
    shares = ((low * high * large).sum(axis=0) / ((high**2 * large).sum(axis=0) + 1e-12)).clip(0, 1)
    misfit = np.square(shares - _weight(apart_km / HALF_DISTANCES_KM[:, None])) @ large.any(axis=0)
    prior = PRIOR_PAIRS * np.square(0.5 - _weight(USUAL_HALF_KM / HALF_DISTANCES_KM))
    return float(HALF_DISTANCES_KM[(misfit + prior).argmin()])


def _weight(half_distances: Floats) -> Floats:
    return np.asarray(np.exp2(-np.square(half_distances)))


class Surroundings:
    """Which of some located `places` lie near which `stations`."""

    def __init__(self, stations: Sites, places: Sites, half_km: float) -> None:
        trees = (scipy.spatial.KDTree(points_km(each.lat, each.lon)) for each in (stations, places))
        near = next(trees).sparse_distance_matrix(next(trees), DOUBT * REACH * half_km, output_type="ndarray")
        self.stations: Ints
        self.places: Ints
        self.stations, self._station = np.unique(near["i"], return_inverse=True)
        self.places, self._place = np.unique(near["j"], return_inverse=True)
        self._trust = np.where(stations.reference[self.stations], REFERENCE_TRUST, 1)
        self._half_distances = near["v"] / half_km

    def spread(self, residuals: Floats, *, stretch: float = 1.0) -> Floats:
        """From (hour, `self.stations`), NaN for one that takes no part, to (hour, `self.places`)."""
        distances = self._half_distances / stretch
        weight = _weight(distances) * (distances < REACH)
        shape = len(self.stations), len(self.places)
        say = scipy.sparse.csr_array((weight / (1 + 1e-9 - weight), (self._station, self._place)), shape)
        say.eliminate_zeros()
        # Most hours have the same stations as some other, and so the same weights.
        present, pattern = np.unique(np.isfinite(residuals), axis=0, return_inverse=True)
        total, trusted = (say.T @ each.T for each in (present * 1.0, present * self._trust))
        weighted = say.T @ (np.nan_to_num(residuals) * self._trust).T
        weighted *= (total / ((trusted + 1e-30) * (1 + total))).take(pattern, axis=1)
        return np.asarray(weighted.T)

    def add_back(self, estimate: Estimate, readings: Floats, smooth: Estimate) -> None:
        """Make an `estimate` of all places meet the `readings`. Those and `smooth` are at `self.stations`.

        The interval keeps its far end, since a place beside a sensor may share nothing of its excess.
        """
        residuals = readings - smooth.mean
        beyond = np.where(readings > smooth.high, residuals, np.nan)
        shift = self.spread(residuals)
        estimate.mean[:, self.places] += shift
        estimate.low[:, self.places] += np.minimum(shift, 0)
        estimate.high[:, self.places] += np.maximum(shift, self.spread(beyond, stretch=DOUBT))


def reached(marked: Bools, stations: Sites, places: Sites, half_km: float) -> Bools:
    """From (hour, station) marks, the (hour, place) that have a tenth or more of a marked station's excess."""
    near, found = Surroundings(stations, places, half_km), np.zeros((len(marked), len(places)), np.bool_)
    found[:, near.places] = near.spread(np.where(marked[:, near.stations], 1.0, np.nan)) >= 0.1
    return found
