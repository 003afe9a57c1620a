"""Placement advises where new sensors go, and which would do more elsewhere. See docs/placement-model.md.

The default, `gem-kriging`, greedily minimises the weighted kriging variance of the targets t. With K the
posterior covariance, it adds the candidate c of the highest Σ w[t]·K(t, c)² / (K(c, c) + nugget), updates K
and repeats. Each pick costs O(targets·candidates).

Source: this is the integrated variance criterion, as in BoTorch's `qNegIntegratedPosteriorVariance`.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.model import Cube, Sites
from airquilt.analysis.placement.domain import offer_of
from airquilt.analysis.placement.search import METHODS
from airquilt.analysis.placement.selection import Pick, Selection, check
from airquilt.analysis.placement.terms import PrevailingWind, Terms
from airquilt_agent.protocol.errors import InputError

__all__ = ["METHODS", "Pick", "place"]


def place(
    cube: Cube,
    quantity: str | Sequence[str],
    candidates: Sites,
    k: int,
    *,
    targets: Sites | None = None,
    method: str = "gem-kriging",
    goal: str = "map",
    weights: ArrayLike | None = None,
    districts: Sequence[str] | None = None,
    limits: Mapping[str, float] | None = None,
    required: Collection[str] = (),
    forbidden: Collection[str] = (),
    spacing_m: float = 0,
    costs: ArrayLike | None = None,
    budget: float | None = None,
    wind: tuple[ArrayLike, ArrayLike] | None = None,
    previous: Sequence[str] = (),
) -> list[Pick]:
    """Return the `k` candidates that best serve the `goal` for one or several quantities, best first.

    `targets` are the places to get right, by default the town around the candidates and the stations.
    `weights` and `districts` have a value for each target, or for each candidate if no targets are named.
    The goal is the best `map`; the best estimate of `exposure`, with people as the weights; finding long-term
    means over the `limit` that `limits` gives for a quantity; or fair cover of `districts`.

    `required` candidates lead the list, whatever the spacing. The others keep `spacing_m` from each other and
    from every station, and the `costs` of all stay within the `budget`, so there may be fewer than `k`.
    Features named `required`, `forbidden`, `cost` and `population` serve as those terms. `wind` is the hourly
    (speed, direction). `previous` is the last advice, in order, which stands unless something is clearly better.
    """
    terms = Terms(
        goal=goal,
        method=method,
        targets=targets,
        weights=weights,
        districts=districts,
        limits=limits or {},
        required=required,
        forbidden=forbidden,
        spacing_m=spacing_m,
        costs=costs,
        budget=budget,
        wind=None if wind is None else PrevailingWind.of(*np.asarray(wind, dtype=np.float64)),
    )
    check(terms, k)
    offer = offer_of(candidates, terms)
    if k > len(offer.sites):
        raise InputError(
            f"{k} picks are wanted, but only {len(offer.sites)} candidates can be used; ask for fewer"
        )
    return Selection(cube, quantity, candidates, k, terms, previous).picks if k or offer.required else []
