"""Each method scores the candidates in its own way, and both share one greedy search."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis import aqinf
from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.model import Bools, Floats
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.goals import Goal
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt.analysis.stations import stations_of
from airquilt_agent.protocol.errors import InputError

Criterion = Callable[[], Floats]  # It scores a new sensor at each location, given the design as it stands.


def by_kriging(goal: Goal) -> Criterion:
    return goal.scores


def by_aqinf(goal: Goal) -> Criterion:
    """Sum GEM's ranks over the quantities with readings, and multiply by the nearest target's weight.

    GEM ranks neighbours alike, so a place falls back once an earlier pick is nearer to it than a station is,
    or than a station usually is to a candidate.
    """
    design = goal.design
    if design.terms.goal not in ("map", "exposure"):
        raise InputError(f"gem-aqinf cannot serve the goal '{design.terms.goal}'; choose gem-kriging")
    read = [name for name, model in design.models.items() if model.reporting.any()]
    ranks, targets = np.zeros(len(design.locations)), design.targets
    others = None if design.terms.targets is None else targets.sites
    for name in read or design.models:
        order = aqinf.rank(stations_of(design.cube, name), name, design.candidates, targets=others).order
        ranks[design.first_candidate + order] += np.arange(len(order), 0, -1)
    if design.terms.weights is not None or design.terms.goal == "exposure":
        ranks *= targets.weights[KDTree(targets.sites.km).query(design.km)[1]]
    gap_km = np.asarray(KDTree(design.km[: design.first_candidate]).query(design.km)[0])
    room_km = np.maximum(gap_km, np.median(gap_km[design.first_candidate :])) + TINY

    def scores() -> Floats:
        picks = design.km[design.first_candidate :][design.taken[design.first_candidate :]]
        return np.asarray(ranks * np.minimum(KDTree(picks).query(design.km)[0] / room_km, 1))

    return scores


METHODS = {"gem-kriging": by_kriging, "gem-aqinf": by_aqinf}


def best(scores: Floats, among: Bools, favoured: Sequence[int] = ()) -> int:
    """Return the first of `favoured` that is nearly the best of `among`, or else the best itself."""
    top = int(np.where(among, scores, -1).argmax())
    least = scores[top] / PARAMETERS.hysteresis
    return next((index for index in favoured if among[index] and scores[index] >= least), top)


def choose(design: Design, criterion: Criterion, count: int, previous: Sequence[int]) -> list[int]:
    """Return up to `count` free locations, and leave the design as it was.

    Under a budget, neither the most gain nor the most gain for the money is always the better guide, so the
    search runs with several and keeps the best. Source: Leskovec and others, KDD 2007.
    """
    if design.terms.budget is None:
        return _search(design, criterion, count, previous, 0)[1]
    powers = PARAMETERS.cost_powers if np.ptp(design.costs[design.first_candidate :]) else (0,)
    plans = [_search(design, criterion, count, (), power) for power in powers]
    if previous:
        worth, chosen = _search(design, criterion, count, previous, 1)
        plans.append((worth * PARAMETERS.hysteresis**0.5, chosen))
    return max(plans, key=lambda plan: plan[0])[1]


def _search(
    design: Design, criterion: Criterion, count: int, previous: Sequence[int], cost_power: float
) -> tuple[float, list[int]]:
    """Take the previous locations, then greedily, then make one exchange pass. Return their worth and them."""
    chosen: list[int] = []
    price = (np.nan_to_num(design.costs) + 1e-6) ** cost_power

    def fill(favoured: Sequence[int]) -> None:
        while len(chosen) < count and (free := design.free()).any():
            kept = next((index for index in favoured if free[index]), None)
            chosen.append(best(criterion() / price, free, previous) if kept is None else kept)
            design.add(chosen[-1])

    if count <= PARAMETERS.max_exchanged or design.terms.budget is not None:
        fill(previous)
    if len(chosen) <= PARAMETERS.max_exchanged:
        # An early pick was made without the later ones in view, so each is removed and made again.
        for turn, index in enumerate(chosen):
            design.remove(index)
            free = design.free()
            free[index] = True
            chosen[turn] = best(criterion(), free, [index] if index in previous else [])
            design.add(chosen[turn])
    fill(())
    worth = 0.0
    for index in reversed(chosen):
        design.remove(index)
        worth += 0 if design.terms.budget is None else criterion()[index]
    return worth, chosen
