"""90% intervals: the kernel says where the map is less sure, and left-out stations say by how much."""

import numpy as np
from scipy.spatial.distance import cdist

from airquilt.analysis.kriging.kernel import Kernel, Points, covariance, variance
from airquilt.analysis.kriging.layers import smoothed
from airquilt.analysis.kriging.readings import USUAL_CONTRAST
from airquilt.analysis.kriging.solving import TINY, solve
from airquilt.analysis.model import Floats

MEMORY_HOURS = 1.0
LOCAL_RANGE = 0.3  # Errors this near, as a share of the network's size, say most about a place's own.
FAR_SAY = 0.1  # What the errors of distant stations still count for.
SAME_SPOT = 0.1  # Stations this near show nothing of how places differ.


class Intervals:
    """`errors` are leave-one-out and `doubt` is each gap's variance; both are (hour, station)."""

    def __init__(self, kernel: Kernel, stations: Points, errors: Floats, doubt: Floats) -> None:
        self.kernel, self.stations, self.doubt = kernel, stations, doubt
        self.solution = solve(kernel.among(stations))
        self.noise = float(np.median(kernel.noise))
        spots = (1 / (cdist(stations.position, stations.position) < SAME_SPOT).sum(axis=1)).sum()
        # One or two spots leave next to nothing to calibrate on. This margin fades fast with more.
        self.ignorance = 2 * USUAL_CONTRAST / spots**3

        # A lone station has no others to be estimated from.
        errors = np.where(np.isfinite(errors).sum(axis=1, keepdims=True) > 1, errors, np.nan)
        errors = errors / np.sqrt(np.maximum(1 / self.solution.sharpness - kernel.noise, 0) + self.noise)
        self.sizes, self.tails = np.zeros(errors.shape), np.zeros(2)
        if np.isfinite(errors).any():
            self.sizes = _recent_sizes(errors)
            from_others = self._say(stations) * (1 - np.eye(errors.shape[1]))
            ratios = errors / (self.sizes @ (from_others / from_others.sum(axis=0)) + TINY)
            # The kernels have seen the stations that are left out, which flatters a small network.
            self.tails = np.abs(np.nanquantile(ratios, (0.05, 0.95))) * (1 + 1 / errors.shape[1])

    def _say(self, places: Points) -> Floats:
        """How much each station's errors count at each place, as (station, place)."""
        apart = cdist(self.stations.position, places.position, "sqeuclidean") / LOCAL_RANGE**2
        return np.asarray(1 / (1 + apart) + FAR_SAY, np.float64)

    def around(self, mean: Floats, places: Points, hours: slice) -> tuple[Floats, Floats]:
        """The low and the high end for (hour, place) estimates."""
        say = self._say(places)
        spread = np.sqrt(self._variance(places, hours))
        spread *= self.sizes[hours] @ (say / say.sum(axis=0))
        below, above = self.tails
        return mean - self.ignorance - below * spread, mean + self.ignorance + above * spread

    def _variance(self, places: Points, hours: slice) -> Floats:
        """Kriging's variance as (hour, place), raised near stations that are silent in that hour."""
        precision, mean_weights, mean_variance, _ = self.solution
        cross = covariance(self.kernel.weights, self.stations, places)
        weights = precision @ cross + mean_weights[:, None]
        explained = (weights * cross).sum(axis=0) + mean_weights @ cross - mean_variance
        usual = np.maximum(variance(self.kernel.weights, places) - explained, 0) + self.noise
        # A gap's doubt is its own as far as a lone gap's would be; the rest it shares with the gaps around.
        own = np.minimum(self.doubt[hours], 1 / self.solution.sharpness)
        factors = np.column_stack([own, self.doubt[hours] - own, np.ones(len(own))])
        return np.asarray(factors @ np.vstack([weights**2, np.abs(weights), usual]))


def _recent_sizes(errors: Floats) -> Floats:
    """The size of each station's errors around each hour. A gap takes the network's in that hour."""
    known, sizes = np.isfinite(errors), np.nan_to_num(np.abs(errors))
    by_hour = (sizes.sum(axis=1) + sizes[known].mean()) / (known.sum(axis=1) + 1)
    return smoothed(np.where(known, sizes, by_hour[:, None]), MEMORY_HOURS)
