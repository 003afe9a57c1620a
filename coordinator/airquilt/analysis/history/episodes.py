"""The spells in which the whole network was at its worst."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.history.averages import additive, network_mean, restored, time_mean
from airquilt.analysis.model import Floats, Ints

WINDOW_HOURS = 24
WORST_SHARE, MOST_EPISODES = 0.1, 10
BRIDGE_HOURS = 12  # Smog that thins for an afternoon is still one episode.


class Episode(NamedTuple):
    """`first`, `stop` and `peak` are rows. `peak_value` and `mean` are of the mean of the sites."""

    first: int
    stop: int
    peak: int
    peak_value: float
    mean: float
    worst_site: int  # The column with the highest mean, among those that reported for most of it.
    worst_site_mean: float


def worst_episodes(series: Floats, quantity: str) -> list[Episode]:
    """From (time, site), the spells whose running 24-hour mean is in the period's top tenth.

    They are ranked by their excess over that level, summed over their hours, so both height and length count.
    """
    network = network_mean(series, quantity)
    running = running_mean(network, quantity)
    if np.isnan(running).all():
        return []
    excess = np.nan_to_num(running - np.nanquantile(running, 1 - WORST_SHARE))
    runs = sorted(runs_of(np.flatnonzero(excess > 0), BRIDGE_HOURS), key=lambda run: -excess[run].sum())
    return [_episode(series, network, quantity, run) for run in runs[:MOST_EPISODES]]


def running_mean(values: Floats, quantity: str) -> Floats:
    """The mean of the day around each hour of (time,) values. It needs that hour, and half of the day."""
    window = np.ones(WINDOW_HOURS)
    totals, counts = (
        np.convolve(each, window)[WINDOW_HOURS // 2 :][: len(values)]
        for each in (np.nan_to_num(additive(values, quantity)), np.isfinite(values))
    )
    enough = np.isfinite(values) & (counts >= WINDOW_HOURS / 2)
    return restored(ratio(totals, counts * enough), quantity)


def runs_of(rows: Ints, bridge: int) -> list[Ints]:
    """Split rising rows wherever more than `bridge` are missing between two."""
    return [run for run in np.split(rows, np.flatnonzero(np.diff(rows) > bridge + 1) + 1) if len(run)]


def _episode(series: Floats, network: Floats, quantity: str, run: Ints) -> Episode:
    first, stop = int(run[0]), int(run[-1]) + 1
    # A short peak lifts the running mean of hours up to half a day away, and need not lie among those marked.
    around = slice(max(first - WINDOW_HOURS // 2, 0), stop + WINDOW_HOURS // 2)
    peak = around.start + int(np.nanargmax(network[around]))
    first, stop = min(first, peak), max(stop, peak + 1)
    counts = np.isfinite(series[first:stop]).sum(axis=0)
    means = np.where(counts >= counts.max() / 2, time_mean(series[first:stop], quantity), np.nan)
    mean, site = float(time_mean(network[first:stop], quantity)), int(np.nanargmax(means))
    return Episode(first, stop, peak, float(network[peak]), mean, site, float(means[site]))
