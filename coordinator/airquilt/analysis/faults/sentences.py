"""The evidence for a fault, in words."""

from math import isnan
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.model import Bools, Floats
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
    "detached": ("has stopped rising and falling with its neighbours", "did not follow its neighbours"),
    "sun": ("has read {difference} in sunshine", "read {difference} in sunshine"),
    "unconfirmed": ("has read {value}, {difference},", "read {value}, {difference},"),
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
    distance = amount(abs(excess), quantity).replace("%", "percentage points")
    difference = f"far from {other}" if isnan(excess) else f"{distance} {side} {other}"
    proportional = traits_of(quantity).skewed and expected > 0
    ratio = f"{_number(value / expected, 2)} times as much as {other}" if proportional else difference
    words = {
        "value": amount(value, quantity),
        "distance": distance,
        "difference": difference,
        "ratio": ratio,
    }
    if kind in ("stuck", "saturated", "impossible"):
        words["value"] = amount(value, quantity, digits=5)  # The exact number often tells the cause.
    return f"{name_of(quantity)} {_PHRASES[kind][tense].format_map(words)}"


def describe_twins(
    quantity: str, channels: tuple[str, str], values: Floats, failed: Bools, *, lasting: bool
) -> str:
    """The same for two instruments of a node that disagree. `values` and `failed` have an item for each."""
    first, second = (
        f"'{name}' at {amount(value, quantity)}" for name, value in zip(channels, values, strict=True)
    )
    used = "neither" if failed.all() else f"only '{channels[int(failed.argmin())]}'"
    verb = "has disagreed" if lasting else "disagreed"
    return f"{name_of(quantity)} from two instruments, {first} and {second}, {verb}, with {used} in use"


def timed(description: str, first: str, last: str, *, lasting: bool) -> str:
    """Say when, given the names of the first and the last hour."""
    when = f"since {first}" if lasting else f"at {last}" if first == last else f"from {first} to {last}"
    return f"{description} {when}"


def name_of(quantity: str) -> str:
    measured = quantity.removesuffix("_raw")
    words = measured.replace("_", " ").capitalize()
    name = measured.upper().replace("PM25", "PM2.5") if measured in POLLUTANTS else words
    return name if measured == quantity else f"{name}'s raw signal"


def _number(value: float, digits: int) -> str:
    """To so many significant digits, but never rounded to tens."""
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}" if abs(value) < 1e9 else f"{value:.2g}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def amount(value: float, quantity: str, digits: int = 2) -> str:
    unit = units_of(quantity)[0].replace("ug/m3", "µg/m³") if quantity in QUANTITIES else ""
    return f"{_number(value, digits)} {unit}".rstrip()
