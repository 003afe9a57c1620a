"""What each value should have been, going by the neighbours and the site's other quantities."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.parameters import RESIDUALS
from airquilt.analysis.faults.series import Singles, blanked, delayed, filled, mean, present
from airquilt.analysis.faults.window import Window
from airquilt.analysis.gaps import quantiles, spread_between
from airquilt.analysis.model import Bools

FARTHEST = 1e3  # Spreads. A value further off is no more plainly wrong, and its powers would overflow.


class Scale(NamedTuple):
    """Each series' own range, as (quantity, site)."""

    floor: Singles  # What a wrong gain leaves unchanged.
    spread: Singles  # A standard deviation, from the quartiles; NaN for a series that is too new.
    knee: Singles

    @classmethod
    def of(cls, window: Window, values: Singles) -> "Scale":
        floor, low, high = window.learn("scale", lambda: quantiles(values[window.past], 0.01, 0.25, 0.75))
        least = np.maximum(window.trait("slight"), 1e-3 * np.abs(high) + 1e-6)
        spread = np.maximum(spread_between(low, high), least)
        skewed = window.trait("skewed") > 0
        knee = np.where(skewed, np.float32(RESIDUALS.knee), np.float32(RESIDUALS.no_knee))
        return cls(np.where(skewed, 0, floor), blanked(spread, ~window.knows(values)), knee)

    def reduce(self, values: Singles) -> Singles:
        """From the quantity's unit to spreads above the floor."""
        return np.clip((values - self.floor) / self.spread, -FARTHEST, FARTHEST)

    def restore(self, reduced: Singles) -> Singles:
        return np.add(self.floor, self.spread * reduced)


def predict(window: Window, scale: Scale, sound: Singles, mates: Bools) -> Singles:
    """Predict every cell from the `sound` values of other series. Both are in spreads above the floor.

    `mates` is (quantity, quantity): which of a site's quantities may help to predict each one.
    """
    levels = np.arcsinh(sound / scale.knee) * scale.knee
    usual = window.every_day(window.learn("habits", lambda: _habits(window, levels)))
    anomaly = levels - usual
    regional = _from_neighbours(window, anomaly)
    local = _from_mates(window, anomaly - regional, mates)
    return np.asarray(scale.knee * np.sinh(((usual + regional + local) / scale.knee).clip(-8, 8)))


def _habits(window: Window, levels: Singles) -> Singles:
    """(hour of the day, quantity, site)."""
    own = _daily_profile(window, levels)
    # A series that missed some days must not take the weather of the rest for its own habit.
    around = blanked(window.mean_around(levels - window.every_day(own)), np.isnan(levels))
    return np.subtract(own, _daily_profile(window, around))


def _daily_profile(window: Window, values: Singles) -> Singles:
    return mean(window.days(values), mean(values[window.past]), weight=0.3)


def _from_neighbours(window: Window, anomaly: Singles) -> Singles:
    """From each neighbour now, and from their mean an hour either side, since air takes time to travel."""
    common = filled(window.mean_around(anomaly))
    lagged = [filled(delayed(common, lag), common) for lag in ((1,) if window.live else (1, -1))]
    stand_in = filled(anomaly, common)
    designs = (
        np.concatenate(
            [window.around(stand_in[:, row], row, 0), *(each[:, row].T[:, None] for each in lagged)], axis=1
        )
        for row in range(len(window.quantities))
    )
    return _regress(window, anomaly, designs)


def _from_mates(window: Window, unexplained: Singles, mates: Bools) -> Singles:
    """From what the neighbours leave unexplained in the site's other quantities."""
    known = np.ascontiguousarray(filled(unexplained).transpose(2, 1, 0))
    return _regress(window, unexplained, (known[:, rows] for rows in mates))


def _regress(window: Window, target: Singles, designs: Iterable[Singles]) -> Singles:
    """The fit of one ridge regression for each series. Each quantity has a design, as (site, input, time)."""

    def fresh(series: Singles) -> Singles:
        """Less what carries over from the hour before, so that a lasting error weighs little."""
        past = series[..., window.past]
        result = past[..., :-1] * -RESIDUALS.carry
        result += past[..., 1:]
        return result

    def fit(design: Singles, series: Singles) -> Singles:
        wanted = fresh(np.ascontiguousarray(series.T)[:, None])
        known = fresh(design)
        known *= present(wanted)
        gram = (known @ known.swapaxes(1, 2)).astype(np.float64)
        gram += np.eye(design.shape[1]) * (RESIDUALS.ridge * gram + 0.05)
        return np.linalg.solve(gram, known @ filled(wanted).swapaxes(1, 2)).astype(np.float32)

    fitted = np.empty_like(target)
    for row, design in enumerate(designs):
        weights = window.learn("weights", partial(fit, design, target[:, row]))
        fitted[:, row] = (weights.swapaxes(1, 2) @ design)[:, 0].T
    return fitted
