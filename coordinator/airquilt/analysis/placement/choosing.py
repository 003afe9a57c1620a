"""The two ways to judge a candidate, and the search that both share."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis import aqinf
from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Bools, Floats
from airquilt.analysis.placement.board import Board
from airquilt.analysis.stations import stations_of

LOYALTY = 1.2  # Advice already given stands until something else is this many times as good.
EXCHANGE_PASSES = 3
MOST_TO_EXCHANGE = 50  # With more picks than this, exchanges cost much and change little.

# What a sensor of some quantities (None: all) is worth at each spot, as the board stands.
Merit = Callable[[Sequence[str] | None], Floats]


def by_kriging(board: Board) -> Merit:
    return board.gains


def by_aqinf(board: Board) -> Merit:
    """GEM's ranks, summed over the quantities that have readings, times the nearest target's weight."""
    read = [name for name, outlook in board.outlooks.items() if outlook.reporting.any()]
    merit, targets = np.zeros(len(board.spots)), board.targets
    for name in read or board.outlooks:
        order = aqinf.rank(stations_of(board.cube, name), name, board.candidates, targets=targets.sites).order
        merit[board.first_candidate + order] += np.arange(len(order), 0, -1)
    merit *= targets.weights[KDTree(points_km(targets.sites.lat, targets.sites.lon)).query(board.km)[1]]
    return lambda _: merit


def best(merit: Floats, among: Bools, favoured: Sequence[int] = ()) -> int:
    """The first of `favoured` that is nearly as good as any spot of `among`; or else the best of those."""
    top = int(np.where(among, merit, -1).argmax())
    return next((spot for spot in favoured if among[spot] and LOYALTY * merit[spot] >= merit[top]), top)


def choose(board: Board, merit: Merit, count: int, previous: Sequence[int]) -> list[int]:
    """Add up to `count` free spots to the board: the previous ones, then greedily, then by exchange."""
    chosen: list[int] = []

    def fill(favoured: Sequence[int]) -> None:
        while len(chosen) < count and (free := board.free()).any():
            kept = next((spot for spot in favoured if free[spot]), None)
            chosen.append(best(merit(None), free, previous) if kept is None else kept)
            board.add(chosen[-1])

    if count > MOST_TO_EXCHANGE:
        fill(())
        return chosen
    fill(previous)
    # An early pick was made without the later ones in view, so each is taken off and made again.
    for _ in range(EXCHANGE_PASSES):
        before = list(chosen)
        for turn, spot in enumerate(before):
            board.remove(spot)
            chosen[turn] = best(merit(None), board.free(), [spot] if spot in previous else [])
            board.add(chosen[turn])
        fill(())
        if chosen == before:
            break
    return chosen
