"""Arithmetic along the first axis of arrays with gaps."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Bools

# Arrays in single precision, for half the memory and twice the speed. numpy's stubs lose track of the
# precision in arithmetic, so the type leaves it open.
Singles: TypeAlias = NDArray[np.floating[Any]]

MEDIAN_TO_DEVIATION = 1.48  # From the median size of a normal number to its standard deviation.


def filled(values: Singles, fill: Singles | np.float32 | float = 0.0) -> Singles:
    result = values.copy(order="K")
    np.copyto(result, fill, where=np.isnan(values))
    return result


def blanked(values: Singles, where: Bools) -> Singles:
    result = values.astype(np.float32)
    np.copyto(result, np.nan, where=where)
    return result


def present(values: Singles) -> Singles:
    """1 for a value and 0 for a gap."""
    return np.equal(values, values).astype(np.float32)


def mean(values: Singles, prior: Singles | float = 0.0, weight: float = 1e-6) -> Singles:
    """Of the values that are there, and `weight` more that equal `prior`."""
    return np.asarray((filled(values).sum(axis=0) + weight * prior) / (present(values).sum(axis=0) + weight))


def delayed(values: Singles, hours: int = 1) -> Singles:
    """The value so many hours earlier, or later if negative; NaN beyond the ends."""
    result = np.roll(values, hours, axis=0)
    result[slice(hours) if hours >= 0 else slice(hours, None)] = np.nan
    return result


def change(values: Singles, hours: int = 1) -> Singles:
    return np.subtract(values, delayed(values, hours))


def smoothed(values: Singles, hours: int, *, live: bool) -> Singles:
    """The mean over `hours` that end at each hour if `live`, or else lie around it. NaN if all are gaps."""
    ahead = 0 if live else hours // 2

    def total(terms: Singles) -> Singles:
        sums = terms.copy()
        for lag in range(1, hours - ahead):
            sums[lag:] += terms[:-lag]
        for lead in range(1, ahead + 1):
            sums[:-lead] += terms[lead:]
        return sums

    count = total(present(values))
    return np.divide(total(filled(values)), blanked(count, count == 0))


def moving_sum(terms: Singles, hours: int, *, live: bool) -> Singles:
    """Over the same hours as `smoothed`, of terms that have no gaps. The cost does not grow with `hours`."""
    sums = np.concatenate([np.zeros_like(terms[:1]), terms]).cumsum(axis=0)
    stop = np.arange(len(terms)) + 1 + (0 if live else hours // 2)
    return np.asarray(sums[np.minimum(stop, len(terms))] - sums[np.maximum(stop - hours, 0)])


def by_day(values: Singles) -> Singles:
    """(time, ...) as (day, hour of that day, ...), with gaps to fill the last day."""
    gaps = np.full((-len(values) % 24, *values.shape[1:]), np.nan, np.float32)
    return np.concatenate([values, gaps]).reshape(-1, 24, *values.shape[1:])


def sustained(evidence: Singles, cost: float, *, live: bool) -> Singles:
    """The log odds that each hour lies in a spell, given each hour's log likelihood ratio for one.

    Starting a spell costs `cost`, and so does ending it. This is a two-state Viterbi pass in each direction.
    """

    def carried(hours: Singles, start: float) -> Singles:
        odds = np.full_like(hours, start)
        for hour in range(1, len(hours)):
            np.maximum(np.minimum(odds[hour - 1] + hours[hour - 1], cost), -cost, out=odds[hour])
        return odds

    evidence = filled(evidence)
    odds: Singles = evidence + carried(evidence, -cost)
    if not live:
        odds += carried(evidence[::-1], 0)[::-1]
    return odds
