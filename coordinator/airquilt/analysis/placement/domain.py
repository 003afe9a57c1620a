"""This module checks and prepares a plan's candidates and targets."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Floats, Selection, Sites
from airquilt.analysis.placement.parameters import MAX_CANDIDATES
from airquilt_agent.protocol.errors import InputError


class Targets(NamedTuple):
    """Targets are the located places that the map should get right, with weights above 0."""

    sites: Sites
    weights: Floats

    def select(self, which: Selection) -> "Targets":
        return Targets(self.sites.select(which), self.weights[which])

    def thinned(self, most: int) -> "Targets":
        """Draw at most `most` of them, evenly over the area and in proportion to weight."""
        if len(self.sites) <= most:
            return self
        order = KDTree(points_km(self.sites.lat, self.sites.lon)).indices
        running = self.weights[order].cumsum()
        step = running[-1] / most
        # Golden-ratio offsets keep the draws from falling into step with a grid's rows.
        draws = (np.arange(most) + (0.5 + 0.618034 * np.arange(most)) % 1) * step
        rows, counts = np.unique(order[np.searchsorted(running, draws)], return_counts=True)
        return Targets(self.sites.select(rows), counts * step)


def targets_of(candidates: Sites, targets: Sites | None, weights: ArrayLike | None) -> Targets:
    """Return the targets, which by default are the candidates. An unknown weight counts as 0."""
    sites = candidates if targets is None else targets
    try:
        given = np.ones(len(sites)) if weights is None else np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("weights must be numbers, such as the people who live at each target") from None
    if given.shape != (len(sites),):
        raise InputError(f"weights has shape {given.shape}; give one for each of the {len(sites)} targets")
    if (given < 0).any() or np.isinf(given).any():
        raise InputError("a weight is negative or infinite; use 0 for a place that does not matter")
    counted = sites.located & (given > 0)
    if not counted.any():
        raise InputError("no target has both a position and a weight above 0; give at least one that does")
    return Targets(sites.select(counted), given[counted] / given[counted].max())


def joined(groups: Sequence[Sites]) -> Sites:
    """Concatenate sites and number them afresh. A feature that a group lacks is unknown there."""
    names = dict.fromkeys(name for group in groups for name in group.features)
    return Sites(
        [str(number) for number in range(sum(map(len, groups)))],
        np.concatenate([group.lat for group in groups]),
        np.concatenate([group.lon for group in groups]),
        {
            name: np.concatenate([group.features.get(name, np.full(len(group), np.nan)) for group in groups])
            for name in names
        },
        reference=np.concatenate([group.reference for group in groups]),
    )


def open_candidates(candidates: Sites, required: Collection[str], forbidden: Collection[str]) -> Sites:
    """Return the candidates that are outdoors, located and not forbidden."""
    if len(candidates) > MAX_CANDIDATES:
        raise InputError(f"there are {len(candidates):,} candidates; thin them to {MAX_CANDIDATES:,} at most")
    if unknown := sorted({*required, *forbidden} - set(candidates.ids)):
        raise InputError(f"'{unknown[0]}' is required or forbidden, but is no candidate; check its spelling")
    if both := sorted(set(required) & set(forbidden)):
        raise InputError(f"'{both[0]}' is both required and forbidden; take it off one list")
    banned = set(forbidden)
    allowed = np.array([site not in banned for site in candidates.ids], dtype=bool)
    usable = candidates.select(allowed & candidates.located & ~candidates.indoor)
    if unusable := sorted(set(required) - set(usable.ids)):
        raise InputError(f"'{unusable[0]}' is required, but is indoors or has no position; correct the site")
    return usable
