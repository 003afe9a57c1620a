"""How a sensor model responds to the level and the weather, over some weeks."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from airquilt.analysis.model import Floats

FLOOR = 0.25  # Added before a ratio is taken, as a share of the references' mean, so clean air is no cusp.
HUBER_STEPS, HUBER_LIMIT = 5, 3.0  # The limit is in median misses.
WEATHER_RIDGE = 0.02  # Keeps the weather's terms small where it has hardly varied.
MIN_SLOPE = 0.3  # As a share of the ratio of means. A flatter line would hide a rise.


class Weather(NamedTuple):
    """The network's humidity in % and temperature in °C in each hour, or NaN."""

    humidity: Floats
    temperature: Floats

    @property
    def drivers(self) -> Floats:
        """As (hour, driver), each varying by about 1. Particles swell ever faster as the air gets damper."""
        return np.column_stack([(self.humidity.clip(0, 100) / 100) ** 2, self.temperature / 30])


@dataclass(frozen=True)
class Response:
    """reference = (a + b·damp + c·warmth) + (d + e·damp) · reading, with the five as `terms`.

    Damp and warmth count from their `usual` values, and are held within the `extremes` that were fitted. Beyond
    the `top` reading that was fitted, the result grows in proportion.
    """

    terms: list[float]
    usual: list[float]
    extremes: list[list[float]]
    top: float
    floor: float
    gain: float  # The references' mean over the sensors'.

    @classmethod
    def fit(cls, seen: Floats, reference: Floats, weather: Weather) -> Self:
        """Huber's regression on (hour, reference) pairs. Errors grow with the root of the level."""
        hours, columns = np.nonzero(np.isfinite(seen))
        reading, target, drivers = seen[hours, columns], reference[hours, columns], weather.drivers[hours]
        known = np.isfinite(drivers)
        usual = np.nan_to_num(drivers).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        damp, warmth = (drivers := np.nan_to_num(drivers - usual)).T
        unit = np.abs(reading).mean() + 1e-9
        rows = np.column_stack(
            [np.full(len(reading), unit), unit * damp, unit * warmth, reading, damp * reading]
        )
        weights = base = 1 / (np.abs(reading) + unit)
        ridge = np.diag([1e-9, *[WEATHER_RIDGE**2] * 2, 1e-9, WEATHER_RIDGE**2]) * unit * len(rows)
        for _ in range(HUBER_STEPS):
            terms = np.linalg.solve(rows.T * weights @ rows + ridge, rows.T * weights @ target)
            miss = np.abs(rows @ terms - target) * np.sqrt(base)
            weights = base / np.maximum(miss / (HUBER_LIMIT * np.median(miss) + 1e-9), 1)
        return cls(
            (terms * [unit, unit, unit, 1, 1]).tolist(),
            usual.tolist(),
            [drivers.min(axis=0).tolist(), drivers.max(axis=0).tolist()],
            float(max(np.quantile(reading, 0.99), unit)),
            float(FLOOR * target.mean() + 1e-9),
            float((rows @ terms).mean() / unit),
        )

    def line(self, weather: Weather) -> tuple[Floats, Floats]:
        """The intercept and the slope in each hour, as (hour, 1)."""
        least, most = self.extremes
        damp, warmth = np.nan_to_num(weather.drivers - self.usual).clip(least, most).T[..., None]
        a, b, c, d, e = self.terms
        return a + b * damp + c * warmth, np.maximum(d + e * damp, MIN_SLOPE * abs(self.gain))

    def __call__(self, readings: Floats, weather: Weather) -> Floats:
        """What a reference would read, for (hour, place) readings."""
        intercept, slope = self.line(weather)
        within = intercept + slope * np.minimum(readings, self.top)
        return np.asarray(np.maximum(within, 0) * np.maximum(readings / self.top, 1))
