"""Ordinary kriging's linear algebra: the mean of each hour is unknown, so only contrasts inform a kernel."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from airquilt.analysis.kriging.kernel import BY_RANGE, LINEAR, Kernel, Points, nearness
from airquilt.analysis.model import Bools, Floats

TINY = 1e-12  # Values are standardised, so this is nothing in any unit.
REFERENCE_NOISE = 0.2  # The most that a reference station has of a low-cost one's noise.
FIT_STEPS = 15
KERNEL_PRIOR = 0.025  # How many contrasts the first guess at each weight is worth.
NOISE_PRIOR = 0.6  # The same for the guess that every station is as noisy as the others.
LEAST_NOISE = 1e-4  # Keeps coincident stations solvable.
CHANCE_OVERLAP = 10  # Two stations' covariance is halved if they share only this many hours.


class Solution(NamedTuple):
    """For readings y, `y @ mean_weights` is the mean, and `y @ precision` weighs each station's covariance.

    `log_determinant` is that of the covariance.
    """

    precision: Floats
    mean_weights: Floats
    mean_variance: Floats
    log_determinant: Floats

    @property
    def sharpness(self) -> Floats:
        """1 / the variance of each station given all others, as (..., station)."""
        return np.linalg.diagonal(self.precision).clip(TINY)


def solve(covariance: Floats) -> Solution:
    """Takes (..., station, station)."""
    precision, log_determinant = _inverted(covariance)
    sums = precision.sum(axis=-1)
    total = sums.sum(axis=-1, keepdims=True)
    precision -= sums[..., None] * (sums / total)[..., None, :]
    return Solution(precision, sums / total, 1 / total[..., 0], log_determinant)


def _inverted(covariance: Floats) -> tuple[Floats, Floats]:
    """The inverses and log determinants. Most of a map's time goes here, so one Cholesky factor serves both."""
    inverse, roots = np.empty(covariance.shape), np.empty(covariance.shape[:-1])
    for index in np.ndindex(covariance.shape[:-2]):
        factor, failed = lapack.dpotrf(covariance[index].T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("a kernel's covariance is not positive definite")
        roots[index] = factor.diagonal()
        half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        np.add(half, half.T, out=inverse[index])
    np.einsum("...ii->...i", inverse)[...] /= 2
    return np.asarray(inverse), np.asarray(2 * np.log(roots).sum(axis=-1))


def scatter_of(residuals: Floats) -> Floats:
    """The (station, station) second moments of (hour, station) residuals with gaps."""
    present, values = np.isfinite(residuals).astype(float), np.nan_to_num(residuals)
    shared_hours = present.T @ present
    apart = np.diag(shared_hours).max() - shared_hours
    np.fill_diagonal(apart, 0)
    sizes, axes = np.linalg.eigh(values.T @ values / (shared_hours + np.minimum(apart, CHANCE_OVERLAP)))
    return np.asarray(axes * np.maximum(sizes, 0) @ axes.T)


def fit_kernel(
    scatter: Floats, stations: Points, trusted: Bools, guess: Floats, *, prior: float = KERNEL_PRIOR
) -> Kernel:
    """The kernel of greatest restricted likelihood, drawn towards the weights `guess`.

    Each step scales every weight by the variance that its part shows over the variance that it predicts.
    """
    unit = np.trace(scatter) / len(scatter) + TINY
    near = nearness(stations, stations).reshape(-1, scatter.size)

    def by_part(matrix: Floats) -> Floats:
        return np.append(near @ matrix.ravel(), (matrix @ stations.linear * stations.linear).sum(axis=0))

    weights, noise, share = guess, 0.3, np.ones(len(scatter))
    for _ in range(FIT_STEPS):
        precision = solve(Kernel(weights, noise * share).among(stations)).precision
        shown = precision @ scatter @ precision / unit
        weights = (weights**2 * by_part(shown) + prior * guess) / (weights * by_part(precision) + prior)
        seen, expected = noise * share * np.diag(shown), noise * share * np.diag(precision)
        excess = (seen.sum() + TINY) / (expected.sum() + TINY)
        noise = max(noise * excess, LEAST_NOISE)
        share = (share * seen / excess + NOISE_PRIOR) / (expected + NOISE_PRIOR)
        share[trusted] = np.minimum(share[trusted], REFERENCE_NOISE)
    return Kernel(unit * weights, unit * noise * share)


def fill_gaps(values: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Krige each missing (hour, station) from the others in that hour; also the variance of each such guess.

    Kriging from the filled hour gives what kriging from its readings alone would, with no solve per hour.
    """
    missing = np.isnan(values)
    filled, doubt = np.nan_to_num(values), np.zeros(values.shape)
    pull, counts = filled @ precision, missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        hours = np.flatnonzero(counts == count)[:, None]
        gaps = np.nonzero(missing[hours[:, 0]])[1].reshape(-1, count)
        covariance = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None, :]])
        filled[hours, gaps] = -np.matvec(covariance, pull[hours, gaps])
        doubt[hours, gaps] = np.linalg.diagonal(covariance)
    return filled, doubt


class Surface(NamedTuple):
    """A map for each hour: `near` is (hour, range, station), `linear` (hour, term) and `mean` (hour,)."""

    near: Floats
    linear: Floats
    mean: Floats

    def at(self, stations: Points, places: Points) -> Floats:
        """(hour, place)."""
        factors = np.column_stack([self.near.reshape(len(self.mean), -1), self.linear, self.mean])
        near = nearness(stations, places).reshape(-1, len(places.position))
        return np.asarray(factors @ np.vstack([near, places.linear.T, np.ones(near.shape[1])]))


class Ensemble:
    """Several kernels that krige the same (hour, station) values, to be blended by their likelihood."""

    def __init__(self, kernels: Kernel, stations: Points, values: Floats) -> None:
        self.kernels, self.stations, self.values = kernels, stations, values
        self.solution = solve(kernels.among(stations))
        self.pull = values @ self.solution.precision  # (kernel, hour, station)
        contrasts = values.shape[1] - 1
        # Each hour has a scale of its own, so only the shape of its pattern counts.
        self.scale = np.abs(np.vecdot(self.pull, values)).T / max(contrasts, 1) + TINY  # (hour, kernel)
        volume = self.solution.log_determinant - np.log(self.solution.mean_variance)
        self.log_likelihood = -0.5 * (volume + contrasts * np.log(self.scale))

    def left_out_errors(self, shares: Floats) -> Floats:
        """Each value less its estimate from the other stations, for (hour, kernel) `shares`."""
        return np.asarray(np.einsum("hk,khs,ks->hs", shares, self.pull, 1 / self.solution.sharpness))

    def surface(self, shares: Floats) -> Surface:
        by_part = (shares[:, None] * self.kernels.weights.T) @ self.pull.swapaxes(0, 1)
        linear = np.vecdot(by_part[:, LINEAR], self.stations.linear.T)
        mean = np.vecdot(shares @ self.solution.mean_weights, self.values)
        return Surface(by_part[:, BY_RANGE], linear, mean)
