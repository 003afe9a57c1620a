"""Telling bad air from a bad sensor: a real change shows in other series at the same time."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.parameters import LOCAL
from airquilt.analysis.faults.runs import Runs
from airquilt.analysis.faults.scatter import Departures
from airquilt.analysis.faults.series import Singles, filled, mean
from airquilt.analysis.faults.window import Window
from airquilt.analysis.gaps import quantiles, spread_between
from airquilt.analysis.model import Bools, Ints


def lone_peaks(window: Window, departures: Departures) -> Bools:
    """Large excesses that a local source could cause, in hours when the neighbours keep to what is expected.

    The hidden Markov model misses those that come back each day, since it learns to expect them.
    """
    excess = departures.actual - departures.expected
    around = window.mean_around(np.abs(excess))
    least = np.maximum(
        np.maximum(LOCAL.peak_spreads, LOCAL.peak_share * departures.expected), LOCAL.peak_contrast * around
    )
    return np.asarray((excess > least) & window.has_local_sources[:, None])


def towering(window: Window, values: Singles, consensus: Singles) -> Finding:
    """Pollution far above that of all the closest sensors. Nothing is learned, so a new sensor is covered too."""
    quartiles = window.learn("quartiles around", lambda: quantiles(consensus[window.past], 0.25, 0.75))
    spread = np.fmax(spread_between(*quartiles), window.trait("slight"))
    pollutant = (
        window.has_local_sources[:, None] & (window.trait("skewed") > 0) & (window.trait("slight") > 0)
    )
    above = (
        pollutant
        & (values > LOCAL.tower_ratio * consensus)
        & (values > consensus + LOCAL.tower_spreads * spread)
    )
    hour, row, column = np.nonzero(above)
    closest = values[hour, row, window.nearest[: LOCAL.closest, row, column]]
    shared = (closest > (values + consensus)[hour, row, column] / 2) & (
        window.nearest[: LOCAL.closest, row, column] >= 0
    )
    above[hour, row, column] = ~shared.any(axis=0)
    return Finding(np.where(above, LOCAL.peak_odds, -CERTAIN), Kind.SPIKE)


def corroborated(window: Window, departures: Departures, doubted: Bools) -> tuple[Bools, Bools]:
    """The runs of `doubted` values that neighbours share, and those that they or the site's other quantities do."""
    excess = departures.actual - departures.expected
    runs = Runs(doubted, ~doubted & ~np.isnan(excess), live=window.live)
    own = runs.mean(excess[runs.cells])
    before = np.maximum(runs.first_hour - np.array(LOCAL.before_hours)[:, None], 0)

    def moves_too(row: Ints | int, column: Ints) -> Bools:
        moved = filled(excess[runs.hour, row, column] - mean(excess[before, row, column]))
        usual = filled(departures.size[runs.hour, row, column], 1)
        far = np.sign(own) * runs.mean(moved) > np.maximum(
            LOCAL.usual_sizes * runs.mean(usual), LOCAL.share * np.abs(own)
        )
        return np.asarray(far & (column >= 0))

    neighbours = window.nearest[: LOCAL.closest, runs.row, runs.column]
    vouched = LOCAL.neighbour_hours * np.sum([moves_too(runs.row, column) for column in neighbours], axis=0)
    by_neighbours, by_any = np.zeros_like(doubted), np.zeros_like(doubted)
    by_neighbours[runs.cells] = vouched >= runs.length
    by_mates = window.related * np.where(
        window.same_sensor, LOCAL.same_sensor_hours, LOCAL.other_sensor_hours
    )
    for mate in np.flatnonzero(window.related.any(axis=0)):
        vouched += by_mates[runs.row, mate] * (moves_too(int(mate), runs.column) & (own > 0))

    alone = neighbours[0] < 0  # Then nothing speaks against the other quantities, however long it lasts.
    by_any[runs.cells] = vouched >= np.where(alone, 1, runs.length)
    by_neighbours[runs.cells] |= by_any[runs.cells] & alone
    return by_neighbours, by_any
