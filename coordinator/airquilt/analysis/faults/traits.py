"""What is known of each quantity before any data. Pollutants are in µg/m³."""

from math import inf
from typing import NamedTuple

from airquilt_agent.protocol.quantities import POLLUTANTS


class Traits(NamedTuple):
    lowest: float = -inf  # Anything outside these two is impossible.
    highest: float = inf
    slight: float = 0.0  # A difference too small to matter. No channel's spread is taken to be less.
    rests_below: float = -inf  # Darkness, calm and clean air, where a healthy sensor may repeat itself.
    rests_above: float = inf  # Fog.
    skewed: bool = False  # Whether it varies in proportion to its level.


_TRAITS = {
    "temperature": Traits(-60, 70, 0.5),
    "humidity": Traits(0, 104, 3, rests_above=95),
    "pressure": Traits(500, 1100, 2),
    "light": Traits(0, 200_000, 10, rests_below=100, skewed=True),
    "noise": Traits(0, 140, 1),
    "wind_speed": Traits(0, 75, 0.5, rests_below=0.5, skewed=True),
    "wind_direction": Traits(0, 360, 10),
    "pm1": Traits(-10, 2000, 3, rests_below=5, skewed=True),
    "pm25": Traits(-10, 2000, 3, rests_below=5, skewed=True),
    "pm10": Traits(-10, 10_000, 5, rests_below=7, skewed=True),
    "co": Traits(-600, 115_000, 60, rests_below=300, skewed=True),
    "no2": Traits(-40, 4700, 4, rests_below=5, skewed=True),
    "o3": Traits(-40, 1400, 4, rests_below=5, skewed=True),
    "so2": Traits(-55, 7900, 2, rests_below=5, skewed=True),
}


def is_examined(quantity: str) -> bool:
    """A board's other numbers, such as its battery's charge, follow no rule that we know."""
    return quantity in _TRAITS or quantity.endswith("_raw")


def traits_of(quantity: str) -> Traits:
    return _TRAITS.get(quantity, Traits())


def is_pollutant(quantity: str) -> bool:
    return quantity.removesuffix("_raw") in POLLUTANTS
