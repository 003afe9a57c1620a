"""Cheap sensors: the true values, with noise and the faults that are switched on."""

import math
from collections.abc import Callable, Container, Mapping
from random import Random
from typing import NamedTuple

from airquilt_agent.protocol.quantities import POLLUTANTS, Label, conversion
from airquilt_sim.boards.device import Air

Measure = Callable[[], Mapping[Label, float]]

SPIKE_SHARE = 0.2
SPIKE_GAIN = 10.0
DRIFT_PER_READING = 0.002  # At one reading a second, pollutants double in about eight minutes.
MAX_DRIFT = 3.0


class Noise(NamedTuple):
    """A reading's standard deviation is `floor` plus `share` of the value."""

    floor: float
    share: float = 0.0
    low: float = 0.0
    high: float = math.inf


_NOISE = {
    "temperature": Noise(0.05, low=-math.inf),
    "humidity": Noise(0.3, high=100.0),
    "light": Noise(0.0, 0.01),
    "noise": Noise(0.8),
    "pressure": Noise(0.05),
    "co": Noise(10.0, 0.02),
    **dict.fromkeys(("pm1", "pm25", "pm10"), Noise(0.3, 0.03)),
    **dict.fromkeys(("no2", "o3", "so2"), Noise(1.0, 0.02)),
}
_EXACT = Noise(0.0, low=-math.inf)


class Sensors:
    def __init__(self, measure: Measure, random: Random, faults: Callable[[], Container[str]]) -> None:
        self._measure = measure
        self._random = random
        self._faults = faults
        self._last: Air = {}
        self._drift = 0.0

    def read(self) -> Air:
        faults = self._faults()
        if "stuck" in faults and self._last:
            return self._last
        self._drift = min(self._drift + DRIFT_PER_READING, MAX_DRIFT) if "drift" in faults else 0.0
        spiked = "spike" in faults and self._random.random() < SPIKE_SHARE
        error = (1 + self._drift) * (SPIKE_GAIN if spiked else 1.0)
        air = {}
        for label, true in self._measure().items():
            gain, offset = conversion(label)
            value = (true * gain + offset) * (error if label.quantity in POLLUTANTS else 1.0)
            noise = _NOISE.get(label.quantity, _EXACT)
            value = self._random.gauss(value, noise.floor + noise.share * abs(value))
            air[label.quantity] = min(max(value, noise.low), noise.high)
        self._last = air
        return air
