"""Agreement with a reference, beside the US EPA's performance targets for air sensors."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.history.averages import HOURS_FOR_A_DAY
from airquilt.analysis.model import Floats, Ints, Times
from airquilt_agent.protocol.quantities import GASES, PARTICLES, Label, conversion, units_of

MIN_DAYS = 3  # A line through fewer daily means fits perfectly.
PARTICLE_NRMSE = 0.3


class Metric(NamedTuple):
    """A figure, and the bounds of its target, if it has one. `unit` is the cube's, or empty."""

    name: str
    value: float
    unit: str
    low: float | None = None
    high: float | None = None

    @property
    def met(self) -> bool | None:
        """None without a target."""
        if self.low is None and self.high is None:
            return None
        return (self.low is None or self.value >= self.low) and (self.high is None or self.value <= self.high)

    @property
    def target(self) -> str:
        if self.low is None:
            return "" if self.high is None else f"≤ {self.high:.3g}"
        return f"≥ {self.low:.3g}" if self.high is None else f"{self.low:.3g} to {self.high:.3g}"


class _Target(NamedTuple):
    """Gases are in ppb and particles in µg/m³. Slope and intercept are tolerances about 1 and 0."""

    rmse: float
    r_squared: float
    slope: float
    intercept: float


_TARGETS = {
    "pm25": _Target(7, 0.7, 0.35, 5),
    "pm10": _Target(14, 0.7, 0.35, 10),
    "no2": _Target(15, 0.7, 0.35, 5),
    "co": _Target(150, 0.8, 0.2, 50),
    "o3": _Target(5, 0.8, 0.2, 5),
}


def assess(
    times: Times,
    sensor: Floats,
    reference: Floats,
    quantity: str,
    reference_c: float,
    station: Ints | int = 0,
) -> tuple[list[Metric], int]:
    """RMSE, R², slope and intercept of the sensor on the reference, and the hours that each mean covers.

    The targets for particles are set on daily means, so hourly figures for them have no target.
    Where pairs come from several references, `station` numbers them.
    """
    hours = 1
    if quantity in PARTICLES:
        days = times.astype("datetime64[D]").astype(np.int64) * (np.max(station) + 1) + station
        _, day, counts = np.unique(days, return_inverse=True, return_counts=True)
        complete = counts >= HOURS_FOR_A_DAY
        if complete.sum() >= MIN_DAYS:
            sensor, reference = ((np.bincount(day, part) / counts)[complete] for part in (sensor, reference))
            hours = 24
    unit = units_of(quantity)[0]
    (sensor_variance, covariance), (_, variance) = np.cov(sensor, reference).tolist()
    slope = covariance / variance if variance else 0.0
    metrics = [
        Metric("RMSE", float(np.sqrt(np.mean((sensor - reference) ** 2))), unit),
        Metric("R²", slope * covariance / sensor_variance if sensor_variance else 0.0, ""),
        Metric("slope", slope, ""),
        Metric("intercept", float(sensor.mean() - slope * reference.mean()), unit),
    ]
    if quantity not in _TARGETS or (quantity in PARTICLES and hours == 1):
        return metrics, hours
    bounds = _bounds(quantity, float(reference.mean()), reference_c)
    return [m._replace(low=low, high=high) for m, (low, high) in zip(metrics, bounds, strict=True)], hours


def _bounds(quantity: str, mean: float, reference_c: float) -> list[tuple[float | None, float | None]]:
    target = _TARGETS[quantity]
    if quantity in GASES:
        per_ppb, _ = conversion(Label(quantity, "ppb"), reference_c)
        rmse, intercept = target.rmse * per_ppb, target.intercept * per_ppb
    else:
        rmse, intercept = max(target.rmse, PARTICLE_NRMSE * mean), target.intercept
    return [
        (None, rmse),
        (target.r_squared, None),
        (1 - target.slope, 1 + target.slope),
        (-intercept, intercept),
    ]
