"""How far a healthy sensor may stray from its prediction, hour by hour."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.faults.parameters import RESIDUALS
from airquilt.analysis.faults.prediction import Scale
from airquilt.analysis.faults.series import Singles, blanked, change, delayed, filled, mean, present
from airquilt.analysis.faults.window import Window
from airquilt.analysis.gaps import median
from airquilt.analysis.model import Bools


class Departures(NamedTuple):
    """Each is (time, quantity, site), in spreads; `actual` and `expected` start at the series' floor."""

    actual: Singles
    expected: Singles
    size: Singles  # The usual size of the departure at this level and time of day.
    memory: Singles  # The share of the last hour's departure that carries over.
    step: Singles  # The usual size, in these conditions, of what does not carry over.
    reach: Singles  # The same, for the whole departure.


def departures(
    window: Window, scale: Scale, actual: Singles, expected: Singles, suspect: Bools
) -> Departures:
    """Model `actual` minus `expected` as a first-order autoregression whose scatter follows conditions."""
    size = _usual_size(window, scale, actual, expected, suspect)
    departure = (actual - expected) / size
    memory, hours_known = window.learn("memory", lambda: _memory(blanked(departure, suspect)[window.past]))

    jump = np.abs(departure - memory * delayed(departure))
    middle = window.learn("usual jump", lambda: median(blanked(jump, suspect)[window.past]))
    usual_jump = RESIDUALS.mean_to_median * filled(middle, 1) + 0.01
    calm_step = size * usual_jump
    volatility = _volatility(window, jump / usual_jump, np.abs(change(expected)) / calm_step, suspect)
    volatility *= 1 + RESIDUALS.novice_hours / (hours_known + 1)
    least = np.maximum(
        RESIDUALS.least_spreads, RESIDUALS.least_slights * window.trait("slight") / scale.spread
    )
    step = np.sqrt(np.square(calm_step * volatility) + np.square(least))
    reach = step / np.sqrt(1 - memory**2)

    after_gap = np.isnan(jump)
    # As the usual size shrinks, at dusk for instance, so does what carries over.
    carried = filled(blanked(memory * np.minimum(size / delayed(size), 1.1), after_gap))
    return Departures(actual, expected, size, carried, filled(blanked(step, after_gap), reach), reach)


def _memory(sound: Singles) -> tuple[Singles, Singles]:
    """The share of a departure that carries over, and from how many hours that is known."""
    sound = sound.clip(-RESIDUALS.cap, RESIDUALS.cap)
    memory = mean(sound[1:] * sound[:-1]) / (mean(sound * sound) + 1e-6)
    return memory.clip(*RESIDUALS.memory), present(sound).sum(axis=0)


def _usual_size(window: Window, scale: Scale, actual: Singles, expected: Singles, suspect: Bools) -> Singles:
    """It grows with the level, for skewed quantities, and differs by series and time of day."""
    # With no neighbour to announce a smog, the series' own last value must.
    level = np.fmax(expected, blanked(delayed(actual), ~window.alone))
    size = np.sqrt(1 + np.square(level / scale.knee))

    def by_hour() -> Singles:
        off = np.abs(blanked(actual - expected, suspect)) / size
        usual = filled(median(off[window.past]), 1) + 0.005
        days = window.days(np.minimum(off / usual, RESIDUALS.cap))
        return np.asarray(usual * mean(days, RESIDUALS.mean_to_median, RESIDUALS.prior_days))

    size *= window.every_day(window.learn("usual size", by_hour))
    return np.asarray(size)


def _volatility(window: Window, jump: Singles, pace: Singles, suspect: Bools) -> Singles:
    """The jump to expect, from how much all else is jumping. This is why fireworks blame no sensor.

    `jump` and `pace`, the prediction's own change, are in usual jumps.
    """
    jump = np.minimum(jump, 3 * RESIDUALS.cap)
    around, mates = _mean_of_neighbours(window, jump), _mean_of_mates(window, jump)
    signs = [
        np.ones_like(jump),
        filled(pace, 1),
        around,
        window.smoothed(around, 5),
        mates,
        window.smoothed(mates, 5),
        filled(delayed(jump, 24), 1),  # The sun reaches a sensor at the same time each day.
    ]
    target = blanked(jump, suspect)
    weight = present(target) / (1 + around + mates)
    volatility = np.empty_like(jump)
    for row in range(jump.shape[1]):
        design = np.stack([sign[:, row] for sign in signs])
        past = design[:, window.past], filled(target[window.past, row]), weight[window.past, row]
        shares = window.learn("volatility", partial(_blend, *past))
        volatility[:, row] = np.tensordot(shares, design, 1)
    return volatility


def _mean_of_neighbours(window: Window, values: Singles) -> Singles:
    """A gap counts as 1."""
    there = (window.nearest >= 0).sum(axis=0, dtype=np.float32)
    return np.asarray(1 + window.sum_around(filled(values - 1)) / np.maximum(there, 1))


def _mean_of_mates(window: Window, values: Singles) -> Singles:
    """The mean over the site's other sensors; 1 if it has none."""
    others = (~window.same_sensor).astype(np.float32)
    total, count = others @ filled(values), others @ present(values)
    return (total + 0.1) / (count + 0.1)


def _blend(signs: Singles, target: Singles, weight: Singles) -> Singles:
    """Shares, none negative, of (sign, time, site) that best give `target`. Equal ones if there is no data."""
    sample = (signs * weight).reshape(len(signs), -1)
    gram = (sample @ sample.T).astype(np.float64)
    root = np.linalg.cholesky(gram + np.diag(1 + 1e-3 * np.diag(gram)))
    moments = sample @ (target * weight).ravel() + 1 / len(signs)
    return scipy.optimize.nnls(root.T, np.linalg.solve(root, moments))[0].astype(np.float32)
