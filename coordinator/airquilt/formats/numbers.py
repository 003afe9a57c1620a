"""Columns of text as numbers, with either decimal mark and the usual words for a missing value."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.formats.aliases import unit_for
from airquilt.formats.cells import BadCell
from airquilt_agent.protocol.errors import InputError

# A spreadsheet's errors, in any language, start with #.
_MISSING = re.compile(
    r"(?i)-*|[–—.?]|n[./]?[ad]\.?|<na>|nan|null|none|nil|\\n|missing|no ?data|unavailable|unknown|-?inf|k\.a\.|"
    r"#[¡¿]?[^\W\d][\w/. ]{0,10}[!?]?"
)
# What loggers write in the place of a value.
_NO_VALUE = re.compile(r"(?i)inv(?:ld|alid)|err(?:or)?|fail(?:ed)?|calib|zero|span|audit|purge|down|<samp")
_AS_ASCII = {ord("−"): "-"} | {code + 0xFEE0: chr(code) for code in range(0x2B, 0x3A)}  # Full-width digits.
_WHOLE = re.compile(r"^(-?\d+)[.,]0+$")
_UNIT_AFTER = re.compile(r"(.*?\d)\s*([^\d\s.,].*)")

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
    return bool(_MISSING.fullmatch(cell.strip()))


def whole(cell: str) -> str:
    """An id or a part of a date without the `.0` that pandas writes in a column with gaps."""
    return _WHOLE.sub(r"\1", cell)


def unit_after(cell: str) -> str:
    """What follows the number in a cell such as `8.5 µg/m³`."""
    return found[2] if (found := _UNIT_AFTER.fullmatch(cell.strip())) else ""


def in_ascii(cell: str) -> str:
    """With plain digits, signs and spaces, and without a spreadsheet's apostrophe."""
    text = cell.strip().translate(_AS_ASCII).removeprefix("'")
    return "".join(" " if unicodedata.category(char) == "Zs" else char for char in text)


def _readings_of(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes sense of it."""
    text = in_ascii(cell)
    return {
        mark: float(re.sub(f"[{group} '’]", "", text).replace(",", "."))
        for mark, group in _OTHER.items()
        if _NUMBER[mark].fullmatch(text)
    }


class Numbers:
    """Reads the numbers of one file. Only those like 1,234 depend on the file's decimal mark."""

    def __init__(self, separator: str, decimal: str | None = None) -> None:
        if decimal not in (None, *_OTHER):
            raise InputError(f"the decimal mark cannot be {decimal!r}; use '.' or ','")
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
    if is_missing(cell) or _NO_VALUE.fullmatch(cell.strip()):
        return np.nan
    readings, after = _readings_of(cell), unit_after(cell)
    if not readings and unit and unit in (after, unit_for(after)):
        readings = _readings_of(cell.strip().removesuffix(after))
    if mark in readings:
        return readings[mark]
    if len(values := set(readings.values())) == 1:
        return values.pop()
    if values:
        raise BadCell(cell, f"could be {min(values):g} or {max(values):g}", "decimal", "with . or ,", ".")
    if words is None:
        raise BadCell(cell, "is not a number; correct it or leave it empty")
    words.add(cell)
    return np.nan
