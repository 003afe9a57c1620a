"""A file as sheets of CSV lines, whether it is text, gzipped, a workbook, Parquet or a zip of those."""

import bz2
import gzip
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO, NamedTuple

from airquilt.core.questions import Question, Refusal
from airquilt.formats.limits import MAX_LINE, check_packing
from airquilt_agent.protocol.errors import InputError

FilePath = str | PathLike[str]

CHARACTERS_AT_ONCE = 1 << 15
WORKBOOKS, PARQUET, ZIP = (".xlsx", ".xlsm"), ".parquet", ".zip"
TABLES_IN_A_ZIP = (".csv", ".tsv", ".gz", ".dat", PARQUET, *WORKBOOKS)


class Sheet(NamedTuple):
    """`file` is the name of the file that holds it, and `share` says how much of all has been read."""

    name: str
    lines: Iterator[str]
    share: Callable[[], float]
    file: str = ""


def _suffix(path: FilePath) -> str:
    return Path(path).suffix.lower()


def is_text(path: FilePath) -> bool:
    return _suffix(path) not in (*WORKBOOKS, PARQUET, ZIP)


@contextmanager
def open_sheets(path: FilePath, encoding: str | None = None) -> Iterator[list[Sheet]]:
    """The sheets of a file, or the one that a text is. Failures become InputErrors."""
    with open_all(path, encoding) as sheets:
        if _suffix(path) == ZIP:
            raise InputError(f"{Path(path).name} is a zip file, which only readings can come in; unpack it")
        yield list(sheets)


@contextmanager
def open_all(path: FilePath, encoding: str | None = None) -> Iterator[Iterable[Sheet]]:
    """As `open_sheets`, but also for a zip file, each of whose sheets must be read before the next is taken."""
    path = Path(path)
    if _suffix(path) in (".xls", ".ods"):
        raise InputError(
            f"{path.name} is not a kind of file that can be read; save it as .xlsx or 'CSV UTF-8'"
        )
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    size = path.stat().st_size  # 0 for a pipe.
    with raw:
        if _suffix(path) == ZIP:
            with closing(_members(raw, path.name, size, encoding)) as sheets:
                yield sheets
        else:
            with _sheets(raw, path.name, path.name, size, encoding) as found:
                yield found


def _members(raw: BinaryIO, name: str, size: int, encoding: str | None) -> Generator[Sheet, None, None]:
    with _unpacking(name), zipfile.ZipFile(raw) as archive:
        files = [one for one in archive.infolist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", one.filename)]
        members = [one for one in files if _suffix(one.filename) in TABLES_IN_A_ZIP]
        members = members or [one for one in files if _suffix(one.filename) == ".txt"]
        total, done = sum(member.file_size for member in members), 0
        check_packing(name, size, total)
        for member in members:
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{name} is locked, or packed in a rare way; unpack it first")
            file = Path(member.filename).name
            with archive.open(member) as part, ExitStack() as stack:
                if not is_text(file):  # These are read out of order, which a packed stream does very slowly.
                    shutil.copyfileobj(part, part := stack.enter_context(TemporaryFile()))
                opened = _sheets(part, f"{name}, {member.filename}", file, member.file_size, encoding)
                for sheet in stack.enter_context(opened):
                    yield sheet._replace(share=partial(float, (done + member.file_size / 2) / max(total, 1)))
            done += member.file_size


@contextmanager
def _sheets(raw: IO[bytes], name: str, file: str, size: int, encoding: str | None) -> Iterator[list[Sheet]]:
    if _suffix(file) in WORKBOOKS:
        from airquilt.formats.workbook import open_workbook

        with open_workbook(raw, name, size) as (sheets, share):
            yield [Sheet(title, lines, share, file) for title, lines in sheets]
    elif _suffix(file) == PARQUET:
        from airquilt.formats.parquet import open_parquet  # pyarrow is slow to load.

        yield [Sheet(name, *open_parquet(raw, name), file)]
    else:
        lines = chain.from_iterable(_pieces(raw, name, _suffix(file) == ".gz", encoding))
        yield [
            Sheet(name, lines, lambda: 1 if raw.closed else min(raw.tell() / size, 1) if size else 0, file)
        ]


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        raise InputError(f"{name} is not a whole gzip or zip file; copy it again, or unpack it") from None


def _pieces(raw: IO[bytes], name: str, gzipped: bool, encoding: str | None) -> Iterator[list[str]]:
    """Lines, some at a time. One that is longer than MAX_LINE comes in parts, of which the first is too."""
    stream = gzip.GzipFile(fileobj=raw) if gzipped else raw
    try:
        with _unpacking(name), io.TextIOWrapper(stream, encoding=encoding or "utf-8-sig", newline="") as file:
            while text := file.read(CHARACTERS_AT_ONCE):
                if gzipped and raw.seekable():
                    check_packing(name, raw.tell(), stream.tell())
                yield io.StringIO(text + file.readline(MAX_LINE + 1), newline="").readlines()
    except (UnicodeError, LookupError) as error:
        unknown = isinstance(error, LookupError)
        problem = (
            f"{encoding!r} is not an encoding" if unknown else f"{name} is not {encoding or 'UTF-8'} text"
        )
        hint = "with the one that it is in, such as cp1252, utf-16, gbk or big5, or save it as 'CSV UTF-8'"
        raise Refusal(Question(problem, "encoding", hint)) from None


def check_unpacked_size(path: Path, most_bytes: int) -> None:
    """For a file that a library will unpack by itself."""
    openers: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open}
    if unpack := openers.get(path.suffix):
        # The library says what is wrong with a file that is not whole.
        with path.open("rb") as raw, unpack(raw) as stream, suppress(OSError, EOFError, zlib.error):
            while stream.read(1 << 20):
                check_packing(path.name, raw.tell(), stream.tell())
                if stream.tell() > most_bytes:
                    raise InputError(
                        f"{path.name} unpacks to over {most_bytes // 10**9} GB; cut out the part that you need"
                    )
