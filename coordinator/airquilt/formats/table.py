"""Text tables as people save them: find the separator and the heading row, then hand out slabs of cells."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from airquilt_agent.protocol.errors import InputError

FilePath = str | PathLike[str]

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100
MAX_LINE = 1 << 20  # Characters; room for many thousands of columns.
SLAB_CELLS = 1 << 20

_SUMMARIES = {
    spell(word) + colon
    for word in ("total", "totals", "grand total", "sum", "mean", "average", "min", "max")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for colon in ("", ":")
}


class BadCell(ValueError):
    """A cell that cannot be read. Whoever holds the table adds the file and the line."""

    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(f"{cell.strip()[:60]!r} {problem}")
        self.cell = cell


class Slab(NamedTuple):
    """Some rows of a table, as columns of text, with each row's line number."""

    lines: list[int]
    columns: list[list[str]]


def plain(heading: str) -> str:
    """A heading in lower-case words, as `Date_Time (UTC)` becomes `date time utc`."""
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def find_column(headings: Sequence[str], names: Iterable[str]) -> int | None:
    """The column that bears the earliest of `names`, whatever its case and spacing."""
    squashed = [plain(heading).replace(" ", "") for heading in headings]
    return next((squashed.index(name) for name in names if name in squashed), None)


@contextmanager
def open_lines(path: FilePath, max_line: int = MAX_LINE) -> Iterator[Iterator[str]]:
    """The lines of a UTF-8 file, gzipped if its name says so. Failures become InputErrors."""
    name = Path(path).name
    opener = gzip.open if name.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield iter(partial(file.readline, max_line), "")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is not a whole gzip file; copy it again, or unpack it") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


class Table:
    """A table under its headings.

    `rate` says how much a row looks like the headings, and 0 if it cannot be; `wanted` puts that in words.
    """

    def __init__(
        self, lines: Iterable[str], name: str, rate: Callable[[list[str]], int], wanted: str
    ) -> None:
        self.name = name
        self._left_out: dict[str, tuple[int, int]] = {}
        lines = iter(lines)
        top = list(islice(lines, MAX_TITLE_LINES))
        best, self._above, self.separator = (0, 0), 0, ","
        self.headings: list[str] = []
        for separator in SEPARATORS:
            reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                for row in reader:
                    headings = [" ".join(cell.split()) for cell in row]
                    rating = (rate(headings), sum(map(bool, headings)))
                    if rating[0] and rating > best:
                        best, self._above, self.separator = rating, reader.line_num, separator
                        self.headings = headings
        if not self.headings:
            first = next((line.strip() for line in top if line.strip()), "")
            found = f"it starts {first[:60]!r}" if first else "it is empty"
            raise InputError(f"{name} needs a row of headings with {wanted}; {found}")
        self.heading_line = self._above
        self._lines = chain(top[self._above :], lines)

    def take_row_if(self, wanted: Callable[[list[str]], bool]) -> list[str] | None:
        """Take the line under the headings out of the data, if it is `wanted`."""
        line = next(self._lines, "")
        with suppress(csv.Error):
            row = [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator), [])]
            if wanted(row):
                self._above += 1
                return row
        self._lines = chain([line], self._lines)
        return None

    def error(self, line: int, problem: object) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    @contextmanager
    def reading(self, slab: Slab, cells: list[str], heading: str) -> Iterator[None]:
        """Say where a BadCell among `cells` stands."""
        try:
            yield
        except BadCell as bad:
            raise self.error(slab.lines[cells.index(bad.cell)], f"under {heading!r}, {bad}") from None

    def leave_out(self, what: str, line: int, count: int = 1) -> None:
        so_far, first = self._left_out.get(what, (0, line))
        self._left_out[what] = (so_far + count, first)

    def notes(self) -> list[str]:
        return [
            f"{self.name}: left out {what}: {count:,}, "
            + (f"from line {line}." if count > 1 else f"on line {line}.")
            for what, (count, line) in self._left_out.items()
        ]

    def slabs(self, keys: Sequence[int], is_remark: Callable[[str], bool]) -> Iterator[Slab]:
        """The rows of data. `keys` are the columns that say what a row is about.

        `is_remark` judges the text of a row that has only one filled cell.
        """
        width = len(self.headings)
        second = min(1, width - 1)
        suspects = {"", self.headings[0], "\ufeff" + self.headings[0], *_SUMMARIES}
        reader = csv.reader(self._lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        cells: list[str] = []
        lines: list[int] = []
        line = self._above
        try:
            for row in reader:
                line = self._above + reader.line_num
                usual = len(row) == width and row[second] and row[0] not in suspects
                if usual or self._fit(row, line, keys, is_remark):
                    cells += row
                    lines.append(line)
                    if len(cells) >= SLAB_CELLS:
                        yield Slab(lines, [cells[column::width] for column in range(width)])
                        cells, lines = [], []
        except csv.Error as error:
            raise self.error(line + 1, f"cannot split the row ({error}); look for a stray quote") from None
        if lines:
            yield Slab(lines, [cells[column::width] for column in range(width)])

    def _fit(self, row: list[str], line: int, keys: Sequence[int], is_remark: Callable[[str], bool]) -> bool:
        """Bring an unusual row to the table's width, and say whether it holds data."""
        width = len(self.headings)
        filled = [cell for cell in map(str.strip, row) if cell]
        if not filled:
            return False
        if filled[0].startswith("# ") or (len(filled) == 1 and is_remark(filled[0])):
            self.leave_out("rows of remarks", line)
            return False
        if any(map(str.strip, row[width:])):
            raise self.error(
                line,
                f"the row has {len(row)} cells under {width} headings; "
                f"put quotes around a name or number that contains {self.separator!r}",
            )
        row[:] = row[:width] + [""] * (width - len(row))
        if all(row[key].strip("\ufeff ") == self.headings[key] for key in keys):
            if [" ".join(cell.split()).lstrip("\ufeff") for cell in row] != self.headings:
                raise self.error(line, "other headings start here; save each table as its own file")
            return False
        if filled[0] in _SUMMARIES and not any(re.search(r"\d", row[key]) for key in keys):
            self.leave_out("rows of totals", line)
            return False
        return True
