"""A vector autoregression, whose most likely path through the readings bridges the gaps.

    y[t] = Σ y[t − k]·A[k] + e[t] / s[t], for k from 1 to LAGS, where e[t] has the precision matrix P.

The inverse scale s is each station's own in each hour, so that a restless spell bends the path and a calm one
holds it. The path solves one sparse linear system, by conjugate gradients at O(hours·stations²) a step.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import diags_array
from scipy.sparse.linalg import LinearOperator, cg

from airquilt.analysis.filling.scale import Reals
from airquilt.analysis.model import Bools

LAGS = 3
RIDGE_HOURS = 300  # How many hours the law that all stations share is worth, against a station's own.
SHRINKAGE, SHRINKAGE_HOURS = 0.025, 50  # Of the errors' covariance, towards its diagonal.
TAIL_FREEDOM = 4  # Of Student's t.
SPELL_HOURS, NETWORK_PRIOR, STATION_PRIOR = 1.5, 2, 3
START_WEIGHT = 0.1  # The first hours have no past to follow from.
STEPS = 25  # Stopping early keeps a long outage close to its first guess, which proves more accurate.
TINY = 1e-8


class Autoregression(NamedTuple):
    """`steps` is A as (lag, station, station), and `precision` is P. Values are centred, as (hour, station)."""

    steps: Reals
    precision: Reals

    @classmethod
    def fit(cls, values: Reals, present: Bools, weights: Reals) -> Self:
        """`values` has a guess in each gap. `weights` says how far to trust each hour."""
        stations = values.shape[1]
        counts = present.sum(axis=1)
        usable = counts >= max(0.4 * np.median(counts), 1)
        padded = np.pad(values, ((LAGS, 0), (0, 0)), mode="edge")
        table = np.hstack([padded[LAGS - lag : len(padded) - lag] for lag in range(LAGS + 1)])
        table *= np.sqrt(weights * usable, dtype=np.float32)[:, None]
        moments = (table.T @ table).astype(np.float64)
        now, cross = moments[:stations, :stations], moments[stations:, :stations]
        past = moments[stations:, stations:]

        def scatter(steps: Reals) -> Reals:
            return np.asarray(
                (now - steps.T @ cross - cross.T @ steps + steps.T @ past @ steps) / usable.sum()
            )

        shared = _shared_law(past, cross)
        ridge = RIDGE_HOURS * max(np.trace(scatter(shared)) / stations, 0) + 1e-6 * np.trace(past) / len(past)
        steps = shared + np.linalg.solve(past + (ridge + TINY) * np.eye(len(past)), cross - past @ shared)
        covariance = scatter(steps)
        extra = (SHRINKAGE + SHRINKAGE_HOURS / usable.sum()) * np.abs(covariance.diagonal())
        precision = np.linalg.inv(covariance + np.diag(extra + 0.01 * extra.mean() + TINY))
        return cls(steps.reshape(LAGS, stations, stations).astype(np.float32), precision.astype(np.float32))

    def innovations(self, values: Reals) -> Reals:
        left = values.copy()
        for lag, step in enumerate(self.steps, 1):
            left[lag:] -= values[:-lag] @ step
        left[:LAGS] *= START_WEIGHT
        return left

    def surprises(self, values: Reals) -> Reals:
        """Each value less what the past and the other stations' same hour suggest."""
        return np.asarray(self.innovations(values) @ self.precision / self.precision.diagonal())

    def hour_weights(self, values: Reals) -> Reals:
        left = self.innovations(values)
        return np.asarray(
            (TAIL_FREEDOM + left.shape[1]) / (TAIL_FREEDOM + np.vecdot(left @ self.precision, left))
        )

    def inverse_scale(self, values: Reals, present: Bools) -> Reals:
        """One over the size of the surprises around each hour: the network's, times the station's own."""
        telling = (present & np.roll(present, 1, axis=0)).astype(np.float32)
        squares = gaussian_filter1d(
            self.surprises(values) ** 2 * self.precision.diagonal() * telling, SPELL_HOURS, axis=0
        )
        counts = gaussian_filter1d(telling, SPELL_HOURS, axis=0)
        network = ((squares.sum(axis=1) + NETWORK_PRIOR) / (counts.sum(axis=1) + NETWORK_PRIOR))[:, None]
        return np.asarray(np.sqrt((counts + STATION_PRIOR) / (squares + STATION_PRIOR * network)))

    def bridge(self, values: Reals, gaps: Bools, inverse_scale: Reals) -> Reals:
        """Move the guesses in the `gaps` towards the most likely path."""

        def gradient(path: Reals) -> Reals:
            pull = (self.innovations(path) * inverse_scale) @ self.precision * inverse_scale
            pull[:LAGS] *= START_WEIGHT
            total = pull.copy()
            for lag, step in enumerate(self.steps, 1):
                total[:-lag] -= pull[lag:] @ step.T
            return np.asarray(total.take(cells))

        def product(guesses: Reals) -> Reals:
            spread.put(cells, guesses)
            return gradient(spread)

        cells, spread, path = np.flatnonzero(gaps), np.zeros(values.shape, np.float32), values.copy()
        shape, diagonal = (len(cells), len(cells)), (inverse_scale**2 * self.precision.diagonal()).take(cells)
        change, _ = cg(
            LinearOperator(shape=shape, matvec=product, dtype=np.float32),  # type: ignore[call-overload]
            -gradient(values),
            maxiter=STEPS,
            M=diags_array(1 / diagonal),
        )
        path[gaps] += change
        return path


def _shared_law(past: Reals, cross: Reals) -> Reals:
    """The best steps in which each station follows only its own past and the network's mean, all alike."""
    stations = cross.shape[1]
    parts = np.array(
        [
            np.kron(lag[:, None], part)
            for lag in np.eye(LAGS)
            for part in (np.eye(stations), np.full((stations, stations), 1 / stations))
        ]
    )
    flat = parts.reshape(len(parts), -1)
    gram = flat @ (past @ parts).reshape(flat.shape).T
    weights = np.linalg.lstsq(gram, flat @ cross.ravel(), rcond=1e-7)[0]
    return np.tensordot(weights, parts, 1)
