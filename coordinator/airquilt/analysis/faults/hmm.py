"""A hidden Markov model adds up the evidence over time, by its forward and backward passes.

Departures have Student's t distribution. Likelihoods belong to moves and not to states, because an hour is
judged against the one before: a fault shows most plainly in the jumps with which it begins and ends.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN
from airquilt.analysis.faults.parameters import HMM
from airquilt.analysis.faults.scatter import Departures
from airquilt.analysis.faults.series import Singles, delayed, filled, sustained
from airquilt.analysis.faults.states import SCATTERED, States
from airquilt.analysis.model import Bools, Ints

DEGREES = 7  # Of freedom. With 7, the density takes two squarings and no logarithm.
UNSEEN = 1e6  # The width given to a gap, which then fits every state.
TINY = 1e-15  # Keeps every state within reach, and products clear of slow subnormal numbers.
LEAST_FIT = 1e-20
BATCH = 200  # Series at once: few enough that an hour's work stays in the processor's cache.


class _Hours(NamedTuple):
    """Each is (time, series), in spreads, with no gaps."""

    actual: Singles
    expected: Singles
    last_actual: Singles
    last_expected: Singles
    memory: Singles
    step: Singles  # As a width of Student's t.
    reach: Singles

    @classmethod
    def of(cls, departures: Departures) -> "_Hours":
        now = [filled(departures.actual), filled(departures.expected)]
        last = [filled(delayed(each)) for each in now]
        gap = np.isnan(departures.actual)
        widths = [
            np.where(gap, UNSEEN, each * HMM.variance_inflation * DEGREES**0.5)
            for each in (departures.step, departures.reach)
        ]
        return cls(*(each.reshape(len(each), -1) for each in (*now, *last, departures.memory, *widths)))

    @property
    def jump(self) -> Singles:
        """What is new in a healthy sensor's departure, in steps."""
        carried = self.memory * (self.last_actual - self.last_expected)
        return (self.actual - self.expected - carried) / self.step


def weigh(departures: Departures, states: States, *, live: bool) -> Singles:
    """The log odds of a fault, as (time, quantity, site). With `live`, only the forward pass is made.

    Most hours are plainly healthy. Only the stretches around the others go through the model, end to end.
    """
    hours = _Hours.of(departures)
    screen_score = sustained(
        (DEGREES + 1) / 2 * np.log(1 + hours.jump**2) - HMM.screen_misfit, HMM.screen_cost, live=True
    )
    screened_in = screen_score > 0
    after = _within(screened_in, HMM.hours_after)
    weighed = after | _within(screened_in[::-1], HMM.hours_before)[::-1]
    quiet_odds = screen_score + HMM.screened_odds

    odds = quiet_odds.copy()
    for cells in _batches(weighed):
        likelihoods = _Likelihoods(_Hours(*(each[cells] for each in hours)), states, spare=~weighed[cells])
        healthy, unwell = _forward(likelihoods, states)
        if not live:
            _backward(likelihoods, states, healthy, unwell)
        odds[cells] = np.log(unwell[:, :-1].sum(axis=1)) - np.log(healthy + unwell[:, -1])
    odds = np.where(after if live else weighed, odds, quiet_odds).reshape(departures.actual.shape)
    return np.where(np.isnan(departures.actual), -CERTAIN, odds)


def _within(marked: Bools, hours: int) -> Bools:
    """Whether an hour is marked, or comes at most `hours` after one that is."""
    count = marked.cumsum(axis=0, dtype=np.int16)
    count[hours + 1 :] -= count[: -hours - 1].copy()
    return count > 0


