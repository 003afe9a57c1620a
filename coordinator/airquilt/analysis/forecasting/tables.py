"""These functions summarise (time, site) tables with gaps, so that no row depends on a later one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from airquilt.analysis.blocks import blocks
from airquilt.analysis.model import Bools, Floats, Ints

DAY = 24
FENCE = 15  # In interquartile ranges: wide enough for a sunny site among shaded ones.
BLOCK_ROWS = 32
MIN_SCALE = 1e-9  # The scale of a series that has never changed.


class Rows(NamedTuple):
    """Rows are cells of a (time, site) table, which give the origins of forecasts and their sites."""

    hour: Ints
    site: Ints

    def of(self, table: Floats, later: int = 0) -> Floats:
        """Return the cells some hours `later`, or earlier if negative. A lone column serves every site."""
        width = table.shape[1]
        cells = np.maximum(self.hour + later, 0) * width
        taken: Floats = table.ravel().take(cells + self.site if width > 1 else cells)
        return taken


def sample(table: Floats, most: int) -> Rows:
    """Draw a fixed sample of the cells with values, from the hour that ends the table's first day."""
    cells = np.flatnonzero(np.isfinite(table))
    width = table.shape[1]
    cells = cells[np.searchsorted(cells, (cells.min(initial=table.size) // width + DAY - 1) * width) :]
    if len(cells) > most:
        cells = np.sort(np.random.default_rng(0).choice(cells, most, replace=False))
    return Rows(*np.divmod(cells, width))


def by_sites(work: Callable[[Floats], Floats], table: Floats) -> Floats:
    """Return `work(table)`, where each site's result needs only its own column, a block of sites at a time."""
    result = np.empty(table.shape)
    for sites in blocks(table.shape[1], len(table)):
        result[:, sites] = work(table[:, sites])
    return result


def outcomes(table: Floats, rows: Rows, horizon: int) -> Floats:
    """Return what followed each of `rows`, or NaN past the end of the table."""
    inside = rows.hour + horizon < len(table)
    return np.where(inside, Rows(np.where(inside, rows.hour + horizon, 0), rows.site).of(table), np.nan)


def day_before(horizon: int) -> int:
    """Return the hours, 0 or fewer, from an origin to the latest hour at its target's time of day."""
    return -(-horizon % DAY)


def earlier(table: Floats, hours: int) -> Floats:
    """Return the table as it stood `hours` before. The first row stands in for those before it."""
    return table[np.maximum(np.arange(len(table)) - hours, 0)]


def ages(table: Floats) -> Ints:
    """Return the hours since the last value. Before the first value, that is a day or more."""
    hours = np.arange(len(table))[:, None]
    return hours - np.maximum.accumulate(np.where(np.isnan(table), -DAY, hours), axis=0)


def held(table: Floats) -> Floats:
    """Fill each gap with the value before it, or with 0 if there is none."""
    result = table.copy()
    result[0] = np.nan_to_num(result[0])
    gaps = np.isnan(result)
    for hour in np.flatnonzero(gaps.any(axis=1)):
        np.copyto(result[hour], result[hour - 1], where=gaps[hour])
    return result


def across_sites(table: Floats, weights: Floats | float = 1.0) -> Floats:
    """Return the mean of each row as (time, 1). Values far outside the quartiles are clipped first."""
    weights = np.broadcast_to(weights, table.shape)
    return np.vstack([_clipped_means(table[at], weights[at]) for at in blocks(*table.shape)])


def _clipped_means(table: Floats, weights: Floats) -> Floats:
    known = np.isfinite(table)
    last = np.maximum(known.sum(axis=1, keepdims=True) - 1, 0)
    quarter = (last + 1) // 4
    low, high = np.take_along_axis(np.sort(table), np.hstack([quarter, last - quarter]), axis=1).T[..., None]
    clipped = table.clip(low - FENCE * (high - low), high + FENCE * (high - low))
    total, weight = (
        part.sum(axis=1, keepdims=True, where=known) for part in (clipped * weights, known * weights)
    )
    means: Floats = total / np.where(weight > 0, weight, np.nan)
    return means


def day_mean(table: Floats) -> Floats:
    """Return the mean of the last 24 rows, held through gaps."""
    known = np.isfinite(table)
    total, count = np.where(known, table, 0).cumsum(axis=0), known.cumsum(axis=0)
    total[DAY:] -= total[:-DAY]
    count[DAY:] -= count[:-DAY]
    return held(total / np.where(count, count, np.nan))


def ewma(table: Floats, memory: float, prior: float = 1e-300) -> Floats:
    """Return the exponentially weighted moving average, shrunk by `prior` rows of 0.

    Weights fall by a factor of e in `memory` rows.
    """
    known = np.isfinite(table)
    total = _fading_sum(np.where(known, table, 0), memory)
    total /= _fading_sum(known[:, :1] if known.all() else known, memory) + prior
    return total


def _fading_sum(terms: Floats | Bools, memory: float) -> Floats:
    """A matrix product for each block of rows is several times as quick as a filter down each column."""
    rows = np.arange(BLOCK_ROWS)
    fading, sums = np.tril(np.exp(-np.abs(rows[:, None] - rows) / memory)), np.empty(terms.shape)
    for start in range(0, len(terms), BLOCK_ROWS):
        block = terms[start : start + BLOCK_ROWS].astype(np.float64)
        if start:
            block[0] += fading[1, 0] * sums[start - 1]
        np.matmul(fading[: len(block), : len(block)], block, out=sums[start : start + BLOCK_ROWS])
    return sums


def daily_profile(table: Floats, memory_days: float, prior: float = 1e-300) -> Floats:
    """Return the `ewma` of the values at the same time of day."""
    days = np.pad(table, ((0, -len(table) % DAY), (0, 0))).reshape(-1, DAY * table.shape[1])
    return ewma(days, memory_days, prior).reshape(-1, table.shape[1])[: len(table)]


def abs_changes(table: Floats) -> Floats:
    """Return the size of each change from the value before. A first reading takes the others' mean."""
    sizes = by_sites(lambda own: np.abs(own - earlier(held(own), 1)), table)
    hour, site = np.isfinite(table).argmax(axis=0), np.arange(table.shape[1])
    sizes[hour, site] = np.nan
    hours, which = np.unique(hour, return_inverse=True)
    sizes[hour, site] = across_sites(sizes[hours])[which, 0]
    return sizes


def mean_change(abs_changes: Floats) -> Floats:
    """Return the recent mean absolute change. Dividing by this scale lets unlike sites be pooled."""
    return ewma(abs_changes, 2 * DAY) + MIN_SCALE
