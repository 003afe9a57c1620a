"""Indicators of heat. Temperatures are in °C, and arrays of hours are (time, site)."""

import numpy as np

from airquilt.analysis.model import Floats

TROPICAL_NIGHT_C = 20.0
LAPSE_C_PER_M = 0.0065
EXTREME_CAUTION_C = (90 - 32) / 1.8  # The heat index from which the US weather service expects illness.


def heat_index(temperature_c: Floats, humidity: Floats) -> Floats:
    """How hot it feels in the shade, in °C, by the US National Weather Service's regression (Rothfusz, 1990)."""
    t, r = 1.8 * np.asarray(temperature_c) + 32, np.clip(humidity, 0, 100)
    simple = 0.5 * (t + 61 + 1.2 * (t - 68) + 0.094 * r)
    full = (
        (-42.379 + t * (2.04901523 - 0.00683783 * t))
        + r * (10.14333127 + t * (-0.22475541 + 0.00122874 * t))
        + r**2 * (-0.05481717 + t * (0.00085282 - 0.00000199 * t))
    )
    dry = (r < 13) & (t >= 80) & (t <= 112)
    full -= dry * (13 - r) / 4 * np.sqrt(np.maximum(17 - np.abs(t - 95), 0) / 17)
    full += ((r > 85) & (t >= 80) & (t <= 87)) * (r - 85) * (87 - t) / 50
    return np.asarray((np.where((simple + t) / 2 < 80, simple, full) - 32) / 1.8)
