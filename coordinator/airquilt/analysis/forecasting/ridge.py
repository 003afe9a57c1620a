"""A robust ridge regression corrects the baseline's forecast of the change ahead."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.forecasting.decomposition import Regressors
from airquilt.analysis.forecasting.tables import MIN_SCALE, Rows, outcomes
from airquilt.analysis.model import Floats

OVERLAP_POWER = 0.75  # Errors overlap for as long as they look ahead, so examples count for less.
SHORT_HOURS = 150  # A record shorter than this holds a single spell of weather, and counts for less again.
MAX_LEVERAGE = 15  # In units of the scale.
HUBER_LIMIT = 2.0  # Times the 80th percentile of the absolute errors.


def fit_ridge(
    regressors: Regressors,
    training: Floats,
    examples: Rows,
    now: Floats,
    scale: Floats,
    horizons: Sequence[int],
    ridge: float,
) -> Floats:
    """Return weights as (horizon, feature). Each example changes from `now`, and is divided by its `scale`."""
    hours = len(np.unique(examples.hour))
    weights = []
    for horizon, (baseline, features) in zip(horizons, regressors, strict=True):
        residuals = outcomes(training, examples, horizon) - now - baseline
        penalty = ridge * horizon**OVERLAP_POWER * (1 + (SHORT_HOURS / max(hours - horizon, 1)) ** 2)
        # A stuck sensor that jumps lies very far from the other examples, and would decide the fit.
        unit = np.maximum(scale, np.abs(features).max(axis=0) / MAX_LEVERAGE)
        weights.append(_robust_ridge(features / unit, residuals / unit, penalty))
    return np.array(weights)


def _robust_ridge(features: Floats, target: Floats, penalty: float) -> Floats:
    """Take two steps of Huber regression from zero, with `penalty` in units of the residual variance."""
    weights, known = np.zeros(len(features)), np.isfinite(target)
    if not known.any():
        return weights
    target = np.where(known, target, 0)
    for _ in range(2):
        abs_errors = np.abs(target - weights @ features)
        limit = HUBER_LIMIT * np.quantile(abs_errors[known], 0.8) + MIN_SCALE
        variance = np.mean(np.minimum(abs_errors[known], limit) ** 2)
        huber_weights = np.sqrt(known * limit / np.maximum(abs_errors, limit))
        weighted = features * huber_weights
        gram = weighted @ weighted.T
        # The last term keeps a perfectly regular series, whose variance is 0, solvable.
        np.fill_diagonal(gram, gram.diagonal() + penalty * variance + 1e-9 * (1 + gram.diagonal()))
        weights = np.linalg.solve(gram, weighted @ (huber_weights * target))
    return weights
