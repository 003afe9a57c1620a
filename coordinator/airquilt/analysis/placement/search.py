"""Each method scores the candidates in its own way, and both share one greedy search."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis import aqinf
from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Bools, Floats
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt.analysis.stations import stations_of

# A criterion scores a new sensor of some quantities (None means all) at each location, given the design.
Criterion = Callable[[Sequence[str] | None], Floats]


def by_kriging(design: Design) -> Criterion:
    return design.gains


def by_aqinf(design: Design) -> Criterion:
    """Sum GEM's ranks over the quantities with readings, and multiply by the nearest target's weight."""
    read = [name for name, model in design.models.items() if model.reporting.any()]
    scores, targets = np.zeros(len(design.locations)), design.targets
    for name in read or design.models:
        stations = stations_of(design.cube, name)
        order = aqinf.rank(stations, name, design.candidates, targets=targets.sites).order
        scores[design.first_candidate + order] += np.arange(len(order), 0, -1)
    scores *= targets.weights[KDTree(points_km(targets.sites.lat, targets.sites.lon)).query(design.km)[1]]
    return lambda _: scores


def best(scores: Floats, among: Bools, favoured: Sequence[int] = ()) -> int:
    """Return the first of `favoured` that is nearly the best of `among`, or else the best itself."""
    top = int(np.where(among, scores, -1).argmax())
    least = scores[top] / PARAMETERS.hysteresis
    return next((index for index in favoured if among[index] and scores[index] >= least), top)


def choose(design: Design, criterion: Criterion, count: int, previous: Sequence[int]) -> list[int]:
    """Add up to `count` free locations: the previous ones, then greedily, then by one exchange pass."""
    chosen: list[int] = []

    def fill(favoured: Sequence[int]) -> None:
        while len(chosen) < count and (free := design.free()).any():
            kept = next((index for index in favoured if free[index]), None)
            chosen.append(best(criterion(None), free, previous) if kept is None else kept)
            design.add(chosen[-1])

    if count <= PARAMETERS.max_exchanged:
        fill(previous)
        # An early pick was made without the later ones in view, so each is removed and made again.
        for turn, index in enumerate(chosen):
            design.remove(index)
            chosen[turn] = best(criterion(None), design.free(), [index] if index in previous else [])
            design.add(chosen[turn])
    fill(())
    return chosen
