"""Sets a damaged cache aside, and starts a new one with all that is intact in it."""

import errno
import json
import re
import shutil
import sqlite3
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, groupby, islice, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any

from airquilt_agent.cache.file import CacheFile, connect, intact_rows
from airquilt_agent.cache.rows import COPIED, UNREADABLE, Damaged, Reading, Row, Stream, intact_readings
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.ranges import Ranges

NEW_NAME = "salvaged.db"  # Until it is whole, so that a power cut only means starting again.
MENDED_NAME = "mended.db"
SUFFIXES = ("-wal", "-shm", "")  # Of a database's files.
KEPT_ASIDE = 2  # Each is as large as the cache, and a failing card makes many.
READINGS_PER_COMMIT = 2000
COLUMNS = 9  # Of a reading, with its checksum.
ROOM_TO_SPARE = 2  # Receipted readings are carried over only if the disk has this many times their room.
_PAGE_SIZE, _PAGE_COUNT = slice(16, 18), slice(28, 32)  # In SQLite's header. A count of 0 means "unknown".

Scanner = Callable[[sqlite3.Connection], Iterator[Row]]


def check_finished(path: Path) -> None:
    """Raise if a salvage was cut short, as the watchdog does to a long one while the agent runs."""
    if (new := path.with_name(NEW_NAME)).exists():
        if path.exists():
            raise Damaged("its repair was cut short")
        _move(new, path)


def replace_damaged(path: Path, cause: Exception, known: list[Stream]) -> tuple[str, dict[int, Ranges]]:
    """Return what to tell the operator, and the ranges that the new file keeps, by stream id.

    `known` streams go before the file's. If the new file cannot be written, the old one stays as it is.
    """
    aside = _make_room_aside(path.parent)
    report = f"the cache was damaged ({cause}) and set aside as {aside.name}; consider a new card"
    new, mended = path.with_name(NEW_NAME), path.with_name(MENDED_NAME)
    try:
        _remove(new)
        CacheFile(new).close()
        empty = new.read_bytes()
        with closing(CacheFile(new)) as file:
            salvage = _Salvage(file, known)
            salvage.take_from(path, _scans)
            # One bad bit in the first page, or high in a table's tree, hides intact pages from SQLite.
            if (salvage.lost > 1 or not salvage.streams) and _copy_mended(path, mended, empty):
                salvage.take_from(mended, _scans_of_each_page)
            salvage.finish(report)
    except (sqlite3.Error, OSError):
        _remove(new)
        raise
    finally:
        _remove(mended)
    _move(path, aside)
    _move(new, path)
    return report, salvage.kept


def _make_room_aside(folder: Path) -> Path:
    """Delete the oldest damaged caches, whose intact readings were carried over. Return the next one's path."""
    names = (re.fullmatch(r"damaged-([1-9]\d*)\.db", path.name) for path in folder.iterdir())
    numbers = sorted(int(name[1]) for name in names if name)
    numbers.append(max(numbers, default=0) + 1)
    paths = [folder / f"damaged-{number}.db" for number in numbers]
    for path in paths[:-KEPT_ASIDE]:
        _remove(path)
    return paths[-1]


