"""From a node's signals to a concentration: a ridge regression, plus bumps that fit what it leaves.

The bumps fade away from the conditions that they were fitted in, so only the regression extrapolates.
On the shape's scale, y = a + b·x + Σ h[j]·exp(−|x − c[j]|² / 2w²): a sparse Gaussian process (subset of regressors;
Rasmussen and Williams, 2006, section 8.3.1) on the regression's residuals. A fit costs O(hours·bumps²).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from airquilt.analysis.model import Bools, Floats

BUMPS = 128
BUMP_WIDTH = 1.5  # In standard deviations of the inputs.
TINY = 1e-9  # Stands in for zero under a logarithm.


class Shape(NamedTuple):
    """The scale on which a concentration is linear in the inputs, the way back, and the ridge per hour."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    ridge: float


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, TINY))


SHAPES = {
    "square root": Shape(lambda y: np.sqrt(np.maximum(y, 0)), lambda z: np.maximum(z, 0) ** 2, 0.02),
    "line": Shape(lambda y: y, lambda z: z, 0.001),
    "power law": Shape(_log, lambda z: np.exp(np.minimum(z, -np.log(TINY))), 0.001),
}


@dataclass(frozen=True)
class Curve:
    """Held as lists, which go into JSON as they are. Inputs are (row, input)."""

    shape: str
    logged: list[bool]
    centre: list[float]
    spread: list[float]
    intercept: float
    slopes: list[float]
    bumps: list[list[float]]
    heights: list[float]

    @classmethod
    def fit(cls, shape: str, inputs: Floats, reference: Floats, logged: Bools) -> "Curve":
        """`logged` marks the inputs that enter as logarithms."""
        inputs, target = np.where(logged, _log(inputs), inputs), SHAPES[shape].forward(reference)
        centre, spread = inputs.mean(axis=0), np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)
        points, excess = (inputs - centre) / spread, target - target.mean()
        ridge = SHAPES[shape].ridge * len(points) * np.eye(len(centre))
        slopes = np.linalg.solve(points.T @ points + ridge, points.T @ excess)

        # A sparse Gaussian process on the residuals, with as much signal as noise.
        bumps = _spread_out(points, BUMPS)
        basis, prior = _closeness(points, bumps), _closeness(bumps, bumps) + 1e-6 * np.eye(len(bumps))
        heights = np.linalg.solve(basis.T @ basis + prior, basis.T @ (excess - points @ slopes))
        numbers: tuple[Any, ...] = logged, centre, spread, target.mean(), slopes, bumps, heights
        return cls(shape, *(part.tolist() for part in numbers))

    def __call__(self, inputs: Floats) -> Floats:
        points = (np.where(self.logged, _log(inputs), inputs) - self.centre) / self.spread
        detail = _closeness(points, np.array(self.bumps)) @ self.heights
        values = SHAPES[self.shape].back(self.intercept + points @ self.slopes + detail)
        # A resistance of zero is a broken circuit, not an infinite concentration.
        return np.where((inputs[:, self.logged] <= 0).any(axis=1), np.nan, values)


def _closeness(points: Floats, bumps: Floats) -> Floats:
    squares = scipy.spatial.distance.cdist(points, bumps, "sqeuclidean")
    return np.asarray(np.exp(squares / (-2 * BUMP_WIDTH**2)))


def _spread_out(points: Floats, count: int) -> Floats:
    """Up to `count` of `points`: the most central, then each the farthest from those before it."""
    chosen = [points[np.argmin((points**2).sum(axis=1))]]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, ((points - chosen[-1]) ** 2).sum(axis=1))
        chosen.append(points[gaps.argmax()])
    return np.unique(chosen, axis=0)
