"""How a low-cost sensor errs: its model's bias, particles that swell in damp air, unit spread and slow drift."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from airquilt.analysis.model import Floats
from airquilt_agent.protocol.quantities import PARTICLES

GAINS = {"pm25": 1.25, "pm10": 1.25, "no2": 1.2, "co": 0.8}  # In dry air.
KAPPA, MAX_HUMIDITY = 0.15, 92.0  # Of Köhler's growth, 1 + κ·RH / (100 − RH). The case is warmer than fog.
NO2_PER_DEGREE, NO2_ZERO_C = 0.5, 2.0  # A cell's baseline rises with the temperature.
UNIT_SPREAD, DRIFT = 0.05, 0.06
DRIFT_CYCLE_S = 500 * 86_400  # A cycle keeps the drift within bounds at any date.


class Flaws(NamedTuple):
    """One unit's own gain and the phase of its drift, for each of its sensors."""

    gains: dict[str, float]
    phases: dict[str, float]

    @classmethod
    def draw(cls, random: np.random.Generator) -> Self:
        sensors = ("particles", "no2", "co")
        gains = {sensor: float(random.normal(1, UNIT_SPREAD)) for sensor in sensors}
        return cls(gains, {sensor: random.uniform(0, 2 * np.pi) for sensor in sensors})

    def read(self, quantity: str, truth: Mapping[str, Floats], unix_s: Floats) -> Floats:
        """What the unit reads of one quantity, given the true values of all."""
        if quantity not in GAINS:
            return truth[quantity]
        sensor = "particles" if quantity in PARTICLES else quantity
        drift = 1 + DRIFT * np.sin(2 * np.pi * unix_s / DRIFT_CYCLE_S + self.phases[sensor])
        value: Floats = truth[quantity] * GAINS[quantity] * self.gains[sensor] * drift
        if sensor == "particles":
            humidity = np.minimum(truth["humidity"], MAX_HUMIDITY)
            return np.asarray(value * (1 + KAPPA * humidity / (100 - humidity)))
        if sensor == "no2":
            return value + NO2_PER_DEGREE * np.maximum(truth["temperature"] - NO2_ZERO_C, 0)
        return value
