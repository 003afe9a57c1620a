"""The kriging variance over one tile is kept current by rank-one updates as sensors come and go."""

import numpy as np

from airquilt.analysis.kriging import kernel
from airquilt.analysis.kriging.kernel import BY_FEATURE, Frame, Kernel, Points, part_weights
from airquilt.analysis.kriging.solving import REFERENCE_NUGGET, fit_kernel, scatter_matrix
from airquilt.analysis.model import Floats, Ints, Sites
from airquilt.analysis.placement.domain import Targets, joined
from airquilt.analysis.placement.parameters import PARAMETERS, TRAFFIC_QUANTITIES


class TilePosterior:
    """Every index here is into `locations`, which are all stations and then all candidates.

    `sensors` are those in use nearby, `contrasts` their (hour, sensor) standardised readings, and `own` the
    locations whose gain this tile computes. The set-up and each change cost O(targets·own).
    """

    def __init__(
        self, quantity: str, locations: Sites, sensors: Ints, contrasts: Floats, own: Ints, targets: Targets
    ) -> None:
        everything = joined([locations.select(np.union1d(sensors, own)), targets.sites])
        stride = 1 + len(everything) // PARAMETERS.max_frame_sites
        self._frame = Frame(everything.select(slice(None, None, stride)))
        self._locations, self.own, self.sensors = locations, own, sensors.tolist()
        self._weights, self._new_nugget, nugget = self._fit(quantity, locations.select(sensors), contrasts)
        self._nuggets = dict(zip(self.sensors, nugget, strict=True))

        # Targets come first in every row of covariances, scaled so that squares sum with their weights.
        self._split = len(targets.sites)
        self._places = self._frame.points(joined([targets.sites, locations.select(own)]))
        self._root_weights = np.append(np.sqrt(targets.weights), np.ones(len(own)))
        self._points = self._frame.points(locations.select(sensors))
        self._cross = self._prior(self._points)
        self._precision = self._invert()
        at_targets = self._places.select(slice(self._split))
        self._between = self._prior(at_targets, self._split) * self._root_weights[: self._split, None]

        weights = self._precision @ self._cross
        prior = kernel.variance(self._weights, self._places) + PARAMETERS.mean_variance
        self._variance = prior * self._root_weights**2 - np.vecdot(weights.T, self._cross.T)
        posterior = self._between - self._cross[:, : self._split].T @ weights[:, self._split :]
        self._squares = np.einsum("to,to->o", posterior, posterior)

    def _fit(self, quantity: str, sites: Sites, contrasts: Floats) -> tuple[Floats, float, Floats]:
        """Return the kernel's weights, a new sensor's nugget, and each present sensor's nugget."""
        points, read = self._frame.points(sites), np.flatnonzero(np.isfinite(contrasts).any(axis=0))
        sill = PARAMETERS.traffic_sill if quantity in TRAFFIC_QUANTITIES else PARAMETERS.other_sill
        weights = part_weights(points, ranges=PARAMETERS.sills, drift=PARAMETERS.drift, features=sill)
        reference = sites.reference & ~sites.reference.all()
        factors = np.where(reference, REFERENCE_NUGGET, 1)
        if not len(read):
            return weights, PARAMETERS.nugget, PARAMETERS.nugget * factors
        fitted = fit_kernel(scatter_matrix(contrasts[:, read]), points.select(read), reference[read], weights)
        share = len(read) ** 2 / (len(read) ** 2 + PARAMETERS.prior_stations**2)
        typical = (1 - share) * PARAMETERS.nugget + share * float(np.median(fitted.nugget))
        nugget = typical * factors
        nugget[read] = (1 - share) * PARAMETERS.nugget * factors[read] + share * fitted.nugget
        blend = weights + share * (fitted.weights - weights)
        # Stations tend to stand in like surroundings, and then cannot show that a feature does not matter.
        blend[BY_FEATURE] = np.maximum(blend[BY_FEATURE], weights[BY_FEATURE])
        return blend, typical, nugget

    def _prior(self, points: Points, start: int = 0) -> Floats:
        """Return prior covariances with the targets and the own locations, from place `start` on."""
        starts = range(start, len(self._root_weights), step := PARAMETERS.block_places)
        places = (self._places.select(slice(at, at + step)) for at in starts)
        blocks = [kernel.covariance(self._weights, points, block) for block in places]
        return np.asarray((np.hstack(blocks) + PARAMETERS.mean_variance) * self._root_weights[start:])

    def _invert(self) -> Floats:
        nugget = np.array([self._nuggets.get(sensor, self._new_nugget) for sensor in self.sensors])
        covariance = Kernel(self._weights, nugget).among(self._points)
        return np.asarray(np.linalg.inv(covariance + PARAMETERS.mean_variance))

    def squared_errors(self) -> Floats:
        """Return each target's expected squared error, times its weight."""
        floor = PARAMETERS.microscale * self._new_nugget * self._root_weights**2
        return np.asarray(self._variance + floor)[: self._split]

    def gains(self) -> Floats:
        """Return the weighted squared error that a sensor would remove at each own location."""
        return np.asarray(self._squares.clip(0) / (self._variance[self._split :] + self._new_nugget))

    def losses(self) -> Floats:
        """Return the weighted squared error that removing each sensor would add."""
        weights = self._precision @ self._cross[:, : self._split]
        return np.asarray(np.vecdot(weights, weights) / np.diag(self._precision))

    def add(self, index: int) -> None:
        point = self._frame.points(self._locations.select([index]))
        self.sensors.append(index)
        self._points = Points(*(np.vstack(pair) for pair in zip(self._points, point, strict=True)))
        self._cross = np.vstack([self._cross, self._prior(point)])
        self._precision = self._invert()
        self._update(self._influence(-1), -1)

    def remove(self, index: int) -> None:
        row = self.sensors.index(index)
        influence, others = self._influence(row), np.arange(len(self.sensors)) != row
        del self.sensors[row]
        self._points, self._cross = self._points.select(others), self._cross[others]
        self._precision = self._invert()
        self._update(influence, +1)

    def _influence(self, row: int) -> Floats:
        """Return the vector u for which this sensor takes u·uᵀ off the posterior covariance."""
        return np.asarray(self._precision[row] @ self._cross / np.sqrt(self._precision[row, row]))

    def _update(self, influence: Floats, sign: int) -> None:
        """Apply a change of sign·u·uᵀ, without forming the posterior covariance again."""
        on_targets, on_own = np.split(influence, [self._split])
        explained = self._precision @ (self._cross[:, : self._split] @ on_targets)
        overlap = on_targets @ self._between - explained @ self._cross[:, self._split :]
        self._squares += 2 * sign * on_own * overlap - on_own**2 * (on_targets @ on_targets)
        self._variance += sign * influence**2
