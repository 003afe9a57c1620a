"""Each feature's affinity a·Δf + b is regressed from how far labelled pairs disagree."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.aqinf.history import History, evenly, known_mean
from airquilt.analysis.aqinf.places import DISTANCE_FEATURES, Features, Places
from airquilt.analysis.gaps import mean_of
from airquilt.analysis.model import Floats

_STATIONS, _HOURS = 100, 100  # Up to a million pairs, which is ample for two coefficients.


class Affinity(NamedTuple):
    """An affinity has coefficients for the features of places, and for those of links between hours.

    π runs over the two groups in that order. Only links keep their b: one that every edge of a
    node shares cancels out of its weighted mean.
    """

    place_slopes: Floats
    link_slopes: Floats
    link_intercepts: Floats

    @property
    def slopes(self) -> Floats:
        return np.concatenate([self.place_slopes, self.link_slopes])

    def weighted(self, pi: Floats) -> "Affinity":
        """Multiply every coefficient by its feature's π²."""
        place, link = np.split(pi**2, [len(self.place_slopes)])
        return Affinity(place * self.place_slopes, link * self.link_slopes, link * self.link_intercepts)


def clipped_line(differences: Floats, disagreement: Floats) -> tuple[float, float]:
    """Fit a and b by least squares, neither below 0: a negative a would reward unlike places."""
    known = np.isfinite(disagreement)
    x, y = differences[known], disagreement[known]
    if not len(x):
        return 0.0, 1.0
    slope = max(float(np.mean((x - x.mean()) * y) / x.var()), 0.0) if x.var() > 1e-12 else 0.0
    return slope, max(float(y.mean() - slope * x.mean()), 0.0)


def regress(history: History, features: Features) -> Affinity:
    """Disagreement is the absolute difference of two readings, in units of its mean within an hour."""
    window = history.window(history.sample(_HOURS))
    values = history.values[window.hours]
    chosen = evenly(np.flatnonzero(np.isfinite(values).any(axis=0)), _STATIONS)
    readings = values[window.wanted][:, chosen]
    pairs = np.abs(readings[:, :, None] - readings[:, None])
    own = np.eye(len(chosen), dtype=bool)
    pairs[:, own] = np.nan
    links = mean_of(np.abs(values[window.later] - values[window.earlier]), axis=1)
    unit = float(known_mean(pairs)) or float(known_mean(links)) or 1.0
    by_pair = mean_of(pairs, axis=0) / unit

    tables = Places(features, history.stations.select(chosen), held_out=True).differences[:, :, chosen]
    # A station agrees with itself, which lets even two of them show that distance counts.
    place = [clipped_line(table, np.where(own, 0, by_pair)) for table in tables[:DISTANCE_FEATURES]]
    place += [clipped_line(table, by_pair) for table in tables[DISTANCE_FEATURES:]]
    link = np.array([clipped_line(row, links / unit) for row in window.link_differences])
    return Affinity(np.array(place)[:, 0], link[:, 0], link[:, 1])
