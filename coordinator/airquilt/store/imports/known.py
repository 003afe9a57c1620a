"""Compares a file's readings with those that are stored."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.model import Bools, Ints
from airquilt.core.times import iso
from airquilt.store.blocks import Readings, joined

ALIKE = 1.5  # Periods come from the spacing of rows, so two files may differ this much about one reading.


class Clash(Exception):
    """The file has one value, and the store another."""


def pairs(new: Readings, old: Readings, *, exact_periods: bool) -> tuple[Ints, Ints]:
    """The rows of each new reading and stored one that start together, and last about as long."""
    order = np.argsort(old.start_ms, kind="stable")
    starts = old.start_ms[order]
    low, high = (np.searchsorted(starts, new.start_ms, side) for side in ("left", "right"))
    rows = np.repeat(np.arange(len(low)), high - low)
    old_rows = order[np.arange(len(rows)) - np.searchsorted(rows, rows) + low[rows]]
    periods = np.sort([new.period_ms[rows], old.period_ms[old_rows]], axis=0)
    alike = periods[1] <= periods[0] * (1 if exact_periods else ALIKE)
    return rows[alike], old_rows[alike]


def find_known(new: Readings, stored: Sequence[Readings], *, exact_periods: bool) -> Bools:
    """Which of the new values, as (reading, label), are stored already."""
    quantities = {label.quantity for label in new.labels}
    labels = {label: None for part in stored for label in part.labels if label.quantity in quantities}
    old = joined(stored, tuple(labels))
    rows, old_rows = pairs(new, old, exact_periods=exact_periods)
    known = np.zeros(new.values.shape, np.bool_)
    for column, label in enumerate(new.labels):
        now = new.values[rows, column]
        if label in labels:
            known[rows[now == old.values[old_rows, old.labels.index(label)]], column] = True
        unmatched = np.isfinite(now) & ~known[rows, column]
        # By quantity, so that the same hour in another unit is a clash and not a second value.
        for at in (at for at, other in enumerate(old.labels) if other.quantity == label.quantity):
            was = old.values[old_rows, at]
            if (clash := unmatched & np.isfinite(was)).any():
                pair = clash.argmax()
                raise Clash(
                    f"{label.quantity} {now[pair]:.15g} {label.unit}".strip()
                    + f" at {iso(int(new.start_ms[rows[pair]]))}",
                    f"{was[pair]:.15g} {old.labels[at].unit}".strip(),
                )
    return known
