"""How sure each pick is, and which nearby candidates would do as well."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from airquilt.analysis.kriging.tiles import MOST_STATIONS
from airquilt.analysis.model import Cube, Floats, NotEnoughData
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.domain import Offer, Targets
from airquilt.analysis.placement.goals import Goal
from airquilt.analysis.placement.parameters import PARAMETERS, Prior
from airquilt.analysis.placement.selection import Selection
from airquilt.analysis.placement.terms import Terms
from airquilt_agent.protocol.quantities import POLLUTANTS


class Alternative(NamedTuple):
    """This candidate lies `distance_m` from a pick, and could take its place."""

    site: str
    lat: float
    lon: float
    distance_m: float


def alternatives(selection: Selection) -> list[list[Alternative]]:
    """For each pick, return the best candidates that do as well, and are nearer to it than to another sensor."""
    if len(selection.picks) > PARAMETERS.max_exchanged:
        return [[] for _ in selection.picks]
    design, found = selection.design, []
    for index, scores in _each_in_turn(selection.goal, _picked(selection.design, selection)):
        km = design.distances_km(index)
        near = design.free() & (km <= km[design.taken].min(initial=np.inf) / 2)
        near[index] = False
        rows = np.flatnonzero(near & (scores >= PARAMETERS.as_good * scores[index]))
        rows = rows[np.argsort(-scores[rows], kind="stable")][: PARAMETERS.alternatives]
        found.append([Alternative(*design.named(row), float(1000 * km[row])) for row in rows.tolist()])
    return found


def confidence(selection: Selection) -> list[float] | None:
    """Return the share of trials in which each pick, with the others built, is nearly the best site there is.

    Each trial plans from one season of the record, under another prior. A plan that is too large has None.
    """
    main = selection.design
    if len(selection.picks) > PARAMETERS.max_exchanged:
        return None
    picked = np.array(_picked(main, selection), dtype=np.int64) - main.first_candidate
    spread = Targets.alike(main.candidates).drawn(np.arange(len(main.candidates)), PARAMETERS.max_rivals)[0]
    rivals = np.union1d(spread, picked)
    offer = Offer(main.candidates.select(rivals), selection.offer.costs[rivals], [])
    held = []
    for cube, prior in _trials(main.cube):
        # With fewer targets than the plan had, the luck of their draw would decide which picks hold.
        design = Design(cube, list(main.models), offer, main.targets, _terms_in(cube, main), prior=prior)
        try:
            goal = type(selection.goal)(design)
        except NotEnoughData:
            continue
        for index in (indices := _picked(design, selection)):
            design.add(index)
        held.append(
            [
                scores[index] >= PARAMETERS.nearly_best * scores[design.free()].max(initial=0)
                for index, scores in _each_in_turn(goal, indices)
            ]
        )
    return list(map(float, np.mean(held, axis=0))) if held else None


def _terms_in(season: Cube, main: Design) -> Terms:
    """A limit holds for the whole record, so in a season it rises and falls with the network's mean."""
    limits = dict(main.terms.limits)
    for name in limits.keys() & {*season.quantities} & {*POLLUTANTS}:
        if np.nansum(season.series(name)) > 0:
            limits[name] *= float(np.nanmean(season.series(name)) / np.nanmean(main.cube.series(name)))
    return replace(main.terms, limits=limits)


def _picked(design: Design, selection: Selection) -> list[int]:
    return design.indices([pick.site for pick in selection.picks])


def _each_in_turn(goal: Goal, indices: list[int]) -> Iterator[tuple[int, Floats]]:
    """Yield each location with the goal's scores, while its sensor is out of the design."""
    for index in indices:
        goal.design.remove(index)
        yield index, goal.scores()
        goal.design.add(index)


def _trials(cube: Cube) -> Iterator[tuple[Cube, Prior]]:
    """Try each season under each prior. A large network is slow to fit, so each prior gets one part of it."""
    priors = PARAMETERS.other_priors
    if len(cube.sites) > MOST_STATIONS:
        return zip(_parts(cube, len(priors)), priors, strict=True)
    return product(_parts(cube, PARAMETERS.seasons), priors)


def _parts(cube: Cube, count: int) -> list[Cube]:
    """Cut the record into parts. A station that read nothing in one still holds its place."""
    if len(cube.times) < count:
        return [cube] * count
    parts = np.array_split(np.arange(len(cube.times)), count)
    return [cube.select(hours=slice(hours[0], hours[-1] + 1)) for hours in parts]
