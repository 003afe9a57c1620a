"""A workbook's sheets as lines of CSV."""

import csv
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import IO, Any, BinaryIO
from xml.etree.ElementTree import ParseError

from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.reader.excel import ExcelReader

from airquilt.formats.limits import MAX_LINE, MAX_ROWS, check_packing
from airquilt_agent.protocol.errors import InputError

MAX_BYTES = 2_000_000_000  # Unpacked; twice a sheet of a million rows and twenty columns.
MAX_CELLS = 16_384  # In a row: a spreadsheet's own limit.
MAX_TEXTS, MAX_TEXT_BYTES = 2_000_000, 100_000_000  # The cells' different texts, which all stay in memory.
MAX_HELD_TAGS, MAX_HELD_BYTES = (
    400_000,
    20_000_000,
)  # Room for a full row, or all the styles that Excel allows.
FEW_CELLS = 100
REMEDY = "save the table as 'CSV UTF-8'"

_ITEM = re.compile(rb"<(row|si)[\s/>]")  # Where a row starts, or a text.
_PREFIX = re.compile(rb"<\w+:")  # Some programs write <x:row>.


class _CheckedArchive(zipfile.ZipFile):
    """Measures each part before openpyxl reads it. Pictures and other parts that it never opens may be any size."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file)
        self._name, self._checked = name, set[str]()

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        if name not in self._checked:
            info = self.getinfo(name)
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile  # The others cannot be unpacked a little at a time.
            with super().open(info) as part:
                if problem := _excess(part, info.file_size):
                    raise InputError(f"{self._name} has {problem}; {REMEDY}")
            self._checked.add(name)
        return super().open(name, *arguments, **options)


def _excess(part: IO[bytes], size: int) -> str:
    """openpyxl reads rows and texts one by one, and holds whatever lies between two of them all at once."""
    rows = texts = held_tags = held_bytes = 0
    while chunk := part.read(1 << 16):
        items = _ITEM.findall(_PREFIX.sub(b"<", chunk) if b":row" in chunk or b":si" in chunk else chunk)
        rows, texts = rows + items.count(b"row"), texts + items.count(b"si")
        held_tags, held_bytes = (0, 0) if items else (held_tags + chunk.count(b"<"), held_bytes + len(chunk))
        if rows > MAX_ROWS:
            return f"a sheet of over {MAX_ROWS:,} rows"
        if texts > MAX_TEXTS or (texts and size > MAX_TEXT_BYTES):
            return f"over {MAX_TEXTS:,} different texts, or over {MAX_TEXT_BYTES // 10**6} MB of them"
        if held_tags > MAX_HELD_TAGS or held_bytes > MAX_HELD_BYTES:
            return "a row, a text or a list of formats that is larger than a spreadsheet can make"
    return ""


class _Reader(ExcelReader):
    """What `load_workbook` uses inside. That function can neither take a checked archive nor pass over charts."""

    def read_chartsheet(self, *_: object) -> None:
        """A chart holds a copy of all its points."""


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, TypeError, OSError) as error:
        if refusal := next((e for e in (error, error.__cause__) if isinstance(e, InputError)), None):
            raise refusal from None  # openpyxl wraps it.
        raise InputError(f"{name} is not a whole workbook; open it and save it again as .xlsx") from None


@contextmanager
def open_workbook(
    file: BinaryIO, name: str, size: int
) -> Iterator[tuple[list[tuple[str, Iterator[str]]], Callable[[], float]]]:
    """Each visible sheet's name and lines, and a function that says what share of them has been read."""
    # It warns of styles and extensions that it would not write back.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _reading(name):
        reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
        reader.archive = archive = _CheckedArchive(file, name)
        if (unpacked := sum(part.file_size for part in archive.infolist())) > MAX_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_BYTES // 10**9} GB; {REMEDY}")
        check_packing(name, size, unpacked, REMEDY)
        reader.read()
    total, done = sum(sheet.max_row or 0 for sheet in reader.wb.worksheets), 0

    def lines(sheet: Any, title: str) -> Iterator[str]:
        nonlocal done
        as_line = csv.writer(SimpleNamespace(write=str)).writerow  # It returns what `write` does.
        sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet short.
        with _reading(name):
            for number, row in enumerate(sheet.iter_rows(), 1):
                if number > MAX_ROWS or len(row) > MAX_CELLS:
                    raise InputError(f"{title} has cells beyond a spreadsheet's last row or column; {REMEDY}")
                cells = [*map(_text, _filled(row) if len(row) > FEW_CELLS else row)]
                if sum(map(len, cells)) > MAX_LINE:  # Many cells may show one long text.
                    raise InputError(
                        f"{title}, line {number}: the row has over {MAX_LINE:,} characters; shorten it"
                    )
                done += 1
                yield " ".join(as_line(cells).splitlines()) + "\n"

    with archive:
        shown = [sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"]
        titles = [name if len(shown) == 1 else f"{name}, sheet {sheet.title!r}" for sheet in shown]
        sheets = [(title, lines(sheet, title)) for title, sheet in zip(titles, shown, strict=True)]
        yield sheets, lambda: done / max(total, done, 1)


def _filled(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Up to its last value. One formatted cell far to the right would bring thousands of empty ones."""
    cells = (cell for cell in reversed(row) if cell is not EMPTY_CELL)
    return row[: next((cell.column for cell in cells if cell.value is not None), 0)]


def _text(cell: Any) -> str:
    """What a cell shows, in a form that can be read in only one way."""
    value = cell.value
    if type(value) in (int, float):
        style = cell.number_format
        if "%" in style and '"%' not in style and "\\%" not in style:
            value = round(value * 100, 12)
        elif isinstance(value, int) and not style.strip("0"):  # An id such as 007.
            return str(value).zfill(len(style))
        text: str = repr(value)
        return text + "0" * (text[-4:-3] == ".")  # 1.2500 cannot be taken for 1,250.
    if isinstance(value, datetime):
        # A column that was filled by adding hours drifts by milliseconds.
        if not 5000 <= value.microsecond <= 995_000:
            value = (value + timedelta(milliseconds=5)).replace(microsecond=0)
        text = value.isoformat()
        return "24:00" if text == "1900-01-01T00:00:00" else text.removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        seconds = round(value.total_seconds())
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "" if value is None else str(value)
