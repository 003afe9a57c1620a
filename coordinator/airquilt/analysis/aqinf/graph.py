"""One window's affinity graph, its harmonic solution, and that solution's gradient.

Node `hour * places + place` is unlabelled. Its edges to the stations of its hour weigh 1 together;
with w for its other edges, it solves (1 + Σ w)·P − Σ w·P[neighbour] = the stations' weighted mean.
"""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy

from airquilt.analysis.aqinf.affinity import Affinity
from airquilt.analysis.aqinf.history import History, Window
from airquilt.analysis.aqinf.places import Places
from airquilt.analysis.model import Floats

Matrix: TypeAlias = Any  # A sparse array. The stubs for SciPy do not know that one can be sliced.

FEW_PLACES = 48  # Up to here, a dense inverse for each hour beats a sparse factorisation.
_HIGHEST_COST = 300.0  # Keeps every weight above 0, for the hour when no better station reports.
_OWN_STATION = 1e200  # Outweighs any other station, whatever the costs.


def factorise(matrix: Matrix, *, keep_order: bool = False) -> Any:
    """The matrix is diagonally dominant, so it needs no pivoting."""
    return scipy.sparse.linalg.splu(
        matrix.tocsc(), "NATURAL" if keep_order else "MMD_AT_PLUS_A", 0.0, relax=1, panel_size=1
    )


class Weights:
    """These are the parts of the edge weights that every window shares."""

    def __init__(self, places: Places, affinity: Affinity, pi: Floats) -> None:
        self.places, self.affinity, self.pi = places, affinity, pi
        self.rates = affinity.weighted(pi)
        tables = places.differences if places.held_out else places.each_difference()
        costs = np.zeros(places.km.shape)
        for rate, table in zip(self.rates.place_slopes, tables, strict=True):
            costs += rate * table
        # Only the ratios among a place's stations count, so its best one is scaled to 1.
        blind = places.coincident & places.held_out
        costs -= costs.min(axis=1, keepdims=True, where=~blind, initial=costs.max())
        self.to_stations = np.exp(-np.clip(costs, 0, _HIGHEST_COST))
        self.to_stations[places.coincident] *= 0.0 if places.held_out else _OWN_STATION
        self.to_nearby = np.exp(-self.rates.place_slopes @ places.nearby_differences)


