"""The kriging variance over one tile is kept current by rank-one updates as sensors come and go."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.kriging import kernel
from airquilt.analysis.kriging.kernel import BY_FEATURE, Frame, Kernel, Points, part_weights
from airquilt.analysis.kriging.solving import REFERENCE_NUGGET, TINY, fit_kernel, scatter_matrix, solve
from airquilt.analysis.landuse import FEATURES
from airquilt.analysis.model import Floats, Ints, Sites, joined
from airquilt.analysis.placement.parameters import (
    OTHER_LAND_USE_SILLS,
    PARAMETERS,
    SOURCE_SILLS,
    TRAFFIC_QUANTITIES,
    Prior,
)
from airquilt.analysis.placement.terms import PrevailingWind

LEAST_SPREAD = 0.1  # Sites on a ring all lie equally far out, which then says nothing of them.


class Assumptions(NamedTuple):
    """These shape a kernel before any reading does."""

    prior: Prior = PARAMETERS.prior
    wind: PrevailingWind | None = None


class _Fit(NamedTuple):
    kernel: Kernel  # It has the nugget of each present sensor.
    new_nugget: float
    log_likelihood: float


class TilePosterior:
    """Every index here is into `locations`, which are all stations and then all candidates.

    `sensors` are those in use nearby, `contrasts` their (hour, sensor) standardised readings, and `own` the
    locations whose gain this tile computes. Each change costs O(targets·own). Targets weigh nothing until
    `weigh` is called.
    """

    def __init__(
        self,
        quantity: str,
        locations: Sites,
        sensors: Ints,
        contrasts: Floats,
        own: Ints,
        targets: Sites,
        assumptions: Assumptions,
    ) -> None:
        present = locations.select(sensors)
        everything = joined([locations.select(np.union1d(sensors, own)), targets])
        stride = 1 + len(everything) // PARAMETERS.max_frame_sites
        self._frame = Frame(sample := everything.select(slice(None, None, stride)))
        outwards = np.linalg.norm(self._frame.points(sample).position, axis=1)
        self._outwards = outwards.mean(), max(outwards.std(), LEAST_SPREAD)
        self._locations, self.own, self.sensors = locations, own, sensors.tolist()
        self._squeeze = np.eye(3)
        guess = _prior_weights(
            quantity, list(self._frame.features), self._points_of(present), assumptions.prior
        )
        fit = _fit(present, self._points_of(present), contrasts, guess, assumptions.prior)
        self.follows_wind = False
        if wind := assumptions.wind:
            self._squeeze = self._along(wind)
            stretched = _fit(present, self._points_of(present), contrasts, guess, assumptions.prior)
            self.follows_wind = stretched.log_likelihood >= fit.log_likelihood
            fit, self._squeeze = (stretched, self._squeeze) if self.follows_wind else (fit, np.eye(3))
        self._parts, self._new_nugget = fit.kernel.weights, fit.new_nugget
        self._nuggets = dict(zip(self.sensors, fit.kernel.nugget, strict=True))

        self._split = len(targets)  # Targets come first in every row of covariances.
        self._places = self._points_of(joined([targets, locations.select(own)]))
        self._points = self._points_of(present)
        self._cross = self._prior(self._points)
        self._precision = np.linalg.inv(fit.kernel.among(self._points) + PARAMETERS.mean_variance)
        self._between = self._prior(self._places.select(slice(self._split)), self._split)
        prior = kernel.variance(self._parts, self._places) + PARAMETERS.mean_variance
        self._variance = prior - np.vecdot((self._precision @ self._cross).T, self._cross.T)
        self._weights, self._squares = np.zeros(len(targets)), np.zeros(len(own))

    def _along(self, wind: PrevailingWind) -> Floats:
        """Return the map of positions that shortens distances along the wind and keeps areas."""
        north, _, east, _ = self._frame.headings.T
        sin, cos = np.sin(np.radians(wind.bearing)), np.cos(np.radians(wind.bearing))
        along, across = east * sin + north * cos, east * cos - north * sin
        root = np.sqrt(1 + PARAMETERS.wind_stretch * wind.steadiness)
        return np.asarray(
            np.eye(3) + (1 / root - 1) * np.outer(along, along) + (root - 1) * np.outer(across, across)
        )

    def _points_of(self, sites: Sites) -> Points:
        """Return the kernel's inputs. The last linear term is the standardised distance from the centre."""
        (position, linear), (mean, spread) = self._frame.points(sites), self._outwards
        outwards = np.linalg.norm(position, axis=1).clip(max=self._frame.radius)
        return Points(position @ self._squeeze, np.column_stack([linear, (outwards - mean) / spread]))

    def _prior(self, points: Points, start: int = 0) -> Floats:
        """Return prior covariances with the targets and the own locations, from place `start` on."""
        places = self._places.select(slice(start, None))
        prior = np.empty((len(points.position), len(places.position)))
        for at in range(0, len(prior), step := 1 + PARAMETERS.block_pairs // prior.shape[1]):
            prior[at : at + step] = kernel.covariance(
                self._parts, points.select(slice(at, at + step)), places
            )
        prior += PARAMETERS.mean_variance
        return prior

    def weigh(self, weights: Floats) -> None:
        """Give the targets these weights. This costs O(targets·sensors·own)."""
        at_targets, at_own = np.hsplit(self._cross, [self._split])
        posterior = at_targets.T @ self._precision @ at_own
        posterior -= self._between
        self._weights, self._squares = weights, weights @ np.square(posterior, out=posterior)

    def squared_errors(self) -> Floats:
        """Return each target's expected squared error."""
        return np.asarray(self._variance[: self._split] + PARAMETERS.microscale * self._new_nugget)

    def gains(self) -> Floats:
        """Return the weighted squared error that a sensor would remove at each own location."""
        return np.asarray(self._squares.clip(0) / (self._variance[self._split :] + self._new_nugget))

    def losses(self) -> Floats:
        """Return the weighted squared error that removing each sensor would add."""
        kriging_weights = self._precision @ self._cross[:, : self._split]
        return np.asarray(kriging_weights**2 @ self._weights / np.diag(self._precision))

    def add(self, index: int) -> None:
        point = self._points_of(self._locations.select([index]))
        self.sensors.append(index)
        self._points = Points(*(np.vstack(pair) for pair in zip(self._points, point, strict=True)))
        self._cross = np.vstack([self._cross, self._prior(point)])
        # The inverse grows by a row and a column, through the Schur complement.
        column = kernel.covariance(self._parts, self._points, point)[:, 0] + PARAMETERS.mean_variance
        border = np.append(-self._precision @ column[:-1], 1)
        complement = border @ column + self._nuggets.get(index, self._new_nugget)
        self._precision = np.pad(self._precision, (0, 1)) + np.outer(border, border / complement)
        self._update(self._influence(-1), -1)

    def remove(self, index: int) -> None:
        row = self.sensors.index(index)
        influence, others = self._influence(row), np.arange(len(self.sensors)) != row
        del self.sensors[row]
        self._points, self._cross = self._points.select(others), self._cross[others]
        column = self._precision[others, row]
        self._precision = self._precision[others][:, others] - np.outer(
            column, column / self._precision[row, row]
        )
        self._update(influence, +1)

    def _influence(self, row: int) -> Floats:
        """Return the vector u for which this sensor takes u·uᵀ off the posterior covariance."""
        return np.asarray(self._precision[row] @ self._cross / np.sqrt(self._precision[row, row]))

    def _update(self, influence: Floats, sign: int) -> None:
        """Apply a change of sign·u·uᵀ, without forming the posterior covariance again."""
        on_targets, on_own = np.split(influence, [self._split])
        weighted = self._weights * on_targets
        explained = self._precision @ (self._cross[:, : self._split] @ weighted)
        overlap = weighted @ self._between - explained @ self._cross[:, self._split :]
        self._squares += 2 * sign * on_own * overlap - on_own**2 * (weighted @ on_targets)
        self._variance += sign * influence**2


def _prior_weights(quantity: str, features: list[str], points: Points, prior: Prior) -> Floats:
    kind = 0 if quantity in TRAFFIC_QUANTITIES else 1
    own_sill = (prior.traffic_sill, prior.other_sill)[kind] / max(len(set(features) - set(FEATURES)), 1)
    sills = [
        prior.land_use * SOURCE_SILLS.get(name, OTHER_LAND_USE_SILLS)[kind] if name in FEATURES else own_sill
        for name in features
    ]
    weights = part_weights(points, ranges=prior.sills, drift=prior.drift, features=0)
    weights[BY_FEATURE] = *sills, prior.dome
    return weights


def _fit(sites: Sites, points: Points, contrasts: Floats, weights: Floats, prior: Prior) -> _Fit:
    """Blend the prior kernel, of these `weights`, with one that is fitted to the sensors' readings."""
    read = np.flatnonzero(np.isfinite(contrasts).any(axis=0))
    reference = sites.reference & ~sites.reference.all()
    factors = np.where(reference, REFERENCE_NUGGET, 1)
    if not len(read):
        return _Fit(Kernel(weights, prior.nugget * factors), prior.nugget, 0)
    scatter = scatter_matrix(contrasts[:, read])
    fitted = fit_kernel(scatter, points.select(read), reference[read], weights)
    share = len(read) ** 2 / (len(read) ** 2 + prior.stations**2)
    typical = (1 - share) * prior.nugget + share * float(np.median(fitted.nugget))
    nugget = typical * factors
    nugget[read] = (1 - share) * prior.nugget * factors[read] + share * fitted.nugget
    blend = weights + share * (fitted.weights - weights)
    # Stations tend to stand in like surroundings, and then cannot show that a feature does not matter.
    blend[BY_FEATURE] = np.maximum(blend[BY_FEATURE], weights[BY_FEATURE])
    solution = solve(Kernel(blend, nugget[read]).among(points.select(read)))
    misfit = (len(read) - 1) * np.log(abs(np.vdot(solution.precision, scatter)) + TINY)
    volume = solution.log_determinant - np.log(solution.mean_variance)
    return _Fit(Kernel(blend, nugget), typical, float(-(misfit + volume) / 2))
