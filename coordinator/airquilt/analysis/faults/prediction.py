"""What each value should have been, going by the neighbours and the site's other quantities."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.series import Singles, blanked, delayed, filled, mean, median, quantiles
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools

RIDGE = 0.02
KNEE = 1.0
STRAY = 5.0
LAGS = 1
MATE_RIDGE = 0.05


class Scale(NamedTuple):
    """Each channel's own range, as (quantity, site). NaN for a channel that is too new."""

    floor: Singles
    spread: Singles
    knee: Singles  # How many spreads above the floor the scale turns logarithmic.

    @classmethod
    def of(cls, window: Window, values: Singles) -> "Scale":
        floor, low, high = quantiles(values[window.past], 0.01, 0.25, 0.75)
        spread = np.maximum(
            (high - low) / 1.349, np.maximum(window.trait("slight"), 1e-3 * np.abs(high) + 1e-6)
        )
        knee = np.where(window.trait("skewed"), np.float32(KNEE), np.float32(30))
        return cls(floor, blanked(spread, ~window.knows(values)), knee)

    def reduce(self, values: Singles) -> Singles:
        return (values - self.floor) / self.spread

    def compress(self, values: Singles) -> Singles:
        return np.arcsinh(self.reduce(values) / self.knee) * self.knee

    def expand(self, compressed: Singles) -> Singles:
        return self.floor + self.spread * self.knee * np.sinh((compressed / self.knee).clip(-10, 10))


def strays(window: Window, levels: Singles) -> Bools:
    anomaly = levels - median(levels[window.past])
    gap = anomaly - filled(window.median_around(anomaly))
    gap -= median(gap[window.past])
    return np.abs(gap) > STRAY * 1.48 * median(np.abs(gap[window.past]))


def predict(window: Window, scale: Scale, values: Singles, suspect: Bools) -> Singles:
    levels = blanked(scale.compress(values), suspect)
    usual = mean(levels[window.past])
    usual = usual + window.daily(levels - usual, 0, 1)
    anomaly = levels - usual
    common = filled(window.mean_around(anomaly))
    stand_in = filled(anomaly, common)
    lagged = [filled(delayed(common, lag), common) for lag in ((1,) if window.live else (1, -1))][: 2 * LAGS]
    spatial = _regress(window, anomaly, [*filled(window.around(stand_in - common * 0)), *lagged], RIDGE)
    local = filled(anomaly - spatial)
    count = values.shape[1]
    mates = [np.roll(a, shift, axis=1) for shift in range(1, count) for a in (local,)]
    return scale.expand(usual + spatial + _regress(window, anomaly - spatial, mates, MATE_RIDGE))


def _regress(window: Window, target: Singles, inputs: list[Singles], ridge: float) -> Singles:
    """One ridge regression for each channel."""
    if not inputs:
        return np.zeros_like(target)
    design = np.stack([each.transpose(1, 2, 0) for each in inputs], axis=2)  # (quantity, site, input, time)
    wanted = target[window.past].transpose(1, 2, 0)[:, :, None]
    known = design[..., window.past] * ~np.isnan(wanted)
    gram = (known @ known.swapaxes(2, 3)).astype(np.float64)
    diagonal = np.einsum("...ii->...i", gram)
    diagonal += ridge * diagonal + 0.1
    weights = np.linalg.solve(gram, known @ filled(wanted).swapaxes(2, 3)).astype(np.float32)
    return np.ascontiguousarray((weights.swapaxes(2, 3) @ design)[:, :, 0].transpose(2, 0, 1))
