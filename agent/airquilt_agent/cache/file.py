"""The cache's file, and all of the agent's SQL."""

import json
import math
import re
import sqlite3
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.database import is_damage, open_file
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.ranges import Range, Ranges

CACHE_NAME = "cache.db"
SUFFIXES = ("-wal", "-shm", "")  # Of a database's files.
SCHEMA_VERSION = 1  # How many migrations there are.
SALVAGE_STEP = 50  # About a page of readings.
# The SQL here is fixed, so a missing column or a broken constraint means that bytes have changed.
ROT = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH)
UNREADABLE = (sqlite3.Error, ValueError, TypeError)


class Reading(NamedTuple):
    """Times are the reading's start, as the node saw them."""

    channel: str
    labels: tuple[str, ...]
    values: tuple[float, ...]
    period_ms: int
    uptime_ms: int
    wall_ms: int
    clock_set: bool


@dataclass(eq=False)
class Stream:
    """The readings of one start of the agent, numbered from 0."""

    id: int
    token: str
    node: str
    boot: str
    kept: Ranges = field(default_factory=list)
    held: Ranges = field(default_factory=list)

    @property
    def waiting(self) -> Ranges:
        return ranges.difference(self.kept, self.held)


def is_spoilt(error: Exception) -> bool:
    """Whether one of UNREADABLE blames the file's content, and not the card's state or a later release."""
    if isinstance(error, sqlite3.Error):
        return is_damage(error) or getattr(error, "sqlite_errorcode", 0) & 0xFF in ROT
    return not isinstance(error, InputError)


def _stream(number: int, token: str, node: str, boot: str, kept: str, held: str) -> Stream:
    if not (isinstance(number, int) and re.fullmatch("[0-9a-f]+", token) and isinstance(boot, str)):
        raise ValueError("a stream's name is spoilt")
    return Stream(number, token, node, boot, ranges.union(json.loads(kept)), ranges.union(json.loads(held)))


class CacheFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._sql = open_file(path)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE):
                raise
            self._sql = open_file(
                path, alone=True
            )  # A full disk has no room for the file that sharing needs.
        self._sql.text_factory = lambda text: text.decode(errors="replace")
        try:
            if self._pragma("user_version") != SCHEMA_VERSION:
                # sqlite-utils would add a tenth to the agent's memory, so only a start that needs it loads it.
                from airquilt_agent.cache.migrations import upgrade

                upgrade(self._sql, path, SCHEMA_VERSION)
            self._sql.execute("PRAGMA cache_size = -256")  # In KiB. Reads and writes are all in sequence.
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        self._sql.close()

    def streams(self, *, passing_over: tuple[type[Exception], ...] = ()) -> list[Stream]:
        streams = []
        with suppress(*passing_over):
            for row in self._sql.execute("SELECT * FROM streams ORDER BY id"):
                with suppress(*passing_over):
                    streams.append(_stream(*row))
        return streams

    def notes(self) -> dict[str, Any]:
        return {str(name): json.loads(value) for name, value in self._sql.execute("SELECT * FROM notes")}

    def spare_bytes(self) -> int:
        """Room inside the file, left by deleted readings."""
        return self._pragma("freelist_count") * self._pragma("page_size")

    def used_bytes(self) -> int:
        return self._pragma("page_count") * self._pragma("page_size") - self.spare_bytes()

    def _pragma(self, name: str) -> int:
        return int(self._sql.execute(f"PRAGMA {name}").fetchone()[0])

    def read(self, stream: Stream, span: Range) -> Iterator[tuple[int, Reading]]:
        """The readings in a span that can be read, with their sequence numbers."""
        layouts: dict[int, tuple[str, tuple[str, ...], struct.Struct]] = {}
        query = """SELECT seq, layout, period_ms, uptime_ms, wall_ms, clock_set, numbers FROM readings
                   WHERE stream = ? AND seq >= ? AND seq < ?"""
        for seq, layout, period_ms, uptime_ms, wall_ms, clock_set, numbers in self._sql.execute(
            query, (stream.id, *span)
        ).fetchall():
            try:
                if layout not in layouts:
                    names = self._sql.execute("SELECT names FROM layouts WHERE id = ?", (layout,)).fetchone()
                    channel, *labels = json.loads(names[0])
                    layouts[layout] = channel, tuple(labels), struct.Struct(f"<{len(labels)}d")
                channel, labels, doubles = layouts[layout]
                values = doubles.unpack(numbers)
                whole = isinstance(period_ms + uptime_ms + wall_ms, int)
            except (struct.error, TypeError, ValueError):
                continue  # A card can change bytes without SQLite noticing.
            if whole and all(map(math.isfinite, values)):
                yield seq, Reading(channel, labels, values, period_ms, uptime_ms, wall_ms, bool(clock_set))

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
                "INSERT OR REPLACE INTO readings VALUES (?,?,?,?,?,?,?,?)", self._rows(added)
            )
            for stream in streams:
                row = (
                    stream.id,
                    stream.token,
                    stream.node,
                    stream.boot,
                    *map(json.dumps, (stream.kept, stream.held)),
                )
                if stream.kept:
                    self._sql.execute(
                        """INSERT INTO streams VALUES (?,?,?,?,?,?) ON CONFLICT (id)
                           DO UPDATE SET node = excluded.node, kept = excluded.kept, held = excluded.held""",
                        row,
                    )
                else:
                    self._sql.execute("DELETE FROM streams WHERE id = ?", (stream.id,))
            for name, value in notes.items():
                if value is None:
                    self._sql.execute("DELETE FROM notes WHERE name = ?", (name,))
                else:
                    self._sql.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def _rows(self, added: Iterable[tuple[Stream, int, Reading]]) -> Iterator[tuple[object, ...]]:
        layouts: dict[tuple[str, ...], int] = {}
        for stream, seq, reading in added:
            names = (reading.channel, *reading.labels)
            if names not in layouts:
                text = (json.dumps(names),)
                self._sql.execute("INSERT OR IGNORE INTO layouts (names) VALUES (?)", text)
                layouts[names] = self._sql.execute("SELECT id FROM layouts WHERE names = ?", text).fetchone()[
                    0
                ]
            times = reading.uptime_ms, reading.wall_ms, reading.clock_set, reading.period_ms
            yield (
                stream.id,
                seq,
                layouts[names],
                *times,
                struct.pack(f"<{len(reading.values)}d", *reading.values),
            )


def replace_damaged(path: Path) -> Path:
    """Set a damaged cache aside, and start a new one with the waiting readings that can still be read."""
    aside = next(name for n in range(1, 10_000) if not (name := path.with_name(f"damaged-{n}.db")).exists())
    fresh = path.with_name("salvaged.db")  # Until it is whole, so that a power cut only means starting again.
    for suffix in SUFFIXES:
        Path(f"{fresh}{suffix}").unlink(missing_ok=True)
    with closing(CacheFile(fresh)) as new, suppress(*UNREADABLE), closing(CacheFile(path)) as old:
        with suppress(*UNREADABLE):
            new.write([], old.notes())
        streams = old.streams(passing_over=UNREADABLE)
        for stream in streams:
            stream.kept = stream.waiting  # What turns out to be missing is counted when it is due to be sent.
        new.write(streams, {})
        for stream in streams:
            new.write([], {}, _salvage(old, stream))
    for source, target in ((path, aside), (fresh, path)):
        for suffix in SUFFIXES:
            with suppress(FileNotFoundError):
                Path(f"{source}{suffix}").rename(f"{target}{suffix}")
    return aside


def _salvage(old: CacheFile, stream: Stream) -> Iterator[tuple[Stream, int, Reading]]:
    for first, stop in stream.kept:
        for start in range(first, stop, SALVAGE_STEP):
            with suppress(sqlite3.Error):
                for seq, reading in old.read(stream, (start, min(start + SALVAGE_STEP, stop))):
                    yield stream, seq, reading
