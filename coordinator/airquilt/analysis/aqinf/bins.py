"""Values are held as distributions over bins. The bins are the last axis of every array here."""

import numpy as np

from airquilt.analysis.model import Floats

BINS = 64
_NEARLY_ZERO = 1e-15


def bin_edges(readings: Floats) -> Floats:
    """Put edges at quantiles, closer together in the tails, where an equal share would span too much."""
    edges = np.unique(np.quantile(readings, (1 - np.cos(np.linspace(0, np.pi, BINS + 1))) / 2))
    return edges if len(edges) > 1 else np.repeat(edges, 2)


def one_hot(values: Floats, edges: Floats) -> Floats:
    """Return a one-hot distribution for each value, and zeros for NaN."""
    held = np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1], values, side="right"))
    return np.equal.outer(held, np.arange(len(edges) - 1)).astype(np.float64)


def entropy_bits(shares: Floats) -> Floats:
    """Return the paper's entropy, −Σ [p·log p + (1 − p)·log(1 − p)]."""
    p = np.clip(shares, _NEARLY_ZERO, 1 - _NEARLY_ZERO)
    rest = 1 - p
    bits: Floats = -(np.vecdot(p, np.log2(p)) + np.vecdot(rest, np.log2(rest)))
    return bits


def entropy_slope(shares: Floats) -> Floats:
    """Return the derivative of `entropy_bits` by each share."""
    p = np.clip(shares, _NEARLY_ZERO, 1 - _NEARLY_ZERO)
    return np.log2((1 - p) / p)


def _quantile(shares: Floats, cumulative: Floats, edges: Floats, level: float) -> Floats:
    held = (cumulative >= level).argmax(axis=-1)[..., None]
    share, up_to = (np.take_along_axis(part, held, -1) for part in (shares, cumulative))
    value: Floats = edges[held + 1] - np.diff(edges)[held] * (up_to - level) / share
    return value[..., 0]


def margins(mean: Floats, shares: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Return how far the 5% point lies below the mean, and the 95% point above it."""
    cumulative = shares.cumsum(axis=-1)
    low, high = (_quantile(shares, cumulative, edges, level) for level in (0.05, 0.95))
    # A skewed distribution can leave its mean at, or beyond, one of the two points.
    least = (high - low) / 4
    return np.maximum(mean - low, least), np.maximum(high - mean, least)
