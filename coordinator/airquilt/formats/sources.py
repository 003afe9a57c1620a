"""A file as lines of text, whether it is plain, gzipped or a workbook."""

import bz2
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from airquilt.formats.limits import MAX_LINE, check_packing
from airquilt_agent.protocol.errors import InputError

FilePath = str | PathLike[str]

CHARACTERS_AT_ONCE = 1 << 15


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
            from airquilt.formats.workbook import open_workbook  # openpyxl is slow to load.

            with raw, open_workbook(raw, path.name, size) as (sheets, share):
                yield [Sheet(name, lines, share) for name, lines in sheets]
        else:
            stream = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            with raw, io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as file:
                lines = chain.from_iterable(_pieces(file, raw, stream, path.name))
                yield [Sheet(path.name, lines, lambda: min(raw.tell() / size, 1) if size else 0)]
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is not a whole gzip file; copy it again, or unpack it") from None


def _pieces(file: TextIO, raw: BinaryIO, stream: gzip.GzipFile | BinaryIO, name: str) -> Iterator[list[str]]:
    """Lines, some at a time. One that is longer than MAX_LINE comes in parts, of which the first is too."""
    while text := file.read(CHARACTERS_AT_ONCE):
        if isinstance(stream, gzip.GzipFile) and raw.seekable():
            check_packing(name, raw.tell(), stream.tell(), "if that is right, unpack it first")
        yield io.StringIO(text + file.readline(MAX_LINE + 1), newline="").readlines()


def check_unpacked_size(path: Path, most_bytes: int) -> None:
    """For a file that a library will unpack by itself."""
    openers: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open}
    if unpack := openers.get(path.suffix):
        # The library says what is wrong with a file that is not whole.
        with path.open("rb") as raw, unpack(raw) as stream, suppress(OSError, EOFError, zlib.error):
            while stream.read(1 << 20):
                check_packing(path.name, raw.tell(), stream.tell(), "if that is right, unpack it first")
                if stream.tell() > most_bytes:
                    raise InputError(
                        f"{path.name} unpacks to over {most_bytes // 10**9} GB; cut out the part that you need"
                    )
