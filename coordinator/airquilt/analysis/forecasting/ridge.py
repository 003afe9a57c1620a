"""The regression that corrects a rule of thumb for the change ahead."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.forecasting.tables import STILL, Rows, outcomes
from airquilt.analysis.forecasting.track import Design, Track
from airquilt.analysis.model import Floats

OVERLAP_POWER = 0.75  # Errors overlap for as long as they look ahead, so examples count for less.
SHORT_HOURS = 150  # A record shorter than this holds a single spell of weather, and counts for less again.
MAX_LEVERAGE = 15  # In paces.
HUBER_LIMIT = 2.0  # Times the 80th percentile of the misses.


def learn(
    design: Design, track: Track, examples: Rows, horizons: Sequence[int], training_hours: int, ridge: float
) -> Floats:
    """Weights as (horizon, feature). Each example is measured in its own site's paces."""
    now, pace = examples.of(track.now), examples.of(track.pace)
    hours = len(np.unique(examples.hour))
    weights = []
    for horizon, (guess, features) in zip(horizons, design, strict=True):
        missed = outcomes(track.values[:training_hours], examples, horizon) - now - guess
        penalty = ridge * horizon**OVERLAP_POWER * (1 + (SHORT_HOURS / max(hours - horizon, 1)) ** 2)
        # A stuck sensor that jumps is a great many paces from the other examples, and would decide the fit.
        unit = np.maximum(pace, np.abs(features).max(axis=0) / MAX_LEVERAGE)
        weights.append(_robust_ridge(features / unit, missed / unit, penalty))
    return np.array(weights)


def _robust_ridge(features: Floats, target: Floats, penalty: float) -> Floats:
    """Two steps of Huber regression from zero, with `penalty` in units of the residual variance."""
    weights, known = np.zeros(len(features)), np.isfinite(target)
    if not known.any():
        return weights
    target = np.where(known, target, 0)
    for _ in range(2):
        misses = np.abs(target - weights @ features)
        limit = HUBER_LIMIT * np.quantile(misses[known], 0.8) + STILL
        variance = np.mean(np.minimum(misses[known], limit) ** 2)
        trust = np.sqrt(known * limit / np.maximum(misses, limit))
        trusted = features * trust
        gram = trusted @ trusted.T
        # The last term keeps a perfectly regular series, whose variance is 0, solvable.
        np.fill_diagonal(gram, gram.diagonal() + penalty * variance + 1e-9 * (1 + gram.diagonal()))
        weights = np.linalg.solve(gram, trusted @ (trust * target))
    return weights
