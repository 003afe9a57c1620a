"""AQInf infers a distribution of values at each place and hour."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from airquilt.analysis.aqinf.affinity import regress
from airquilt.analysis.aqinf.bins import entropy_bits, margins
from airquilt.analysis.aqinf.fitting import HeldOut, fit_to_entropy, fit_to_held_out
from airquilt.analysis.aqinf.graph import Graph, Weights
from airquilt.analysis.aqinf.history import History
from airquilt.analysis.aqinf.places import Features, Places
from airquilt.analysis.model import Cube, Estimate, Floats, Ints, Sites
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS

Fit = Literal["entropy", "cross-validation"]

WINDOW_NODES = 65_000  # A day of the usual map. The hours that it links to can triple this.
_CALIBRATION_NODES = 2000


class Model:
    """A model is the graph of one quantity over the places `at`, with π fitted."""

    def __init__(self, cube: Cube, quantity: str, at: Sites, fit: Fit) -> None:
        if fit not in get_args(Fit):
            raise InputError(f"there is no fit called {fit!r}; use {' or '.join(get_args(Fit))}")
        self.history = history = History(cube, quantity)
        self.features = features = Features(history, at)
        affinity = regress(history, features)
        if fit == "entropy":
            pi = fit_to_entropy(history, features, affinity, at)
        else:
            pi = fit_to_held_out(history, features, affinity)
        self.weights = Weights(Places(features, at), affinity, pi)

    def windows(self, first_hour: int) -> Iterator[tuple[Ints, Floats]]:
        """Yield hours that have readings, with the mean and distribution as (hour, place, 1 + bins)."""
        hours = self.history.hours[self.history.hours >= first_hour]
        length = max(WINDOW_NODES // max(self.weights.to_stations.shape), 1)
        for start in range(0, len(hours), length):
            wanted = hours[start : start + length]
            window = self.history.window(wanted)
            graph = Graph(self.history, window, self.weights)
            yield wanted, graph.solve(self.history.labels(window.hours))[window.wanted]


def _blank(cube: Cube, at: Sites, first_hour: int) -> Floats:
    if not 0 <= first_hour <= len(cube.times):
        raise InputError(f"first_hour is {first_hour}; give an index from 0 to {len(cube.times)}")
    return np.full((len(cube.times) - first_hour, len(at)), np.nan)


def estimate(cube: Cube, quantity: str, at: Sites, *, first_hour: int = 0, fit: Fit = "entropy") -> Estimate:
    """Return the mean and a 90% interval, each as (hour from `first_hour`, place).

    An hour with no reading gives NaN. Earlier hours serve for fitting and for links. All sites must be
    located.
    """
    mean, low, high = (_blank(cube, at, first_hour) for _ in range(3))
    if not mean.size:
        return Estimate(mean, low, high)
    model = Model(cube, quantity, at, fit)
    held_out = HeldOut(model.history, model.features, model.weights.affinity, _CALIBRATION_NODES)
    widening = held_out.widening(model.weights.pi)
    for hours, field in model.windows(first_hour):
        rows, middle = hours - first_hour, field[..., 0]
        below, above = margins(middle, field[..., 1:], model.history.edges)
        mean[rows], low[rows], high[rows] = middle, middle - widening * below, middle + widening * above
    if quantity in POLLUTANTS:
        np.maximum(low, np.minimum(mean, min(model.history.edges[0], 0)), out=low)
    return Estimate(mean, low, high)


def entropy(cube: Cube, quantity: str, at: Sites, *, first_hour: int = 0, fit: Fit = "entropy") -> Floats:
    """Return each node's entropy in bits, laid out like the arrays of `estimate`."""
    bits = _blank(cube, at, first_hour)
    if bits.size:
        for hours, field in Model(cube, quantity, at, fit).windows(first_hour):
            bits[hours - first_hour] = entropy_bits(field[..., 1:])
    return bits