class _Salvage:
    """Faults in reading are passed over, and faults in writing are raised."""

    def __init__(self, new: CacheFile, known: list[Stream]) -> None:
        self.streams = {stream.id: stream for stream in known}
        self.kept: dict[int, Ranges] = {}
        self._new = new
        self._notes: dict[str, Any] = {}
        self._names: dict[int, str] = {}  # Of layouts.
        self._unchecked = False

    @property
    def lost(self) -> int:
        """How many readings that had no receipt have not been found."""
        return sum(
            ranges.size(ranges.difference(stream.waiting, self.kept.get(number, [])))
            for number, stream in self.streams.items()
        )

    def take_from(self, path: Path, scan: Scanner) -> None:
        try:
            old = connect(path)
        except UNREADABLE:
            return
        with closing(old):
            self._take_rows(old)
            found = self._readings(old, scan, with_receipted=self._has_room_for_receipted(path))
            while piece := list(islice(found, READINGS_PER_COMMIT)):
                self._new.write([], {}, piece)

    def _take_rows(self, old: sqlite3.Connection) -> None:
        tables = {table: intact_rows(old, table) for table in COPIED}
        self._unchecked = not any(tables.values())  # It was damaged before it was upgraded.
        if self._unchecked:
            tables = {
                table: {row[0]: row for row in _rows(old, f"SELECT * FROM {table}")} for table in COPIED
            }
        for row in tables["streams"].values():
            with suppress(*UNREADABLE):
                self.streams.setdefault(row[0], Stream.from_row(*row[:6]))
        for row in tables["notes"].values():
            with suppress(*UNREADABLE):
                self._notes.setdefault(str(row[0]), json.loads(row[1]))
        self._names = {row[0]: row[1] for row in tables["layouts"].values()} | self._names

    def _readings(
        self, old: sqlite3.Connection, scan: Scanner, *, with_receipted: bool
    ) -> Iterator[tuple[Stream, int, Reading]]:
        # Without checksums, a row of a freed page could pass for a reading of a later stream.
        rows = chain(_scans(old) if self._unchecked else scan(old), self._searches(old, with_receipted))
        for number, group in groupby(rows, itemgetter(0)):
            if (stream := self.streams.get(number)) is None:
                continue
            padded = ((*row, *[None] * COLUMNS)[:COLUMNS] for row in group)
            for seq, reading in intact_readings(
                padded, stream.token, self._names.__getitem__, unchecked=self._unchecked
            ):
                if with_receipted or ranges.difference([(seq, seq + 1)], stream.held):
                    self.kept[number], is_new = ranges.add(self.kept.get(number, []), (seq, seq + 1))
                    if is_new:
                        yield stream, seq, reading

    def _searches(self, old: sqlite3.Connection, with_receipted: bool) -> Iterator[Row]:
        """A search finds what lies between two places that stop a scan."""
        for stream in self.streams.values():
            wanted = stream.kept if with_receipted else stream.waiting
            missing = ranges.difference(wanted, self.kept.get(stream.id, []))
            for seq in chain.from_iterable(starmap(range, missing)):
                yield from _rows(old, "SELECT * FROM readings WHERE stream = ? AND seq = ?", stream.id, seq)

    def _has_room_for_receipted(self, path: Path) -> bool:
        size, free = path.stat().st_size, shutil.disk_usage(path.parent).free
        kept = sum(ranges.size(stream.kept) for stream in self.streams.values())
        if size * self.lost > free * kept:
            raise OSError(errno.ENOSPC, "the disk has no room for a new one")
        return free > ROOM_TO_SPARE * size

    def finish(self, report: str) -> None:
        streams = [replace(stream, kept=self.kept.get(stream.id, [])) for stream in self.streams.values()]
        counts = {"damage": report, "dropped": self._notes.get("dropped", 0) + self.lost}
        self._new.write(streams, self._notes | counts)


def _rows(old: sqlite3.Connection, query: str, *parameters: int) -> Generator[Row, None, bool]:
    """Up to the first that cannot be read. Return whether that was all of them."""
    count = 0
    try:
        for row in old.execute(query, parameters):
            count += 1
            yield row
    except UNREADABLE:
        with suppress(*UNREADABLE):  # Python reads one row ahead, and so has lost the last good one.
            yield from old.execute(f"{query} LIMIT 1 OFFSET {count}", parameters)
        return False
    return True


def _scans(old: sqlite3.Connection) -> Iterator[Row]:
    """A scan is not misled by a damaged key. Where damage stops it, another comes from the far end."""
    if not (yield from _rows(old, "SELECT * FROM readings")):
        yield from _rows(old, "SELECT * FROM readings ORDER BY stream DESC, seq DESC")


def _scans_of_each_page(copy: sqlite3.Connection) -> Iterator[Row]:
    """Take each page in turn for the table's root. That spoils the file, so it must be a copy."""
    yield from _scans(copy)
    with suppress(*UNREADABLE):
        copy.execute("PRAGMA synchronous = OFF")
        for page in range(2, copy.execute("PRAGMA page_count").fetchone()[0] + 1):
            copy.execute("PRAGMA writable_schema = ON")
            copy.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = 'readings'", (page,))
            copy.execute("PRAGMA writable_schema = RESET")
            yield from _scans(copy)


def _copy_mended(path: Path, copy: Path, empty: bytes) -> bool:
    """Copy a cache, but with the first page of an empty one, where the same tables start at the same pages."""
    first_page = bytearray(empty[: int.from_bytes(empty[_PAGE_SIZE])])
    first_page[_PAGE_COUNT] = bytes(4)
    _remove(copy)
    try:
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")
        with copy.open("r+b") as file:
            file.write(first_page)
            file.truncate(max(path.stat().st_size, len(empty)))  # An older cache has fewer tables.
    except OSError:
        _remove(copy)
        return False
    return True


def _remove(database: Path) -> None:
    for suffix in SUFFIXES:
        Path(f"{database}{suffix}").unlink(missing_ok=True)


def _move(database: Path, target: Path) -> None:
    for suffix in SUFFIXES:
        with suppress(FileNotFoundError):
            Path(f"{database}{suffix}").rename(f"{target}{suffix}")
