"""Arithmetic along the first axis of arrays with gaps."""

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Bools

Singles = NDArray[np.float32]  # Half the memory and twice the speed of doubles.


def filled(values: Singles, fill: Singles | float = 0.0) -> Singles:
    return np.where(np.isnan(values), fill, values).astype(np.float32, copy=False)


def blanked(values: Singles, where: Bools) -> Singles:
    return np.where(where, np.float32(np.nan), values)


def quantiles(values: Singles, *shares: float) -> list[Singles]:
    """Of the values that are there, or NaN. Many times faster than numpy's, which loops over the columns."""
    ordered = np.sort(values, axis=0)
    last = np.maximum((~np.isnan(values)).sum(axis=0, keepdims=True) - 1, 0)

    def at(rank: NDArray[np.float64]) -> Singles:
        return np.asarray(np.take_along_axis(ordered, rank.astype(np.intp), axis=0)[0])

    return [(at(np.floor(last * share)) + at(np.ceil(last * share))) / 2 for share in shares]


def median(values: Singles) -> Singles:
    return quantiles(values, 0.5)[0]


def mean(values: Singles, prior: Singles | float = 0.0, weight: float = 1e-6) -> Singles:
    """Of the values that are there, and `weight` more that equal `prior`."""
    count = (~np.isnan(values)).sum(axis=0, dtype=np.float32)
    return np.asarray((filled(values).sum(axis=0) + weight * prior) / (count + weight), dtype=np.float32)


def delayed(values: Singles, hours: int = 1) -> Singles:
    """The value so many hours earlier, or later if negative; NaN beyond the ends."""
    result = np.roll(values, hours, axis=0)
    result[slice(hours) if hours >= 0 else slice(hours, None)] = np.nan
    return result


def last_marked(marked: Bools) -> NDArray[np.int32]:
    """The latest hour so far that is marked, or 0."""
    hours = np.arange(len(marked), dtype=np.int32).reshape(-1, *[1] * (marked.ndim - 1))
    return np.maximum.accumulate(hours * marked, axis=0)


def smoothed(values: Singles, hours: int, *, live: bool) -> Singles:
    """The mean over `hours` that end at each hour if `live`, or else lie around it. NaN if all are gaps."""
    ahead = 0 if live else hours // 2

    def total(terms: Singles) -> Singles:
        padded = np.pad(terms, [(hours - 1 - ahead, ahead)] + [(0, 0)] * (terms.ndim - 1))
        sums = padded[: len(terms)].copy()
        for lag in range(1, hours):
            sums += padded[lag : lag + len(terms)]
        return sums

    count = total((~np.isnan(values)).astype(np.float32))
    return total(filled(values)) / blanked(count, count == 0)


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
    odds = evidence + carried(evidence, -cost)
    return odds if live else odds + carried(evidence[::-1], 0)[::-1]
