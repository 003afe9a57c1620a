"""Computed numbers as JSON and tables show them."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airquilt.analysis.model import Floats

DIGITS = 5  # More than any estimate here is good for.


def plain(value: float, digits: int = DIGITS) -> float | None:
    """Rounded, and None where it is not a number."""
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def plain_list(values: Iterable[float]) -> list[float | None]:
    return list(map(plain, values))


def rounded(values: "Floats") -> list[float | None]:
    """For long arrays, where `plain_list` is slow: to three decimals, and None where it is not a number."""
    return [
        x if math.isfinite(x) else None for x in values.astype(float).clip(-1e300, 1e300).round(3).tolist()
    ]
