"""Naming a fault by the shape of its departure from what was expected."""

import numpy as np

from airquilt.analysis.faults.findings import Kind, Kinds
from airquilt.analysis.faults.parameters import EPISODES
from airquilt.analysis.faults.runs import Runs
from airquilt.analysis.faults.series import Singles, filled
from airquilt.analysis.model import Bools, Floats


def name_shapes(actual: Singles, expected: Singles, flagged: Bools, *, live: bool) -> Kinds:
    """One kind for each run of flags. All are (time, quantity, site)."""
    runs = Runs(flagged, ~flagged & ~np.isnan(actual), live=live)
    level, excess = filled(expected[runs.cells]), filled((actual - expected)[runs.cells])
    age = runs.hour - runs.first_hour
    bias, variance = runs.mean(excess), runs.covariance(excess, excess)

    varies = (runs.length >= EPISODES.trend_hours) & (variance > np.square(EPISODES.offset_spread * bias))

    def explained_by(cause: Singles) -> Floats:
        shared = runs.covariance(excess, cause) ** 2
        share = shared / np.maximum(variance * runs.covariance(cause, cause), 1e-9)
        return np.where(varies & (runs.covariance(excess, cause) * bias > 0), share, 0)

    by_level, by_age = explained_by(level), explained_by(age)
    shapes = {
        Kind.SPIKE: runs.length <= EPISODES.spike_hours,
        Kind.GAIN: by_level > np.maximum(by_age, EPISODES.explained),
        Kind.DRIFT: by_age > EPISODES.explained,
        Kind.NOISE: variance > bias**2,
    }
    kinds = np.zeros(flagged.shape, np.int8)
    kinds[runs.cells] = np.select(list(shapes.values()), list(shapes), Kind.OFFSET)
    return kinds
