"""Columns of text as numbers, with either decimal mark and the usual words for a missing value."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.formats.table import BadCell
from airquilt_agent.protocol.errors import InputError

MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "---",
        "–",
        "—",
        ".",
        "?",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "<na>",
        "nan",
        "null",
        "none",
        "nil",
    }
    | {
        "\\n",
        "missing",
        "no data",
        "nodata",
        "unavailable",
        "unknown",
        "inf",
        "-inf",
        "#div/0!",
        "#value!",
        "#num!",
        "#ref!",
    }
)

_OTHER = {".": ",", ",": "."}
_PLAIN = {mark: re.compile(rf"[0-9eE+\-{mark}\n]*") for mark in _OTHER}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+(?!.*[eE]))(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in _OTHER.items()
}
# A number that shows its decimal mark, since the mark could not be setting off thousands.
_PROOF = {
    mark: re.compile(
        rf"(?m)^[+\-−]?(?:[\d{group} ]*[{mark}](?:\d\d?|\d{{4,}})"
        rf"|(?:0|\d{{4,}}|\d+[{group}]\d{{3}})[{mark}]\d+) *$"
    )
    for mark, group in _OTHER.items()
}


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def _readings_of(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes sense of it."""
    text = cell.strip().replace("−", "-").removeprefix("'")
    text = "".join(" " if unicodedata.category(char) == "Zs" else char for char in text)
    return {
        mark: float(re.sub(f"[{group} '’]", "", text).replace(",", "."))
        for mark, group in _OTHER.items()
        if _NUMBER[mark].fullmatch(text)
    }


class Numbers:
    """Reads the numbers of one file. Only those like 1,234 depend on the file's decimal mark."""

    def __init__(self, separator: str, decimal: str | None = None) -> None:
        if decimal not in (None, *_OTHER):
            raise InputError(f"--decimal cannot be {decimal!r}; use '.' or ','")
        self._given = decimal
        self._separator = separator
        self._marks: set[str] = set()

    def study(self, columns: Iterable[list[str]]) -> None:
        """Learn the decimal mark from numbers that leave no doubt."""
        if not self._marks:
            text = "\n".join(map("\n".join, columns))
            self._marks = {mark for mark in _OTHER if mark in text and _PROOF[mark].search(text)}

    def _mark(self, text: str) -> str | None:
        if self._given:
            return self._given
        marks = self._marks
        if len(marks) > 1:
            marks = {mark for mark in _OTHER if mark in text and _PROOF[mark].search(text)}
        if len(marks) == 1:
            return next(iter(marks))
        return "." if self._separator == "," and "," not in text else None

    def read(self, cells: list[str], *, unit: str = "", words: set[str] | None = None) -> Floats:
        """NaN where missing. Cells may repeat `unit`. Other text goes into `words`, or raises without it."""
        text = "\n".join(cells)
        mark = self._mark(text)
        values = None
        if (mark or "." not in text) and _PLAIN[mark or "."].fullmatch(text):
            dotted = [cell.replace(",", ".") for cell in cells] if "," in text else cells
            with suppress(ValueError):
                values = np.array([float(cell) if cell else np.nan for cell in dotted])
        if values is None:
            known = {cell: _value(cell, mark, unit, words) for cell in dict.fromkeys(cells)}
            values = np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))
        if np.isinf(values).any():
            raise BadCell(cells[int(np.isinf(values).argmax())], "is too large; correct it or leave it empty")
        return values


def _value(cell: str, mark: str | None, unit: str, words: set[str] | None) -> float:
    if mark and _PLAIN[mark].fullmatch(cell):
        with suppress(ValueError):
            return float(cell.replace(",", "."))
    if is_missing(cell):
        return np.nan
    readings = _readings_of(cell.strip().removesuffix(unit))
    if mark in readings:
        return readings[mark]
    if len(values := set(readings.values())) == 1:
        return values.pop()
    if values:
        raise BadCell(cell, f"could be {min(values):g} or {max(values):g}; pass --decimal . or --decimal ,")
    if words is None:
        raise BadCell(cell, "is not a number; correct it or leave it empty")
    words.add(cell)
    return np.nan
