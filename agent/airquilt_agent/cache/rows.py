"""What the cache's rows hold, and their checksums. A card can change bytes without SQLite noticing.

How a checksum is made is part of the file's format, so only a migration may change it.
"""

import json
import re
import sqlite3
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.database import is_damage
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.ranges import Ranges

Row = Sequence[Any]

# Many readings depend on each row of these tables, so it is kept again in `copies`. The key is first.
COPIED = {
    "streams": ("id", "token", "node", "boot", "kept", "held"),
    "layouts": ("id", "names"),
    "notes": ("name", "value"),
}
# The SQL here is fixed, so a missing column or a broken constraint means that bytes have changed.
ROT = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG)
UNREADABLE = (sqlite3.Error, struct.error, ValueError, TypeError)

_SIGNED = 2**31  # SQLite needs six bytes for an unsigned checksum, and four for a signed one.
_NUMBERING = struct.Struct("<5d")


class Damaged(ValueError):
    """SQLite reads the file, but it is not as it was written."""


def is_spoilt(error: Exception) -> bool:
    """Whether one of UNREADABLE blames the file's content, and not the card's state or a later release."""
    if isinstance(error, sqlite3.Error):
        return is_damage(error) or getattr(error, "sqlite_errorcode", 0) & 0xFF in ROT
    return not isinstance(error, InputError)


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

    @classmethod
    def from_row(cls, number: int, token: str, node: str, boot: str, kept: str, held: str) -> "Stream":
        if not (isinstance(number, int) and re.fullmatch("[0-9a-f]+", token) and isinstance(boot, str)):
            raise Damaged("a stream's name is spoilt")
        return cls(number, token, node, boot, ranges.union(json.loads(kept)), ranges.union(json.loads(held)))

    def to_row(self) -> Row:
        return self.id, self.token, self.node, self.boot, json.dumps(self.kept), json.dumps(self.held)

    @property
    def waiting(self) -> Ranges:
        return ranges.difference(self.kept, self.held)


def row_checksum(table: str, row: Row) -> int:
    """For a row of one of the COPIED tables."""
    return crc32(json.dumps([table, *row]).encode()) - _SIGNED


def reading_seed(token: str, names: str) -> int:
    """A reading's checksum covers its stream and labels, so it can never be sent under others."""
    return crc32(f"{token} {names}".encode())


def reading_checksum(
    seed: int, seq: int, uptime_ms: int, wall_ms: int, clock_set: int, period_ms: int, numbers: bytes
) -> int:
    return crc32(_NUMBERING.pack(seq, uptime_ms, wall_ms, clock_set, period_ms) + numbers, seed) - _SIGNED


def intact_readings(
    rows: Iterable[Row], token: str, names_of: Callable[[int], str], *, unchecked: bool = False
) -> Iterator[tuple[int, Reading]]:
    """A stream's rows that match their checksums, by sequence number. `unchecked` lets rows have none."""
    layouts: dict[int, tuple[int, str, tuple[str, ...], struct.Struct]] = {}
    for _, seq, layout, uptime_ms, wall_ms, clock_set, period_ms, numbers, checksum in rows:
        try:
            if layout not in layouts:
                channel, *labels = json.loads(names := names_of(layout))
                doubles = struct.Struct(f"<{len(labels)}d")
                layouts[layout] = reading_seed(token, names), channel, tuple(labels), doubles
            seed, channel, labels, doubles = layouts[layout]
            expected = reading_checksum(seed, seq, uptime_ms, wall_ms, clock_set, period_ms, numbers)
            values = doubles.unpack(numbers)
        except (struct.error, TypeError, ValueError, KeyError):
            continue
        if checksum == expected or (unchecked and checksum is None):
            yield seq, Reading(channel, labels, values, period_ms, uptime_ms, wall_ms, bool(clock_set))
