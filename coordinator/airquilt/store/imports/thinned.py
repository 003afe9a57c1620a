"""Compares a file with the store where retention has replaced the readings of one of them by hourly means."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.model import Bools
from airquilt.core.times import HOUR_MS
from airquilt.store.blocks import STREAM, Readings, joined
from airquilt.store.retention import hourly_rows


def in_stored_means(new: Readings, stored: Sequence[Readings]) -> Bools:
    """Which of the new values, as (reading, label), a stored mean stands for.

    A mean of N readings starts with the first of them. It stands for whatever starts within its period and, since
    that leaves out gaps, for the first N of the hour's readings from a file that has that first one. It also stands
    for a value of that whole hour, as `export hourly` gives.
    """
    found = np.zeros(new.values.shape, np.bool_)
    if not (thinned := [part for part in stored if (part.table[:, STREAM] < 0).any()]):
        return found
    order = np.argsort(new.start_ms, kind="stable")
    start_ms, period_ms = new.start_ms[order], new.period_ms[order]
    for part in thinned:
        quantities = np.array([[a.quantity == b.quantity for b in new.labels] for a in part.labels])
        means = zip(part.start_ms, part.period_ms, -part.table[:, STREAM], part.values, strict=True)
        for from_ms, measured_ms, count, values in (mean for mean in means if mean[2] > 0):
            first, last = start_ms.searchsorted([from_ms, (from_ms // HOUR_MS + 1) * HOUR_MS])
            rows = first + np.flatnonzero(period_ms[first:last] < measured_ms)
            covered = start_ms[rows] < from_ms + measured_ms
            covered[: int(count)] |= from_ms in start_ms[rows[:1]]
            first = start_ms.searchsorted(from_ms // HOUR_MS * HOUR_MS)
            whole = first + np.flatnonzero(
                (period_ms[first:last] == HOUR_MS) & (start_ms[first:last] % HOUR_MS == 0)
            )
            found[order[np.r_[rows[covered], whole]]] |= np.isfinite(values) @ quantities
    return found & np.isfinite(new.values)


def means_of_stored(new: Readings, stored: Sequence[Readings]) -> Bools:
    """Which of an export's values are the means that retention would make of stored readings."""
    old = joined(stored, new.labels)
    means = Readings(new.labels, hourly_rows(old, np.zeros(0, np.int64)))
    at = np.minimum(means.start_ms.searchsorted(new.start_ms), len(means.table) - 1)
    alike = (means.start_ms[at] == new.start_ms) & (means.period_ms[at] == new.period_ms)
    found: Bools = alike[:, None] & np.isclose(means.values[at], new.values, rtol=1e-12, atol=0)
    return found
