"""Faults that show in the values themselves: impossible numbers and flat lines."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.runs import Runs
from airquilt.analysis.faults.series import (
    Singles,
    blanked,
    change,
    delayed,
    filled,
    mean,
    present,
    quantiles,
    sustained,
)
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools

# Surprise is minus the logarithm of a chance.
STUCK_SURPRISE = 14.0
FROZEN_SURPRISE = 20.0
RAREST_REPEAT = 0.1  # The least chance, since a healthy sensor may have a quiet spell.
LEVELS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)  # Quantiles that part levels; low values repeat the most.
COUNTED_REPEATS = 4  # Of each run, so that a stuck sensor cannot make repeats look usual.
INDOOR_WEIGHT = 0.1  # Thermostats and lamps hold values still.
FLOOR_VISITS = 3  # Fewer may be one fault that came back.
CEILING_MARGIN = 4  # Slight differences by which a sensor's ceiling lies above its lower quartile.

JITTER = 0.1  # The share of a usual change that counts as none.
ATTENUATION_RATIO = 4.0  # How many times as far the neighbours must move.
ATTENUATION_COST = 10.0


def impossible(window: Window) -> Finding:
    outside = (window.values < window.trait("lowest")) | (window.values > window.trait("highest"))
    return Finding(np.where(outside, CERTAIN, -CERTAIN), Kind.IMPOSSIBLE)


def flat_lines(window: Window, values: Singles) -> Finding:
    """Runs of one value that are too long for chance, in one channel or in all of a node's."""
    repeats = values == _previous(values)
    changes = ~repeats & ~np.isnan(values)
    shared = filled(window.mean_around(blanked(repeats, np.isnan(values))))
    chance = np.maximum(_chance_of_repeat(window, values, repeats, changes), shared)
    surprise = -np.log(chance) * (repeats & ~_at_rest(window, values))
    surprise[..., window.sites.indoor] *= INDOOR_WEIGHT

    stuck = _beyond(STUCK_SURPRISE, surprise, repeats, changes, live=window.live)
    kind = np.where(_at_ceiling(window, values), np.int8(Kind.SATURATED), np.int8(Kind.STUCK))
    return _frozen(window, surprise, repeats, changes).otherwise(Finding(stuck, kind))


def attenuated_signal(window: Window, values: Singles, consensus: Singles) -> Finding:
    """A channel that only jitters while its neighbours move."""
    own, theirs = (np.abs(change(each, 2)) for each in (values, consensus))
    least = JITTER * np.maximum(mean(theirs[window.past]), window.trait("slight")) + 1e-6
    evidence = np.log((theirs + least) / (ATTENUATION_RATIO * own + 2 * least)).clip(-3, 1)
    resting = (values <= 2 * window.trait("rests_below")) | (values >= window.trait("rests_above"))
    local = np.isinf(window.trait("apart"))  # A quiet or shaded place may change little.
    evidence[resting | local | _on_floor(window, values)] = -1
    return Finding(sustained(evidence, ATTENUATION_COST, live=window.live), Kind.STUCK)


def _frozen(window: Window, surprise: Singles, repeats: Bools, changes: Bools) -> Finding:
    """Two or more sensors repeat themselves, and nothing at the site changes."""
    moves = np.asarray(changes.any(axis=1, keepdims=True))
    still = (window.count_sensors(repeats)[:, None] >= 2) & ~moves
    odds = _beyond(FROZEN_SURPRISE, surprise.sum(axis=1, keepdims=True), still, moves, live=window.live)
    return Finding(odds, Kind.FROZEN)


def _beyond(limit: float, surprise: Singles, repeats: Bools, changes: Bools, *, live: bool) -> Singles:
    """By how much the surprise of each run of repeats passes `limit`."""
    runs = Runs(repeats, changes, live=live)
    odds = np.full(repeats.shape, -CERTAIN)
    odds[runs.cells] = runs.total(surprise[runs.cells]) - limit
    return odds


def _previous(values: Singles) -> Singles:
    """The last earlier value, across any gap."""
    previous = delayed(values)
    for hour in range(1, len(values)):
        np.copyto(previous[hour], previous[hour - 1], where=np.isnan(previous[hour]))
    return previous


def _chance_of_repeat(window: Window, values: Singles, repeats: Bools, changes: Bools) -> Singles:
    """How often a value that has just repeated does so again, by level: at other sites, or else in other runs."""
    runs = Runs(repeats, changes, live=True)
    hour, row, column = runs.cells
    following = np.minimum(hour + 1, len(values) - 1), row, column
    counted = (runs.length <= COUNTED_REPEATS) & (hour + 1 < len(values[window.past]))
    outcomes = np.array([changes[following], repeats[following]], np.float32) * counted
    in_run = np.array([*map(runs.total, outcomes)])
    chance = np.ones_like(values)
    for quantity in range(len(window.quantities)):
        edges = np.unique(quantiles(values[window.past, quantity].ravel(), *LEVELS))
        cells = row == quantity
        when, where = hour[cells], column[cells]
        level = np.searchsorted(edges, values[when, quantity, where])
        counts = np.zeros((2, len(edges) + 1, len(window.sites)))  # ([changed, repeated], level, site)
        np.add.at(counts.transpose(1, 2, 0), (level, where), outcomes[:, cells].T)
        own = np.where(window.nearest[0, quantity, where] >= 0, counts[:, level, where], in_run[:, cells])
        changed, repeated = counts.sum(axis=2)[:, level] - own
        rate = (repeated + 3 * RAREST_REPEAT) / (changed + repeated + 3)
        chance[when, quantity, where] = np.maximum(rate, RAREST_REPEAT)
    return chance


def _at_rest(window: Window, values: Singles) -> Bools:
    """Darkness, calm, clean air and fog, unless most neighbours are far from it."""
    low, high, slight = (window.trait(name) for name in ("rests_below", "rests_above", "slight"))
    near_rest = (values <= 3 * low) | (values >= high - 4 * slight)
    outvoted = window.sum_around(present(values) * (1 - 2 * near_rest.astype(np.float32))) > 0
    return np.asarray((((values <= low) | (values >= high)) & ~outvoted) | _on_floor(window, values))


def _on_floor(window: Window, values: Singles) -> Bools:
    """A lowest value that the channel keeps coming back to, such as the least sound that it can hear."""
    (floor,) = quantiles(values[window.past], 0.01)
    there = (values <= floor + window.trait("slight") / 4) & np.isinf(window.trait("rests_below"))
    arrivals = there[1:] & ~there[:-1] & ~np.isnan(values[:-1])
    return np.asarray(there & (arrivals[window.past][:-1].sum(axis=0) >= FLOOR_VISITS))


def _at_ceiling(window: Window, values: Singles) -> Bools:
    """The top of a sensor's range: full humidity, or a high value that the channel has not passed."""
    low, top = quantiles(values[window.past], 0.25, 1)
    high = top > low + CEILING_MARGIN * window.trait("slight")
    return np.asarray((values >= window.trait("rests_above")) | ((values >= top) & high))
