"""The cache's file: reading it, checking it and writing to it."""

import json
import sqlite3
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from airquilt_agent.cache.rows import (
    COPIED,
    UNREADABLE,
    Damaged,
    Reading,
    Row,
    Stream,
    intact_readings,
    reading_checksum,
    reading_seed,
    row_checksum,
)
from airquilt_agent.protocol.database import locked, open_file
from airquilt_agent.protocol.ranges import Range

CACHE_NAME = "cache.db"
SCHEMA_VERSION = 2  # How many migrations there are.
# After a power cut, SQLite reads its log only up to the first damage. So the log is kept to about 30 commits.
LOG_PAGES = 100
_WRITE_VERSION = slice(18, 19)  # In SQLite's header. Above 2, it takes the file for a read-only one.


def take_folder(folder: Path) -> AbstractContextManager[None]:
    """Make the agent's folder if need be, and keep other agents out of it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    busy = f"another agent is using {folder}; stop it, or give this one its own --state"
    return locked(folder / "lock", busy=busy)


def connect(path: Path) -> sqlite3.Connection:
    sql = open_file(path)
    sql.execute("PRAGMA cache_size = -256")  # In KiB. Reads and writes are all in sequence.
    sql.execute(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")
    return sql


def check_header(path: Path) -> None:
    """Call this before the file is opened, since closing it would drop SQLite's locks."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if file.read(_WRITE_VERSION.stop)[_WRITE_VERSION] > b"\x02":
            raise Damaged("its header is spoilt")


def intact_rows(sql: sqlite3.Connection, table: str) -> dict[Any, Row]:
    """By key, the rows of a COPIED table that match their checksums, there or in `copies`."""
    found = {}
    for rows in (_copies(sql, table), _originals(sql, table)):
        with suppress(*UNREADABLE):
            for row, _ in rows:
                if row:
                    found[row[0]] = row
    return found


def _originals(sql: sqlite3.Connection, table: str) -> Iterator[tuple[Row | None, int]]:
    for *row, checksum in sql.execute(f"SELECT {', '.join(COPIED[table])}, checksum FROM {table}"):
        yield _if_intact(table, json.dumps(row, default=repr), checksum), checksum


def _copies(sql: sqlite3.Connection, table: str) -> Iterator[tuple[Row | None, int]]:
    for text, checksum in sql.execute("SELECT content, checksum FROM copies WHERE source = ?", (table,)):
        yield _if_intact(table, text, checksum), checksum


def _if_intact(table: str, text: str, checksum: int) -> Row | None:
    with suppress(*UNREADABLE):
        if row_checksum(table, row := list(json.loads(text))) == checksum:
            return row
    return None


def put_row(sql: sqlite3.Connection, table: str, row: Row) -> None:
    """Write a row of a COPIED table, and its copy."""
    checksum = row_checksum(table, row)
    sql.execute(f"INSERT OR REPLACE INTO {table} VALUES ({'?,' * len(row)}?)", (*row, checksum))
    sql.execute("INSERT OR REPLACE INTO copies VALUES (?,?,?,?)", (table, row[0], json.dumps(row), checksum))


class CacheFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._sql = connect(path)
        try:
            self._sql.execute("PRAGMA cell_size_check = ON")  # So that no damaged page is written into.
            if self._pragma("user_version") != SCHEMA_VERSION:
                # sqlite-utils would add a tenth to the agent's memory, so only a start that needs it loads it.
                from airquilt_agent.cache.migrations import upgrade

                upgrade(self._sql, path, SCHEMA_VERSION)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._sql.close()

    def check(self) -> None:
        """Raise for damage that could harm later readings. A reading itself is checked when it is read."""
        if self._sql.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise Damaged("its pages do not fit together")
        self._sql.execute("SELECT stream, seq, checksum FROM readings LIMIT 0")  # Their names are bytes too.
        with self._sql:
            self._sql.execute("BEGIN")  # So that both sides are from one commit.
            for table in COPIED:
                sums = [0, 0]
                for side, rows in enumerate((_originals(self._sql, table), _copies(self._sql, table))):
                    for row, checksum in rows:
                        if row is None:
                            raise Damaged(f"one of its {table} has a wrong checksum")
                        sums[side] += checksum
                if sums[0] != sums[1]:
                    raise Damaged(f"its {table} differ from their copies")

    def streams(self) -> list[Stream]:
        return [Stream.from_row(*row) for _, row in sorted(intact_rows(self._sql, "streams").items())]

    def notes(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in intact_rows(self._sql, "notes").values()}

    def spare_bytes(self) -> int:
        """Room inside the file, left by deleted readings."""
        return self._pragma("freelist_count") * self._pragma("page_size")

    def used_bytes(self) -> int:
        return self._pragma("page_count") * self._pragma("page_size") - self.spare_bytes()

    def _pragma(self, name: str) -> int:
        return int(self._sql.execute(f"PRAGMA {name}").fetchone()[0])

    def read(self, stream: Stream, span: Range) -> Iterator[tuple[int, Reading]]:
        """The intact readings in a span, with their sequence numbers."""
        query = "SELECT * FROM readings WHERE stream = ? AND seq >= ? AND seq < ?"
        rows = self._sql.execute(query, (stream.id, *span)).fetchall()
        return intact_readings(rows, stream.token, self._names)

    def _names(self, layout: int) -> str:
        row = self._sql.execute("SELECT names FROM layouts WHERE id = ?", (layout,)).fetchone()
        return str(row[0]) if row else ""

    def write(
        self,
        streams: Iterable[Stream],
        notes: Mapping[str, Any],
        added: Iterable[tuple[Stream, int, Reading]] = (),
        removed: Iterable[tuple[Stream, Range]] = (),
    ) -> None:
        """Commit all of it or none. A note that is None, and a stream that keeps nothing, are deleted."""
        with self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            self._sql.executemany(
                "DELETE FROM readings WHERE stream = ? AND seq >= ? AND seq < ?",
                [(stream.id, *span) for stream, span in removed],
            )
            self._sql.executemany(
                "INSERT OR REPLACE INTO readings VALUES (?,?,?,?,?,?,?,?,?)", self._rows(added)
            )
            for stream in streams:
                if stream.kept:
                    put_row(self._sql, "streams", stream.to_row())
                else:
                    self._delete("streams", stream.id)
            for name, value in notes.items():
                if value is None:
                    self._delete("notes", name)
                else:
                    put_row(self._sql, "notes", (name, json.dumps(value)))

    def _delete(self, table: str, key: int | str) -> None:
        self._sql.execute(f"DELETE FROM {table} WHERE {COPIED[table][0]} = ?", (key,))
        self._sql.execute("DELETE FROM copies WHERE source = ? AND key = ?", (table, key))

    def _rows(self, added: Iterable[tuple[Stream, int, Reading]]) -> Iterator[Row]:
        layouts: dict[tuple[str, str, tuple[str, ...]], tuple[int, int]] = {}
        for stream, seq, reading in added:
            if (key := (stream.token, reading.channel, reading.labels)) not in layouts:
                names = json.dumps((reading.channel, *reading.labels))
                layouts[key] = self._layout(names), reading_seed(stream.token, names)
            layout, seed = layouts[key]
            numbers = struct.pack(f"<{len(reading.values)}d", *reading.values)
            content = reading.uptime_ms, reading.wall_ms, reading.clock_set, reading.period_ms, numbers
            yield stream.id, seq, layout, *content, reading_checksum(seed, seq, *content)

    def _layout(self, names: str) -> int:
        if found := self._sql.execute("SELECT id FROM layouts WHERE names = ?", (names,)).fetchone():
            if self._names(found[0]) != names:
                raise Damaged("its layouts differ from their index")
            return int(found[0])
        # From both, so that a row which damage hides in one place is not written over in the other.
        query = """SELECT max(last) + 1 FROM (SELECT coalesce(max(id), 0) AS last FROM layouts
                   UNION ALL SELECT max(key) FROM copies WHERE source = 'layouts')"""
        (number,) = self._sql.execute(query).fetchone()
        put_row(self._sql, "layouts", (number, names))
        return int(number)
