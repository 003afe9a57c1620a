"""A workbook's sheets as lines of CSV. Calamine holds a sheet whole, so it is given one batch of rows at a time."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from python_calamine import CalamineError, CalamineWorkbook

from airquilt.formats.limits import MAX_LINE, MAX_ROWS, check_packing
from airquilt_agent.protocol.errors import InputError

MAX_BYTES = 2_000_000_000  # Unpacked; twice a sheet of a million rows and twenty columns.
MAX_WIDTH = 16_384  # A spreadsheet's own limit.
BATCH_BYTES = 2_000_000
# Room is made for all the cells from a batch's first row to its last value, empty or not.
MAX_SPAN = 8_000_000
MAX_TEXTS, MAX_TEXT_BYTES = 2_000_000, 100_000_000  # The cells' different texts, which all stay in memory.
MAX_HELD_TAGS, MAX_HELD_BYTES = 400_000, 20_000_000  # Room for a full row, or all the styles of Excel.
LONG_TEXT, MAX_SHOWN_BYTES = 60, 500_000_000
REMEMBERED_TEXTS = 1 << 16
REMEDY = "save the table as 'CSV UTF-8'"

_ITEM = re.compile(rb"<(row|si)[\s/>]")  # Where a row starts, or a text.
_PREFIX, _CLOSING_PREFIX = re.compile(rb"<\w+:"), re.compile(rb"</\w+:")  # Some programs write <x:row>.
# These find the addresses of cells that are not empty.
_FAR_CELL = re.compile(rb"r=.[A-Za-z](?:[A-Za-z]+\d+|\d{7,})[^>/]*>")
_COLUMN = re.compile(rb"r=.([A-Za-z]+)\d+[^>/]*>")
_ROW = re.compile(rb"r=.(?:[A-Za-z]+(?=\d+[^>/]*>)|(?=\d+[^>/]*><c(?! r=)))(\d+)")
_ROW_NUMBER = re.compile(rb'<row r="(\d+)')
_UNNUMBERED = re.compile(rb"<c(?! r=)[\s/>]")
_STYLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*? s="(\d+)"')
_SHOWN_TEXT = re.compile(rb"t=.s.[^>]*>\s*<v>(\d+)")
_TEXTS = "xl/sharedstrings.xml"
_SHARED = (_TEXTS, "xl/styles.xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "_rels/.rels")
_BROKEN = (zipfile.BadZipFile, zlib.error, ParseError, CalamineError, LookupError, ValueError, OSError)
_PERCENT = {"9": "0%", "10": "0.00%"}  # Built-in formats.


class _Sheet(NamedTuple):
    """`formats` has those that change what a number shows, by row and column."""

    part: str
    rows: int
    formats: dict[int, dict[int, str]]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _BROKEN:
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
            if b":row" in chunk or b":si" in chunk:
                chunk = _CLOSING_PREFIX.sub(b"</", _PREFIX.sub(b"<", chunk))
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


def _batches(archive: zipfile.ZipFile, part: str, name: str) -> Iterator[bytes]:
    """A sheet's XML, in runs of whole rows. The texts are read again for each, so none is smaller than they are."""
    texts = sum(one.file_size for one in archive.infolist() if one.filename.casefold() == _TEXTS)
    batch = bytearray()
    for piece in _pieces(archive, part, name):
        if len(batch) >= max(BATCH_BYTES, texts):
            yield bytes(batch)
            batch.clear()
        batch += piece
    yield bytes(batch)


def _measure(
    part: str, batches: Iterable[bytes], formats: dict[bytes, str], sizes: list[int], name: str
) -> _Sheet:
    """The reader copies a text into each cell that shows it."""
    rows = text_bytes = 0
    longest = max(sizes, default=0)
    found: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for batch in batches:
        rows += batch.count(b"<row")
        _check_span(batch, name)
        if longest > LONG_TEXT:
            text_bytes += sum(sizes[int(number)] for number in _SHOWN_TEXT.findall(batch))
            if text_bytes > MAX_SHOWN_BYTES:
                raise InputError(
                    f"{name} has a sheet with over {MAX_SHOWN_BYTES // 10**6} MB of text; {REMEDY}"
                )
        for column, row, style in _STYLED.findall(batch) if formats else ():
            if style in formats:
                found[int(row) - 1][_column_number(column) - 1] = formats[style]
    return _Sheet(part, rows, found)


