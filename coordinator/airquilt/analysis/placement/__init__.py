"""Where the next sensors go, and which ones would do more elsewhere. docs/kriging.md describes how."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.model import Cube, Sites
from airquilt.analysis.placement import reasons
from airquilt.analysis.placement.board import Board
from airquilt.analysis.placement.choosing import Merit, best, by_aqinf, by_kriging, choose
from airquilt.analysis.placement.ground import open_candidates, targets_of
from airquilt_agent.protocol.errors import InputError

METHODS = {"gem-kriging": by_kriging, "gem-aqinf": by_aqinf}

MAX_PICKS = 500  # A larger purchase is better planned in rounds, each with the readings of the last.
WORTH_MOVING = 3.0  # The new site must add this many times what the old one does.
LEAST_MOVE_GAIN = 0.01  # And it must gain this much, or in a large network this over the number of stations:
LEAST_MOVE_SHARE = 0.25
MOVE_LOYALTY = 1.5  # A move already advised stands until it misses those marks by this factor.


class Pick(NamedTuple):
    """A candidate to use. `gain` is the share of today's RMS error that it removes, after earlier picks."""

    site: str
    lat: float
    lon: float
    gain: float
    reason: str


class Move(NamedTuple):
    """A station to move to the candidate `to_site`, which is at `lat`, `lon`. `gain` is net of the loss."""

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
    """The `k` candidates that most cut the error of the maps of one or several quantities, best first.

    `targets` are the places to get right, with one of `weights` each; by default, the candidates and the
    ground around them. `required` candidates lead the list, whatever the spacing. The others keep
    `spacing_m` from each other and from every station, so there may be fewer than `k`. `previous` is the
    last advice, in order, which stands unless something else is clearly better.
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
    board = Board(cube, quantity, offered, targets_of(candidates, targets, weights), spacing_m)
    merit = METHODS[method](board)
    musts, earlier = _spots(board, required), _spots(board, previous)
    for spot in musts:
        board.add(spot)
    chosen = choose(board, merit, k - len(musts), earlier)
    for spot in reversed(musts + chosen):
        board.remove(spot)
    return _ranked(board, merit, musts, earlier, required=True) + _ranked(board, merit, chosen, earlier)


def _ranked(
    board: Board, merit: Merit, spots: list[int], earlier: list[int], *, required: bool = False
) -> list[Pick]:
    """Add `spots` to the board best first, and note what each gains."""
    left, picks = np.isin(np.arange(len(board.spots)), spots), []
    while left.any():
        spot = best(merit(None), left, earlier)
        reason = reasons.for_pick(board, spot, required=required)
        picks.append(Pick(*_named(board, spot), float(board.gains()[spot]), reason))
        board.add(spot)
        left[spot] = False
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
    """Up to `n` moves of the stations that add least, where a move is well worth the trouble.

    The keywords are those of `place`. `picks` are the candidates advised for new sensors, and count as
    built. `previous` is the last advice, as {site: to_site}. Reference stations and silent ones stay.
    """
    _check(method, n)
    offered = open_candidates(candidates, required, forbidden)
    if not n or not len(offered):
        return []
    board = Board(cube, quantity, offered, targets_of(candidates, targets, weights), spacing_m)
    stations = board.cube.sites
    movable = ~stations.reference & np.any([each.reporting for each in board.outlooks.values()], axis=0)
    if not movable.any():
        return []
    merit = METHODS[method](board)
    for spot in _spots(board, [*required, *picks]):
        board.add(spot)

    moves: list[Move] = []
    for site, to_site in (previous or {}).items():
        if site in stations.ids and movable[station := stations.ids.index(site)] and len(moves) < n:
            if move := _try_move(board, merit, station, _spots(board, [to_site]), ease=MOVE_LOYALTY):
                moves.append(move)
            movable[station] = False
    while len(moves) < n and movable.any():
        station = int(np.where(movable, board.losses()[: len(stations)], np.inf).argmin())
        if not (move := _try_move(board, merit, station, [])):
            break
        moves.append(move)
        movable[station] = False
    return moves


def _try_move(
    board: Board, merit: Merit, station: int, earlier: list[int], *, ease: float = 1
) -> Move | None:
    """Make the best move of `station` on the board, if it is worth it."""
    quantities = board.measured_at(station) or None
    loss = board.losses()[station]
    board.remove(station)
    spot = best(merit(quantities), board.free(), earlier)
    gain = board.gains(quantities)[spot] * board.free()[spot]
    least = min(LEAST_MOVE_GAIN, LEAST_MOVE_SHARE / board.first_candidate)
    if ease * gain < WORTH_MOVING * loss or ease * (gain - loss) < least:
        board.add(station, quantities)
        return None
    reason = reasons.for_move(board, station, spot, times=gain / loss if loss else np.inf)
    board.add(spot, quantities)
    return Move(board.ids[station], *_named(board, spot), float(gain - loss), reason)


def _check(method: str, count: int) -> None:
    if method not in METHODS:
        raise InputError(f"there is no placement method '{method}'; choose from {', '.join(METHODS)}")
    if not 0 <= count <= MAX_PICKS:
        raise InputError(f"{count} sites cannot be advised at once; ask for 0 to {MAX_PICKS}")


def _spots(board: Board, sites: Collection[str]) -> list[int]:
    return [board.candidate[site] for site in dict.fromkeys(sites) if site in board.candidate]


def _named(board: Board, spot: int) -> tuple[str, float, float]:
    return board.ids[spot], float(board.spots.lat[spot]), float(board.spots.lon[spot])
