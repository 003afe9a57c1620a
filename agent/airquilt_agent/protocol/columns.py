"""Columns of numbers as small steps, which compress well and come back exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import sub

MAX_DECIMALS = 9
MAX_WHOLE = 2**52  # Below this, whole numbers and their differences are exact as floats.
_SCALES = {decimals: 10.0**decimals for decimals in range(MAX_DECIMALS + 1)}


@dataclass
class Column:
    """Value i is sum(numbers[: i + 1]) / 10**decimals; with no `decimals`, it is numbers[i]."""

    decimals: int | None
    numbers: list[float]


def steps(wholes: Sequence[int]) -> list[int]:
    return list(map(sub, wholes, (0, *wholes)))


def pack(values: Sequence[float]) -> Column:
    """Take finite values."""
    largest = max(map(abs, values))
    for decimals, scale in _SCALES.items():
        if largest * scale >= MAX_WHOLE:
            break
        # Most scales that are too coarse fail on the first few values.
        if all(round(value * scale) / scale == value for value in values[:8]):
            wholes = [round(value * scale) for value in values]
            if [whole / scale for whole in wholes] == list(values):
                return Column(decimals, [*steps(wholes)])
    return Column(None, list(values))


def unpack(column: Column) -> Iterable[float]:
    """Raises KeyError for an impossible count of decimals."""
    if column.decimals is None:
        return column.numbers
    scale, numbers = _SCALES[column.decimals], column.numbers
    # Most batches hold one reading, for which iterators cost more than the sum does.
    return (numbers[0] / scale,) if len(numbers) == 1 else map(scale.__rtruediv__, accumulate(numbers))
