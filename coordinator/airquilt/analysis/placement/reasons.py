"""Why a site is advised, in one line. A reason names no station, since it goes out to the nodes."""

import numpy as np

from airquilt.analysis.placement.board import Board
from airquilt_agent.protocol.quantities import POLLUTANTS

STANDS_OUT = 1.5  # One quantity's gain over the others' mean, before it is worth a mention.

# What there is more or less of nearby, for each feature of land use.
AMOUNTS = {
    "road_motorway": "motorway",
    "road_primary": "main road",
    "road_secondary": "secondary road",
    "road_local": "side street",
}
COUNTS = {
    "poi_food": "places to eat",
    "poi_shop": "shops",
    "poi_school": "schools",
    "poi_health": "health services",
    "poi_transport": "stops and car parks",
    "poi_fuel": "fuel stations",
    "poi_industry": "industrial sites",
    "poi_park": "parks",
}
QUANTITY_NAMES = {"pm25": "PM2.5"} | {name: name.upper() for name in POLLUTANTS if name != "pm25"}


def for_pick(board: Board, spot: int, *, required: bool) -> str:
    """Call it before the spot is added."""
    opening = "Required" if required else "Fills a gap" if board.taken.any() else "Starts the network"
    return _sentence(opening, [_distance(board, spot), _new_kind(board, spot), _main_quantity(board, spot)])


def for_move(board: Board, station: int, spot: int, *, times: float) -> str:
    """Call it with the station taken off, and the spot not yet added."""
    worth = "over 20" if times > 20 else f"{times:.0f}"
    there = [f"the new site adds {worth} times as much", _distance(board, spot), _new_kind(board, spot)]
    return _sentence(f"Adds little where it is, {_distance(board, station) or 'on its own'}", there, "; ")


def _sentence(opening: str, clauses: list[str], joint: str = ": ") -> str:
    said = ", ".join(filter(None, clauses))
    return f"{opening}{joint}{said}." if said else f"{opening}."


def _distance(board: Board, spot: int) -> str:
    if not board.taken.any():
        return ""
    km = np.linalg.norm(board.km[board.taken] - board.km[spot], axis=1).min()
    return (
        f"{km:.1f} km from the nearest sensor"
        if km >= 0.995
        else f"{round(km * 100) * 10} m from the nearest sensor"
    )


def _new_kind(board: Board, spot: int) -> str:
    """The feature in which the spot lies furthest beyond every sensor, if by a standard deviation."""
    furthest, clause = 1.0, ""
    for name, column in board.spots.features.items():
        covered = column[board.taken & np.isfinite(column)]
        if len(covered) and (spread := np.nanstd(column)):
            above, below = (column[spot] - covered.max()) / spread, (covered.min() - column[spot]) / spread
            if max(above, below) > furthest:
                furthest = max(above, below)
                clause = f"with {_compared(name, more=above > below)} than at any sensor"
    return clause


def _compared(feature: str, *, more: bool) -> str:
    """Such as "fewer shops nearby". An operator's own feature keeps the words of its name."""
    if feature in AMOUNTS:
        return f"{'more' if more else 'less'} {AMOUNTS[feature]} nearby"
    if feature in COUNTS:
        return f"{'more' if more else 'fewer'} {COUNTS[feature]} nearby"
    return f"a {'higher' if more else 'lower'} value for '{_words(feature)}'"


def _words(name: str) -> str:
    return " ".join(name.replace("_", " ").split())


def _main_quantity(board: Board, spot: int) -> str:
    gains = {name: outlook.gains()[spot] for name, outlook in board.outlooks.items()}
    first, *others = sorted(gains, key=gains.__getitem__, reverse=True)
    stands_out = others and gains[first] > STANDS_OUT * np.mean([gains[name] for name in others])
    return f"mostly for {QUANTITY_NAMES.get(first, _words(first))}" if stands_out else ""
