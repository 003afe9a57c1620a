"""The terms of a plan, beside its readings and its candidates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.model import Floats, Sites


class PrevailingWind(NamedTuple):
    """The wind blows along `bearing`, in degrees, either way. `steadiness` is 0 if no axis leads, and at most 1."""

    bearing: float
    steadiness: float

    @classmethod
    def of(cls, speed: Floats, direction: Floats) -> Self | None:
        """Average hourly winds as axes, by doubling their angles. Return None if there are none."""
        known = np.isfinite(direction) & (speed > 0)
        if not known.any():
            return None
        mean = np.average(np.exp(2j * np.radians(direction[known])), weights=speed[known])
        return cls(float(np.degrees(np.angle(mean)) / 2 % 180), float(abs(mean)))


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`place` describes each of these."""

    goal: str = "map"
    method: str = "gem-kriging"
    targets: Sites | None = None
    weights: ArrayLike | None = None
    districts: Sequence[str] | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    required: Collection[str] = ()
    forbidden: Collection[str] = ()
    spacing_m: float = 0
    costs: ArrayLike | None = None
    budget: float | None = None
    wind: PrevailingWind | None = None
