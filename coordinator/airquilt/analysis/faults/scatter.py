"""How far a healthy sensor may stray from its prediction, hour by hour."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from airquilt.analysis.faults.prediction import Scale
from airquilt.analysis.faults.series import Singles, blanked, delayed, filled, mean, median
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools

CAP = 6.0
MEMORY = (0.6, 0.95)
LEAST = 0.03
OWN = 1
DAILY = 8


class Departures(NamedTuple):
    """Each is (time, quantity, site). Sizes are in spreads, and levels start at the channel's floor."""

    actual: Singles
    expected: Singles
    memory: Singles  # The share of the last hour's departure that carries over.
    step: Singles  # The usual size of what does not carry over.
    reach: Singles  # The usual size of the whole departure.


def departures(
    window: Window, scale: Scale, values: Singles, expected: Singles, suspect: Bools
) -> Departures:
    actual, expected = scale.reduce(values), scale.reduce(expected)
    past = window.past
    size = np.hypot(1, expected / scale.knee)
    off = np.abs(blanked(actual - expected, suspect))
    size *= filled(median(off[past] / size[past]), 1) + 0.005
    size *= window.daily(np.minimum(off / size, CAP), 1.3, DAILY)
    departure = (actual - expected) / size
    clean = blanked(departure, suspect)[past].clip(-CAP, CAP)
    memory = (mean(clean[1:] * clean[:-1]) / (mean(clean * clean) + 1e-6)).clip(*MEMORY)
    jump = np.abs(departure - memory * delayed(departure))
    usual_jump = filled(median(blanked(jump, suspect)[past]), 1) * 1.3 + 0.01
    jump = jump / usual_jump
    unrest = _unrest(
        window, jump, np.abs(departure), np.abs(expected - delayed(expected)) / size / usual_jump, suspect
    )
    step = np.hypot(size * usual_jump * unrest, LEAST)
    reach = step / np.sqrt(1 - memory**2)
    carried = memory * np.minimum(size / delayed(size), 1.1)
    follows = ~np.isnan(delayed(departure))
    return Departures(actual, expected, np.where(follows, carried, 0), np.where(follows, step, reach), reach)


def _mates(values: Singles) -> Singles:
    present = (~np.isnan(values)).astype(np.float32)
    values = filled(values)
    return (values.sum(1, keepdims=True) - values + 0.1) / (present.sum(1, keepdims=True) - present + 0.1)


def _unrest(window: Window, jump: Singles, off: Singles, change: Singles, suspect: Bools) -> Singles:
    capped = np.minimum(jump, 3 * CAP)
    around, mates = filled(window.mean_around(capped), 1), _mates(capped)
    signs = [
        np.ones_like(jump),
        around,
        window.smoothed(around, 5),
        filled(window.mean_around(capped, 3), around),
        mates,
        window.smoothed(mates, 5),
        filled(change, 1),
    ]
    if OWN:
        own = np.minimum(jump, 3)
        before = delayed(smoothed_(own, 12))
        signs.append(filled(before, 1))
        if not window.live:
            signs.append(filled(delayed(before, -13), 1))
    unrest = np.empty_like(jump)
    target = blanked(capped, suspect)[window.past]
    for row in range(jump.shape[1]):
        design = np.stack([sign[:, row] for sign in signs])
        known = ~np.isnan(target[:, row])
        weight = known / (1 + around[window.past, row] + mates[window.past, row])
        sample = (design[:, window.past] * weight).reshape(len(signs), -1)
        gram = (sample @ sample.T).astype(float) + np.eye(len(signs))
        moment = sample @ (filled(target[:, row]) * weight).ravel() + 1 / len(signs)
        root = np.linalg.cholesky(gram + 1e-4 * np.diag(np.diag(gram)))
        weights, _ = nnls(root.T, np.linalg.solve(root, moment))
        unrest[:, row] = np.tensordot(weights.astype(np.float32), design, 1)
    return unrest


def smoothed_(values: Singles, hours: int) -> Singles:
    from airquilt.analysis.faults.series import smoothed

    return smoothed(values, hours, live=True)
