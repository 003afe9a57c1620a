"""What the cache keeps, and how it carries on when the card is full, read-only or damaged."""

import logging
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from airquilt_agent.cache.file import (
    CACHE_NAME,
    UNREADABLE,
    CacheFile,
    Reading,
    Stream,
    is_spoilt,
    replace_damaged,
)
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.ranges import Range, Ranges

log = logging.getLogger(__name__)

MAX_UNSAVED = 10_000  # A week of minutes, in about 4 MB of memory, while the card cannot be written.
EVICTION_STEP = 200
LOW_DISK_BYTES = 32e6
SPARE_BYTES = 64e3


class Cache:
    """Changes stay in memory until `commit`, so that a minute costs the card one write.

    Readings that could not be committed are still sent. That is safe because no later start
    uses this stream, and so none can give their numbers to other readings.
    """

    def __init__(self, folder: Path, node: str, boot: str, limit_mb: float) -> None:
        self._write_problem = self._damage = ""
        self._path, self._limit_bytes = folder / CACHE_NAME, limit_mb * 1e6
        self._unsaved: dict[int, Reading] = {}
        self._changed_streams: set[Stream] = set()
        self._changed_notes: set[str] = set()
        self._removals: list[tuple[Stream, Range]] = []
        self._next_seq = 0
        try:
            self._open()
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"{self._path} cannot be written ({error}); check its owner and the disk"
            ) from None
        number = max((stream.id for stream in self.streams), default=0) + 1
        self.stream = Stream(number, secrets.token_hex(8), node, boot)
        self.streams.append(self.stream)

    def belong_to(self, name: str) -> None:
        """The same name with a new id was enrolled again, as after a restore, and keeps its streams."""
        former = self.notes.get("node", {})
        if former.get("name") == name and former.get("id") != self.stream.node:
            for stream in self.streams:
                if stream.node == former.get("id"):
                    stream.node = self.stream.node
                    self._changed_streams.add(stream)
        self.note("node", {"name": name, "id": self.stream.node})
        self.commit()

    def resume(self, token: str, seq: int) -> None:
        """Number what follows from `seq` of this stream. Only for a replay, whose numbers always mean the same."""
        self.stream.token, self._next_seq = token, seq
        if (earlier := next(stream for stream in self.streams if stream.token == token)) is not self.stream:
            self.streams.pop()
            self.stream = earlier

    def _open(self) -> None:
        try:
            self._load()
        except UNREADABLE as error:
            if not is_spoilt(error):
                raise
            self._replace_file(error)
            self._load()
        if not os.access(self._path, os.W_OK):
            self._file.close()
            raise PermissionError("it is read-only")

    def _load(self) -> None:
        self._file = CacheFile(self._path)
        try:
            self.streams, self.notes = self._file.streams(), self._file.notes()
        except Exception:
            self._file.close()
            raise

    def close(self) -> None:
        self.commit()
        self._file.close()

    @property
    def problem(self) -> str:
        return self._write_problem or self._damage

    @property
    def backlog(self) -> int:
        return sum(ranges.size(stream.waiting) for stream in self.streams)

    @property
    def dropped(self) -> int:
        """How many readings were ever given up without a receipt."""
        return int(self.notes.get("dropped", 0))

    @property
    def has_changes(self) -> bool:
        return bool(self._changed_streams or self._changed_notes)

    def add(self, readings: Iterable[Reading]) -> None:
        first = self._next_seq
        self._unsaved.update(added := dict(enumerate(readings, first)))
        self._next_seq += len(added)
        self.stream.kept = ranges.union(self.stream.kept, [(first, self._next_seq)])
        self._changed_streams.add(self.stream)

    def set_held(self, stream: Stream, held: Ranges) -> None:
        if held != stream.held:
            stream.held = held
            self._changed_streams.add(stream)

    def note(self, name: str, value: Any) -> None:
        """Keep something small and JSON-like. None forgets it."""
        if value != self.notes.get(name):
            self.notes[name] = value
            self._changed_notes.add(name)

    def read(self, stream: Stream, span: Range) -> list[tuple[int, Reading]]:
        """The readings in a span that the stream keeps. Any that prove unreadable are counted as dropped."""
        in_memory = self._unsaved if stream is self.stream else {}
        found = {seq: in_memory[seq] for seq in range(*span) if seq in in_memory} if in_memory else {}
        try:
            if len(found) < span[1] - span[0]:
                # A commit that failed may have reached the card even so, and then a reading is in both.
                found = dict(self._file.read(stream, span)) | found
        except sqlite3.Error as error:
            self._recover(error)
            return []
        if len(found) < span[1] - span[0]:
            missing = ranges.difference([span], ranges.union((seq, seq + 1) for seq in found))
            self._forget(stream, missing, "they could not be read from the card")
        return list(found.items())

    def commit(self) -> None:
        """Never raises for a failing card; `problem` then says what is wrong."""
        if not self.has_changes:
            return
        try:
            # On a full disk the file cannot grow, so it must have room inside.
            if shutil.disk_usage(self._path.parent).free < LOW_DISK_BYTES:
                while self._file.spare_bytes() < SPARE_BYTES and self._evict(receipted_only=True):
                    self._write(with_readings=False)
            self._write()
            while self._file.used_bytes() > self._limit_bytes and self._evict():
                self._write()
        except sqlite3.Error as error:
            self._recover(error)
            self._trim_unsaved()
        else:
            self._write_problem = ""

    def _write(self, *, with_readings: bool = True) -> None:
        added = ((self.stream, seq, reading) for seq, reading in self._unsaved.items() if with_readings)
        notes = {name: self.notes[name] for name in self._changed_notes}
        self._file.write(self._changed_streams, notes, added, self._removals)
        self._removals.clear()
        self._changed_notes.clear()
        if with_readings:
            self._unsaved.clear()
            self._changed_streams.clear()

    def _evict(self, *, receipted_only: bool = False) -> bool:
        """Make room, from the oldest receipted readings while there are any. Return whether some went."""
        receipted = ((stream, ranges.intersection(stream.kept, stream.held)) for stream in self.streams)
        waiting = () if receipted_only else ((stream, stream.kept) for stream in self.streams)
        for choices in (receipted, waiting):
            for stream, spans in choices:
                if spans:
                    first, stop = spans[0]
                    oldest = (first, min(stop, first + EVICTION_STEP))
                    self._forget(stream, [oldest], "the cache is full; raise cache_mb or mend the connection")
                    return True
        return False

    def _forget(self, stream: Stream, spans: Ranges, why: str) -> None:
        if lost := ranges.size(ranges.intersection(spans, stream.waiting)):
            self.note("dropped", self.dropped + lost)
            log.warning("dropped readings that had no receipt: %s", why)
        stream.kept = ranges.difference(stream.kept, spans)
        self._changed_streams.add(stream)
        self._removals += [(stream, span) for span in spans]
        if stream is self.stream:
            for seq in [seq for seq in self._unsaved if any(first <= seq < stop for first, stop in spans)]:
                del self._unsaved[seq]

    def _trim_unsaved(self) -> None:
        if len(self._unsaved) > MAX_UNSAVED:
            unsaved = ranges.union((seq, seq + 1) for seq in self._unsaved)
            self._forget(self.stream, ranges.intersection(unsaved, self.stream.held), "")
        if len(self._unsaved) > MAX_UNSAVED:
            oldest = list(self._unsaved)[: len(self._unsaved) - MAX_UNSAVED + EVICTION_STEP]
            spans = ranges.union((seq, seq + 1) for seq in oldest)
            self._forget(self.stream, spans, "the card cannot be written and memory is full")

    def _recover(self, error: sqlite3.Error) -> None:
        self._write_problem = (
            f"cannot use {self._path} ({error}); new readings stay in memory, and are still sent"
        )
        log.warning("%s", self._write_problem)
        self._file.close()
        with suppress(sqlite3.Error, OSError):  # A closed file fails again, which leads back here.
            if is_spoilt(error):
                self._replace_file(error)
                for stream in self.streams:
                    stream.kept = stream.waiting  # Receipted readings are not salvaged.
                self._changed_streams.update(self.streams)
                self._changed_notes.update(self.notes)
            self._file = CacheFile(self._path)

    def _replace_file(self, error: Exception) -> None:
        aside = replace_damaged(self._path)
        self._damage = f"the cache was damaged ({error}) and set aside as {aside.name}; consider a new card"
        log.warning("%s", self._damage)
