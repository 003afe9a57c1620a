"""Rows with too few cells. Some programs leave off empty cells at the end; some loggers leave them out anywhere."""

import re
from collections.abc import Sequence
from functools import cached_property

from airquilt.formats.numbers import is_missing
from airquilt.formats.table import Table

_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?")
ROWS_BEFORE, FEWEST_ROWS_BEFORE = 8, 3


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell := cell.strip()) else None


class ShortRows:
    """`choice` is the operator's: to keep such rows or to skip them. `sample` has the table's first rows."""

    def __init__(self, table: Table, sample: Sequence[list[str]], choice: str | None) -> None:
        self._table, self._sample, self._choice = table, sample, choice
        self._last = max(at for at, heading in enumerate(table.headings) if heading)

    @cached_property
    def _columns(self) -> list[tuple[float, float, bool]]:
        """Of the rows that reach the last column: the range that each column's numbers allow, and if it has text."""
        found = []
        for cells in zip(*(row for row in self._sample if row[self._last]), strict=True):
            numbers = [number for number in map(_number, cells) if number is not None]
            low, high = min(numbers, default=1.0), max(numbers, default=0.0)
            margin = max(high - low, 0.2 * abs(high)) if numbers else 0
            has_text = len(numbers) < sum(not is_missing(cell) for cell in cells)
            found.append((low - margin, high + margin, has_text))
        return found

    def _fits(self, cell: str, column: int) -> bool:
        low, high, has_text = self._columns[column]
        return has_text if (number := _number(cell)) is None else low <= number <= high

    def _is_only_trimmed(self, row: list[str]) -> bool:
        """Had cells been left out further to the left, its last cell would be one of the last column's."""
        if not self._columns:
            return True
        low, high, _ = self._columns[self._last]
        return not self._fits(row[-1], self._last) and (low > high or self._fits(row[-1], len(row) - 1))

    def takes(self, row: list[str], line: int, *, cut: bool, before: list[str]) -> bool:
        """Whether to take a row that may be short. `cut` says that its line has no end; `before` are earlier cells."""
        table, width = self._table, len(self._table.headings)
        if cut and (len(row) <= self._last or self._ends_early(row[-1], before[len(row) - 1 :: width])):
            table.leave_out("a last line that is cut short", [line])
            return False
        if len(row) > self._last or self._choice == "keep" or self._is_only_trimmed(row):
            return True
        problem = f"the row has {len(row)} cells under {self._last + 1} headings, so they may have shifted"
        table.short_row = table.short_row or (line, problem)
        table.leave_out("rows with too few cells", [line])
        return False

    @staticmethod
    def _ends_early(cell: str, above: list[str]) -> bool:
        """As 1 under 120 and 121."""
        above, number = above[-ROWS_BEFORE:], _number(cell.rstrip(".,"))
        return (
            len(above) >= FEWEST_ROWS_BEFORE
            and number is not None
            and all(len(cell) < len(other) and 3 * abs(number) < abs(_number(other) or 0) for other in above)
        )
