"""Faults that show in the values themselves: impossible numbers and flat lines."""

from functools import partial

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.parameters import FLAT
from airquilt.analysis.faults.runs import Runs
from airquilt.analysis.faults.series import (
    Singles,
    blanked,
    change,
    delayed,
    filled,
    mean,
    present,
    sustained,
)
from airquilt.analysis.faults.window import Window
from airquilt.analysis.gaps import quantiles
from airquilt.analysis.model import Bools


def impossible(window: Window) -> Finding:
    outside = (window.values < window.trait("lowest")) | (window.values > window.trait("highest"))
    return Finding(np.where(outside, CERTAIN, -CERTAIN), Kind.IMPOSSIBLE)


def flat_lines(window: Window, values: Singles) -> Finding:
    """Runs of one value that are too long for chance, in one series or in all of a node's."""
    repeats = values == _previous(values)
    changes = ~repeats & ~np.isnan(values)
    shared = filled(window.mean_around(blanked(repeats, np.isnan(values))))
    chance = np.maximum(_chance_of_repeat(window, values, repeats, changes), shared)
    surprise = -np.log(chance) * (repeats & ~_at_rest(window, values))
    surprise[..., window.sites.indoor] *= FLAT.indoor_weight

    stuck = _beyond(FLAT.stuck_surprise, surprise, repeats, changes, live=window.live)
    kind = np.where(_at_ceiling(window, values), np.int8(Kind.SATURATED), np.int8(Kind.STUCK))
    return _frozen(window, surprise, repeats, changes).otherwise(Finding(stuck, kind))


def attenuated_signal(window: Window, values: Singles, consensus: Singles) -> Finding:
    """A series that only jitters while its neighbours move."""
    own, theirs = (np.abs(change(each, 2)) for each in (values, consensus))
    usual = window.learn("usual change", lambda: mean(theirs[window.past]))
    least = FLAT.jitter * np.maximum(usual, window.trait("slight")) + 1e-6
    evidence = np.log((theirs + least) / (FLAT.attenuation_ratio * own + 2 * least)).clip(-3, 1)
    resting = (values <= 2 * window.trait("rests_below")) | (values >= window.trait("rests_above"))
    local = np.isinf(window.trait("apart"))  # A quiet or shaded place may change little.
    evidence[resting | local | _on_floor(window, values)] = -1
    return Finding(sustained(evidence, FLAT.attenuation_cost, live=window.live), Kind.STUCK)


def _frozen(window: Window, surprise: Singles, repeats: Bools, changes: Bools) -> Finding:
    """Two or more sensors repeat themselves, and nothing at the site changes."""
    moves = np.asarray(changes.any(axis=1, keepdims=True))
    still = (window.count_sensors(repeats)[:, None] >= 2) & ~moves
    odds = _beyond(FLAT.frozen_surprise, surprise.sum(axis=1, keepdims=True), still, moves, live=window.live)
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
    counted = (runs.length <= FLAT.counted_repeats) & (hour + 1 < len(values[window.past]))
    outcomes = np.array([changes[following], repeats[following]], np.float32) * counted
    in_run = np.array([*map(runs.total, outcomes)])

    def tally(quantity: int) -> tuple[Singles, Singles]:
        """The levels' edges, and counts as ([changed, repeated], level, site)."""
        edges = np.unique(quantiles(values[window.past, quantity].ravel(), *FLAT.level_quantiles))
        cells, counts = row == quantity, np.zeros((2, len(edges) + 1, len(window.sites)))
        level = np.searchsorted(edges, values[hour[cells], quantity, column[cells]])
        np.add.at(counts.transpose(1, 2, 0), (level, column[cells]), outcomes[:, cells].T)
        return edges, counts

    chance = np.ones_like(values)
    for quantity in range(len(window.quantities)):
        edges, counts = window.learn("repeats", partial(tally, quantity))
        cells = row == quantity
        when, where = hour[cells], column[cells]
        level = np.searchsorted(edges, values[when, quantity, where])
        own = np.where(window.nearest[0, quantity, where] >= 0, counts[:, level, where], in_run[:, cells])
        changed, repeated = np.maximum(counts.sum(axis=2)[:, level] - own, 0)
        rate = (repeated + 3 * FLAT.rarest_repeat) / (changed + repeated + 3)
        chance[when, quantity, where] = np.maximum(rate, FLAT.rarest_repeat)
    return chance


def _at_rest(window: Window, values: Singles) -> Bools:
    """Darkness, calm, clean air and fog, unless most neighbours are far from it."""
    low, high, slight = (window.trait(name) for name in ("rests_below", "rests_above", "slight"))
    near_rest = (values <= 3 * low) | (values >= high - 4 * slight)
    outvoted = window.sum_around(present(values) * (1 - 2 * near_rest.astype(np.float32))) > 0
    return np.asarray((((values <= low) | (values >= high)) & ~outvoted) | _on_floor(window, values))


def _on_floor(window: Window, values: Singles) -> Bools:
    """A lowest value that the series keeps coming back to, such as the least sound that it can hear."""
    (floor,) = window.learn("floor", lambda: quantiles(values[window.past], 0.01))
    there = (values <= floor + window.trait("slight") / 4) & np.isinf(window.trait("rests_below"))
    arrivals = there[1:] & ~there[:-1] & ~np.isnan(values[:-1])
    visits = window.learn("floor visits", lambda: arrivals[window.past][:-1].sum(axis=0))
    return np.asarray(there & (visits >= FLAT.floor_visits))


def _at_ceiling(window: Window, values: Singles) -> Bools:
    """The top of a sensor's range: full humidity, or a high value that the series has not passed."""
    low, top = window.learn("ceiling", lambda: quantiles(values[window.past], 0.25, 1))
    top = np.fmax(top, np.fmax.reduce(values[window.past], initial=np.nan))
    high = top > low + FLAT.ceiling_slights * window.trait("slight")
    return np.asarray((values >= window.trait("rests_above")) | ((values >= top) & high))
