"""What is known of each quantity before any data. Pollutants are in µg/m³."""

from math import inf, log
from typing import NamedTuple

from airquilt_agent.protocol.limits import LIMITS, Limits
from airquilt_agent.protocol.quantities import PARTICLES, POLLUTANTS


class Traits(NamedTuple):
    lowest: float = -inf  # Anything outside these two is impossible.
    highest: float = inf
    slight: float = 0.0  # A difference too small to matter.
    apart: float = inf  # More than two nearby places differ by, day and night. A log ratio if skewed.
    rests_below: float = -inf  # Darkness, calm and clean air, where a healthy sensor may repeat itself.
    rests_above: float = inf  # Fog.
    skewed: bool = False  # Whether it varies in proportion to its level.
    full_scale: float = inf  # The least that a common sensor tops out at.
    twin_gap: float = inf  # More than two sound instruments on one node differ by.


_TRAITS = {
    "temperature": Traits(slight=0.5, apart=4, twin_gap=4),
    "humidity": Traits(slight=3, apart=18, rests_above=95, twin_gap=18),
    "pressure": Traits(slight=3, apart=60, twin_gap=10),
    "light": Traits(slight=100, rests_below=100, skewed=True),
    "noise": Traits(slight=0.5, full_scale=100, twin_gap=10),
    "wind_speed": Traits(slight=0.5, rests_below=0.5, skewed=True),
    "wind_direction": Traits(slight=10),
    "pm1": Traits(slight=3, apart=log(2), rests_below=5, skewed=True, full_scale=500, twin_gap=5),
    "pm25": Traits(slight=3, apart=log(2), rests_below=5, skewed=True, full_scale=500, twin_gap=5),
    "pm10": Traits(slight=5, apart=log(2), rests_below=7, skewed=True, full_scale=500, twin_gap=10),
    "co": Traits(slight=60, apart=log(2), rests_below=300, skewed=True, full_scale=10_000, twin_gap=500),
    "no2": Traits(slight=4, apart=log(2), rests_below=5, skewed=True, full_scale=1000, twin_gap=20),
    "o3": Traits(slight=4, apart=log(2), rests_below=5, skewed=True, full_scale=1000, twin_gap=20),
    "so2": Traits(slight=2, apart=log(3), rests_below=5, skewed=True, full_scale=1000, twin_gap=20),
}


def is_examined(quantity: str) -> bool:
    """A board's other numbers, such as its battery's charge, follow no rule that we know."""
    return quantity in _TRAITS or quantity.endswith("_raw")


def traits_of(quantity: str) -> Traits:
    limits = LIMITS.get(quantity, Limits())
    return _TRAITS.get(quantity, Traits())._replace(lowest=limits.lowest, highest=limits.highest)


def is_pollutant(quantity: str) -> bool:
    return quantity.removesuffix("_raw") in POLLUTANTS


def has_local_sources(quantity: str) -> bool:
    """Whether a fire, a street or a building site can raise it at one sensor alone."""
    return is_pollutant(quantity) or quantity == "noise"


def sensor_of(quantity: str) -> str:
    """Quantities that come from one sensor fail together."""
    measured = quantity.removesuffix("_raw")
    return "particles" if measured in PARTICLES else measured
