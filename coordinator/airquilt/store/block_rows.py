"""Reads, adds and rewrites rows of `blocks`. These run for each day of each channel, so they are plain SQL."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from airquilt.analysis.model import Bools
from airquilt.store import checksums
from airquilt.store.backend import Row
from airquilt.store.blocks import Readings, pack_all, write_labels
from airquilt.store.damage import BLOCK_COLUMNS, Block, sound_blocks
from airquilt.store.database import Store
from airquilt.store.staleness import readings_changed

STORED_COLUMNS = "channel, day, dated, labels, count, packed, checksum"


def blocks_on(
    store: Store,
    days: Iterable[tuple[int, int]],
    origins: Callable[[int | None], bool] = lambda _: True,
    *,
    hidden: bool = False,
) -> list[Block]:
    """Of these channels and days, oldest first. An origin is an import, or None for what a node has delivered.

    With `hidden`, those of an unfinished import count too.
    """
    query = f"""SELECT {BLOCK_COLUMNS}, import FROM (VALUES ...) AS wanted
                CROSS JOIN {"blocks" if hidden else "visible_blocks"} WHERE channel = column1 AND day = column2"""
    rows = [row for row in store.for_rows(query, [*{*days}]) if origins(row[-1])]
    return sound_blocks(store, sorted(rows, key=lambda row: row[0]))


def blocks_by_id(store: Store, ids: Iterable[int]) -> list[Block]:
    query = f"SELECT {BLOCK_COLUMNS}, import FROM blocks WHERE id IN (...) ORDER BY id"
    return sound_blocks(store, store.for_rows(query, [*zip(sorted(ids))]))


def stored_cells(blocks: Sequence[Block]) -> list[Row]:
    """The `STORED_COLUMNS` of each."""
    keys = [(b.channel, b.day, b.dated, write_labels(b.readings.labels)) for b in blocks]
    tables = [block.readings.table for block in blocks]
    return [
        (*key, len(table), packed, checksums.of_block(*key))
        for key, table, packed in zip(keys, tables, pack_all(tables), strict=True)
    ]


def without(block: Block, values: Bools) -> Block:
    """A copy that lacks these (reading, label) values."""
    readings = Readings(block.readings.labels, block.readings.table.copy())
    readings.values[values] = np.nan
    return block._replace(readings=readings)


def trimmed(block: Block) -> Block:
    """Without the readings that have no value."""
    held = np.isfinite(block.readings.values).any(axis=1)
    return block._replace(readings=Readings(block.readings.labels, block.readings.table[held]))


def overwrite(store: Store, blocks: Sequence[Block]) -> None:
    """Store new readings and labels under the blocks' ids, while writing."""
    query = "UPDATE blocks SET labels = ?, count = ?, packed = ?, checksum = ? WHERE id = ? AND day = ?"
    rows = zip(stored_cells(blocks), blocks, strict=True)
    store.sql.executemany(query, [(*cells[3:], block.id, block.day) for cells, block in rows])


def rewrite(store: Store, blocks: Sequence[Block]) -> None:
    """Store blocks whose values have changed, and delete those that have none left. Hold the compaction lock."""
    if blocks := [*map(trimmed, blocks)]:
        with store.writing():
            overwrite(store, [block for block in blocks if len(block.readings.table)])
            store.delete("blocks", [block.id for block in blocks if not len(block.readings.table)])
            readings_changed(store, {(block.channel, block.day) for block in blocks})
