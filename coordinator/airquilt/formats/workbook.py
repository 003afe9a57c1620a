"""A workbook's sheets as lines of CSV."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from airquilt.formats.limits import MAX_LINE, MAX_ROWS, check_packing
from airquilt_agent.protocol.errors import InputError

MAX_BYTES = 2_000_000_000  # Unpacked; twice a sheet of a million rows and twenty columns.
MAX_WIDTH = 16_384  # A spreadsheet's own limit.
MAX_CELLS = 30_000_000  # From a sheet's first cell to its last value. The reader holds all of them at once.
MAX_TEXTS, MAX_TEXT_BYTES = 2_000_000, 100_000_000  # The cells' different texts, which all stay in memory.
MAX_HELD_TAGS, MAX_HELD_BYTES = (
    400_000,
    20_000_000,
)  # Room for a full row, or all the styles that Excel allows.
LONG_TEXT, MAX_SHOWN_BYTES = 60, 500_000_000
REMEMBERED_TEXTS = 1 << 16
REMEDY = "save the table as 'CSV UTF-8'"

_ITEM = re.compile(rb"<(row|si)[\s/>]")  # Where a row starts, or a text.
_PREFIX = re.compile(rb"<\w+:")  # Some programs write <x:row>.
# These find the addresses of cells that are not empty.
_FAR_CELL = re.compile(rb"r=.[A-Za-z](?:[A-Za-z]+\d+|\d{7,})[^>/]*>")
_COLUMN = re.compile(rb"r=.([A-Za-z]+)\d+[^>/]*>")
_ROW = re.compile(rb"r=.(?:[A-Za-z]+(?=\d+[^>/]*>)|(?=\d+[^>/]*><c(?! r=)))(\d+)")
_UNNUMBERED = re.compile(rb"<c(?! r=)[\s/>]")
_STYLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*? s="(\d+)"')
_SHOWN_TEXT = re.compile(rb"t=.s.[^>]*>\s*<v>(\d+)")
_PERCENT = {"9": "0%", "10": "0.00%"}  # Built-in formats.


class _Sheet(NamedTuple):
    """`formats` has those that change what a number shows, by row and column."""

    rows: int
    formats: dict[int, dict[int, str]]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        CalamineError,
        LookupError,
        ValueError,
        OSError,
    ):
        raise InputError(f"{name} is not a whole workbook; open it and save it again as .xlsx") from None


def _column_number(letters: bytes) -> int:
    return sum(26**at * (letter - 64) for at, letter in enumerate(reversed(letters[:8].upper())))


def _pieces(archive: zipfile.ZipFile, part: str, name: str) -> Iterator[bytes]:
    """A part's XML in pieces that start at a row or a text, once it is clear that they are of a sane size."""
    rows = texts = 0
    held = b""
    with archive.open(part) as file:
        while chunk := file.read(1 << 18):
            chunk = held + chunk
            chunk = _PREFIX.sub(b"<", chunk) if b":row" in chunk or b":si" in chunk else chunk
            items = _ITEM.findall(chunk)
            last = chunk.rfind(b"<" + items[-1]) if items else 0
            items, held = items[:-1], chunk[last:]
            rows, texts = rows + items.count(b"row"), texts + items.count(b"si")
            problem = ""
            if rows > MAX_ROWS:
                problem = f"a sheet of over {MAX_ROWS:,} rows"
            elif texts > MAX_TEXTS or (texts and archive.getinfo(part).file_size > MAX_TEXT_BYTES):
                problem = f"over {MAX_TEXTS:,} different texts, or over {MAX_TEXT_BYTES // 10**6} MB of them"
            elif len(held) > MAX_HELD_BYTES or held.count(b"<") > MAX_HELD_TAGS:
                problem = "a row, a text or a list of formats that is larger than a spreadsheet can make"
            if problem:
                raise InputError(f"{name} has {problem}; {REMEDY}")
            yield chunk[:last]
    yield held


def _measure(
    pieces: Callable[[], Iterator[bytes]], formats: dict[bytes, str], sizes: list[int], name: str
) -> _Sheet:
    """The reader makes room for every cell up to the last, and copies a text into each cell that shows it."""
    rows = width = text_bytes = 0
    far, longest = False, max(sizes, default=0)
    found: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for piece in pieces():
        rows, far = rows + piece.count(b"<row"), far or bool(_FAR_CELL.search(piece))
        if _UNNUMBERED.search(piece):  # Such a cell follows the one before.
            far, width = True, max(width, *(len(_UNNUMBERED.findall(row)) for row in piece.split(b"<row")))
        if longest > LONG_TEXT:
            text_bytes += sum(sizes[int(number)] for number in _SHOWN_TEXT.findall(piece))
            if text_bytes > MAX_SHOWN_BYTES:
                raise InputError(
                    f"{name} has a sheet with over {MAX_SHOWN_BYTES // 10**6} MB of text; {REMEDY}"
                )
        for column, row, style in _STYLED.findall(piece) if formats else ():
            if style in formats:
                found[int(row) - 1][_column_number(column) - 1] = formats[style]
    if far:  # Columns A to Z cannot hold too many cells.
        _check_extent(pieces(), rows, width, name)
    return _Sheet(rows, found)


