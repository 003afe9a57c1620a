"""What the demo plants in the simulated city: a broken sensor, a worn one, and a fire beside a sound one."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats


class Trouble(NamedTuple):
    """For the last `hours`, the city's `site` reads `gain` times these quantities, plus a `plume` of each."""

    site: int
    hours: int
    gain: float
    plumes: dict[str, float]
    gradual: bool = False  # Whether it grew over those hours.

    def alter(self, quantity: str, values: Floats | float, unix_s: Floats | float) -> Floats | float:
        if quantity not in self.plumes:
            return values
        hours = unix_s / 3600
        unrest = 1 + 0.25 * np.sin(2.1 * hours) + 0.15 * np.sin(0.8 * hours)
        return self.gain * values + self.plumes[quantity] * unrest


BROKEN = Trouble(site=7, hours=30, gain=0.1, plumes={"no2": 0})
WORN = Trouble(site=12, hours=300, gain=0.62, plumes={"pm25": 0, "pm10": 0}, gradual=True)
FIRE = Trouble(site=3, hours=8, gain=1, plumes={"pm25": 130, "pm10": 160})
