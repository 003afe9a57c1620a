"""Computed numbers as JSON and tables show them."""

import math
from collections.abc import Iterable

DIGITS = 5  # More than any estimate here is good for.


def plain(value: float, digits: int = DIGITS) -> float | None:
    """Rounded, and None where it is not a number."""
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def plain_list(values: Iterable[float]) -> list[float | None]:
    return list(map(plain, values))
