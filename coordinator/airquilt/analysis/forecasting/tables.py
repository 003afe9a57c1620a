"""Summaries of (time, site) tables with gaps. No row of a result depends on a later row."""

import numpy as np
from scipy.signal import lfilter

from airquilt.analysis.model import Floats, Ints

DAY = 24
TRIMMED_SHARE = 0.15


def earlier(table: Floats, hours: int) -> Floats:
    """The table as it stood `hours` before. The first row stands in for those before it."""
    return table[np.maximum(np.arange(len(table)) - hours, 0)]


def ages(table: Floats) -> Ints:
    """Hours since the last value; a day or more before the first."""
    hours = np.arange(len(table))[:, None]
    return hours - np.maximum.accumulate(np.where(np.isnan(table), -DAY, hours), axis=0)


def held(table: Floats) -> Floats:
    """Each gap takes the value before it, or 0 if there is none."""
    result = table.copy()
    result[0] = np.nan_to_num(result[0])
    gaps = np.isnan(result)
    for hour in np.flatnonzero(gaps.any(axis=1)):
        np.copyto(result[hour], result[hour - 1], where=gaps[hour])
    return result


def across_sites(table: Floats) -> Floats:
    """The trimmed mean of each row as (time, 1), which a few wild sensors cannot move."""
    counts = np.isfinite(table).sum(axis=1, keepdims=True)
    trimmed, ranks = (TRIMMED_SHARE * counts).round(), np.arange(table.shape[1])
    total = np.sort(table).sum(axis=1, keepdims=True, where=(ranks >= trimmed) & (ranks < counts - trimmed))
    means: Floats = total / np.where(counts, counts - 2 * trimmed, np.nan)
    return means


def day_mean(table: Floats) -> Floats:
    """The mean of the last 24 rows, held through gaps."""
    known = np.isfinite(table)
    total, count = np.where(known, table, 0).cumsum(axis=0), known.cumsum(axis=0)
    total[DAY:] -= total[:-DAY]
    count[DAY:] -= count[:-DAY]
    return held(total / np.where(count, count, np.nan))


def fading_mean(table: Floats, memory: float, doubt: float = 1e-300) -> Floats:
    """The mean so far, with weights that fall by e in `memory` rows, and `doubt` rows of 0 mixed in."""
    known = np.isfinite(table)
    decay = [1, -np.exp(-1 / memory)]
    total, weight = (lfilter([1], decay, part, axis=0) for part in (np.where(known, table, 0), known))
    mean: Floats = total / (weight + doubt)
    return mean


def daily_profile(table: Floats, memory_days: float, doubt: float = 1e-300) -> Floats:
    """The fading mean of the values at the same time of day."""
    days = np.pad(table, ((0, -len(table) % DAY), (0, 0))).reshape(-1, DAY * table.shape[1])
    return fading_mean(days, memory_days, doubt).reshape(-1, table.shape[1])[: len(table)]
