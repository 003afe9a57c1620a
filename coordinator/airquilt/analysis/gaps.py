"""Statistics that skip gaps, which are NaN, and give NaN where there is nothing else.

numpy's own would loop over the rows, many times more slowly, and warn of each empty one.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Floats, Ints

Float = TypeVar("Float", bound=np.floating[Any])

QUARTILE_DEVIATIONS = 1.349  # The distance between a normal distribution's quartiles.


def quantiles(values: NDArray[Float], *shares: float, axis: int = 0) -> list[NDArray[Float]]:
    """Interpolated, in the precision of the values, and all from one sort."""
    ordered = np.moveaxis(values, axis, -1).copy()
    shape, length = ordered.shape[:-1], ordered.shape[-1]
    if not length:
        return [np.full(shape, np.nan, values.dtype) for _ in shares]
    ordered = ordered.reshape(-1, length)
    ordered.sort()
    last = np.maximum((ordered == ordered).astype(values.dtype) @ np.ones(length, values.dtype) - 1, 0)
    starts, found = np.arange(0, ordered.size, length), []
    for rank in (last * share for share in shares):
        below, above = (ordered.take(starts + end(rank).astype(np.intp)) for end in (np.floor, np.ceil))
        part = rank - np.floor(rank)
        found.append((below + (above * part - below * part)).reshape(shape))
    return found


def median(values: NDArray[Float], axis: int = 0) -> NDArray[Float]:
    return quantiles(values, 0.5, axis=axis)[0]


def spread_between(lower: NDArray[Float], upper: NDArray[Float]) -> NDArray[Float]:
    """The standard deviation that these quartiles suggest, which no few wild values can move."""
    return np.asarray((upper - lower) / QUARTILE_DEVIATIONS)


def ratio(totals: Floats | Ints, counts: Floats | Ints) -> Floats:
    """NaN where the count is 0."""
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def mean_of(values: Floats, weights: Floats | float = 1.0, *, axis: int = -1) -> Floats:
    weights = np.isfinite(values) * weights
    return ratio((np.nan_to_num(values) * weights).sum(axis=axis), weights.sum(axis=axis))