def _check_extent(pieces: Iterator[bytes], height: int, width: int, name: str) -> None:
    for piece in pieces:
        width = max([width, *map(_column_number, {*_COLUMN.findall(piece)})])
        height = max([height, *map(int, {*_ROW.findall(piece)})])
    if height > MAX_ROWS or width > MAX_WIDTH:
        raise InputError(f"{name} has cells beyond a spreadsheet's last row or column; {REMEDY}")
    if height * width > MAX_CELLS:
        raise InputError(f"{name} has a sheet that spans over {MAX_CELLS:,} cells; {REMEDY}")


def _survey(archive: zipfile.ZipFile, name: str) -> dict[str, _Sheet]:
    """Each worksheet by its title. Pictures and other parts that are never opened may be any size."""
    parts = {part.casefold(): part for part in archive.namelist()}

    def tree(part: str) -> ElementTree.Element:
        if part not in parts:
            return ElementTree.Element("absent")
        for _ in _pieces(archive, parts[part], name):
            pass
        return ElementTree.fromstring(archive.read(parts[part]))

    texts = _pieces(archive, parts["xl/sharedstrings.xml"], name) if "xl/sharedstrings.xml" in parts else ()
    sizes = [len(text) for piece in texts for text in piece.split(b"<si")[1:]]
    styles = tree("xl/styles.xml")
    codes = _PERCENT | {
        one.attrib["numFmtId"]: one.attrib["formatCode"] for one in styles.iterfind("{*}numFmts/*")
    }
    formats = {
        b"%d" % at: code
        for at, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        if re.fullmatch(r'00+|[^"\\]*%.*', code := codes.get(style.get("numFmtId", ""), ""))
    }
    targets = {one.attrib["Id"]: one.attrib["Target"] for one in tree("xl/_rels/workbook.xml.rels")}
    sheets = {}
    for sheet in tree("xl/workbook.xml").iterfind("{*}sheets/*"):
        target = targets[next(value for key, value in sheet.items() if key.endswith("}id"))]
        part = parts["xl/" + target.casefold().removeprefix("/").removeprefix("xl/")]
        if sheet.get("state", "visible") == "visible" and "chartsheets/" not in part:
            sheets[sheet.attrib["name"]] = _measure(
                partial(_pieces, archive, part, name), formats, sizes, name
            )
    return sheets


@contextmanager
def open_workbook(
    file: IO[bytes], name: str, size: int
) -> Iterator[tuple[list[tuple[str, Iterator[str]]], Callable[[], float]]]:
    """Each visible sheet's name and lines, and a function that says what share of them has been read."""
    with _reading(name):
        archive = zipfile.ZipFile(file)
        if (unpacked := sum(part.file_size for part in archive.infolist())) > MAX_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_BYTES // 10**9} GB; {REMEDY}")
        if any(
            part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            for part in archive.infolist()
        ):
            raise zipfile.BadZipFile  # The others cannot be unpacked a little at a time.
        check_packing(name, size, unpacked, REMEDY)
        surveyed = _survey(archive, name)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
    total, done = sum(sheet.rows for sheet in surveyed.values()), 0

    def lines(own_title: str, title: str) -> Iterator[str]:
        nonlocal done
        texts, formats = _Texts(), surveyed[own_title].formats
        with _reading(name):
            sheet = book.get_sheet_by_name(own_title, load_merged_cells=False)
            left = sheet.start[1] if sheet.start else 0  # Rows are given from the top, but not from the left.
            for number, row in enumerate(sheet.iter_rows() if sheet.start else ()):
                for column, code in formats.get(number, {}).items():
                    if 0 <= column - left < len(row):
                        row[column - left] = _formatted(row[column - left], code)
                cells = [*map(texts.__getitem__, row)]
                if texts.longest * len(cells) > MAX_LINE and sum(map(len, cells)) > MAX_LINE:
                    raise InputError(
                        f"{title}, line {number + 1}: the row has over {MAX_LINE:,} characters; shorten it"
                    )
                done += 1
                yield ",".join(cells) + "\n"

    with book:
        kinds = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        shown = [
            one.name
            for one in book.sheets_metadata
            if (one.typ, one.visible) == kinds and one.name in surveyed
        ]
        titles = [name if len(shown) == 1 else f"{name}, sheet {one!r}" for one in shown]
        yield (
            [(title, lines(one, title)) for one, title in zip(shown, titles, strict=True)],
            lambda: done / max(total, done, 1),
        )


def _formatted(value: Any, code: str) -> Any:
    """A percentage, or an id such as 007."""
    if type(value) not in (int, float):
        return value
    if "%" in code:
        return round(value * 100, 12)
    return str(int(value)).zfill(len(code)) if value % 1 == 0 else value


class _Texts(dict[Any, str]):
    """What each value shows, as a cell of CSV that can be read in only one way."""

    longest = 0

    def __missing__(self, value: Any) -> str:
        if isinstance(value, float | int):
            text = str(int(value)) if value % 1 == 0 else repr(value)
            text += "0" * (text[-4:-3] == ".")  # 1.2500 cannot be taken for 1,250.
        elif isinstance(value, str):
            text = " ".join(value.splitlines())
            text = '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
            self.longest = max(self.longest, len(text))
        elif isinstance(value, timedelta):
            seconds = round(value.total_seconds())
            text = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        else:
            # A column that was filled by adding hours drifts by milliseconds.
            drifted = isinstance(value, datetime) and not 5000 <= value.microsecond <= 995_000
            moment = (value + timedelta(milliseconds=5)).replace(microsecond=0) if drifted else value
            text = moment.isoformat().removesuffix("T00:00:00")
            text = "24:00" if text == "1900-01-01" else text
        if len(self) >= REMEMBERED_TEXTS:
            self.clear()
        self[value] = text
        return text
