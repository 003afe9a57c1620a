"""Faults that show in the values themselves: impossible numbers and flat lines."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.series import Singles, blanked, delayed, filled, last_marked, quantiles
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools

FLAT_COST = 14.0
LEVELS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
RAREST_REPEAT = 0.1


def impossible(window: Window) -> Finding:
    outside = (window.values < window.trait("lowest")) | (window.values > window.trait("highest"))
    return Finding(np.where(outside, CERTAIN, -CERTAIN), Kind.IMPOSSIBLE)


def flat_lines(window: Window, values: Singles) -> Finding:
    """Runs of one value that are too long for chance."""
    present = ~np.isnan(values)
    repeats = values == delayed(np.take_along_axis(values, last_marked(present), axis=0))
    changes = present & ~repeats
    with_neighbours = filled(window.mean_around(blanked(repeats.astype(np.float32), ~present)))
    chance = np.maximum(_chance_of_repeat(window, values, repeats, changes), with_neighbours)
    surprise = -np.log(chance) * (repeats & ~_at_rest(window, values))
    odds = _over_run(surprise, changes, live=window.live) - FLAT_COST
    return Finding(np.where(repeats, odds.clip(max=CERTAIN), -CERTAIN), Kind.STUCK)


def _over_run(terms: Singles, starts: Bools, *, live: bool) -> Singles:
    total = terms.cumsum(axis=0)
    so_far = total - np.maximum.accumulate(total * starts, axis=0)
    if live:
        return so_far
    at_end = np.minimum.accumulate(np.where(starts, total, total[-1])[::-1], axis=0)[::-1]
    return so_far + at_end - total


def _chance_of_repeat(window: Window, values: Singles, repeats: Bools, changes: Bools) -> Singles:
    """How often a value that has just repeated does so again, by quantity and level."""
    length = _over_run(repeats.astype(np.float32), changes, live=True)
    tried = (delayed(length) >= 1) & (delayed(length) <= 4) & ~np.isnan(values)
    chance = np.empty_like(values)
    for row in range(values.shape[1]):
        edges = np.unique(quantiles(values[window.past, row].ravel(), *LEVELS))
        level = sum((values[:, row] > edge for edge in edges), np.zeros(chance[:, row].shape, np.int8))
        trials = tried[window.past, row]
        levels, again = level[window.past][trials], repeats[window.past, row][trials]
        rate = (np.bincount(levels, again, len(edges) + 1) + 0.3) / (
            np.bincount(levels, None, len(edges) + 1) + 3
        )
        chance[:, row] = rate[level]
    return np.maximum(chance, RAREST_REPEAT)


def _at_rest(window: Window, values: Singles) -> Bools:
    """Darkness, calm, clean air and fog, unless the neighbours are far from it."""
    low, high, slight = (window.trait(name) for name in ("rests_below", "rests_above", "slight"))
    around = window.mean_around(values)
    return ((values <= low) & ~(around > 3 * low)) | ((values >= high) & ~(around < high - 4 * slight))
