"""What a standard consists of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.aqi.scale import Scale
from airquilt.analysis.model import Ints

# Past the end of every list of categories, so that a missing index can never pass for a real category.
NO_CATEGORY = 255


class Category(NamedTuple):
    """`upper` is the highest index in the category; the last one also takes everything above."""

    name: str
    colour: str
    upper: int


class Live(NamedTuple):
    """The averagings that give a pollutant's real-time index."""

    averaging: str
    also: str | None = None  # Counts whenever it gives more.
    then: str | None = None  # Counts only once `averaging` has run off the end of its table.

    @property
    def averagings(self) -> tuple[str, ...]:
        return tuple(averaging for averaging in self if averaging)


@dataclass(frozen=True, repr=False)
class Standard:
    name: str
    title: str
    reference_c: float  # The temperature at which gases convert between ppb and µg/m³.
    categories: tuple[Category, ...]
    scales: Mapping[str, Mapping[str, Scale]]  # By pollutant, then by averaging.
    live: Mapping[str, Live]
    least_hours: Mapping[str, int] = field(default_factory=lambda: {"8h": 6, "24h": 18})
    # Each rule asks for at least so many of some pollutants.
    needs: tuple[tuple[int, tuple[str, ...]], ...] = ()  # ... or there is no overall index.
    complete: tuple[tuple[int, tuple[str, ...]], ...] = ()  # ... or it is partial. Default: all.
    names_dominant_above: int = -1
    # With a monitored pollutant missing, an index up to this is not published.
    withholds_up_to: int | None = None

    def __repr__(self) -> str:
        return f"<Standard {self.name}>"

    @property
    def pollutants(self) -> tuple[str, ...]:
        """The quantities that enter the real-time index."""
        return tuple(self.live)

    def category(self, index: ArrayLike) -> Ints:
        """Positions in `categories`, with NO_CATEGORY where the index is NaN."""
        values = np.asarray(index, dtype=np.float64)
        uppers = [category.upper for category in self.categories[:-1]]
        return np.where(np.isnan(values), NO_CATEGORY, np.searchsorted(uppers, values)).astype(np.int64)
