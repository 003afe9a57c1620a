"""Telling bad air from a bad sensor: a real change shows in other channels at the same time."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.runs import Runs
from airquilt.analysis.faults.scatter import Departures
from airquilt.analysis.faults.series import Singles, filled, mean, quantiles
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools

# For how many hours each witness can vouch. Two faults may begin together, but a local plume soon passes.
SAME_SENSOR_HOURS = 12
NEIGHBOUR_HOURS = 24
OTHER_SENSOR_HOURS = 72

PEAK_SPREADS, PEAK_SHARE, PEAK_CONTRAST = 4.0, 0.7, 8.0  # Against its spread, its level and its neighbours.

TOWER_RATIO, TOWER_SPREADS = 4.0, 6.0  # Against the neighbours' median, and its spread.
LOCAL = np.float32(
    0.1
)  # The log odds of a large peak that no neighbour shares: it is marked, but ranked last.

CLOSEST = 5
BEFORE_HOURS = (3, 4, 5, 6)  # Before the run, and before a plume's gradual start.
USUAL_SIZES = 4.5  # How far a witness must move, for itself,
SHARE = 0.2  # and against the channel that it vouches for.


def lone_peaks(window: Window, departures: Departures) -> Bools:
    """Large excesses that a local source could cause, in hours when the neighbours keep to what is expected.

    Weighing over time misses those that come back each day, since it learns to expect them.
    """
    excess = departures.actual - departures.expected
    around = window.mean_around(np.abs(excess))
    least = np.maximum(np.maximum(PEAK_SPREADS, PEAK_SHARE * departures.expected), PEAK_CONTRAST * around)
    return np.asarray((excess > least) & window.has_local_sources[:, None])


def towering(window: Window, values: Singles, consensus: Singles) -> Finding:
    """Pollution far above that of all the closest sensors. Nothing is learned, so a new sensor is covered too."""
    low, high = quantiles(consensus[window.past], 0.25, 0.75)
    spread = np.fmax((high - low) / 1.349, window.trait("slight"))
    pollutant = (
        window.has_local_sources[:, None] & (window.trait("skewed") > 0) & (window.trait("slight") > 0)
    )
    above = pollutant & (values > TOWER_RATIO * consensus) & (values > consensus + TOWER_SPREADS * spread)
    hour, row, column = np.nonzero(above)
    closest = values[hour, row, window.nearest[:CLOSEST, row, column]]
    shared = (closest > (values + consensus)[hour, row, column] / 2) & (
        window.nearest[:CLOSEST, row, column] >= 0
    )
    above[hour, row, column] = ~shared.any(axis=0)
    return Finding(np.where(above, LOCAL, -CERTAIN), Kind.SPIKE)


def corroborated(window: Window, departures: Departures, doubted: Bools) -> tuple[Bools, Bools]:
    """The runs of `doubted` values that neighbours share, and those that they or the site's other quantities do."""
    excess = departures.actual - departures.expected
    runs = Runs(doubted, ~doubted & ~np.isnan(excess), live=window.live)
    own = runs.mean(excess[runs.cells])
    before = np.maximum(runs.first_hour - np.array(BEFORE_HOURS)[:, None], 0)

    def moves_too(row: Singles | int, column: Singles) -> Bools:
        moved = filled(excess[runs.hour, row, column] - mean(excess[before, row, column]))
        usual = filled(departures.size[runs.hour, row, column], 1)
        far = np.sign(own) * runs.mean(moved) > np.maximum(
            USUAL_SIZES * runs.mean(usual), SHARE * np.abs(own)
        )
        return np.asarray(far & (column >= 0))

    neighbours = window.nearest[:CLOSEST, runs.row, runs.column]
    vouched = NEIGHBOUR_HOURS * np.sum([moves_too(runs.row, column) for column in neighbours], axis=0)
    by_neighbours, by_any = np.zeros_like(doubted), np.zeros_like(doubted)
    by_neighbours[runs.cells] = vouched >= runs.length
    by_mates = window.related * np.where(window.same_sensor, SAME_SENSOR_HOURS, OTHER_SENSOR_HOURS)
    for mate in np.flatnonzero(window.related.any(axis=0)):
        vouched += by_mates[runs.row, mate] * (moves_too(int(mate), runs.column) & (own > 0))

    alone = neighbours[0] < 0  # Then nothing speaks against the witnesses, however long it lasts.
    by_any[runs.cells] = vouched >= np.where(alone, 1, runs.length)
    by_neighbours[runs.cells] |= by_any[runs.cells] & alone
    return by_neighbours, by_any
