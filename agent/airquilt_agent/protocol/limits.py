"""What each quantity can be, and what is so far beyond that it must be an error code, such as -999."""

from functools import lru_cache
from math import inf
from typing import NamedTuple

from airquilt_agent.protocol.quantities import Label, conversion


class Limits(NamedTuple):
    """Values between a possible one and a code are noise or a true peak, so a mean needs them."""

    codes_below: float = -inf
    lowest: float = -inf
    highest: float = inf
    codes_above: float = inf

    def is_code(self, value: float) -> bool:
        return not self.codes_below <= value <= self.codes_above


# In the units of analysis, so pollutants are in µg/m³.
LIMITS = {
    "temperature": Limits(-70, -60, 70, 80),
    "humidity": Limits(-30, 0, 104, 150),
    "pressure": Limits(300, 500, 1100, 1300),
    "light": Limits(-90, 0, 200_000, 500_000),
    "noise": Limits(-10, 0, 140, 190),
    "wind_speed": Limits(-10, 0, 75, 95),
    "wind_direction": Limits(-360, 0, 360, 720),
    "pm1": Limits(-90, -10, 2000, 6000),
    "pm25": Limits(-90, -10, 2000, 6000),
    "pm10": Limits(-90, -10, 10_000, 30_000),
    "co": Limits(-20_000, -600, 115_000, 1_100_000),
    "no2": Limits(-180, -40, 4700, 12_000),
    "o3": Limits(-180, -40, 1400, 6000),
    "so2": Limits(-250, -55, 7900, 18_000),
}


@lru_cache(maxsize=1024)
def limits_of(label: Label) -> Limits:
    """In the label's own unit."""
    gain, offset = conversion(label)
    return Limits(*((limit - offset) / gain for limit in LIMITS.get(label.quantity, Limits())))
