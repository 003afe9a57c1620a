"""A model of a network's usual hours, and what it makes of any hour."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.series import Singles, filled
from airquilt.analysis.model import Cube, Ints, NotEnoughData, Times
from airquilt.analysis.outliers.clusters import Clusters, fit_clusters
from airquilt.analysis.outliers.factors import METHODS
from airquilt.analysis.outliers.scaling import Scaling, fit_scaling
from airquilt.analysis.outliers.subspace import Noise, Subspace, fit_noise, fit_subspace, hour_blocks
from airquilt_agent.protocol.errors import InputError

LEAST_HOURS = 48


class Review(NamedTuple):
    """Hours as a monitor sees them. The cells are (time, quantity, site), and 0 in gaps."""

    readings: Ints  # (time,); how many cells took part.
    cluster: Ints  # (time,)
    t2_cells: Singles  # Each hour's sum is its T²,
    q_cells: Singles  # and its Q.


@dataclass(frozen=True)
class Monitor:
    scaling: Scaling
    subspace: Subspace
    noise: Noise
    clusters: Clusters

    def reviews(self, cube: Cube) -> Iterator[tuple[slice, Review]]:
        """Judge each hour of a cube with the same series, a block at a time. No hour affects another."""
        for hours in hour_blocks(cube.values):
            yield hours, self._review(self.scaling.apply(cube.values[hours]), _hours(cube.times[hours]) % 24)

    def _review(self, scaled: Singles, hour_of_day: Ints) -> Review:
        factors, error, weights, residual = self.subspace.project(scaled, hour_of_day)
        labels = self.clusters.nearest(factors)
        t2, gradient = self.clusters.distance(factors, error, labels)
        # The factors are linear in the cells, so T² splits into each cell's push away from the centre.
        t2_cells = filled(scaled - self.subspace.mean - self.subspace.expand(self.clusters.centres[labels]))
        t2_cells *= weights
        t2_cells *= self.subspace.expand(np.einsum("tij,tj->ti", error, gradient))
        np.maximum(t2_cells, 0, out=t2_cells)
        pushes = t2_cells.sum(axis=(1, 2), dtype=np.float64)
        t2_cells *= (t2 / np.maximum(pushes, 1e-12)).astype(np.float32)[:, None, None]
        q_cells = np.square(filled(self.noise.deviations(residual, hour_of_day)))
        return Review((~np.isnan(scaled)).sum(axis=(1, 2)), labels, t2_cells, q_cells)


def fit_monitor(cube: Cube, method: str) -> Monitor:
    """Learn from those hours of a cube that have usable readings."""
    if method not in METHODS:
        raise InputError(f"'{method}' is not a method for unusual hours; use {' or '.join(METHODS)}")
    require_hours(int((~np.isnan(cube.values)).any(axis=(1, 2)).sum()), "readings")
    scaling = fit_scaling(cube.values, cube.quantities)
    scaled = scaling.apply(cube.values)
    reported = np.asarray(~np.isnan(scaled).all(axis=(1, 2)))
    require_hours(int(reported.sum()), "readings that vary")
    scaled, times = scaled[reported], cube.times[reported]
    day, hour_of_day = np.divmod(_hours(times), 24)
    subspace = fit_subspace(scaled, hour_of_day, METHODS[method])
    factors, error, residual = subspace.place(scaled, hour_of_day)
    del scaled
    return Monitor(scaling, subspace, fit_noise(residual, hour_of_day), fit_clusters(factors, error, day))


def require_hours(hours: int, of: str) -> None:
    if hours < LEAST_HOURS:
        raise NotEnoughData(f"waiting for {LEAST_HOURS} hours of {of} to learn what is usual; {hours} so far")


def _hours(times: Times) -> Ints:
    return times.astype("datetime64[h]").astype(np.int64)
