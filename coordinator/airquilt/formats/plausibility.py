"""Checks a name and its unit against the numbers that come under it."""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.model import Bools, Floats
from airquilt_agent.protocol.limits import limits_of
from airquilt_agent.protocol.quantities import PARTICLES, QUANTITIES, Label, units_of

FAILED_READ = -1  # What many sensor libraries give when a read fails.
MAX_STEP = 8  # In degrees, ppb or µg/m³. Neither the air nor a sensor's noise often moves so far at once.
NEARLY_ALL = 0.9
HOTTEST_AIR = 57  # °C
FEW_PAIRS = 5  # In so few rows, two sizes of particle may be out of order by chance.
# Air is hardly ever below these, so smaller fractions are in the larger unit. For CO, it is half of the remotest air's.
CLEANEST = {
    Label("co", "ug/m3"): (20, "mg/m3"),
    Label("co", "ppb"): (20, "ppm"),
    Label("o3", "ppb"): (0.15, "ppm"),
}


def is_failed_read(label: Label, value: float) -> bool:
    """For one value of a low-cost sensor. A temperature or a gas can truly be -1."""
    return value == FAILED_READ and (label.quantity in PARTICLES or value < limits_of(label).lowest)


def failed_reads(labels: Sequence[Label], values: Floats, *, averaged: bool) -> Bools:
    """Which values, as (time, label), are a -1 that was not measured. One in a row gives away the others."""
    suspect: Bools = values == FAILED_READ
    failed = np.zeros(len(values), np.bool_)
    for at in np.flatnonzero(suspect.any(axis=0)).tolist():
        failed |= _failed_in_series(labels[at], values[:, at], averaged=averaged)
    return suspect & failed[:, None]


def _failed_in_series(label: Label, values: Floats, *, averaged: bool) -> Bools:
    """Which of one series' values, in time order, are a -1 that was not measured.

    Where -1 can be true, it is reached from nearby. A particle monitor gives it only as noise about zero, in values
    that are `averaged` over an hour or more, or beside other small negative ones.
    """
    suspect: Bools = values == FAILED_READ
    limits = limits_of(label)
    if limits.lowest > FAILED_READ:
        return suspect
    others = np.flatnonzero(~suspect & (limits.lowest <= values) & (values <= limits.highest))
    if label.quantity in PARTICLES and not averaged and not (values[others] < 0).any():
        return suspect
    if label.quantity not in QUANTITIES or (averaged and label.quantity == "temperature") or not len(others):
        return np.zeros_like(suspect)
    after = others.searchsorted(np.flatnonzero(suspect))
    beside = values[others[np.clip([after - 1, after], 0, len(others) - 1)]]
    suspect[suspect.copy()] = np.abs(beside - FAILED_READ).min(axis=0) > MAX_STEP
    return suspect


def _share_possible(label: Label, values: Floats) -> float:
    limits = limits_of(label)
    return float(((limits.lowest <= values) & (values <= limits.highest)).mean())


def likelier_unit(label: Label, values: Floats) -> str | None:
    """Another unit, if the values make no sense in the label's own but do in that one."""
    values = values[values > 0]
    if label.quantity not in QUANTITIES or not len(values):
        return None
    if values.min() == values.max() and label.quantity != "pressure":
        return None  # One number throughout is an error code or a stuck sensor.
    if label == ("humidity", "%") and values.max() <= 1 and np.median(values) < 1:  # A spent DHT22 gives 1.
        return "fraction"
    least, larger = CLEANEST.get(label, (0, None))
    if np.quantile(values, NEARLY_ALL) < least and (values % 1).any():
        return larger
    if label == ("temperature", "°C") and HOTTEST_AIR < np.median(values) < HOTTEST_AIR * 1.8 + 32:
        return "°F" if np.ptp(values[values > HOTTEST_AIR]) else None  # A DS18B20 starts at 85.
    if _share_possible(label, values) > 1 - NEARLY_ALL:
        return None
    # Units of the label's own kind come first, so that ppm is taken for ppb before it is for a mass.
    units = sorted(units_of(label.quantity), key=lambda unit: unit[:2] != label.unit[:2])
    return next((u for u in units if _share_possible(Label(label.quantity, u), values) >= NEARLY_ALL), None)


def sizes_out_of_order(smaller: Floats, larger: Floats) -> bool:
    """PM10 includes PM2.5, so it cannot be the lower of the two in every row."""
    both = (smaller > 0) & (larger > 0)
    smaller, larger = smaller[both], larger[both]
    return bool(both.sum() > FEW_PAIRS and (larger <= smaller).all() and (larger < smaller).mean() > 0.5)
