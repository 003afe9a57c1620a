"""Moves what has arrived into compact blocks, and keeps the hourly means up to date with them.

Today's readings go into short slices, so that adding a few never rewrites a day. Slices are joined once
their day is over. The work is done outside the write lock, a little at a time, so that ingest hardly waits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.store.arrivals import CHANNELS_PER_ROW
from airquilt.store.blocks import (
    PERIOD,
    START,
    VALUES,
    pack_all,
    portions,
    read_labels,
    split_by_day,
    split_rows_by_day,
    unpack_all,
)
from airquilt.store.database import Store
from airquilt.store.roll_up import mark_new_hours, roll_up
from airquilt.times import DAY_MS, HOUR_MS, now_ms

ROWS_LISTED = 100_000
BYTES_PER_COMMIT = 8_000_000  # Of readings as doubles.
BLOCKS_AT_ONCE = 250
FULL_BLOCK = 4096  # A block this long is never rewritten, which bounds the work for a fast board.
FULL_SLICE = 30
WHOLE_DAY = 24  # The `last_hour` of a block that is no slice.

_Kind = tuple[int, str]  # Whether readings are dated, and their labels.
_Day = tuple[int, int, Floats]  # A channel, a UTC day, and readings in time order.


class _Block(NamedTuple):
    id: int | None
    channel: int
    day: int
    size: int
    packed: bytes
    last_hour: int


def settle(store: Store, *, today: int | None = None) -> None:
    """Afterwards, blocks and hours include all that had been committed before."""
    with store.lock("settle"):
        today = now_ms() // DAY_MS if today is None else today
        _empty_inbox(store, today)
        roll_up(store)
        _join_slices(store, today)


def rebuild_hours(store: Store) -> None:
    with store.writing() as sql:
        sql.execute(
            "INSERT INTO stale (channel, day) SELECT DISTINCT channel, day FROM visible_blocks WHERE dated = 1"
        )
        store.revise()
    settle(store)


def has_arrivals(store: Store) -> bool:
    return store.sql.execute("SELECT 1 FROM inbox LIMIT 1").fetchone() is not None


def _empty_inbox(store: Store, today: int) -> None:
    (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM inbox").fetchone()
    query = "SELECT id, channel, dated, labels, length(numbers) FROM inbox WHERE id <= ? ORDER BY id LIMIT ?"
    # Each list starts from the first row again, since ids need not become visible in their order.
    while listed := store.sql.execute(query, (last, ROWS_LISTED)).fetchall():
        alike = defaultdict(list)
        for number, channel, dated, labels, size in listed:
            alike[channel // CHANNELS_PER_ROW, (dated, labels)].append((number, size))
        for (_, kind), rows in alike.items():
            ids, sizes = zip(*rows, strict=True)
            for some in portions(sizes, BYTES_PER_COMMIT):
                _file_away(store, kind, ids[some], today)


def _file_away(store: Store, kind: _Kind, ids: Sequence[int], today: int) -> None:
    dated, labels = kind
    query = "SELECT channel, offsets, numbers FROM inbox WHERE id IN (...) ORDER BY id"
    channels, offsets, numbers = zip(*store.for_rows(query, [*zip(ids)]), strict=True)
    counts = [len(content) // _row_bytes(labels) for content in numbers]
    added = b"".join(known or bytes(count) for known, count in zip(offsets, counts, strict=True))
    table = np.frombuffer(b"".join(numbers), "<f8").reshape(sum(counts), -1)
    owner = np.repeat(channels, counts) + np.frombuffer(added, np.uint8)
    days = [*split_rows_by_day(table, owner)]
    blocks = [*_grown(store, kind, days, today)]
    long = table[:, PERIOD] > HOUR_MS
    with_long = {*owner[long].tolist()}  # The means of these are of the whole day.
    changed = [(channel, day, 0 if channel in with_long else _hour(new, 0)) for channel, day, new in days]
    with store.writing():
        _save(store, kind, blocks)
        if dated:
            mark_new_hours(store, changed)
        store.delete("inbox", ids)


def _join_slices(store: Store, today: int) -> None:
    """Slices of earlier days are filed again, as late readings would be. No hourly mean changes by that."""
    listing = f"""SELECT id, count, labels FROM blocks WHERE last_hour < {WHOLE_DAY} AND day < ?
                  ORDER BY day, channel LIMIT ?"""
    query = "SELECT id, channel, labels, count, packed FROM blocks WHERE id IN (...)"
    while listed := store.sql.execute(listing, (today, ROWS_LISTED)).fetchall():
        for some in portions([count * _row_bytes(labels) for _, count, labels in listed], BYTES_PER_COMMIT):
            of_labels = defaultdict(list)
            for row in store.for_rows(query, [row[:1] for row in listed[some]]):
                of_labels[row[2]].append(row)
            for labels, rows in of_labels.items():
                tables = [readings.table for readings in unpack_all([row[2:] for row in rows])]
                days = [*split_by_day(tables, [row[1] for row in rows])]
                blocks = [*_grown(store, (1, labels), days, today)]
                with store.writing():
                    store.delete("blocks", [row[0] for row in rows])
                    _save(store, (1, labels), blocks)


def _open_blocks(store: Store, kind: _Kind, days: list[_Day], sliced: list[bool]) -> dict[int, list[Any]]:
    """By place in `days`, the id, labels, count and bytes of a block with room. A slice must be a recent one."""
    query = """WITH wanted (place, of_channel, of_day, of_dated, of_labels, lowest, highest, room) AS (VALUES ...)
               SELECT place, id, labels, count, packed FROM wanted CROSS JOIN blocks
               WHERE channel = of_channel AND day = of_day AND dated = of_dated AND labels = of_labels
               AND import IS NULL AND last_hour BETWEEN lowest AND highest AND count < room"""
    wanted = [
        (at, channel, day, *kind, _hour(table, 0) - 1, WHOLE_DAY - 1, FULL_SLICE)
        if sliced[at]
        else (at, channel, day, *kind, WHOLE_DAY, WHOLE_DAY, FULL_BLOCK)
        for at, (channel, day, table) in enumerate(days)
    ]
    return {at: block for at, *block in store.for_rows(query, wanted)}


def _grown(store: Store, kind: _Kind, days: list[_Day], today: int) -> Iterator[_Block]:
    """Each channel's day, with what its open block or slice holds."""
    for first in range(0, len(days), BLOCKS_AT_ONCE):
        near = days[first : first + BLOCKS_AT_ONCE]
        sliced = [bool(kind[0]) and day >= today for _, day, _ in near]
        stored = _open_blocks(store, kind, near, sliced)
        for some in portions([stored[at][2] if at in stored else 0 for at in range(len(near))]):
            places = range(len(near))[some]
            growing = [at for at in places if at in stored]
            tables = [readings.table for readings in unpack_all([stored[at][1:] for at in growing])]
            joined = split_by_day(tables + [near[at][2] for at in places], [*growing, *places])
            tables = [table for _, _, table in joined]
            for at, table, packed in zip(places, tables, pack_all(tables), strict=True):
                number, last_hour = stored[at][0] if at in stored else None, _hour(table, -1)
                yield _Block(
                    number, *near[at][:2], len(table), packed, last_hour if sliced[at] else WHOLE_DAY
                )


def _save(store: Store, kind: _Kind, blocks: list[_Block]) -> None:
    store.sql.executemany(
        "UPDATE blocks SET count = ?, packed = ?, last_hour = ? WHERE id = ? AND day = ?",
        [(b.size, b.packed, b.last_hour, b.id, b.day) for b in blocks if b.id],
    )
    new = [(*block[1:], *kind) for block in blocks if not block.id]
    store.load("blocks", "channel, day, count, packed, last_hour, dated, labels", new)


def _row_bytes(labels: str) -> int:
    return 8 * (VALUES + len(read_labels(labels)))


def _hour(table: Floats, row: int) -> int:
    return int(table[row, START]) % DAY_MS // HOUR_MS
