"""The US EPA's formulas for a PurpleAir's PM2.5. A Plantower gives two workings of its signal, and each has its own."""

import numpy as np

from airquilt.analysis.model import Floats

USUAL_HUMIDITY = 50.0  # Stands in for a missing one. The result is then off by 4.3 µg/m³ at most.


def epa_formula(pm25: Floats, humidity: Floats, *, cf1: bool) -> Floats:
    """For CF=1 values, Barkjohn and others 2022 (Sensors 22:9669); else that of the AirNow Fire and Smoke Map."""
    rest = 5.75 - 0.0862 * np.nan_to_num(humidity, nan=USUAL_HUMIDITY).clip(0, 100)
    if cf1:
        ambient, smoke = 0.524 * pm25 + rest, 3.44 + (0.392 + 4.21e-4 * pm25) * pm25
        share = (0.0244 * pm25 - 13.9).clip(0, 1)
    else:
        ambient = (0.524 + 0.262 * (pm25 - 30).clip(0, 20) / 20) * pm25 + rest
        smoke, share = 2.966 + (0.69 + 8.84e-4 * pm25) * pm25, ((pm25 - 210) / 50).clip(0, 1)
    return np.asarray(np.maximum(ambient + share * (smoke - ambient), 0))
