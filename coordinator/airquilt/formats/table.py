"""Text tables as people save them: find the separator and the heading row, then hand out slabs of cells."""

import csv
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count, islice
from typing import NamedTuple, Protocol

import numpy as np

from airquilt.analysis.model import Ints
from airquilt.core.questions import Refusal
from airquilt.formats.cells import BadCell, Column, Slab, located
from airquilt.formats.limits import MAX_LINE, MAX_ROWS
from airquilt.formats.sources import Sheet
from airquilt_agent.protocol.errors import InputError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100
TOP_CHARACTERS = 1000  # Of each of the first lines, in which a publisher's signs are looked for.
MAX_TITLE_CELLS = 16  # Where a title is wider than its table.
LONGEST_CELL = 500  # What follows in a heading or a sampled cell tells nothing of its column.
MAX_COLUMNS = 2500
BLOCK_CELLS = 1 << 13  # Few enough to stay in the processor's cache.
SLAB_BLOCKS = 128
# Long cells end a block or a slab early. These count memory, since one emoji makes a text four times as large.
BLOCK_BYTES, SLAB_BYTES = 1 << 20, 1 << 24
SHORT_LINE = 200
LINES_AT_ONCE = 24  # Few enough that a long line is named before its file's packing is.

SUMMARIES = {
    spell(word) + colon
    for word in ("total", "totals", "grand total", "sum", "mean", "average", "min", "max")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for colon in ("", ":")
}


class _Block(NamedTuple):
    """Line numbers, and the cells of those rows end to end."""

    lines: Sequence[int]
    cells: list[str]
    text_bytes: int


def _slab(blocks: Iterable[_Block], width: int) -> Slab | None:
    places: list[defaultdict[str, int]] = [defaultdict(count().__next__) for _ in range(width)]
    lines, codes, size = [], [], 0
    for numbers, cells, text_bytes in blocks:
        lines.append(np.fromiter(numbers, np.int64))
        coded = (map(seen.__getitem__, cells[column::width]) for column, seen in enumerate(places))
        codes.append(np.fromiter(chain.from_iterable(coded), np.int64, len(cells)).reshape(width, -1))
        if (size := size + text_bytes) > SLAB_BYTES:
            break
    if not lines:
        return None
    return Slab(np.concatenate(lines), list(map(Column, map(list, places), np.concatenate(codes, axis=1))))


def _plain_cells(text: str, count: int, separator: str, width: int) -> list[str]:
    """The cells of `count` lines that are all whole and have no quotes, which is quick to find. Otherwise none."""
    text = text.replace("\r\n", "\n") if "\r" in text else text
    if '"' in text or "\r" in text:
        return []
    # Each line's end becomes a cell, and these must fall at even steps.
    cells = text.replace("\n", f"{separator}\n{separator}").split(separator)
    if cells.pop() or len(cells) != (width + 1) * count or cells[width :: width + 1] != ["\n"] * count:
        return []
    del cells[width :: width + 1]
    return cells


class NoHeadings(InputError):
    """No row looks like the table's headings."""


Finder = Callable[[Sequence[list[str]]], tuple[int, int]]


class RowJudge(Protocol):
    def takes(self, row: list[str], line: int, *, cut: bool, before: list[str]) -> bool: ...


