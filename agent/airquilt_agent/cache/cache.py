"""What the cache keeps, and how it carries on when the card is full, read-only or damaged."""

import logging
import math
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from airquilt_agent.cache import salvage
from airquilt_agent.cache.file import CACHE_NAME, CacheFile, check_header
from airquilt_agent.cache.rows import UNREADABLE, Damaged, Reading, Stream, is_spoilt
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
        except (sqlite3.Error, OSError, Damaged) as error:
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
            salvage.check_finished(self._path)
            check_header(self._path)
            self._load(check=True)
        except UNREADABLE as error:
            if not is_spoilt(error):
                raise
            self._replace_file(error, [])
            self._load(check=False)  # Where it could not be replaced, its intact rows still serve.
        if not os.access(self._path, os.W_OK):
            self._file.close()
            raise PermissionError("it is read-only")
        self._damage = self._damage or self.notes.get("damage", "")

    def _load(self, *, check: bool) -> None:
        self._file = CacheFile(self._path)
        try:
            if check:
                self._file.check()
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

    def problem_was_heard(self) -> None:
        """Until the coordinator has heard of damage, later starts report it too."""
        self.note("damage", None)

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
        try:
            if len(found := self._find(stream, span)) < span[1] - span[0]:
                self._recover(Damaged("a reading is missing or has a wrong checksum"))
                found = self._find(stream, span)
        except UNREADABLE as error:
            self._recover(error)
            return []
        sound = [pair for pair in found.items() if all(map(math.isfinite, pair[1].values))]
        if len(sound) < span[1] - span[0]:
            missing = ranges.difference([span], ranges.union((seq, seq + 1) for seq, _ in sound))
            self._forget(stream, missing, "they could not be read from the card")
        return sound

    def _find(self, stream: Stream, span: Range) -> dict[int, Reading]:
        in_memory = self._unsaved if stream is self.stream else {}
        found = {seq: in_memory[seq] for seq in range(*span) if seq in in_memory} if in_memory else {}
        if len(found) == span[1] - span[0]:
            return found
        # A commit that failed may have reached the card even so, and then a reading is in both.
        return dict(self._file.read(stream, span)) | found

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
        except UNREADABLE as error:
            if self._recover(error):
                with suppress(sqlite3.Error):  # The next commit tries again.
                    self._write()
            self._trim_unsaved()
        else:
            self._write_problem = ""

    def _write(self, *, with_readings: bool = True) -> None:
        added = ((self.stream, seq, reading) for seq, reading in self._unsaved.items() if with_readings)
        notes = {name: self.notes[name] for name in self._changed_notes}
        # A stream that claimed readings which the card lacks would pass for damage.
        streams = self._changed_streams if with_readings else map(self._as_saved, self._changed_streams)
        self._file.write(streams, notes, added, self._removals)
        self._removals.clear()
        self._changed_notes.clear()
        if with_readings:
            self._unsaved.clear()
            self._changed_streams.clear()

    def _as_saved(self, stream: Stream) -> Stream:
        return replace(stream, kept=ranges.difference(stream.kept, self._unsaved_of(stream)))

    def _unsaved_of(self, stream: Stream) -> Ranges:
        return ranges.union((seq, seq + 1) for seq in self._unsaved) if stream is self.stream else []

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
            unsaved = self._unsaved_of(self.stream)
            self._forget(self.stream, ranges.intersection(unsaved, self.stream.held), "")
        if len(self._unsaved) > MAX_UNSAVED:
            oldest = list(self._unsaved)[: len(self._unsaved) - MAX_UNSAVED + EVICTION_STEP]
            spans = ranges.union((seq, seq + 1) for seq in oldest)
            self._forget(self.stream, spans, "the card cannot be written and memory is full")

    def _recover(self, error: Exception) -> bool:
        """Open the file again, and return whether a new one has taken its place."""
        self._file.close()
        salvaged = self._replace_file(error, self.streams) if is_spoilt(error) else None
        if salvaged is None:
            self._write_problem = (
                f"cannot use {self._path} ({error}); new readings stay in memory, and are still sent"
            )
            log.warning("%s", self._write_problem)
        else:
            for stream in self.streams:
                lost = ranges.difference(self._as_saved(stream).kept, salvaged.get(stream.id, []))
                self._forget(stream, lost, "they could not be read from the card")
            self.note("damage", self._damage)
            self.notes.setdefault("dropped", 0)
            self._changed_notes.update(self.notes)
        with suppress(*UNREADABLE, OSError):  # A closed file fails again, which leads back here.
            self._file = CacheFile(self._path)
        return salvaged is not None

    def _replace_file(self, error: Exception, known: list[Stream]) -> dict[int, Ranges] | None:
        """What the new file keeps of each stream, or None if there is no new file."""
        try:
            self._damage, salvaged = salvage.replace_damaged(self._path, error, known)
        except (sqlite3.Error, OSError) as failure:
            self._damage = (
                f"the cache is damaged ({error}) and cannot be replaced ({failure}); check the card"
            )
            salvaged = None
        log.warning("%s", self._damage)
        return salvaged
