"""Cells that hold sensors show what those read, however coarse the grid."""

import numpy as np

from airquilt.analysis.faults.traits import has_local_sources
from airquilt.analysis.faults.twins import disagree
from airquilt.analysis.gaps import ratio
from airquilt.analysis.local import REFERENCE_TRUST
from airquilt.analysis.model import Bools, Estimate, Floats, Ints
from airquilt.analysis.stations import valid_range


def show_sensors(
    estimate: Estimate, quantity: str, readings: Floats, unconfirmed: Bools, cell_of: Ints, reference: Bools
) -> None:
    """Put (hour, station) `readings` into the (hour, cell) `estimate`. The interval only ever widens.

    A cell with several sensors has their mean, unless one of them has far worse air than the others.
    """
    order = np.argsort(cell_of, kind="stable")
    cells, starts = np.unique(cell_of[order], return_index=True)
    readings, unconfirmed = readings[:, order], unconfirmed[:, order]
    present, weight = np.isfinite(readings), np.where(reference[order], REFERENCE_TRUST, 1)

    def mean_of(sensors: Bools) -> Floats:
        total, count = (
            np.add.reduceat(each * sensors * weight, starts, axis=1) for each in (np.nan_to_num(readings), 1)
        )
        return ratio(total, count)

    value = mean_of(present)
    if has_local_sources(quantity):
        highest = np.fmax.reduceat(readings, starts, axis=1)
        others = mean_of(readings < highest[:, np.searchsorted(cells, cell_of[order])])
        marked = np.logical_or.reduceat(unconfirmed, starts, axis=1)
        value = np.where(marked | disagree(quantity, np.array([highest, others])), highest, value)
    value = value.clip(*valid_range(quantity))
    mean, low, high = (band[:, cells] for band in estimate)
    shift = np.nan_to_num(value - mean)
    estimate.mean[:, cells] = np.where(np.isnan(value), mean, value)
    estimate.low[:, cells] = np.fmin(low + np.minimum(shift, 0), value).clip(*valid_range(quantity))
    estimate.high[:, cells] = np.fmax(high + np.maximum(shift, 0), value).clip(*valid_range(quantity))
