"""Placement advises where new sensors go, and which would do more elsewhere. See docs/kriging.md.

The default, `gem-kriging`, greedily minimises the weighted kriging variance of the targets t. With K the
posterior covariance, it adds the candidate c of the highest Σ w[t]·K(t, c)² / (K(c, c) + nugget), updates K
and repeats. Each pick costs O(targets·candidates).

Source: this is the integrated variance criterion, as in BoTorch's `qNegIntegratedPosteriorVariance`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.model import Cube, Sites
from airquilt.analysis.placement import reasons
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.domain import open_candidates, targets_of
from airquilt.analysis.placement.parameters import MAX_PICKS, PARAMETERS
from airquilt.analysis.placement.search import Criterion, best, by_aqinf, by_kriging, choose
from airquilt_agent.protocol.errors import InputError

METHODS = {"gem-kriging": by_kriging, "gem-aqinf": by_aqinf}


class Pick(NamedTuple):
    """A pick is a candidate to use. `gain` is the share of today's RMS error removed after earlier picks."""

    site: str
    lat: float
    lon: float
    gain: float
    reason: str


class Move(NamedTuple):
    """A move takes a station to the candidate `to_site`, at `lat`, `lon`. `gain` is net of the loss."""

    site: str
    to_site: str
    lat: float
    lon: float
    gain: float
    reason: str


def place(
    cube: Cube,
    quantity: str | Sequence[str],
    candidates: Sites,
    k: int,
    *,
    targets: Sites | None = None,
    method: str = "gem-kriging",
    weights: ArrayLike | None = None,
    required: Collection[str] = (),
    forbidden: Collection[str] = (),
    spacing_m: float = 0,
    previous: Sequence[str] = (),
) -> list[Pick]:
    """Return the `k` candidates that most cut the map's error for one or several quantities, best first.

    `targets` are the places to get right, by default the candidates, with one of `weights` each. `required`
    candidates lead the list, whatever the spacing. The others keep `spacing_m` from each other and from
    every station, so there may be fewer than `k`. `previous` is the last advice, in order, which stands
    unless something else is clearly better.
    """
    _check(method, k)
    offered = open_candidates(candidates, required, forbidden)
    if k > len(offered):
        raise InputError(
            f"{k} picks are wanted, but only {len(offered)} candidates can be used; ask for fewer"
        )
    if k < len(set(required)):
        raise InputError(f"{len(set(required))} sites are required, but only {k} picks wanted; ask for more")
    if not k:
        return []
    design = Design(cube, quantity, offered, targets_of(candidates, targets, weights), spacing_m)
    criterion = METHODS[method](design)
    fixed, earlier = _indices(design, required), _indices(design, previous)
    for index in fixed:
        design.add(index)
    chosen = choose(design, criterion, k - len(fixed), earlier)
    for index in reversed(fixed + chosen):
        design.remove(index)
    picks = _ranked(design, criterion, fixed, earlier, required=True)
    return picks + _ranked(design, criterion, chosen, earlier)


def _ranked(
    design: Design, criterion: Criterion, indices: list[int], earlier: list[int], *, required: bool = False
) -> list[Pick]:
    """Add `indices` to the design best first, and note what each gains."""
    left, picks = np.isin(np.arange(len(design.locations)), indices), []
    while left.any():
        index = best(criterion(None), left, earlier)
        reason = reasons.for_pick(design, index, required=required)
        picks.append(Pick(*_named(design, index), float(design.gains()[index]), reason))
        design.add(index)
        left[index] = False
    return picks


def relocations(
    cube: Cube,
    quantity: str | Sequence[str],
    candidates: Sites,
    n: int,
    *,
    targets: Sites | None = None,
    method: str = "gem-kriging",
    weights: ArrayLike | None = None,
    required: Collection[str] = (),
    forbidden: Collection[str] = (),
    spacing_m: float = 0,
    picks: Sequence[str] = (),
    previous: Mapping[str, str] | None = None,
) -> list[Move]:
    """Return up to `n` moves of the stations that add least, where a move is well worth the trouble.

    The keywords are those of `place`. `picks` are the candidates advised for new sensors, and count as
    built. `previous` is the last advice, as {site: to_site}. Reference stations and silent ones stay.
    """
    _check(method, n)
    offered = open_candidates(candidates, required, forbidden)
    if not n or not len(offered):
        return []
    design = Design(cube, quantity, offered, targets_of(candidates, targets, weights), spacing_m)
    stations = design.cube.sites
    movable = ~stations.reference & np.any([each.reporting for each in design.models.values()], axis=0)
    if not movable.any():
        return []
    criterion = METHODS[method](design)
    for index in _indices(design, [*required, *picks]):
        design.add(index)

    moves: list[Move] = []
    for site, to_site in (previous or {}).items():
        if site in stations.ids and movable[station := stations.ids.index(site)] and len(moves) < n:
            if move := _try_move(design, criterion, station, to_site):
                moves.append(move)
            movable[station] = False
    while len(moves) < n and movable.any():
        station = int(np.where(movable, design.losses()[: len(stations)], np.inf).argmin())
        if not (move := _try_move(design, criterion, station)):
            break
        moves.append(move)
        movable[station] = False
    return moves


def _try_move(design: Design, criterion: Criterion, station: int, advised: str | None = None) -> Move | None:
    """Make the best move of `station`, if it is worth making. `advised` is where it was last told to go."""
    earlier, tolerance = (_indices(design, [advised]), PARAMETERS.move_hysteresis) if advised else ([], 1)
    quantities = design.measured_at(station) or None
    loss = design.losses()[station]
    design.remove(station)
    index = best(criterion(quantities), design.free(), earlier)
    gain = design.gains(quantities)[index] * design.free()[index]
    least = min(PARAMETERS.move_gain, PARAMETERS.move_share / design.first_candidate)
    if tolerance * gain < PARAMETERS.move_ratio * loss or tolerance * (gain - loss) < least:
        design.add(station, quantities)
        return None
    reason = reasons.for_move(design, station, index, times=gain / loss if loss else np.inf)
    design.add(index, quantities)
    return Move(design.ids[station], *_named(design, index), float(gain - loss), reason)


def _check(method: str, count: int) -> None:
    if method not in METHODS:
        raise InputError(f"there is no placement method '{method}'; choose from {', '.join(METHODS)}")
    if not 0 <= count <= MAX_PICKS:
        raise InputError(f"{count} sites cannot be advised at once; ask for 0 to {MAX_PICKS}")


def _indices(design: Design, sites: Collection[str]) -> list[int]:
    return [design.candidate[site] for site in dict.fromkeys(sites) if site in design.candidate]


def _named(design: Design, index: int) -> tuple[str, float, float]:
    return design.ids[index], float(design.locations.lat[index]), float(design.locations.lon[index])
