"""The evidence for a fault, in words."""

from math import isnan
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.traits import traits_of
from airquilt_agent.protocol.quantities import POLLUTANTS, QUANTITIES, units_of

# Per kind: how it is said while it lasts, and afterwards.
_PHRASES = {
    "spike": ("has spiked to {value}, {difference},", "spiked to {value}, {difference},"),
    "stuck": ("has been stuck at {value}", "was stuck at {value}"),
    "drift": ("has drifted to {difference}", "drifted to {difference}"),
    "offset": ("has read {difference}", "read {difference}"),
    "gain": ("has read {ratio}", "read {ratio}"),
    "noise": ("has jumped about by {distance}", "jumped about by {distance}"),
    "saturated": ("has been pinned at {value}", "was pinned at {value}"),
    "impossible": ("has read an impossible {value}", "read an impossible {value}"),
}
_NODE_PHRASES = {
    "frozen": ("Every reading has stayed exactly the same", "Every reading stayed exactly the same"),
    "indoors": (
        "The node has read like a room, not following the weather,",
        "The node read like a room, not following the weather,",
    ),
    "clock": (
        "The node's readings have run hours out of step with its neighbours'",
        "The node's readings ran hours out of step with its neighbours'",
    ),
}


class Reading(NamedTuple):
    quantity: str
    value: float
    expected: float  # NaN if there is no other evidence.
    has_neighbours: bool


def describe(kind: str, reading: Reading, *, lasting: bool) -> str:
    """A sentence, short of saying when."""
    tense = 0 if lasting else 1
    if kind in _NODE_PHRASES:
        return _NODE_PHRASES[kind][tense]
    quantity, value, expected, has_neighbours = reading
    other = "its neighbours" if has_neighbours else "its usual level"
    excess, side = value - expected, "above" if value > expected else "below"
    if quantity == "wind_direction":
        excess, side = (excess + 180) % 360 - 180, "away from"
    distance = _amount(abs(excess), quantity).replace("%", "percentage points")
    difference = f"far from {other}" if isnan(excess) else f"{distance} {side} {other}"
    proportional = traits_of(quantity).skewed and expected > 0
    ratio = f"{_number(value / expected, 2)} times as much as {other}" if proportional else difference
    words = {
        "value": _amount(value, quantity),
        "distance": distance,
        "difference": difference,
        "ratio": ratio,
    }
    if kind in ("stuck", "saturated", "impossible"):
        words["value"] = _amount(value, quantity, digits=5)  # The exact number often tells the cause.
    return f"{_name(quantity)} {_PHRASES[kind][tense].format_map(words)}"


def _name(quantity: str) -> str:
    measured = quantity.removesuffix("_raw")
    words = measured.replace("_", " ").capitalize()
    name = measured.upper().replace("PM25", "PM2.5") if measured in POLLUTANTS else words
    return name if measured == quantity else f"{name}'s raw signal"


def _number(value: float, digits: int) -> str:
    """To so many significant digits, but never rounded to tens."""
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}" if abs(value) < 1e9 else f"{value:.2g}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _amount(value: float, quantity: str, digits: int = 2) -> str:
    unit = units_of(quantity)[0].replace("ug/m3", "µg/m³") if quantity in QUANTITIES else ""
    return f"{_number(value, digits)} {unit}".rstrip()
