"""Fit the factors to a tensor with gaps and faults in it, and place hours among them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from airquilt.analysis.gaps import median
from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.outliers.factors import Factors
from airquilt.analysis.outliers.scaling import (
    LEAST_NOISE,
    SUSPECT,
    Singles,
    filled,
    level_and_size,
    normal_size,
)

ROUNDS = 2  # Of filling gaps and suspect cells from the last fit.
FIT_BOUND = 4.0  # In spreads; keeps a short network-wide extreme from claiming components.
PRIOR_CELLS = 20  # An hour of the day needs about this many cells to earn a noise level of its own.
CALM_DAYS = 2  # Counted beside the real ones, so that one event in a short record is no daily habit.


class Noise(NamedTuple):
    """The usual residual: its level and size by series, and a factor for the hour of the day."""

    level: Singles  # (quantity, site)
    by_channel: Singles  # (quantity, site)
    by_hour: Singles  # (24, quantity)

    def deviations(self, residual: Singles, hour_of_day: Ints) -> Singles:
        deviations = residual - self.level
        deviations /= self.by_channel
        deviations /= self.by_hour[hour_of_day, :, None]
        return deviations


class Projection(NamedTuple):
    factors: Floats  # (time, rank)
    error: Floats  # (time, rank, rank); the covariance of `factors`, which gaps widen.
    weights: Singles  # (time, quantity, site); what each cell counted for, 0 in gaps.
    residual: Singles  # (time, quantity, site); NaN in gaps.


@dataclass(frozen=True)
class Subspace:
    mean: Singles  # (quantity, site)
    basis: Singles  # (quantity x site, rank)
    variance: Floats  # (rank,); of each time factor.
    noise: Noise  # Of the round before, which is enough for weighing cells.
    ranks: dict[str, int]
    explained: float

    def expand(self, factors: Floats) -> Singles:
        """From (time, rank) to (time, quantity, site), without the mean."""
        return np.asarray(factors.astype(np.float32) @ self.basis.T).reshape(-1, *self.mean.shape)

    def project(self, scaled: Singles, hour_of_day: Ints) -> Projection:
        """Each hour's time factors from the cells that it has; those that disagree count for less."""
        present = ~np.isnan(scaled)
        centred = filled(scaled - self.mean)
        # No series counts for more than the usual one, or it would come to explain only itself.
        size = np.maximum(self.noise.by_channel, np.median(self.noise.by_channel, axis=1, keepdims=True))
        size = size * np.maximum(self.noise.by_hour, 1)[hour_of_day, :, None]
        weights = present / size**2
        factors, error = self._solve(np.clip(centred, -FIT_BOUND, FIT_BOUND), weights)
        count = np.maximum(present.sum(axis=(1, 2), keepdims=True, dtype=np.float32), 1)
        for _ in range(2):
            off = np.abs(centred - self.expand(factors)) * present / size
            # Against the hour's own disagreement: when everything is off, no cell is to blame.
            usual = np.minimum(off, SUSPECT).sum(axis=(1, 2), keepdims=True) / count
            off /= SUSPECT * np.maximum(usual, 1)
            weights = present / (size * (1 + off**2)) ** 2
            factors, error = self._solve(centred, weights)
        return Projection(factors, error, weights, scaled - self.mean - self.expand(factors))

    def _solve(self, centred: Singles, weights: Singles) -> tuple[Floats, Floats]:
        """Weighted least squares for every hour at once, with the factors' own variance as a prior."""
        hours, rank = len(centred), len(self.variance)
        rows, columns = np.triu_indices(rank)
        precision = np.empty((hours, rank, rank))
        products = weights.reshape(hours, -1) @ (self.basis[:, rows] * self.basis[:, columns])
        precision[:, rows, columns] = precision[:, columns, rows] = products
        # Single-precision sums can leave a sparse hour's matrix a hair short of positive definite.
        slack = 1e-6 * np.trace(precision, axis1=1, axis2=2)
        error = np.linalg.inv(precision + np.diag(1 / self.variance) + slack[:, None, None] * np.eye(rank))
        pull = (weights * centred).reshape(hours, -1) @ self.basis
        return np.einsum("tij,tj->ti", error, pull), error


def fit_subspace(scaled: Singles, hour_of_day: Ints, decompose: Callable[[Singles], Factors]) -> Subspace:
    """Start from each quantity's median over the sites, so that no fault is in even the first fit."""
    expected = filled(median(scaled, axis=2))[..., None]
    residual = scaled - expected
    usable = ~np.isnan(scaled).all(axis=0)
    for remaining in reversed(range(ROUNDS)):
        noise = fit_noise(residual, hour_of_day)
        trusted = np.abs(noise.deviations(residual, hour_of_day)) < SUSPECT
        clean = np.clip(np.where(trusted, scaled, expected + noise.level), -FIT_BOUND, FIT_BOUND) * usable
        mean = clean.mean(axis=0)
        clean -= mean
        basis, ranks = decompose(clean)
        variance = np.mean(np.square(clean.reshape(len(clean), -1) @ basis, dtype=np.float64), axis=0)
        energy = np.square(clean).sum(dtype=np.float64) / len(clean)
        explained = float(variance.sum() / energy) if energy else 0.0
        subspace = Subspace(mean, basis, variance + LEAST_NOISE**2, noise, ranks, min(explained, 1.0))
        if remaining:
            projection = subspace.project(scaled, hour_of_day)
            residual, expected = projection.residual, mean + subspace.expand(projection.factors)
    return subspace


def fit_noise(residual: Singles, hour_of_day: Ints) -> Noise:
    level, by_channel = level_and_size(residual)
    size = np.abs(residual - level) / by_channel
    # Sizes are capped to keep faults out, so the cap must rise for an hour that is always far noisier.
    daily = _daily_size(size, hour_of_day)
    size /= daily[hour_of_day, :, None]
    sums, counts = np.zeros((2, 24, residual.shape[1]))
    np.add.at(sums, hour_of_day, np.square(np.minimum(filled(size), SUSPECT)).sum(axis=2))
    np.add.at(counts, hour_of_day, (~np.isnan(size)).sum(axis=2))
    by_hour = daily * np.sqrt((sums + PRIOR_CELLS) / (counts + PRIOR_CELLS))
    return Noise(level, by_channel, np.maximum(by_hour, 0.5).astype(np.float32))


def _daily_size(size: Singles, hour_of_day: Ints) -> Singles:
    """(24, quantity): how far the sites scatter at that hour on most days, and at least 1."""
    across_sites = normal_size(size, axis=2)
    calm = np.ones((CALM_DAYS, size.shape[1]), dtype=np.float32)
    daily = [median(np.vstack([across_sites[hour_of_day == hour], calm])) for hour in range(24)]
    return np.asarray(np.maximum(np.stack(daily), 1))