class Table:
    """A table under its headings.

    `find` rates the likeliest row of headings, with 0 if there is none, and gives its place. `wanted` describes it.
    """

    def __init__(self, lines: Iterable[str], name: str, find: Finder, wanted: str) -> None:
        self.name = name
        self._left_out: dict[str, tuple[int, int]] = {}
        self.short_row: tuple[int, str] | None = None  # The first that is in doubt, and why.
        lines = chain.from_iterable(self._short(iter(lines)))
        top = list(islice(lines, MAX_TITLE_LINES))
        self.top = "".join(line[:TOP_CHARACTERS].rstrip("\r\n").replace("\xa0", " ") + "\n" for line in top)
        too_wide = False
        best, self._above, self.separator = (0, 0), 0, ","
        self.headings: list[str] = []
        for separator in SEPARATORS:
            reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
            rows, ends, beyond = list[list[str]](), [], []
            with suppress(csv.Error):
                for row in reader:
                    rows.append([" ".join(cell[:LONGEST_CELL].split()) for cell in row[:MAX_COLUMNS]])
                    ends.append(reader.line_num)
                    beyond.append(bool("".join(row[MAX_COLUMNS:]).strip()))
            rating, at = find(rows)
            if rating and (rating, sum(map(bool, rows[at]))) > best:
                best, self._above, self.separator = (rating, sum(map(bool, rows[at]))), ends[at], separator
                self.headings, too_wide = rows[at], beyond[at]
        if not self.headings:
            first = next((line.strip() for line in top if line.strip()), "")
            found = f"it starts {first[:60]!r}" if first else "it is empty"
            raise NoHeadings(f"{name} needs a row of headings with {wanted}; {found}")
        self.heading_line = self._above
        if too_wide:
            raise self.error(self._above, f"there are over {MAX_COLUMNS:,} columns; keep those that you need")
        titles = [at for at, line in enumerate(top[: self._above - 1], 1) if re.search(r"\w", line)]
        self.leave_out("lines above the headings", titles)
        self.titles = [self._split(line, MAX_TITLE_CELLS) for line in top[: self._above - 1]]
        self._subheadings: list[list[str]] = []
        self._lines = chain(iter(top[self._above :]), lines)  # An iterator lets go of its list at the end.

    def _short(self, lines: Iterator[str]) -> Iterator[list[str]]:
        """The lines, a few at a time, as long as none is too long."""
        line = 0
        while some := list(islice(lines, LINES_AT_ONCE)):
            size, has_nul = len(text := "".join(some)), "\0" in text
            del text  # It may be large, and would be held while the lines are out.
            if has_nul:
                some = [self._after_nul(one, at) for at, one in enumerate(some, line + 1)]
            if size > MAX_LINE and max(map(len, some)) > MAX_LINE:
                line += next(at for at, text in enumerate(some, 1) if len(text) > MAX_LINE)
                raise self.error(
                    line, f"it has over {MAX_LINE:,} characters; a table needs a line for each row"
                )
            line += len(some)
            yield some

    def _after_nul(self, text: str, line: int) -> str:
        """A power cut leaves NUL bytes in a log, and what stands before them on their line may be unfinished."""
        before, nul, after = text.rpartition("\0")
        if nul:
            unfinished = " and the unfinished lines before them" if before.strip("\0") else ""
            self.leave_out(f"NUL bytes{unfinished}, as after a power cut", [line])
        return after if nul else text

    def _split(self, line: str, least: int = 0) -> list[str]:
        """A line as a row, as wide as the headings or as `least`."""
        width = max(len(self.headings), least)
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
        return [cell.strip() for cell in [*cells, *[""] * width][:width]]

    def peek(self, count: int) -> list[list[str]]:
        """The next rows that are not empty, which stay to be read."""
        lines = self._take(count + MAX_TITLE_LINES)[0]
        self._lines = chain(iter(lines), self._lines)
        return list(islice(filter(any, map(self._split, lines)), count))

    def pass_over(self, count: int) -> None:
        """The next rows belong to the headings, here and wherever those are repeated."""
        self._subheadings += self.peek(count)

    def take_units(self, unless_under: Sequence[int] = ()) -> list[str]:
        """Take a row of units from under the headings, if there is one: a unit or '' for each column.

        Text in one of the columns `unless_under` shows that the row is data.
        """
        row = [cell.strip(" ()[]") for cell in next(iter(self.peek(1)), [])]
        named = any(row[column : column + 1] not in ([], [""]) for column in unless_under)
        # Units have digits only as powers, as in m3 or s-1.
        if any(row[1:]) and not named and not any(re.search(r"\d\d(?!\w)|^\W*\d", cell) for cell in row):
            self.pass_over(1)
            return row
        return [""] * len(self.headings)

    def error(self, line: int, problem: object) -> Refusal:
        return located(f"{self.name}, line {line}: ", problem)

    @contextmanager
    def at_line(self, line: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.error(line, error) from None

    @contextmanager
    def reading(self, slab: Slab, column: Column, heading: str) -> Iterator[None]:
        """Say where a BadCell of `column` stands."""
        try:
            yield
        except BadCell as bad:
            line = slab.lines[column.cells().index(bad.cell)]
            raise self.error(line, located(f"under {heading!r}, " if heading else "", bad)) from None

    def leave_out(self, what: str, lines: Sequence[int] | Ints) -> None:
        """Count what is left out, with a line number for each."""
        if len(lines):
            so_far, first = self._left_out.get(what, (0, int(lines[0])))
            self._left_out[what] = (so_far + len(lines), first)

    def notes(self) -> list[str]:
        return [
            f"{self.name}: left out {what}: {times:,}, {'from' if times > 1 else 'on'} line {line}."
            for what, (times, line) in self._left_out.items()
        ]

    def slabs(
        self, keys: Sequence[int], is_data: Callable[[list[str]], bool], judge: RowJudge | None = None
    ) -> Iterator[Slab]:
        """The rows of data. `keys` are the columns that say what a row is about.

        `is_data` judges a row that may be a remark or a total, from its cells. `judge` has a say on one that
        is short or unfinished.
        """
        blocks = self._blocks(keys, is_data, judge)
        count = SLAB_BLOCKS if len(self.headings) > 3 else (SLAB_BLOCKS + 1) // 2  # Memory goes by rows, too.
        while slab := _slab(islice(blocks, count), len(self.headings)):
            yield slab

    def _take(self, count: int) -> tuple[list[str], str]:
        """The next lines, or fewer if they are long, both apart and joined."""
        lines, texts, size = list[str](), list[str](), 0
        step = LINES_AT_ONCE
        while size < BLOCK_BYTES and (some := [*islice(self._lines, min(step, count - len(lines)))]):
            lines += some
            texts.append("".join(some))
            size += sys.getsizeof(texts[-1])
            step = LINES_AT_ONCE * (4 if len(texts[-1]) < SHORT_LINE * len(some) else 1)
        return lines, "".join(texts)

    def _run_on(self) -> Iterator[str]:
        """Lines past a block's last, into which a quoted cell may run."""
        size = 0
        while (line := next(self._lines, None)) is not None:
            if (size := size + len(line)) > MAX_LINE:
                raise csv.Error(f"it runs on for over {MAX_LINE:,} characters")
            yield line

    def _blocks(
        self, keys: Sequence[int], is_data: Callable[[list[str]], bool], judge: RowJudge | None
    ) -> Iterator[_Block]:
        width, separator = len(self.headings), self.separator
        second = min(1, width - 1)
        suspects = {"", " ", self.headings[0], "\ufeff" + self.headings[0], *SUMMARIES}
        suspects |= {row[0] for row in self._subheadings}
        line = last_data = self._above
        while (taken := self._take(max(BLOCK_CELLS // width, 1)))[0]:
            if line - last_data > MAX_ROWS:
                raise self.error(last_data + 1, f"over {MAX_ROWS:,} rows from here hold no data; remove them")
            block, text = taken
            if not text.strip(separator + " \r\n"):
                line += len(block)
                continue
            cells = _plain_cells(text, len(block), separator, width)
            if cells and suspects.isdisjoint(cells[::width]) and all(cells[second::width]):
                yield _Block(range(line + 1, line + len(block) + 1), cells, sys.getsizeof(text))
                line = last_data = line + len(block)
                continue
            reader = csv.reader(
                chain(block, self._run_on()), delimiter=separator, skipinitialspace=True, strict=True
            )
            above, lines, cells = line, [], []
            unfinished = 0 if text.endswith(("\n", "\r")) else line + len(block)
            try:
                for row in reader:
                    line = above + reader.line_num
                    usual = len(row) == width and row[second] and row[0] not in suspects
                    as_written, cut = row if usual else row.copy(), line == unfinished
                    if (usual or self._fit(row, line, keys, is_data)) and (
                        (usual and not cut)
                        or judge is None
                        or judge.takes(as_written[:width], line, cut=cut, before=cells)
                    ):
                        cells += row
                        lines.append(line)
                    if line >= above + len(block):
                        break
            except csv.Error as error:
                raise self.error(
                    line + 1, f"cannot split the row ({error}); look for a stray quote"
                ) from None
            if lines:
                yield _Block(lines, cells, sys.getsizeof(text))
                last_data = lines[-1]

    def _fit(
        self, row: list[str], line: int, keys: Sequence[int], is_data: Callable[[list[str]], bool]
    ) -> bool:
        """Bring an unusual row to the table's width, and say whether it holds data."""
        width = len(self.headings)
        filled = [cell for cell in map(str.strip, row) if cell]
        if not re.search(r"[^,;]", "".join(filled)) or any(
            filled == [*filter(None, s)] for s in self._subheadings
        ):
            return False
        if filled[0].startswith("# ") or (len(filled) == 1 and not is_data(row)):
            self.leave_out("rows of remarks", [line])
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
        if filled[0] in SUMMARIES and not is_data(row):
            self.leave_out("rows of totals", [line])
            return False
        return True


def tables(
    sheets: Iterable[Sheet], find: Finder, wanted: str, notes: list[str]
) -> Iterator[tuple[Sheet, Table]]:
    """The sheets that hold such a table, of which there must be one."""
    refusals, found = [], False
    for sheet in sheets:
        try:
            table = Table(sheet.lines, sheet.name, find, wanted)
        except NoHeadings as refusal:
            refusals.append(refusal)
            notes.append(f"{sheet.name}: left out, as it has no headings with {wanted}.")
        else:
            found = True
            yield sheet, table
    if not found:
        empty = InputError("the file shows no table; unhide its sheet, or give a CSV, .xlsx or Parquet file")
        raise refusals[0] if refusals else empty
