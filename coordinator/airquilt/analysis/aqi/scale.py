"""One column of a standard's table: from a concentration to an index, in whole numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from airquilt.analysis.model import Floats, Ints

# Means and unit conversions leave float error far below a millionth of a step, and no instrument
# resolves one. Snapping to that first keeps 53.99999999999999 from truncating to 53.
SNAP_DECIMALS = 6
MAX_STEPS = 1e12  # Keeps the integer arithmetic within 64 bits, whatever a broken sensor says.

Rounding = Literal["down", "half-up", "half-even", "up"]
# Each rounding's function, and how far above a step still rounds to that step.
_ROUNDINGS: dict[Rounding, tuple[Callable[[Floats], Floats], float]] = {
    "down": (np.floor, 1.0),
    "half-up": (lambda steps: np.floor(steps + 0.5), 0.5),
    "half-even": (np.rint, 0.5),
    "up": (np.ceil, 0.0),
}


@dataclass(frozen=True)
class Style:
    """What all the columns of one standard have in common."""

    rounding: Rounding  # Of the concentration.
    line: Literal["stepped", "continuous", "levels"]
    index_rounding: Literal["half-up", "up"] = "half-up"


@dataclass(frozen=True)
class Scale:
    """Bands that end at the concentrations `tops` and at the first so many of `indices`.

    `start` is the concentration and index at which the first band begins; below it there is no index.
    Above the last band the index is `beyond`, or follows that band's line if `beyond` is None.
    """

    style: Style
    unit: str
    step: float
    tops: Sequence[float]
    indices: Sequence[int]
    beyond: float | None = math.nan
    start: tuple[float, int] = (0, 0)

    @cached_property
    def _bands(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Both ends of each band: concentrations in steps, then indices."""
        high = np.rint(np.divide(self.tops, self.step)).astype(np.int64)
        high_index = np.array(self.indices[: len(high)], dtype=np.int64)
        gap = int(self.style.line == "stepped")
        low = np.r_[round(self.start[0] / self.step), high[:-1] + gap]
        low_index = high_index if self.style.line == "levels" else np.r_[self.start[1], high_index[:-1] + gap]
        return low, high, low_index, high_index

    @property
    def top_index(self) -> int:
        return self.indices[len(self.tops) - 1]

    def steps(self, concentrations: Floats) -> Ints:
        """Round as the standard says, to a count of steps. Negative and missing values give 0."""
        bounded = np.minimum(np.fmax(concentrations, 0), MAX_STEPS * self.step)
        exact = np.round(bounded / self.step, SNAP_DECIMALS)
        return _ROUNDINGS[self.style.rounding][0](exact).astype(np.int64)

    def index(self, concentrations: Floats, *, undefined_above: float = math.nan) -> Floats:
        """The index of concentrations in this scale's unit; NaN where there is none."""
        low, high, low_index, high_index = self._bands
        steps = self.steps(concentrations)
        band = np.searchsorted(high[:-1], steps)
        rise, run = (high_index - low_index)[band] * (steps - low[band]), (high - low)[band]
        gained = -(-rise // run) if self.style.index_rounding == "up" else (2 * rise + run) // (2 * run)
        index = np.where(np.isfinite(concentrations) & (steps >= low[0]), low_index[band] + gained, np.nan)
        if self.beyond is None:
            return index
        beyond = undefined_above if math.isnan(self.beyond) else self.beyond
        return np.where((steps > high[-1]) & ~np.isnan(index), beyond, index)

    def last_step(self, index: float) -> int:
        """The highest count of steps that gives no more than `index`, which must end a band."""
        low, high, _, high_index = self._bands
        within = high[high_index <= index]
        return int(within[-1] if len(within) else low[0] - 1)

    def edge(self, steps: int) -> float:
        """The concentration at which rounding passes from `steps` to the next."""
        return (steps + _ROUNDINGS[self.style.rounding][1]) * self.step
