"""The scale that gaps are filled on, where errors are about as large at any level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Floats
from airquilt.analysis.stations import valid_range

Reals = NDArray[np.floating[Any]]  # Mostly in single precision, which halves the work.

FLOOR = 0.02  # Added before the root, as a share of the mean, so that zero is no cusp.


class RootScale:
    """What cannot be negative becomes the square root of its share of the mean. The rest is standardised."""

    def __init__(self, quantity: str, series: Floats) -> None:
        self.limits = valid_range(quantity)
        self.skewed = self.limits == (0, np.inf)
        known = series[np.isfinite(series)].clip(*self.limits)
        self.origin = 0.0 if self.skewed else float(known.mean())
        self.unit = float(known.mean() if self.skewed else known.std()) or 1.0

    def standardise(self, values: Floats) -> Reals:
        values = ((values.clip(*self.limits) - self.origin) / self.unit).astype(np.float32)
        return np.asarray(np.sqrt(values + FLOOR) if self.skewed else values)

    def restore(self, values: Reals) -> Floats:
        values = np.square(np.maximum(values, 0)) - FLOOR if self.skewed else values
        return np.asarray((values.astype(np.float64) * self.unit + self.origin).clip(*self.limits))

    def slope(self, values: Reals) -> Reals:
        """What a small error at these standardised values comes to in the quantity's unit, up to a factor."""
        return np.maximum(values, 0) + np.float32(FLOOR**0.5) if self.skewed else np.ones_like(values)
