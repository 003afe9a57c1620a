"""Readings are standardised, then decomposed into hourly levels, station offsets and residuals."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.analysis.stations import valid_range

FLOOR = 0.02  # Added before the power, as a share of the mean, so that zero is no cusp.
OFFSET_GROWTH = 0.4  # An offset grows with this power of the level: part is a source, and part a gain.
SWEEPS = 5
PRIOR_CONTRAST = 0.2  # Between places, on the standard scale, for when there are too few stations to tell.


class Scale:
    """A scale removes the unit. What cannot be negative varies more when high, so it is raised to 2/3."""

    def __init__(self, quantity: str, series: Floats) -> None:
        self.limits = valid_range(quantity)
        self.skewed = self.limits == (0, np.inf)
        known = series[np.isfinite(series)].clip(*self.limits)
        self.origin = 0.0 if self.skewed else float(known.mean())
        varies = not self.skewed and np.ptp(known) > 0
        self.unit = float(known.std() if varies else abs(known.mean())) or 1.0

    def standardise(self, values: Floats) -> Floats:
        values = (values.clip(*self.limits) - self.origin) / self.unit
        return np.asarray(np.cbrt(values + FLOOR) ** 2) if self.skewed else values

    def restore(self, values: Floats) -> Floats:
        """Undo `standardise` in place, since maps are large."""
        if self.skewed:
            values *= np.sqrt(np.maximum(values, 0, out=values))
            values -= FLOOR
        values *= self.unit
        values += self.origin
        return values


class Decomposition(NamedTuple):
    """The parts satisfy values[h, s] = level[h] + growth[h] * offsets[s] + residuals[h, s]."""

    level: Floats
    growth: Floats
    offsets: Floats
    residuals: Floats


def decompose(values: Floats, *, skewed: bool) -> Decomposition:
    """Fit (hour, station) values by alternating least squares. Every hour and station needs a reading."""
    present, known = np.isfinite(values).astype(float), np.nan_to_num(values)
    growth, offsets = np.ones(len(values)), np.zeros(values.shape[1])
    for _ in range(SWEEPS):
        level = (known.sum(axis=1) - growth * (present @ offsets)) / present.sum(axis=1)
        if skewed:
            growth = np.maximum(level / level.mean(), FLOOR) ** OFFSET_GROWTH
        offsets = (growth @ known - (growth * level) @ present) / (growth**2 @ present)
    return Decomposition(level, growth, offsets, values - level[:, None] - np.outer(growth, offsets))