class Graph:
    """Arrays over nodes are (hour, place, ...); labels are (hour, station, column), 0 if missing."""

    def __init__(self, history: History, window: Window, weights: Weights) -> None:
        self._window, self._weights = window, weights
        places, rates = weights.places, weights.rates
        self._reporting = reporting = history.reporting[window.hours]
        total = reporting @ weights.to_stations.T
        self.informed = total > 0  # False only for a held-out station that reports alone.
        self._total = np.where(self.informed, total, 1.0)[..., None]
        # A place with a reporting station on it is labelled, so it listens to nothing else.
        self.labelled = np.zeros_like(self.informed)
        if not places.held_out:
            place, station = np.nonzero(places.coincident)
            np.logical_or.at(self.labelled.T, place, reporting.T[station])

        nodes = np.arange(total.size).reshape(total.shape)
        own, other = places.nearby
        link = np.exp(-rates.link_slopes @ window.link_differences - rates.link_intercepts.sum())
        in_space = weights.to_nearby * ~self.labelled[:, own]
        in_time = link[:, None] * (~self.labelled[window.later] & self.informed[window.earlier])
        self._source = np.concatenate([nodes[:, own], nodes[window.later]], axis=None)
        self._sink = np.concatenate([nodes[:, other], nodes[window.earlier]], axis=None)
        self._weight = np.concatenate([in_space, in_time], axis=None)
        self._diagonal = 1 + np.bincount(self._source, self._weight, total.size)
        self._in_space, self._in_time = in_space, in_time[..., None]

    @cached_property
    def laplacian(self) -> Matrix:
        nodes = np.arange(len(self._diagonal))
        cells = np.append(self._source, nodes), np.append(self._sink, nodes)
        return scipy.sparse.csr_array((np.append(-self._weight, self._diagonal), cells))

    def hour_block(self, position: int) -> Matrix:
        """Return the Laplacian among the places of one hour."""
        count = len(self._weights.places)
        nodes = slice(position * count, (position + 1) * count)
        return self.laplacian[nodes, nodes]

    @cached_property
    def _factors(self) -> Any:
        return factorise(self.laplacian, keep_order=True)

    @cached_property
    def _inverses(self) -> Floats:
        """Return the inverse of each `hour_block`, as (hour, place, place)."""
        count, (own, other) = len(self._weights.places), self._weights.places.nearby
        blocks = np.eye(count) * self._diagonal.reshape(-1, count, 1)
        blocks[:, own, other] = -self._in_space
        return np.asarray(np.linalg.inv(blocks))

    def from_stations(self, labels: Floats) -> Floats:
        """Return the stations' weighted mean at every node."""
        station_mean: Floats = self._weights.to_stations @ labels
        station_mean /= self._total
        return station_mean

    def solve(self, labels: Floats) -> Floats:
        """Return the harmonic solution, in which every node holds the weighted mean of its neighbours."""
        return self.spread(self.from_stations(labels))

    def spread(self, station_mean: Floats) -> Floats:
        """Do the same as `solve`, given the result of `from_stations`."""
        window, places = self._window, self._weights.places
        if places.held_out:
            return np.reshape(
                self._factors.solve(station_mean.reshape(-1, station_mean.shape[-1])), station_mean.shape
            )
        # Links point only to the past, so the hours can be solved in turn.
        field = np.empty_like(station_mean)
        for position, own in enumerate(station_mean):
            links = np.flatnonzero(window.later == position)
            hour = own + sum(self._in_time[link] * field[window.earlier[link]] for link in links)
            if len(places) <= FEW_PLACES:
                field[position] = self._inverses[position] @ hour
            else:
                used = hour.any(axis=0)
                hour[:, used] = factorise(self.hour_block(position)).solve(hour[:, used])
                field[position] = hour
        return field

    def _adjoint(self, slope: Floats) -> Floats:
        """Solve for `slope` with the transposed Laplacian, whose links point to the future."""
        window = self._window
        if self._weights.places.held_out:
            return np.reshape(self._factors.solve(slope.reshape(-1, slope.shape[-1]), "T"), slope.shape)
        adjoint = np.empty_like(slope)
        for position in reversed(range(len(slope))):
            links = np.flatnonzero(window.earlier == position)
            hour = slope[position] + sum(self._in_time[link] * adjoint[window.later[link]] for link in links)
            adjoint[position] = self._inverses[position].T @ hour
        return adjoint

    def gradient(self, labels: Floats, station_mean: Floats, field: Floats, slope: Floats) -> Floats:
        """Return an objective's derivative by each π², given `slope`, its derivative by `field`.

        `field` is the solution and `station_mean` is `from_stations(labels)`. One solve with the transposed
        Laplacian serves all features.
        """
        window, weights, affinity = self._window, self._weights, self._weights.affinity
        places, flat = weights.places, field.reshape(-1, field.shape[-1])
        adjoint = self._adjoint(slope).reshape(flat.shape)

        # Raising an edge's cost moves its node away from the far end, in proportion to its weight.
        by_edge = self._weight * np.vecdot(adjoint[self._source], flat[self._source] - flat[self._sink])
        in_space, in_time = np.split(by_edge, [len(field) * len(weights.to_nearby)])
        by_nearby = in_space.reshape(len(field), len(weights.to_nearby)).sum(axis=0)
        by_link = in_time.reshape(-1, len(places)).sum(axis=1)

        scaled = adjoint.reshape(field.shape) / self._total
        centre = np.vecdot(scaled, station_mean)
        by_pair = centre.T @ self._reporting - np.tensordot(scaled, labels, ((0, 2), (0, 2)))
        by_pair *= weights.to_stations

        by_place = np.tensordot(places.differences, by_pair) + places.nearby_differences @ by_nearby
        by_change = window.link_differences @ by_link
        by_time = affinity.link_slopes * by_change + affinity.link_intercepts * by_link.sum()
        return np.concatenate([affinity.place_slopes * by_place, by_time])
