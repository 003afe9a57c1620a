"""Dividing a cube into pieces of bounded size that can be examined apart."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.clusters import compact_groups
from airquilt.analysis.faults.parameters import WINDOWS
from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Bools, Ints, Sites

GROUP_SITES = 256  # Smaller groups spend more on their borders, and larger ones on memory.


class Stretch(NamedTuple):
    judged: slice  # Hours of the cube.
    seen: slice
    past: slice  # Of the hours seen, those to learn from.
    live: bool


class Group(NamedTuple):
    members: Ints
    border: Ints  # Sites outside the group that its members need as neighbours.


def stretches(hours: int, first: int, *, live: bool) -> Iterator[Stretch]:
    """Cover the hours from `first` on."""
    if live:
        while first < hours:
            start = max(0, first - WINDOWS.live_history_hours)
            stop = min(hours, first + int(np.clip(first // 4, *WINDOWS.refit_hours)))
            yield Stretch(slice(first, stop), slice(start, stop), slice(first - start), live)
            first = stop
    else:
        count = -((first - hours) // WINDOWS.longest_hours)
        for begin, end in pairwise(np.linspace(first, hours, count + 1).astype(int).tolist()):
            start, stop = max(0, begin - WINDOWS.history_hours), min(hours, end + WINDOWS.hindsight_hours)
            yield Stretch(slice(begin, end), slice(start, stop), slice(None), live)


def groups(sites: Sites, present: Bools) -> Iterator[Group]:
    """Compact groups of sites. `present` is (time, quantity, site) over the hours to learn from."""
    points = points_km(sites.lat, sites.lon)
    points[~sites.located] = np.median(points[sites.located], axis=0) if sites.located.any() else 0
    useful = (present.sum(axis=0) >= WINDOWS.min_hours) & ~sites.indoor
    pools = [np.flatnonzero(measuring) for measuring in np.unique(useful, axis=0) if measuring.any()]
    trees = [scipy.spatial.KDTree(points[pool]) for pool in pools]
    for members in compact_groups(points, np.arange(len(sites)), GROUP_SITES) if len(sites) else ():
        border: set[int] = set()
        for pool, tree in zip(pools, trees, strict=True):
            _, near = tree.query(points[members], min(WINDOWS.neighbours + 1, len(pool)))
            border.update(pool[np.unique(near)].tolist())
        yield Group(members, np.array(sorted(border.difference(members.tolist())), dtype=np.int64))
