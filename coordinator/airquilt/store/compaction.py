"""Moves what has arrived into compact blocks, and keeps the hourly means up to date with them.

Today's readings go into short slices, so that adding a few never rewrites a day. Slices are joined once
their day is over. The work is done outside the write lock, a little at a time, so that ingest hardly waits.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import (
    select,
)

from airquilt.analysis.model import Floats
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.store import checksums
from airquilt.store.arrivals import CHANNELS_PER_ROW
from airquilt.store.backend import Row
from airquilt.store.blocks import (
    PERIOD,
    START,
    VALUES,
    pack_all,
    portions,
    split_by_day,
    split_rows_by_day,
    write_labels,
)
from airquilt.store.copies import remove_copies
from airquilt.store.damage import BLOCK_COLUMNS, INBOX_COLUMNS, Inbound, sound_arrivals, sound_blocks
from airquilt.store.database import STORAGE_ERRORS, Store
from airquilt.store.roll_up import NO_HOUR, mark_new_hours, roll_up
from airquilt.store.schema.readings import inbox, visible_blocks
from airquilt.store.staleness import readings_changed

log = logging.getLogger(__name__)

ROWS_LISTED = 100_000
BYTES_PER_COMMIT = 8_000_000  # Of readings as doubles.
ROW_OVERHEAD_BYTES = 1000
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
    dated: int
    labels: str


def compact(store: Store, *, today: int | None = None) -> None:
    """Afterwards, blocks and hours include all that had been committed before."""
    with store.lock("compaction"):
        today = now_ms() // DAY_MS if today is None else today
        _empty_inbox(store, today)
        remove_copies(store)
        roll_up(store)
        _join_slices(store, today)


def compact_if_possible(store: Store) -> None:
    """For a reader that must go on while the disk is full. Readings then come from the inbox too."""
    try:
        compact(store)
    except STORAGE_ERRORS as error:
        store.read_only = True
        log.warning(
            "%s cannot be written (%s), so hourly values may lack the newest readings",
            store.backend.name,
            error,
        )


def rebuild_hours(store: Store) -> None:
    readings_changed(store, select(*visible_blocks.c["channel", "day"]).distinct().filter_by(dated=1))
    compact(store)


def has_arrivals(store: Store) -> bool:
    return store.exists(inbox.c.id.is_not(None))


def inbound_days(rows: Iterable[Inbound]) -> Iterator[tuple[_Kind, list[_Day]]]:
    """Rows of the inbox, sorted out by kind, channel and day."""
    alike = defaultdict(list)
    for row in rows:
        alike[row.dated, row.labels].append(row)
    for kind, same in alike.items():
        channels, _, _, tables, offsets = zip(*same, strict=True)
        owner = np.repeat(channels, [*map(len, tables)]) + np.frombuffer(b"".join(offsets), np.uint8)
        yield kind, [*split_rows_by_day(np.concatenate(tables), owner)]


def _empty_inbox(store: Store, today: int) -> None:
    (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM inbox").fetchone()
    query = "SELECT channel, labels, id, length(numbers) FROM inbox WHERE id <= ? ORDER BY id LIMIT ?"
    # Each list starts from the first row again, since ids need not become visible in their order.
    while listed := store.sql.execute(query, (last, ROWS_LISTED)).fetchall():
        # In this order, few commits touch any one block.
        listed.sort(key=lambda row: (row[0] // CHANNELS_PER_ROW, str(row[1])))
        for some in portions([size + ROW_OVERHEAD_BYTES for *_, size in listed], BYTES_PER_COMMIT):
            _file_away(store, sorted(row[2] for row in listed[some]), today)


def _file_away(store: Store, ids: Sequence[int], today: int) -> None:
    rows = store.for_rows(f"SELECT {INBOX_COLUMNS} FROM inbox WHERE id IN (...) ORDER BY id", [*zip(ids)])
    blocks: list[_Block] = []
    first_hours: dict[tuple[int, int], int] = {}
    for kind, days in inbound_days(sound_arrivals(store, rows)):
        blocks += _grown(store, kind, days, today)
        # The means of readings longer than an hour are of the whole day.
        any_long = np.concatenate([table for *_, table in days])[:, PERIOD].max() > HOUR_MS
        for channel, day, table in days:
            hour = 0 if any_long and table[:, PERIOD].max() > HOUR_MS else _hour(table, 0)
            hour = hour if kind[0] else NO_HOUR
            first_hours[channel, day] = min(hour, first_hours.get((channel, day), hour))
    with store.writing():
        _save(store, blocks)
        mark_new_hours(store, [(*key, hour) for key, hour in first_hours.items()])
        store.delete("inbox", ids)


def _join_slices(store: Store, today: int) -> None:
    """Slices of earlier days are filed again, as late readings would be. No hourly mean changes by that."""
    listing = f"""SELECT id, count, labels FROM blocks WHERE last_hour < {WHOLE_DAY} AND day < ?
                  ORDER BY day, channel LIMIT ?"""
    query = f"SELECT {BLOCK_COLUMNS} FROM blocks WHERE id IN (...)"
    while listed := store.sql.execute(listing, (today, ROWS_LISTED)).fetchall():
        sizes = [8 * count * (VALUES + 1 + str(labels).count(",")) for _, count, labels in listed]
        for some in portions(sizes, BYTES_PER_COMMIT):
            slices = sound_blocks(store, store.for_rows(query, [row[:1] for row in listed[some]]))
            of_labels = defaultdict(list)
            for block in slices:
                of_labels[block.readings.labels].append(block)
            blocks: list[_Block] = []
            for labels, same in of_labels.items():
                days = [*split_by_day([b.readings.table for b in same], [b.channel for b in same])]
                blocks += _grown(store, (1, write_labels(labels)), days, today)
            with store.writing():
                store.delete("blocks", [block.id for block in slices])
                _save(store, blocks)


def _open_blocks(store: Store, kind: _Kind, days: list[_Day], sliced: list[bool]) -> dict[int, Row]:
    """By place in `days`, the row of a block with room. A slice must be a recent one.

    The index finds it by its checksum, however many sets of labels line noise has given that day.
    """
    query = f"""WITH wanted (place, of_channel, of_day, of_dated, of_labels, of_checksum, hour) AS (VALUES ...)
                SELECT place, {BLOCK_COLUMNS} FROM wanted CROSS JOIN blocks
                WHERE channel = of_channel AND day = of_day AND checksum IN (0, of_checksum)
                AND dated = of_dated AND labels = of_labels AND import IS NULL AND """
    wanted = [
        (at, channel, day, *kind, checksums.of_block(channel, day, *kind), _hour(table, 0))
        for at, (channel, day, table) in enumerate(days)
    ]
    of_slices = f"last_hour BETWEEN hour - 1 AND {WHOLE_DAY - 1} AND count < {FULL_SLICE}"
    of_days = f"last_hour = {WHOLE_DAY} AND count < {FULL_BLOCK}"
    rows = store.for_rows(query + of_slices, [row for row in wanted if sliced[row[0]]])
    rows += store.for_rows(query + of_days, [row for row in wanted if not sliced[row[0]]])
    return {row[0]: row[1:] for row in rows}


def _grown(store: Store, kind: _Kind, days: list[_Day], today: int) -> Iterator[_Block]:
    """Each channel's day, with what its open block or slice holds."""
    for first in range(0, len(days), BLOCKS_AT_ONCE):
        near = days[first : first + BLOCKS_AT_ONCE]
        sliced = [bool(kind[0]) and day >= today for _, day, _ in near]
        stored = _open_blocks(store, kind, near, sliced)
        for some in portions([stored[at][5] if at in stored else 0 for at in range(len(near))]):
            places = range(len(near))[some]
            place_of = {stored[at][0]: at for at in places if at in stored}
            growing = {
                place_of[b.id]: b for b in sound_blocks(store, [stored[at] for at in place_of.values()])
            }
            tables = [block.readings.table for block in growing.values()] + [near[at][2] for at in places]
            tables = [table for _, _, table in split_by_day(tables, [*growing, *places])]
            for at, table, packed in zip(places, tables, pack_all(tables), strict=True):
                number = growing[at].id if at in growing else None
                last_hour = _hour(table, -1) if sliced[at] else WHOLE_DAY
                yield _Block(number, *near[at][:2], len(table), packed, last_hour, *kind)


def _save(store: Store, blocks: list[_Block]) -> None:
    store.sql.executemany(
        "UPDATE blocks SET count = ?, packed = ?, last_hour = ? WHERE id = ? AND day = ?",
        [(b.size, b.packed, b.last_hour, b.id, b.day) for b in blocks if b.id],
    )
    new = [(*b[1:], checksums.of_block(b.channel, b.day, b.dated, b.labels)) for b in blocks if not b.id]
    store.load("blocks", "channel, day, count, packed, last_hour, dated, labels, checksum", new)


def _hour(table: Floats, row: int) -> int:
    return int(table[row, START]) % DAY_MS // HOUR_MS
