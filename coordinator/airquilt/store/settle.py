"""Moves what has arrived into compact blocks, and keeps the hourly means up to date with them.

The work is done outside the write lock, a piece at a time, so that ingest hardly waits.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.store.backend import Row
from airquilt.store.blocks import VALUES, pack_all, portions, read_labels, split_by_day, unpack_all
from airquilt.store.database import Store
from airquilt.store.roll_up import roll_up

MAX_PIECE_BYTES = 32_000_000
MAX_PIECE_ROWS = 300_000
PAGE_ROWS = 1000
CHANNELS_PER_COMMIT = 500
BLOCKS_AT_ONCE = 250
FULL_BLOCK = 4096  # A block this long is never rewritten, which bounds the work for a fast board.

_Kind = tuple[int, str]  # Whether readings are dated, and their labels.
_Arrived = dict[int, list[tuple[int, bytes]]]  # Each channel's inbox rows.


def settle(store: Store) -> None:
    """Afterwards, blocks and hours include all that had been committed before."""
    with store.lock("settle"):
        (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM inbox").fetchone()
        while piece := _take_piece(store, last):
            for kind, arrived in piece.items():
                channels = iter(arrived.items())
                while some := dict(islice(channels, CHANNELS_PER_COMMIT)):
                    _file_away(store, kind, some)
        roll_up(store)


def rebuild_hours(store: Store) -> None:
    with store.writing() as sql:
        sql.execute(
            "INSERT INTO stale (channel, day) SELECT DISTINCT channel, day FROM visible_blocks WHERE dated = 1"
        )
        store.revise()
    settle(store)


def has_arrivals(store: Store) -> bool:
    return store.sql.execute("SELECT 1 FROM inbox LIMIT 1").fetchone() is not None


def _take_piece(store: Store, last: int) -> dict[_Kind, _Arrived]:
    piece: dict[_Kind, _Arrived] = defaultdict(lambda: defaultdict(list))
    # Each piece starts from the first row again, since ids need not become visible in their order.
    size = after = 0
    query = "SELECT * FROM inbox WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
    for _ in range(MAX_PIECE_ROWS // PAGE_ROWS):
        rows = store.sql.execute(query, (after, last, PAGE_ROWS)).fetchall()
        for after, channel, dated, labels, numbers in rows:
            piece[dated, labels][channel].append((after, numbers))
            size += len(numbers)
        if len(rows) < PAGE_ROWS or size > MAX_PIECE_BYTES:
            break
    return piece


def _file_away(store: Store, kind: _Kind, arrived: _Arrived) -> None:
    dated, labels = kind
    width = VALUES + len(read_labels(labels))
    tables = [
        np.frombuffer(b"".join([numbers for _, numbers in rows]), "<f8").reshape(-1, width)
        for rows in arrived.values()
    ]
    days = split_by_day(tables, [*arrived])
    blocks: list[Row] = []
    while some := [*islice(days, BLOCKS_AT_ONCE)]:
        blocks += _grown(store, kind, some)
    grown = [(count, packed, number, day) for number, _, day, count, packed in blocks if number]
    with store.writing() as sql:
        sql.executemany("UPDATE blocks SET count = ?, packed = ? WHERE id = ? AND day = ?", grown)
        new = [(*b[1:], dated, labels) for b in blocks if not b[0]]
        store.load("blocks", "channel, day, count, packed, dated, labels", new)
        if dated:
            store.for_rows("INSERT INTO stale (channel, day) VALUES ...", [b[1:3] for b in blocks])
        store.delete("inbox", [number for rows in arrived.values() for number, _ in rows])


def _grown(
    store: Store, kind: _Kind, days: list[tuple[int, int, Floats]]
) -> Iterator[tuple[int | None, int, int, int, bytes]]:
    """Each channel's day with what its open block holds, as (the block's id, channel, day, count, packed)."""
    query = f"""SELECT column1, id, labels, count, packed FROM (VALUES ...) AS wanted CROSS JOIN blocks
                WHERE channel = column2 AND day = column3 AND dated = column4 AND labels = column5
                AND import IS NULL AND count < {FULL_BLOCK}"""
    wanted = [(at, channel, day, *kind) for at, (channel, day, _) in enumerate(days)]
    stored = {at: block for at, *block in store.for_rows(query, wanted)}
    for some in portions([stored[at][2] if at in stored else 0 for at in range(len(days))]):
        places = range(len(days))[some]
        growing = [at for at in places if at in stored]
        tables = [readings.table for readings in unpack_all([stored[at][1:] for at in growing])]
        joined = split_by_day(tables + [days[at][2] for at in places], [*growing, *places])
        tables = [table for _, _, table in joined]
        for at, table, packed in zip(places, tables, pack_all(tables), strict=True):
            yield stored[at][0] if at in stored else None, *days[at][:2], len(table), packed
