"""A 90% interval takes its shape from the kriging variance, and its size from leave-one-out errors."""

import numpy as np
from scipy.spatial.distance import cdist

from airquilt.analysis.kriging.components import smoothed
from airquilt.analysis.kriging.decomposition import PRIOR_CONTRAST
from airquilt.analysis.kriging.kernel import Kernel, Points, covariance, variance
from airquilt.analysis.kriging.solving import TINY, solve
from airquilt.analysis.model import Floats

MEMORY_HOURS = 1.0
LOCAL_RANGE = 0.3  # Errors this near, as a share of the network's size, weigh most at a place.
FAR_WEIGHT = 0.1  # What the errors of distant stations still count for.
SAME_SPOT = 0.1  # Stations this near show nothing of how places differ.


class Intervals:
    """Intervals are calibrated on leave-one-out `errors`. They and `gap_variance` are (hour, station)."""

    def __init__(self, kernel: Kernel, stations: Points, errors: Floats, gap_variance: Floats) -> None:
        self.kernel, self.stations, self.gap_variance = kernel, stations, gap_variance
        self.solution = solve(kernel.among(stations))
        self.nugget = float(np.median(kernel.nugget))
        spots = (1 / (cdist(stations.position, stations.position) < SAME_SPOT).sum(axis=1)).sum()
        # One or two spots leave next to nothing to calibrate on. This margin fades fast with more.
        self.margin = 2 * PRIOR_CONTRAST / spots**3

        # A lone station has no others to be estimated from.
        errors = np.where(np.isfinite(errors).sum(axis=1, keepdims=True) > 1, errors, np.nan)
        errors = errors / np.sqrt(
            np.maximum(1 / self.solution.loo_precision - kernel.nugget, 0) + self.nugget
        )
        self.sizes, self.tails = np.zeros(errors.shape), np.zeros(2)
        if np.isfinite(errors).any():
            self.sizes = _recent_sizes(errors)
            from_others = self._error_weights(stations) * (1 - np.eye(errors.shape[1]))
            ratios = errors / (self.sizes @ (from_others / from_others.sum(axis=0)) + TINY)
            # The kernels have seen the stations that are left out, which flatters a small network.
            self.tails = np.abs(np.nanquantile(ratios, (0.05, 0.95))) * (1 + 1 / errors.shape[1])

    def _error_weights(self, places: Points) -> Floats:
        """Return how much each station's errors count at each place, as (station, place)."""
        apart = cdist(self.stations.position, places.position, "sqeuclidean") / LOCAL_RANGE**2
        return np.asarray(1 / (1 + apart) + FAR_WEIGHT, np.float64)

    def around(self, mean: Floats, places: Points, hours: slice) -> tuple[Floats, Floats]:
        """Return the low and the high end for (hour, place) estimates."""
        weights = self._error_weights(places)
        spread = np.sqrt(self._variance(places, hours))
        spread *= self.sizes[hours] @ (weights / weights.sum(axis=0))
        below, above = self.tails
        return mean - self.margin - below * spread, mean + self.margin + above * spread

    def _variance(self, places: Points, hours: slice) -> Floats:
        """Return the kriging variance as (hour, place), raised near stations that are silent then."""
        precision, mean_weights, mean_variance, _ = self.solution
        cross = covariance(self.kernel.weights, self.stations, places)
        weights = precision @ cross + mean_weights[:, None]
        explained = (weights * cross).sum(axis=0) + mean_weights @ cross - mean_variance
        usual = np.maximum(variance(self.kernel.weights, places) - explained, 0) + self.nugget
        # A gap's variance is its own as far as a lone gap's would be; the rest it shares with the gaps around.
        own = np.minimum(self.gap_variance[hours], 1 / self.solution.loo_precision)
        factors = np.column_stack([own, self.gap_variance[hours] - own, np.ones(len(own))])
        return np.asarray(factors @ np.vstack([weights**2, np.abs(weights), usual]))


def _recent_sizes(errors: Floats) -> Floats:
    """Smooth the size of each station's errors over time. A gap takes the network's mean for that hour."""
    known, sizes = np.isfinite(errors), np.nan_to_num(np.abs(errors))
    by_hour = (sizes.sum(axis=1) + sizes[known].mean()) / (known.sum(axis=1) + 1)
    return smoothed(np.where(known, sizes, by_hour[:, None]), MEMORY_HOURS)
