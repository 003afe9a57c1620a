"""Kriging's squared error over one neighbourhood, kept current as sensors come and go."""

import numpy as np

from airquilt.analysis.kriging.kernel import (
    BY_FEATURE,
    Frame,
    Kernel,
    Points,
    covariance,
    part_weights,
    variance,
)
from airquilt.analysis.kriging.solving import REFERENCE_NUGGET, fit_kernel, scatter_matrix
from airquilt.analysis.model import Floats, Ints, Sites
from airquilt.analysis.placement.ground import Targets, joined

# The kernel of a town with no readings, in units of the variance between places.
USUAL_RANGES = np.array([0.03, 0.15, 0.4, 1.0])
USUAL_SLOPES, USUAL_NOISE = 1.0, 0.04
# What traffic makes or destroys depends on the kind of street. Particles and weather drift over all alike.
STREET_BOUND = ("no2", "co", "o3", "noise", "light")
STREET_BOUND_FEATURES, DRIFTING_FEATURES = 0.5, 0.03
USUAL_WORTH = 16  # It counts for as much as the kernel fitted to this many stations.
FEWEST_TO_FIT = 3
FIT_PRIOR = 0.2  # Firmer than the map's, since a plan leans on the kernel far from any station.

UNKNOWN_LEVEL = 10.0  # The variance of the level that all places share, in the same units.
UNMAPPABLE = 0.5  # This share of a station's noise is true variation, too fine for any map.
FRAME_SITES = 400
BLOCK_PLACES = 2000


class Patch:
    """`spots` are all stations and then all candidates; every index here is into them.

    `sensors` are those in use nearby, `contrasts` their (hour, sensor) readings less each hour's level, in
    units of the usual difference, and `own` the spots whose gain this patch works out.
    Cost is targets × own spots, for the set-up and for each change.
    """

    def __init__(
        self, quantity: str, spots: Sites, sensors: Ints, contrasts: Floats, own: Ints, targets: Targets
    ) -> None:
        everything = joined([spots.select(np.union1d(sensors, own)), targets.sites])
        self._frame = Frame(everything.select(slice(None, None, 1 + len(everything) // FRAME_SITES)))
        self._spots, self.own, self.sensors = spots, own, sensors.tolist()
        self._weights, self._new_noise, noise = self._fit(quantity, spots.select(sensors), contrasts)
        self._noise = dict(zip(self.sensors, noise, strict=True))

        # Targets come first in every row of covariances, scaled so that squares sum with their weights.
        self._split = len(targets.sites)
        self._places = self._frame.points(joined([targets.sites, spots.select(own)]))
        self._roots = np.append(np.sqrt(targets.weights), np.ones(len(own)))
        self._points = self._frame.points(spots.select(sensors))
        self._cross = self._prior(self._points)
        self._precision = self._invert()
        at_targets = self._places.select(slice(self._split))
        self._between = self._prior(at_targets, self._split) * self._roots[: self._split, None]

        pull = self._precision @ self._cross
        before = (variance(self._weights, self._places) + UNKNOWN_LEVEL) * self._roots**2
        self._variance = before - np.vecdot(pull.T, self._cross.T)
        posterior = self._between - self._cross[:, : self._split].T @ pull[:, self._split :]
        self._reach = np.einsum("to,to->o", posterior, posterior)

    def _fit(self, quantity: str, sites: Sites, contrasts: Floats) -> tuple[Floats, float, Floats]:
        """The kernel's weights, a new sensor's noise, and each present sensor's."""
        points, read = self._frame.points(sites), np.flatnonzero(np.isfinite(contrasts).any(axis=0))
        features = STREET_BOUND_FEATURES if quantity in STREET_BOUND else DRIFTING_FEATURES
        weights = part_weights(points, ranges=USUAL_RANGES, drift=USUAL_SLOPES, features=features)
        trusted = sites.reference & ~sites.reference.all()
        noise = USUAL_NOISE * np.where(trusted, REFERENCE_NUGGET, 1)
        if len(read) < FEWEST_TO_FIT:
            return weights, USUAL_NOISE, noise
        fitted = fit_kernel(
            scatter_matrix(contrasts[:, read]), points.select(read), trusted[read], weights, prior=FIT_PRIOR
        )
        share = len(read) ** 2 / (len(read) ** 2 + USUAL_WORTH**2)
        typical = USUAL_NOISE + share * (float(np.median(fitted.nugget)) - USUAL_NOISE)
        own_noise = noise[read] + share * (fitted.nugget - noise[read])
        noise *= typical / USUAL_NOISE
        noise[read] = own_noise
        blend = weights + share * (fitted.weights - weights)
        # Stations tend to stand in like surroundings, and then cannot show that a feature does not matter.
        blend[BY_FEATURE] = np.maximum(blend[BY_FEATURE], weights[BY_FEATURE])
        return blend, typical, noise

    def _prior(self, points: Points, start: int = 0) -> Floats:
        """Covariances with the targets and the own spots, from place `start` on."""
        starts = range(start, len(self._roots), BLOCK_PLACES)
        blocks = [
            covariance(self._weights, points, self._places.select(slice(at, at + BLOCK_PLACES)))
            for at in starts
        ]
        return np.asarray((np.hstack(blocks) + UNKNOWN_LEVEL) * self._roots[start:])

    def _invert(self) -> Floats:
        noise = np.array([self._noise.get(sensor, self._new_noise) for sensor in self.sensors])
        return np.asarray(np.linalg.inv(Kernel(self._weights, noise).among(self._points) + UNKNOWN_LEVEL))

    def squared_errors(self) -> Floats:
        """By target, times its weight."""
        floor = UNMAPPABLE * self._new_noise * self._roots**2
        return np.asarray(self._variance + floor)[: self._split]

    def gains(self) -> Floats:
        """The weighted squared error that a sensor would remove, by own spot."""
        return np.asarray(self._reach.clip(0) / (self._variance[self._split :] + self._new_noise))

    def losses(self) -> Floats:
        """The weighted squared error that would come back without it, by sensor."""
        pull = self._precision @ self._cross[:, : self._split]
        return np.asarray(np.vecdot(pull, pull) / np.diag(self._precision))

    def add(self, spot: int) -> None:
        point = self._frame.points(self._spots.select([spot]))
        self.sensors.append(spot)
        self._points = Points(*(np.vstack(pair) for pair in zip(self._points, point, strict=True)))
        self._cross = np.vstack([self._cross, self._prior(point)])
        self._precision = self._invert()
        self._account(self._influence(-1), -1)

    def remove(self, spot: int) -> None:
        row = self.sensors.index(spot)
        influence, others = self._influence(row), np.arange(len(self.sensors)) != row
        del self.sensors[row]
        self._points, self._cross = self._points.select(others), self._cross[others]
        self._precision = self._invert()
        self._account(influence, +1)

    def _influence(self, row: int) -> Floats:
        """The vector u such that this sensor takes u·uᵀ off the covariance that the others leave."""
        return np.asarray(self._precision[row] @ self._cross / np.sqrt(self._precision[row, row]))

    def _account(self, influence: Floats, sign: int) -> None:
        """Catch up with a change of sign·u·uᵀ, without forming the target × spot covariance again."""
        on_targets, on_spots = np.split(influence, [self._split])
        explained = self._precision @ (self._cross[:, : self._split] @ on_targets)
        overlap = on_targets @ self._between - explained @ self._cross[:, self._split :]
        self._reach += 2 * sign * on_spots * overlap - on_spots**2 * (on_targets @ on_targets)
        self._variance += sign * influence**2
