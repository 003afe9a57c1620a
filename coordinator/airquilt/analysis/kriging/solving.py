"""This module solves ordinary kriging. Each hour's mean is unknown, so only contrasts inform a kernel."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from airquilt.analysis.kriging.kernel import BY_RANGE, LINEAR, Kernel, Points, cauchy_correlation
from airquilt.analysis.model import Bools, Floats

TINY = 1e-12  # Values are standardised, so this is nothing in any unit.
REFERENCE_NUGGET = 0.2  # The most that a reference station has of a low-cost one's nugget.
FIT_STEPS = 15
KERNEL_PRIOR = 0.025  # How many contrasts the first guess at each weight is worth.
NUGGET_PRIOR = 0.6  # The same for the guess that every station has the same nugget.
MIN_NUGGET = 1e-4  # Keeps coincident stations solvable.
OVERLAP_PRIOR_HOURS = 10  # Two stations' covariance is halved if they share only this many hours.


class Solution(NamedTuple):
    """For readings y, `y @ mean_weights` is the mean, and `y @ precision` weighs each station's covariance.

    `log_determinant` is that of the covariance.
    """

    precision: Floats
    mean_weights: Floats
    mean_variance: Floats
    log_determinant: Floats

    @property
    def loo_precision(self) -> Floats:
        """Return 1 / the variance of each station given all the others, as (..., station)."""
        return np.linalg.diagonal(self.precision).clip(TINY)


def solve(covariance: Floats) -> Solution:
    """Solve the kriging system for each covariance of (..., station, station)."""
    precision, log_determinant = _inverted(covariance)
    sums = precision.sum(axis=-1)
    total = sums.sum(axis=-1, keepdims=True)
    for index in np.ndindex(sums.shape[:-1]):
        blas.dger(-1, sums[index] / total[index], sums[index], a=precision[index].T, overwrite_a=True)
    return Solution(precision, sums / total, 1 / total[..., 0], log_determinant)


def _inverted(covariance: Floats) -> tuple[Floats, Floats]:
    """Return inverses and log determinants. This is most of a map's cost, so one factor serves both."""
    inverse, roots = np.empty(covariance.shape), np.empty(covariance.shape[:-1])
    for index in np.ndindex(covariance.shape[:-2]):
        factor, failed = lapack.dpotrf(covariance[index].T)
        if failed:
            raise np.linalg.LinAlgError("a kernel's covariance is not positive definite")
        roots[index] = factor.diagonal()
        half = lapack.dpotri(factor, overwrite_c=True)[0]
        np.add(half, half.T, out=inverse[index])
    np.einsum("...ii->...i", inverse)[...] /= 2
    return np.asarray(inverse), np.asarray(2 * np.log(roots).sum(axis=-1))


def scatter_matrix(residuals: Floats) -> Floats:
    """Return the (station, station) second moments of (hour, station) residuals with gaps."""
    present, values = np.isfinite(residuals).astype(float), np.nan_to_num(residuals)
    shared_hours = present.T @ present
    apart = np.diag(shared_hours).max() - shared_hours
    np.fill_diagonal(apart, 0)
    sizes, axes = np.linalg.eigh(values.T @ values / (shared_hours + np.minimum(apart, OVERLAP_PRIOR_HOURS)))
    return np.asarray(axes * np.maximum(sizes, 0) @ axes.T)


def fit_kernel(scatter: Floats, stations: Points, reference: Bools, guess: Floats) -> Kernel:
    """Fit a kernel by restricted maximum likelihood, shrunk towards the weights `guess`.

    Each step scales every weight by the variance that its part shows over the variance that it predicts.
    """
    unit = np.trace(scatter) / len(scatter) + TINY
    by_range = cauchy_correlation(stations, stations)
    near = by_range.reshape(-1, scatter.size)

    def by_part(matrix: Floats) -> Floats:
        return np.append(near @ matrix.ravel(), (matrix @ stations.linear * stations.linear).sum(axis=0))

    weights, nugget, share = guess, 0.3, np.ones(len(scatter))
    for _ in range(FIT_STEPS):
        precision = solve(Kernel(weights, nugget * share).among(stations, by_range)).precision
        observed = precision @ scatter @ precision / unit
        evidence = weights**2 * by_part(observed) + KERNEL_PRIOR * guess
        weights = evidence / (weights * by_part(precision) + KERNEL_PRIOR)
        seen, expected = nugget * share * np.diag(observed), nugget * share * np.diag(precision)
        excess = (seen.sum() + TINY) / (expected.sum() + TINY)
        nugget = max(nugget * excess, MIN_NUGGET)
        share = (share * seen / excess + NUGGET_PRIOR) / (expected + NUGGET_PRIOR)
        share[reference] = np.minimum(share[reference], REFERENCE_NUGGET)
    return Kernel(unit * weights, unit * nugget * share)


def fill_gaps(values: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Krige each missing (hour, station) from the others in that hour, and return its variance too.

    Kriging from the filled hour gives what kriging from its readings alone would, with no solve per hour.
    """
    missing = np.isnan(values)
    filled, gap_variance = np.nan_to_num(values), np.zeros(values.shape)
    dual_weights, counts = filled @ precision, missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        hours = np.flatnonzero(counts == count)[:, None]
        gaps = np.nonzero(missing[hours[:, 0]])[1].reshape(-1, count)
        covariance = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None, :]])
        filled[hours, gaps] = -np.matvec(covariance, dual_weights[hours, gaps])
        gap_variance[hours, gaps] = np.linalg.diagonal(covariance)
    return filled, gap_variance


class Surface(NamedTuple):
    """A surface maps each hour: `near` is (hour, range, station), `linear` (hour, term), `mean` (hour,)."""

    near: Floats
    linear: Floats
    mean: Floats

    def at(self, stations: Points, places: Points) -> Floats:
        """Evaluate the surface, as (hour, place)."""
        factors = np.column_stack([self.near.reshape(len(self.mean), -1), self.linear, self.mean])
        near = cauchy_correlation(stations, places).reshape(-1, len(places.position))
        return np.asarray(factors @ np.vstack([near, places.linear.T, np.ones(near.shape[1])]))


class Ensemble:
    """An ensemble kriges the same (hour, station) values with several kernels, to blend by likelihood."""

    def __init__(self, kernels: Kernel, stations: Points, values: Floats) -> None:
        self.kernels, self.stations, self.values = kernels, stations, values
        self.solution = solve(kernels.among(stations))
        self.dual_weights = values @ self.solution.precision  # (kernel, hour, station)
        contrasts = values.shape[1] - 1
        # Each hour has a scale of its own, so only the shape of its pattern counts. It is (hour, kernel).
        self.scale = np.abs(np.vecdot(self.dual_weights, values)).T / max(contrasts, 1) + TINY
        volume = self.solution.log_determinant - np.log(self.solution.mean_variance)
        self.log_likelihood = -0.5 * (volume + contrasts * np.log(self.scale))

    def loo_errors(self, shares: Floats) -> Floats:
        """Return each value less its estimate from the other stations, for (hour, kernel) `shares`."""
        return np.asarray(
            np.einsum("hk,khs,ks->hs", shares, self.dual_weights, 1 / self.solution.loo_precision)
        )

    def surface(self, shares: Floats) -> Surface:
        by_part = (shares[:, None] * self.kernels.weights.T) @ self.dual_weights.swapaxes(0, 1)
        linear = np.vecdot(by_part[:, LINEAR], self.stations.linear.T)
        mean = np.vecdot(shares @ self.solution.mean_weights, self.values)
        return Surface(by_part[:, BY_RANGE], linear, mean)
