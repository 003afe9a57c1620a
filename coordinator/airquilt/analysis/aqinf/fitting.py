"""Two fits of π and the calibration of intervals, each on a sample of bounded size."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from airquilt.analysis.aqinf.affinity import Affinity
from airquilt.analysis.aqinf.bins import entropy_bits, entropy_slope, margins
from airquilt.analysis.aqinf.graph import FEW_PLACES, Graph, Weights
from airquilt.analysis.aqinf.history import History, Window, evenly
from airquilt.analysis.aqinf.places import DISTANCE_FEATURES, Features, Places
from airquilt.analysis.model import Floats, Sites

Objective = Callable[[Floats], tuple[float, Floats]]

ENTROPY_TOLERANCE_BITS = 0.01
MAX_STEPS = 30
_ENTROPY_HOURS = 8
_HELD_OUT_STATIONS = 200
_HELD_OUT_HOURS = 200
_HELD_OUT_NODES = 6000
_HIGHEST_RATE = 20.0  # Cost per typical difference: far past the point where an edge stops counting.
_INVERSE_SQUARE = 2.0  # As the rate of the first feature, the logarithm of distance.
_LINK_RATE = 2.0  # For hours apart and for change in the readings: a link starts at a tenth or less.
_SHRINKAGE = 0.03


def mean_entropy(history: History, window: Window, places: Places, affinity: Affinity) -> Objective:
    """Return a function of π that gives the mean entropy in the wanted hours, and its gradient."""
    labels = history.labels(window.hours)[..., 1:]
    labels = labels[..., labels.any(axis=(0, 1))]

    def objective(pi: Floats) -> tuple[float, Floats]:
        graph = Graph(history, window, Weights(places, affinity, pi))
        station_mean = graph.from_stations(labels)
        field = graph.spread(station_mean)
        bits, slope = entropy_bits(field[window.wanted]), np.zeros_like(field)
        slope[window.wanted] = entropy_slope(field[window.wanted]) / bits.size
        return float(bits.mean()), 2 * pi * graph.gradient(labels, station_mean, field, slope)

    return objective


def descend(objective: Objective, pi: Floats) -> Floats:
    """Descend the gradient until a step gains less than the tolerance. A step that loses is halved."""
    value, gradient = objective(pi)
    length = 0.5
    for _ in range(MAX_STEPS):
        # Steps have a set length, so that a gentle slope does not pass for convergence.
        trial = pi - length * gradient / max(float(np.linalg.norm(gradient)), 1e-9)
        trial_value, trial_gradient = objective(trial)
        gain = value - trial_value
        if gain > 0:
            pi, value, gradient = trial, trial_value, trial_gradient
        else:
            length /= 2
        if abs(gain) < ENTROPY_TOLERANCE_BITS:
            break
    return np.abs(pi)


def fit_to_entropy(history: History, features: Features, affinity: Affinity, at: Sites) -> Floats:
    """Fit π as published, by minimising the mean entropy of the unlabelled nodes."""
    places = Places(features, at.select(evenly(np.lexsort((at.lon, at.lat)), FEW_PLACES)))
    window = history.window(history.sample(_ENTROPY_HOURS))
    start = np.ones(len(affinity.slopes))
    # From weights that barely fall with distance, descent can slide to a flat map.
    start[0] = np.sqrt(_INVERSE_SQUARE / (affinity.place_slopes[0] or _INVERSE_SQUARE))
    return descend(mean_entropy(history, window, places, affinity), start)


class HeldOut:
    """Stations are treated as unlabelled places, and each is estimated from the others."""

    def __init__(
        self, history: History, features: Features, affinity: Affinity, nodes: int = _HELD_OUT_NODES
    ) -> None:
        self._history, self._affinity = history, affinity
        chosen = evenly(np.flatnonzero(history.reporting.any(axis=0)), _HELD_OUT_STATIONS)
        self._places = Places(features, history.stations.select(chosen), held_out=True)
        self._window = history.window(history.sample(min(nodes // len(chosen), _HELD_OUT_HOURS)))
        self._truth = history.values[self._window.hours][:, chosen]
        self._readings = np.nan_to_num(history.values[self._window.hours])[..., None]

    def __len__(self) -> int:
        return len(self._places)

    def _graph(self, pi: Floats) -> Graph:
        return Graph(self._history, self._window, Weights(self._places, self._affinity, pi))

    def squared_error(self, pi_squared: Floats) -> tuple[float, Floats]:
        """Return the summed squared error, and its gradient by π²."""
        graph = self._graph(np.sqrt(pi_squared))
        station_mean = graph.from_stations(self._readings)
        field = graph.spread(station_mean)
        errors = np.nan_to_num(field[..., 0] - self._truth) * graph.informed
        return float(np.sum(errors**2)), graph.gradient(
            self._readings, station_mean, field, 2 * errors[..., None]
        )

    def widening(self, pi: Floats) -> float:
        """Return the factor on `margins` with which they hold 90% of the held-out readings."""
        graph, wanted = self._graph(pi), self._window.wanted
        scored = (graph.informed & np.isfinite(self._truth))[wanted]
        nodes = graph.solve(self._history.labels(self._window.hours))[wanted][scored]
        errors = self._truth[wanted][scored] - nodes[:, 0]
        below, above = margins(nodes[:, 0], nodes[:, 1:], self._history.edges)
        margin = np.where(errors < 0, below, above)
        ratios = np.abs(errors[margin > 0]) / margin[margin > 0]
        return float(np.quantile(ratios, 0.9)) if len(ratios) else 1.0


def fit_to_held_out(history: History, features: Features, affinity: Affinity) -> Floats:
    """Fit π to the leave-one-station-out error, shrunk towards inverse-square weighting."""
    held_out = HeldOut(history, features, affinity)
    # The search runs on each feature's cost per typical difference, which puts all on one scale.
    size = affinity.slopes
    links = slice(-len(affinity.link_slopes), None)
    size[links] += affinity.link_intercepts
    to_pi_squared = np.divide(1, size, out=np.zeros_like(size), where=size > 1e-9)
    start, penalties = np.zeros(len(size)), np.full(len(size), _SHRINKAGE / len(held_out))
    start[0] = _INVERSE_SQUARE
    start[links][:2] = _LINK_RATE
    # Site columns are many and stations few, so they overfit first; links have every hour to learn from.
    penalties[DISTANCE_FEATURES : len(features)] *= 10
    penalties[links] /= 10
    baseline = held_out.squared_error(start * to_pi_squared)[0]
    if baseline == 0:
        return np.sqrt(start * to_pi_squared)

    def objective(rates: Floats) -> tuple[float, Floats]:
        error, gradient = held_out.squared_error(rates * to_pi_squared)
        penalty = penalties * (rates - start)
        slope = gradient * to_pi_squared / baseline + 2 * penalty
        return error / baseline + float(penalty @ (rates - start)), slope

    bounds = [(0.0, _HIGHEST_RATE)] * len(start)
    options: Any = {"maxfun": MAX_STEPS, "ftol": 1e-4}
    best = scipy.optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return np.sqrt(best.x * to_pi_squared)
