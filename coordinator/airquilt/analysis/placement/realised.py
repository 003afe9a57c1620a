"""The gain that came from a sensor, once it has readings.

The true air is known nowhere else, but a best estimate's squared error falls, on average, by the square of the
change that new readings make to it. So the gain is the mean squared change in the map, as a share of that change
and the error that is left.
"""

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.inference import infer
from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.model import Z_90, Cube
from airquilt.analysis.placement.domain import Targets
from airquilt.analysis.stations import usable

MOST_STATIONS, MOST_TARGETS = 150, 400


def realised_gain(cube: Cube, quantity: str, station: int, targets: Targets) -> float | None:
    """Return the share of the RMS error that this site of the cube removed, in the hours in which it read.

    Return None if it, or every other site, has no reading of the quantity.
    """
    alive = usable(cube, quantity)
    if not alive[station] or alive.sum() < 2:
        return None
    km, others = cube.sites.km, np.flatnonzero(alive)
    others = others[others != station]
    # In a large network, only the neighbourhood is mapped, and its error stands for that of the rest.
    near = np.argsort(np.linalg.norm(km[others] - km[station], axis=1))[:MOST_STATIONS]
    served_by = KDTree(km[others]).query(targets.sites.km)[1]
    rows, weights = targets.drawn(np.flatnonzero(np.isin(served_by, near)), MOST_TARGETS)
    if not len(rows):
        return 0.0
    before, after = (
        infer(cube.select(sites=sites), quantity, targets.sites.select(rows), smooth=True)
        for sites in (others[near], np.append(others[near], station))
    )
    hours = np.isfinite(cube.series(quantity)[:, station]) & np.isfinite(before.mean).all(axis=1)
    if not hours.any():
        return None
    change = np.square(after.mean - before.mean)[hours].mean(axis=0) @ weights / targets.weights.sum()
    left = np.square((after.high - after.low) / (2 * Z_90))[hours].mean(axis=0) @ weights / weights.sum()
    return float(1 - np.sqrt((left + TINY) / (left + change + TINY)))
