"""Where an index misleads, because it lacks the pollutant that is bad."""

import warnings
from collections.abc import Mapping

import numpy as np

from airquilt.analysis.aqi.live import AirIndex
from airquilt.analysis.aqi.rules import Standard
from airquilt.analysis.model import Bools, Floats

REASSURING = 2  # The first categories, in which nobody is told to take care.


def falsely_reassuring(index: Floats, by_pollutant: Mapping[str, Floats], standard: Standard) -> Bools:
    """The places of one town that look fine only for lack of a pollutant that is worse at its median place.

    Arrays are (time, place).
    """
    category, found = standard.category(index), np.zeros(index.shape, np.bool_)
    for sub_index in by_pollutant.values():
        if (lacking := np.isnan(sub_index) & np.isfinite(index) & (category < REASSURING)).any():
            with warnings.catch_warnings(action="ignore"):  # Some hours have no value at all.
                typical = np.nanmedian(sub_index, axis=1, keepdims=True)
            found |= lacking & np.isfinite(typical) & (category < standard.category(typical))
    return found


def completed(own: AirIndex, mapped: Floats, dominant: list[str], standard: Standard) -> Floats:
    """The newest index of each sensor, given the map's index and its dominant pollutants at each.

    A sensor that has no index of those pollutants takes the map's, if that is worse. Where the map has no
    index, a reassuring one does not count.
    """
    has_it = [
        any(np.isfinite(part[-1, at]) for name, part in own.by_pollutant.items() if name in names.split("+"))
        for at, names in enumerate(dominant)
    ]
    index = np.where(np.isfinite(own.index[-1]) & has_it, own.index[-1], np.fmax(own.index[-1], mapped))
    return np.where(np.isnan(mapped) & (standard.category(index) < REASSURING), np.nan, index)