def _batches(marked: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Indices into (time, series) that put each series' marked hours first. Like lengths go together."""
    lengths = marked.sum(axis=0)
    series = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    for start in range(0, len(series), BATCH):
        batch = series[start : start + BATCH]
        yield np.argsort(~marked[:, batch], axis=0, kind="stable")[: lengths[batch[0]]], batch


def _density(deviations: Singles) -> Singles:
    """Student's t in place, up to a constant, of deviations already divided by the root of DEGREES."""
    deviations *= deviations
    deviations += 1
    np.divide(1, deviations, out=deviations)
    deviations *= deviations
    deviations *= deviations
    return deviations


class _Likelihoods:
    """How well each move explains each hour. `spare` hours only fill up a batch, and fit any state."""

    def __init__(self, hours: _Hours, states: States, spare: Bools) -> None:
        step, reach = np.where(spare, UNSEEN, [hours.step, hours.reach])
        hours, memory = hours._replace(step=step), hours.memory
        now = [hours.actual, hours.expected, np.ones_like(step)]
        carried = [memory * hours.last_actual, memory * hours.last_expected, memory]
        self._terms = np.stack(now + carried, axis=1) / step[:, None]

        unshifted, shifts = np.array([1, -1, 0]), states.shifts
        moves = [(shifts, shifts), (unshifted, shifts), (shifts, unshifted)]  # Staying, beginning, ending.
        self._weights = np.zeros((3, len(states.onset), 6), np.float32)
        self._shifted = len(shifts)
        for weights, (before, after) in zip(self._weights[:, : len(shifts)], moves, strict=True):
            weights[:, :3], weights[:, 3:] = after, -before

        def fit(deviation: Singles, width: Singles) -> Singles:
            return np.asarray(_density(deviation / width) * (step / width) ** HMM.width_power)

        departure = hours.actual - hours.expected
        noisy = [fit(departure, np.sqrt(reach**2 + DEGREES * state.noise**2)) for state in SCATTERED]
        gusty = _density(hours.jump / HMM.gust_widening) / HMM.gust_widening**HMM.width_power
        self.healthy = _density(hours.jump) + LEAST_FIT
        self._during = np.stack([*noisy, gusty], axis=1)
        self._after_noise = fit(departure, reach)

    def of_moves(self, hour: int) -> Singles:
        """([staying, beginning, ending], state, series)."""
        fits = _density(self._weights @ self._terms[hour])
        fits[:2, self._shifted :] = self._during[hour]
        fits[2, self._shifted : -1] = self._after_noise[hour]
        fits[2, -1] = self.healthy[hour]
        return fits


def _rescale(healthy: Singles, unwell: Singles) -> None:
    share = 1 / (healthy + unwell.sum(axis=0))
    for chances in (healthy, unwell):
        chances *= share
        chances += TINY


def _forward(likelihoods: _Likelihoods, states: States) -> tuple[Singles, Singles]:
    """Chances given the hours so far: of health, (time, series), and of the rest, (time, state, series)."""
    hours, series = likelihoods.healthy.shape
    healthy = np.ones((hours + 1, series), np.float32)
    unwell = np.zeros((hours + 1, len(states.onset), series), np.float32)
    for hour in range(hours):
        staying, beginning, ending = likelihoods.of_moves(hour)
        was_healthy, was_unwell = healthy[hour], unwell[hour]
        healthy[hour + 1] = was_healthy * likelihoods.healthy[hour] + states.recovery @ (was_unwell * ending)
        unwell[hour + 1] = (
            states.moves @ (was_unwell * staying) + states.onset[:, None] * was_healthy * beginning
        )
        _rescale(healthy[hour + 1], unwell[hour + 1])
    return healthy[1:], unwell[1:]


def _backward(likelihoods: _Likelihoods, states: States, healthy: Singles, unwell: Singles) -> None:
    """Weigh the forward chances, in place, by how well each state explains the later hours."""
    if_healthy, if_unwell = np.ones_like(healthy[0]), np.ones_like(unwell[0])
    for hour in range(len(healthy) - 1, 0, -1):
        staying, beginning, ending = likelihoods.of_moves(hour)
        if_healthy, if_unwell = (
            if_healthy * likelihoods.healthy[hour] + states.onset @ (if_unwell * beginning),
            states.moves.T @ if_unwell * staying + states.recovery[:, None] * if_healthy * ending,
        )
        _rescale(if_healthy, if_unwell)
        healthy[hour - 1] *= if_healthy
        unwell[hour - 1] *= if_unwell
