"""A selection holds the picks of one plan, with the design that they leave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Cube, Sites
from airquilt.analysis.placement import reasons
from airquilt.analysis.placement.design import Design, outdoors
from airquilt.analysis.placement.domain import offer_of, targets_of
from airquilt.analysis.placement.goals import GOALS
from airquilt.analysis.placement.parameters import MAX_PICKS
from airquilt.analysis.placement.search import METHODS, best, choose
from airquilt.analysis.placement.terms import Terms
from airquilt_agent.protocol.errors import InputError


class Pick(NamedTuple):
    """A pick is a candidate to use. `gain` is the share of today's RMS error removed after earlier picks."""

    site: str
    lat: float
    lon: float
    gain: float
    reason: str


def check(terms: Terms, count: int) -> None:
    if terms.method not in METHODS:
        raise InputError(f"there is no placement method '{terms.method}'; choose from {', '.join(METHODS)}")
    if terms.goal not in GOALS:
        raise InputError(f"there is no goal '{terms.goal}'; choose from {', '.join(GOALS)}")
    if not 0 <= count <= MAX_PICKS:
        raise InputError(f"{count} sites cannot be advised at once; ask for 0 to {MAX_PICKS}")


class Selection:
    """Up to `count` picks, best first. Under the goal `limit`, `chances` has each one's chance of a find."""

    def __init__(
        self,
        cube: Cube,
        quantity: str | Sequence[str],
        candidates: Sites,
        count: int,
        terms: Terms,
        previous: Sequence[str] = (),
    ) -> None:
        check(terms, count)
        self.offer, cube = offer_of(candidates, terms), outdoors(cube)
        if count < (wanted := len(self.offer.required)):
            raise InputError(f"{wanted} sites are required, but only {count} picks wanted; ask for more")
        if not len(self.offer.sites):
            raise InputError("no candidate can be used: each is forbidden, indoors or without a position")
        targets = targets_of(cube.sites, candidates, terms, count)
        self.design = design = Design(cube, quantity, self.offer, targets, terms)
        self.goal = GOALS[terms.goal](design)
        self._criterion = METHODS[terms.method](self.goal)
        fixed, self._earlier = design.indices(self.offer.required), design.indices(previous)
        for index in fixed:
            design.add(index)
        if design.money_left() < 0:
            raise InputError(
                f"the required sites cost {design.costs[fixed].sum():,.10g}, which is over the budget; raise it"
            )
        chosen = choose(design, self._criterion, count - len(fixed), self._earlier)
        for index in reversed(fixed):
            design.remove(index)
        self.picks: list[Pick] = []
        self.chances: list[float | None] = []
        self._rank(fixed, required=True)
        self._rank(chosen, required=False)

    def _rank(self, indices: list[int], *, required: bool) -> None:
        """Add these locations to the design best first, and note what each does."""
        design = self.design
        left = np.isin(np.arange(len(design.locations)), indices)
        while left.any():
            index = best(self._criterion(), left, self._earlier)
            clauses = reasons.circumstances(design, index, by_quantity=self.goal.by_quantity)
            gain, figures, chance = self.goal.take(index)
            reason = reasons.for_pick(figures, clauses, required=required)
            self.picks.append(Pick(*design.named(index), gain, reason))
            self.chances.append(chance)
            left[index] = False