def _check_span(batch: bytes, name: str) -> None:
    numbers, height = [*map(int, _ROW_NUMBER.findall(batch))] or [1], batch.count(b"<row")
    if _UNNUMBERED.search(batch):  # Such a cell follows the one before.
        width = max(len(_UNNUMBERED.findall(row)) for row in batch.split(b"<row") if b"<c" in row)
    elif _FAR_CELL.search(batch) or 26 * (max(numbers) - min(numbers)) > MAX_SPAN:
        width = 0
    else:
        return  # Columns A to Z of so few rows cannot hold too many cells.
    width = max([width, *map(_column_number, {*_COLUMN.findall(batch)})])
    filled = {*map(int, {*_ROW.findall(batch)})} or {1}
    if max(filled) > MAX_ROWS or width > MAX_WIDTH:
        raise InputError(f"{name} has cells beyond a spreadsheet's last row or column; {REMEDY}")
    if max(height, max(filled) - min(filled)) * width > MAX_SPAN:
        raise InputError(
            f"{name} has a sheet that spans over {MAX_SPAN:,} cells with hardly a value in them; "
            f"clear any stray cell far from the table, or {REMEDY}"
        )


def _rows(archive: zipfile.ZipFile, title: str, sheet: _Sheet, name: str) -> Iterator[list[Any]]:
    """From the top, with the columns that the first rows span. Any others have no heading."""
    number, columns = 0, range(0)
    for at, batch in enumerate(_batches(archive, sheet.part, name)):
        with zipfile.ZipFile(small := io.BytesIO(), "w") as copy:
            for part in archive.namelist():
                if part.casefold() in _SHARED:
                    copy.writestr(part, archive.read(part))
            copy.writestr(
                sheet.part, b"<worksheet><sheetData>" * bool(at) + batch + b"</sheetData></worksheet>"
            )
        small.seek(0)
        with CalamineWorkbook.from_filelike(small) as book:
            cells = book.get_sheet_by_name(title, load_merged_cells=False)
        if not cells.start:
            continue
        top, left = cells.start
        columns = columns or range(left, left + cells.width)
        yield from [[]] * (top - number)
        number = max(number, top)
        before, after = [""] * left, [""] * columns.stop
        for found in cells.to_python():
            aligned = (left, len(found)) == (columns.start, len(columns))
            row = found if aligned else (before + found + after)[columns.start : columns.stop]
            for column, code in sheet.formats.get(number, {}).items():
                if column in columns:
                    row[column - columns.start] = _formatted(row[column - columns.start], code)
            number += 1
            yield row


def _worksheets(archive: zipfile.ZipFile, name: str) -> dict[str, _Sheet]:
    """Each worksheet by its title. Pictures and other parts that are never opened may be any size."""
    parts = {part.casefold(): part for part in archive.namelist()}

    def tree(part: str) -> Element:
        if part not in parts:
            return Element("absent")
        for _ in _pieces(archive, parts[part], name):
            pass
        return fromstring(archive.read(parts[part]))

    tree("_rels/.rels")  # For its size.
    texts = _pieces(archive, parts[_TEXTS], name) if _TEXTS in parts else ()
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
        is_table = not re.search("(?:chart|dialog|macro)sheets/", part)
        if is_table and sheet.get("state", "visible") == "visible":
            sheets[sheet.attrib["name"]] = _measure(part, _batches(archive, part, name), formats, sizes, name)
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
        if {part.compress_type for part in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise zipfile.BadZipFile  # The others cannot be unpacked a little at a time.
        check_packing(name, size, unpacked, REMEDY)
        worksheets = _worksheets(archive, name)
    total, done = sum(sheet.rows for sheet in worksheets.values()), 0

    def lines(own_title: str, title: str) -> Iterator[str]:
        nonlocal done
        texts = _Texts()
        with _reading(name):
            for number, row in enumerate(_rows(archive, own_title, worksheets[own_title], name)):
                cells = [*map(texts.__getitem__, row)]
                if texts.longest * len(cells) > MAX_LINE and sum(map(len, cells)) > MAX_LINE:
                    raise InputError(
                        f"{title}, line {number + 1}: the row has over {MAX_LINE:,} characters; shorten it"
                    )
                done += 1
                yield ",".join(cells) + "\n"

    titles = {one: name if len(worksheets) == 1 else f"{name}, sheet {one!r}" for one in worksheets}
    yield [(title, lines(one, title)) for one, title in titles.items()], lambda: done / max(total, done, 1)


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
