"""Fit the factors to a tensor with gaps and faults in it, and place hours among them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from airquilt.analysis.blocks import blocks
from airquilt.analysis.faults.series import Singles, filled
from airquilt.analysis.gaps import median
from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.outliers.factors import Factors
from airquilt.analysis.outliers.scaling import LEAST_NOISE, SUSPECT, level_and_size, normal_size

ROUNDS = 2  # Of filling gaps and suspect cells from the last fit.
FIT_BOUND = 4.0  # In spreads; keeps a short network-wide extreme from claiming components.
PRIOR_CELLS = 20  # An hour of the day needs about this many cells to earn a noise level of its own.
CALM_DAYS = 2  # Counted beside the real ones, so that one event in a short record is no daily habit.
BLOCK_HOURS = 48  # With fewer, a projection spends its time on reading the basis.


def hour_blocks(values: Singles | Floats) -> list[slice]:
    return blocks(len(values), values[:1].size, BLOCK_HOURS)


class Noise(NamedTuple):
    """The usual residual: its level and size by series, and a factor for the hour of the day."""

    level: Singles  # (quantity, site)
    by_series: Singles  # (quantity, site)
    by_hour: Singles  # (24, quantity)

    def deviations(self, residual: Singles, hour_of_day: Ints) -> Singles:
        deviations = residual - self.level
        deviations /= self.by_series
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
        size = np.maximum(self.noise.by_series, np.median(self.noise.by_series, axis=1, keepdims=True))
        size = size * np.maximum(self.noise.by_hour, 1)[hour_of_day, :, None]
        weights, basis = present / size**2, np.ascontiguousarray(self.basis.T)
        pairs = np.vstack([basis[row] * basis[row:] for row in range(len(basis))])
        factors, error = self._solve(np.clip(centred, -FIT_BOUND, FIT_BOUND), weights, pairs)
        count = np.maximum(present.sum(axis=(1, 2), keepdims=True, dtype=np.float32), 1)
        for _ in range(2):
            off = np.abs(centred - self.expand(factors)) * present / size
            # Against the hour's own disagreement: when everything is off, no cell is to blame.
            usual = np.minimum(off, SUSPECT).sum(axis=(1, 2), keepdims=True) / count
            off /= SUSPECT * np.maximum(usual, 1)
            weights = present / (size * (1 + off**2)) ** 2
            factors, error = self._solve(centred, weights, pairs)
        return Projection(factors, error, weights, scaled - self.mean - self.expand(factors))

    def place(self, scaled: Singles, hour_of_day: Ints) -> tuple[Floats, Floats, Singles]:
        """The factors, error and residual that `project` gives, worked out a block of hours at a time."""
        hours, rank = len(scaled), len(self.variance)
        factors, error, residual = (
            np.empty((hours, rank)),
            np.empty((hours, rank, rank)),
            np.empty_like(scaled),
        )
        for at in hour_blocks(scaled):
            factors[at], error[at], _, residual[at] = self.project(scaled[at], hour_of_day[at])
        return factors, error, residual

    def _solve(self, centred: Singles, weights: Singles, pairs: Singles) -> tuple[Floats, Floats]:
        """Weighted least squares for every hour at once, with the factors' own variance as a prior.

        `pairs` has the products of each two columns of the basis.
        """
        hours, rank = len(centred), len(self.variance)
        rows, columns = np.triu_indices(rank)
        precision = np.empty((hours, rank, rank))
        products = weights.reshape(hours, -1) @ pairs.T
        precision[:, rows, columns] = precision[:, columns, rows] = products
        # Single-precision sums can leave a sparse hour's matrix a hair short of positive definite.
        slack = 1e-6 * np.trace(precision, axis1=1, axis2=2)
        error = np.linalg.inv(precision + np.diag(1 / self.variance) + slack[:, None, None] * np.eye(rank))
        pull = (weights * centred).reshape(hours, -1) @ self.basis
        return np.einsum("tij,tj->ti", error, pull), error


def fit_subspace(scaled: Singles, hour_of_day: Ints, decompose: Callable[[Singles], Factors]) -> Subspace:
    """Start from each quantity's median over the sites, so that no fault is in even the first fit."""
    expected = filled(median(scaled, axis=2))[..., None]
    residual: Singles = scaled - expected
    usable = ~np.isnan(scaled).all(axis=0)
    for remaining in reversed(range(ROUNDS)):
        noise = fit_noise(residual, hour_of_day)
        clean = residual  # It is overwritten, to save a copy.
        for at in hour_blocks(scaled):
            trusted = np.abs(noise.deviations(residual[at], hour_of_day[at])) < SUSPECT
            known = np.where(trusted, scaled[at], expected[at] + noise.level)
            clean[at] = np.clip(known, -FIT_BOUND, FIT_BOUND) * usable
        mean = clean.mean(axis=0)
        clean -= mean
        basis, ranks = decompose(clean)
        variance = np.mean(np.square(clean.reshape(len(clean), -1) @ basis, dtype=np.float64), axis=0)
        energy = np.einsum("tqs,tqs->tq", clean, clean).sum(dtype=np.float64) / len(clean)
        explained = float(variance.sum() / energy) if energy else 0.0
        subspace = Subspace(mean, basis, variance + LEAST_NOISE**2, noise, ranks, min(explained, 1.0))
        if remaining:
            del clean, residual
            factors, _, residual = subspace.place(scaled, hour_of_day)
            expected = subspace.expand(factors)
            expected += mean
    return subspace


def fit_noise(residual: Singles, hour_of_day: Ints) -> Noise:
    each = (_noise_of(residual[:, row], hour_of_day) for row in range(residual.shape[1]))
    level, by_series, by_hour = map(np.array, zip(*each, strict=True))
    return Noise(level, by_series, by_hour.T)


def _noise_of(residual: Singles, hour_of_day: Ints) -> tuple[Singles, Singles, Singles]:
    """The parts of `Noise` for one quantity, from (time, site)."""
    level, by_series = level_and_size(residual)
    size = np.abs(residual - level) / by_series
    # Sizes are capped to keep faults out, so the cap must rise for an hour that is always far noisier.
    daily = _daily_size(size, hour_of_day)
    size /= daily[hour_of_day, None]
    sums = np.bincount(hour_of_day, np.square(np.minimum(filled(size), SUSPECT)).sum(axis=1), 24)
    counts = np.bincount(hour_of_day, (~np.isnan(size)).sum(axis=1), 24)
    by_hour = daily * np.sqrt((sums + PRIOR_CELLS) / (counts + PRIOR_CELLS))
    return level, by_series, np.maximum(by_hour, 0.5).astype(np.float32)


def _daily_size(size: Singles, hour_of_day: Ints) -> Singles:
    """How far the sites scatter at each hour of the day on most days, and at least 1."""
    across_sites, calm = normal_size(size, axis=1), np.ones(CALM_DAYS, np.float32)
    return np.maximum([median(np.r_[across_sites[hour_of_day == hour], calm]) for hour in range(24)], 1)
