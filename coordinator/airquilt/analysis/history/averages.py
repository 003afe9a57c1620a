"""Means that skip gaps, and that average noise as energy."""

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.model import Floats, Ints

HOURS_FOR_A_DAY = 18  # The EU's and the US EPA's rule for a daily mean.
LOUDEST_DB = 300  # Keeps the energy of a garbled level finite.


def additive(values: Floats, quantity: str) -> Floats:
    """On the scale on which `quantity` is averaged over time."""
    return np.asarray(10 ** (np.minimum(values, LOUDEST_DB) / 10)) if quantity == "noise" else values


def restored(means: Floats, quantity: str) -> Floats:
    """Undo `additive`."""
    return np.asarray(10 * np.log10(means)) if quantity == "noise" else means


def time_mean(values: Floats, quantity: str, weights: Floats | Ints | None = None) -> Floats:
    """The mean over the first axis, which `weights` is along."""
    weights = np.ones(len(values)) if weights is None else weights
    totals = weights @ np.nan_to_num(additive(values, quantity))
    return restored(ratio(totals, weights @ np.isfinite(values)), quantity)


def run_means(values: Floats, starts: Ints, quantity: str) -> tuple[Floats, Ints]:
    """The mean of each run of rows that begins at one of `starts`, and how many values it has."""
    counts = np.add.reduceat(np.isfinite(values), starts, dtype=np.int64)
    totals = np.add.reduceat(np.nan_to_num(additive(values, quantity)), starts)
    return restored(ratio(totals, counts), quantity), counts


def network_mean(series: Floats, quantity: str) -> Floats:
    """From (time, site), the mean of the sites that reported in each hour."""
    return time_mean(series.T, quantity)
