"""Cheap sensors: the true values, with noise and the faults that are switched on."""

import math
from collections.abc import Callable, Container, Iterable, Mapping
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
_TYPICAL = {
    "temperature": 15.0,
    "humidity": 60.0,
    "light": 500.0,
    "noise": 55.0,
    "pressure": 1013.0,
    "pm25": 12.0,
    "co": 400.0,
    "no2": 30.0,
    "o3": 50.0,
}


class Sensors:
    def __init__(
        self, measure: Measure, needs: Iterable[str], random: Random, faults: Callable[[], Container[str]]
    ) -> None:
        self._measure = measure
        self._needs = needs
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
        for quantity, true in self._truth().items():
            value = true * error if quantity in POLLUTANTS else true
            noise = _NOISE.get(quantity, _EXACT)
            value = self._random.gauss(value, noise.floor + noise.share * abs(value))
            air[quantity] = min(max(value, noise.low), noise.high)
        self._last = air
        return air

    def _truth(self) -> Air:
        air = {}
        for label, value in self._measure().items():
            gain, offset = conversion(label)
            air[label.quantity] = value * gain + offset
        fine = air.get("pm25", _TYPICAL["pm25"])
        typical = _TYPICAL | {"pm1": 0.7 * fine, "pm10": 1.6 * fine}
        return {quantity: typical[quantity] for quantity in self._needs} | air
