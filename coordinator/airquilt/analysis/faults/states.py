"""The states that a series can be in, and the chances of moving between them.

A *shifted* state reads `gain * truth + offset`. A *scattered* state adds noise of its own. The last state is
the *gusty* one: a healthy sensor in restless air. Offsets and noise are in spreads, and chances are per hour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.parameters import HMM
from airquilt.analysis.faults.series import Singles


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
    widening = np.maximum(gain ** -HMM.gain_widening[0], gain ** HMM.gain_widening[1])
    shifts = np.c_[np.ones_like(gain), -gain, -offset] / widening[:, None]

    begins, ends = np.full_like(sizes, HMM.offset_onset), np.full_like(sizes, HMM.recovery)
    begins[0] += HMM.drift_onset
    each_gain = np.ones_like(factors)
    _, noise_begins, noise_ends = np.transpose(SCATTERED)
    onset = np.r_[begins, begins, each_gain * HMM.gain_onset / len(factors), noise_begins, HMM.gust_onset]
    recovery = np.r_[ends, ends, each_gain * HMM.recovery, noise_ends, HMM.gust_end]

    moves = np.diag(1 - recovery)
    for ladder in (slice(len(sizes)), slice(len(sizes), 2 * len(sizes))):
        moves[ladder, ladder] += _drift(sizes)
    moves[: len(shifts)] *= (1 - HMM.toll) / widening[:, None]
    onset[: len(shifts)] /= widening
    return States(*(each.astype(np.float32) for each in (shifts, onset, recovery, moves)))


def _drift(sizes: Singles) -> Singles:
    """(to rung, from rung): the chances of moving along a ladder of offsets. Each column sums to 0."""
    up = np.minimum(HMM.drift_rate / np.diff(sizes), 0.5)
    moves = np.diag(up, -1)
    return np.asarray(moves - np.diag(moves.sum(axis=0)))


# Offsets up to 6 and 10 spreads.
ROUGH = build_states([0.6 * 1.8**rung for rung in range(5)], [2.5])
FINE = build_states([0.35 * 1.45**rung for rung in range(10)], [1.8, 2.6, 4.0])
