"""A file as lines of text, whether it is plain, gzipped or a workbook."""

import csv
import gzip
import io
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from airquilt_agent.protocol.errors import InputError

FilePath = str | PathLike[str]

MAX_LINE = 1 << 20  # Characters; room for many thousands of columns.
MAX_WORKBOOK_BYTES = 2_000_000_000  # Unpacked; twice a sheet of a million rows and twenty columns.


class Sheet(NamedTuple):
    """`share` says how much of the whole file has been read."""

    name: str
    lines: Iterator[str]
    share: Callable[[], float]


def is_workbook(path: FilePath) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm")


@contextmanager
def open_sheets(path: FilePath) -> Iterator[list[Sheet]]:
    """A workbook's sheets as CSV, or the one sheet of a UTF-8 file. Failures become InputErrors."""
    path = Path(path)
    if path.suffix.lower() in (".xls", ".ods", ".zip"):
        remedy = "unpack it" if path.suffix.lower() == ".zip" else "save it as .xlsx or 'CSV UTF-8'"
        raise InputError(f"{path.name} is not a kind of file that can be read; {remedy}")
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    size = path.stat().st_size  # 0 for a pipe.
    try:
        if is_workbook(path):
            with raw, _workbook(raw, path.name) as sheets:
                yield sheets
        else:
            stream = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            with raw, io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as file:
                lines = iter(partial(file.readline, MAX_LINE), "")
                yield [Sheet(path.name, lines, lambda: min(raw.tell() / size, 1) if size else 0)]
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is not a whole gzip file; copy it again, or unpack it") from None


@contextmanager
def _reading_workbook(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, TypeError, OSError):
        raise InputError(f"{name} is not a whole workbook; open it and save it again as .xlsx") from None


@contextmanager
def _workbook(file: io.BufferedReader, name: str) -> Iterator[list[Sheet]]:
    import openpyxl

    # It warns of styles and extensions that it would not write back.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _reading_workbook(name), zipfile.ZipFile(file) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_WORKBOOK_BYTES // 10**9} GB; save it as 'CSV UTF-8'")
    with _reading_workbook(name):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    total, done = sum(sheet.max_row or 0 for sheet in book.worksheets), 0

    def lines(sheet: Any) -> Iterator[str]:
        nonlocal done
        text = io.StringIO()
        writer = csv.writer(text)
        sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet short.
        with _reading_workbook(name):
            for row in sheet.iter_rows():
                writer.writerow(map(_text, row))
                done += 1
                yield text.getvalue()
                text.seek(0)
                text.truncate()

    with closing(book):
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        names = [name if len(shown) == 1 else f"{name}, sheet {sheet.title!r}" for sheet in shown]
        yield [
            Sheet(title, lines(sheet), lambda: done / max(total, done, 1))
            for title, sheet in zip(names, shown, strict=True)
        ]


def _text(cell: Any) -> str:
    """What a cell shows, in a form that can be read in only one way."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        style = cell.number_format
        if "%" in style and '"%' not in style and "\\%" not in style:
            value = round(value * 100, 12)
        elif isinstance(value, int) and not style.strip("0"):  # An id such as 007.
            return str(value).zfill(len(style))
        return repr(value) + "0" * (repr(value)[-4:-3] == ".")  # 1.2500 cannot be taken for 1,250.
    if isinstance(value, datetime):
        # A column that was filled by adding hours drifts by milliseconds.
        if not 5000 <= value.microsecond <= 995_000:
            value = (value + timedelta(milliseconds=5)).replace(microsecond=0)
        if value.isoformat() == "1900-01-01T00:00:00":
            return "24:00"
        return value.isoformat() if value.time() != time() else value.date().isoformat()
    if isinstance(value, timedelta):
        seconds = round(value.total_seconds())
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "" if value is None else " ".join(str(value).splitlines())
