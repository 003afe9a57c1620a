"""The states that a channel can be in, and the chances of moving between them.

A *shifted* state reads `gain * truth + offset`. A *scattered* state adds noise of its own. The last state is
the *gusty* one: a healthy sensor in restless air. Offsets and noise are in spreads, and chances are per hour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.series import Singles

OFFSET_ONSET = 1e-5
DRIFT_ONSET = 5e-6
GAIN_ONSET = 5e-4
RECOVERY = 0.03
PLAIN_OFFSET = 1.2  # Smaller offsets are mostly a stage of a drift, and seldom begin or end at once.
DRIFT_SPREADS_PER_HOUR = 0.04
RETREAT = 0.1  # How often a drift turns back, against going on.
TOLL = 0.1  # What a shift must earn each hour, so that the air's slow wander never adds up to a fault.
GAIN_WIDENING = (0.07, 0.35)  # Powers of a low and a high gain by which it widens the departures.


class Scattered(NamedTuple):
    noise: float
    onset: float
    recovery: float


SCATTERED = (
    Scattered(0.7, 5e-6, 0.07),
    Scattered(1.6, 5e-6, 0.07),
    Scattered(4.0, 3e-5, 1.0),  # Spikes.
    Scattered(15.0, 1e-5, 1.0),
    Scattered(20.0, 1e-8, 0.05),  # Anything wilder than the other states allow.
)
GUST_WIDENING, GUST_ONSET, GUST_END = 2.5, 1e-3, 0.3


class States(NamedTuple):
    shifts: Singles  # (shifted state, 3): what turns [actual, expected, 1] into a healthy departure.
    onset: Singles  # (state,): from health.
    recovery: Singles  # (state,): to health.
    moves: Singles  # (to state, from state)


def build_states(offsets: Sequence[float], gains: Sequence[float]) -> States:
    """Each offset, smallest first, is tried up and down, and so is each gain."""
    sizes, factors = np.array(offsets), np.r_[gains, np.reciprocal(gains)]
    offset = np.r_[sizes, -sizes, np.zeros_like(factors)]
    gain = np.r_[np.ones(2 * len(sizes)), factors]
    widening = np.maximum(gain ** -GAIN_WIDENING[0], gain ** GAIN_WIDENING[1])
    shifts = np.c_[np.ones_like(gain), -gain, -offset] / widening[:, None]

    plainness = np.minimum(sizes / PLAIN_OFFSET, 1)
    begins, ends = OFFSET_ONSET * plainness**3, RECOVERY * plainness**4
    begins[0] += DRIFT_ONSET
    each_gain = np.ones_like(factors)
    _, noise_begins, noise_ends = np.transpose(SCATTERED)
    onset = np.r_[begins, begins, each_gain * GAIN_ONSET / len(factors), noise_begins, GUST_ONSET]
    recovery = np.r_[ends, ends, each_gain * RECOVERY, noise_ends, GUST_END]

    moves = np.diag(1 - recovery)
    for ladder in (slice(len(sizes)), slice(len(sizes), 2 * len(sizes))):
        moves[ladder, ladder] += _drift(sizes)
    moves[: len(shifts)] *= (1 - TOLL) / widening[:, None]
    onset[: len(shifts)] /= widening
    return States(*(each.astype(np.float32) for each in (shifts, onset, recovery, moves)))


def _drift(sizes: Singles) -> Singles:
    """(to rung, from rung): the chances of moving along a ladder of offsets. Each column sums to 0."""
    up = np.minimum(DRIFT_SPREADS_PER_HOUR / np.diff(sizes), 0.5)
    moves = np.diag(up, -1) + np.diag(RETREAT * up, 1)
    return np.asarray(moves - np.diag(moves.sum(axis=0)))


# Offsets up to 6 and 10 spreads.
ROUGH = build_states([0.6 * 1.8**rung for rung in range(5)], [2.5])
FINE = build_states([0.35 * 1.45**rung for rung in range(10)], [1.8, 2.6, 4.0])
