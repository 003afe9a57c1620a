"""The stations that would do more for the map elsewhere."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from airquilt.analysis.clusters import nearest_cluster
from airquilt.analysis.correction.comparison import BESIDE_KM
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Bools, Cube, Sites
from airquilt.analysis.placement import reasons
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.domain import Targets, offer_of
from airquilt.analysis.placement.long_term import station_means
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt.analysis.placement.search import best
from airquilt.analysis.placement.terms import Terms
from airquilt_agent.protocol.quantities import POLLUTANTS


class Move(NamedTuple):
    """A move takes a station to the candidate `to_site`, at `lat`, `lon`. `gain` is net of the loss."""

    site: str
    to_site: str
    lat: float
    lon: float
    gain: float
    reason: str


def relocations(
    cube: Cube,
    quantity: str | Sequence[str],
    candidates: Sites,
    count: int,
    town: Sites,
    terms: Terms,
    *,
    picks: Sequence[str] = (),
    staying: Collection[str] = (),
    previous: Mapping[str, str] | None = None,
) -> list[Move]:
    """Return up to `count` moves of the stations that add least, where a move is well worth the trouble.

    A move is judged by the map of the whole `town`, whatever the plan's targets, since a station serves its own
    surroundings too. `picks` are the candidates advised for new sensors, and count as built. `previous` is the
    last advice, as {site: to_site}. References, the sensors beside them, silent stations, those with the worst
    air and `staying` stay.
    """
    terms = replace(terms, budget=None)
    offer = offer_of(candidates, terms)
    if not count or not len(offer.sites):
        return []
    design = Design(cube, quantity, offer, Targets.alike(town), terms)
    stations = design.cube.sites
    movable = _movable(design) & ~np.isin(stations.ids, list(staying))
    for index in design.indices([*offer.required, *picks]):
        design.add(index)

    moves: list[Move] = []
    for site, to_site in (previous or {}).items():
        if site in stations.ids and movable[station := stations.ids.index(site)] and len(moves) < count:
            if move := _try_move(design, station, to_site):
                moves.append(move)
            movable[station] = False
    while len(moves) < count and movable.any():
        station = int(np.where(movable, design.losses()[: len(stations)], np.inf).argmin())
        if not (move := _try_move(design, station)):
            break
        moves.append(move)
        movable[station] = False
    return moves


def _movable(design: Design) -> Bools:
    stations = design.cube.sites
    movable: Bools = ~stations.reference & np.any([each.reporting for each in design.models.values()], axis=0)
    # The sensor beside a reference adds nothing to the map by itself, but through it all the others are corrected.
    away_km = distances_km(stations.select(stations.reference), stations)
    away_km[:, stations.reference] = np.inf
    movable[[int(km.argmin()) for km in away_km if km.min() <= BESIDE_KM]] = False
    cluster = nearest_cluster(stations, stations)
    for quantity in set(design.cube.quantities) & {*POLLUTANTS, "noise"}:
        means = station_means(design.cube, quantity)
        for number in np.unique(cluster):
            read = np.flatnonzero(np.isfinite(means) & (cluster == number))
            movable[read[np.argsort(-means[read])[: math.ceil(PARAMETERS.worst_share * len(read))]]] = False
    return movable


def _try_move(design: Design, station: int, advised: str | None = None) -> Move | None:
    """Make the best move of `station` in its own cluster, if it is worth making.

    `advised` is where it was last told to go.
    """
    earlier, tolerance = (design.indices([advised]), PARAMETERS.move_hysteresis) if advised else ([], 1)
    quantities = design.measured_at(station) or None
    cluster = nearest_cluster(design.cube.sites, design.locations)
    loss = design.losses()[station]
    design.remove(station)
    gains, free = design.gains(quantities), design.free() & (cluster == cluster[station])
    index = best(gains, free, earlier)
    gain = gains[index] * free[index]
    least = min(PARAMETERS.move_gain, PARAMETERS.move_share / design.first_candidate)
    if tolerance * gain < PARAMETERS.move_ratio * loss or tolerance * (gain - loss) < least:
        design.add(station, quantities)
        return None
    reason = reasons.for_move(design, station, index, times=gain / loss if loss else np.inf)
    design.add(index, quantities)
    return Move(design.ids[station], *design.named(index), float(gain - loss), reason)
