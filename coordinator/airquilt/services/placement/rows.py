"""Advice as the rows of a table."""

from typing import Literal, TypedDict

from airquilt.core.rows import From
from airquilt.store.results import Placement


class AdviceRow(TypedDict):
    """`gain` is the share of the map's error that it removes, after earlier picks.

    `confidence` is the share of trials in which the site held, and `chance` that of its being over a limit.
    `alternatives` names the nearby candidates that would do as well, with semicolons between.
    """

    action: Literal["add", "move"]
    rank: int | None
    node: str | None
    site: str
    lat: float
    lon: float
    gain: float
    total_gain: float | None
    reason: str
    confidence: float | None
    chance: float | None
    cost: float | None
    alternatives: str


class _Figures(TypedDict):
    confidence: float | None
    chance: float | None
    cost: float | None
    alternatives: str


class _MoveRow(AdviceRow, From):
    pass


def advice_rows(advice: Placement) -> list[AdviceRow]:
    """List the new sites, best first, and then the moves."""
    sites: list[AdviceRow] = [
        {"action": "add", "node": None, **site, **_figures(advice, site["site"])} for site in advice["sites"]
    ]
    moves: list[_MoveRow] = [
        {"action": "move", "rank": None, "total_gain": None, **move, **_figures(advice, "")}
        for move in advice["moves"]
    ]
    return [*sites, *moves]


def _figures(advice: Placement, site: str) -> _Figures:
    if (details := advice.get("details", {}).get(site)) is None:
        return _Figures(confidence=None, chance=None, cost=None, alternatives="")
    names = "; ".join(other["site"] for other in details["alternatives"])
    return _Figures(
        confidence=details["confidence"], chance=details["chance"], cost=details["cost"], alternatives=names
    )
