"""The few changes to stored readings: their source has revised them, or the operator has said what they are."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
from sqlalchemy import bindparam, select, update

from airquilt.analysis.model import Bools
from airquilt.store import checksums
from airquilt.store.blocks import VALUES, pack_all, write_labels
from airquilt.store.compaction import compact
from airquilt.store.damage import Block
from airquilt.store.database import Store
from airquilt.store.repeats import Key, blocks_of, cells, waiting
from airquilt.store.schema.network import channels
from airquilt.store.schema.readings import blocks, stale
from airquilt.store.staleness import changed
from airquilt_agent.protocol.quantities import Label, parse_label


@contextmanager
def rewriting(store: Store, ids: Collection[int]) -> Iterator[None]:
    """A transaction in which all readings of these channels are in blocks, and compaction leaves them alone."""
    while True:
        with store.lock("compaction"), store.writing():
            if not any(waiting(store, ids)):
                yield
                return
        compact(store)


def take_out(store: Store, *marked: tuple[Block, Bools]) -> None:
    """Remove the values of blocks that are marked, as (reading, label). Hold the compaction lock, and write."""
    left = []
    for block, taken in marked:
        if taken.any():
            table = block.readings.table.copy()
            table[:, VALUES:][taken] = np.nan
            left.append((block, table[np.isfinite(table[:, VALUES:]).any(axis=1)]))
    if not left:
        return
    kept = [(block, table) for block, table in left if len(table)]
    store.run_many(
        update(blocks).where(blocks.c.id == bindparam("block"), blocks.c.day == bindparam("of_day")),
        [
            {"block": block.id, "of_day": block.day, "count": len(table), "packed": packed}
            for (block, table), packed in zip(kept, pack_all([table for _, table in kept]), strict=True)
        ],
    )
    store.delete("blocks", [block.id for block, table in left if not len(table)])
    days = {(block.channel, block.day) for block, _ in left}
    store.run_many(store.insert(stale), [{"channel": channel, "day": day} for channel, day in days])
    changed(store)


def withdraw(store: Store, keys: Collection[Key]) -> None:
    """While `rewriting` their channels."""
    of_channel = defaultdict(list)
    for key in keys:
        of_channel[key.channel].append(key)
    for block in [*blocks_of(store, keys)]:
        taken = np.zeros(block.readings.values.shape, np.bool_)
        for _, row, column in cells(block.readings, of_channel[block.channel]):
            taken[row, column] = True
        take_out(store, (block, taken))
    c = channels.c
    for number, latest_ms, latest in store.run(
        select(c.id, c.latest_ms, c.latest).where(c.id.in_(of_channel))
    ).all():
        gone = {key.quantity for key in of_channel[number] if key.start_ms == latest_ms}
        left = {
            text: value for text, value in (latest or {}).items() if parse_label(text).quantity not in gone
        }
        store.run(update(channels).where(c.id == number).values(latest=left))


def relabel(store: Store, channel: int, label: Label) -> None:
    """Say what the numbers of a channel with a single label are, and always were. Call this while `rewriting` it."""
    c, text = blocks.c, write_labels((label,))
    query = select(c.id, c.day, c.dated).where(c.channel == channel, c["import"].is_(None))
    rows = store.run(query).all()
    store.run_many(
        update(blocks).where(c.id == bindparam("block"), c.day == bindparam("of_day")),
        [
            {
                "block": number,
                "of_day": day,
                "labels": text,
                "checksum": checksums.of_block(channel, day, dated, text),
            }
            for number, day, dated in ((row.id, row.day, int(row.dated)) for row in rows)
        ],
    )
    store.run_many(
        store.insert(stale), [{"channel": channel, "day": day} for day in {row.day for row in rows}]
    )
    if latest := store.run(select(channels.c.latest).where(channels.c.id == channel)).scalar():
        renamed = {str(label): value for value in latest.values()}
        store.run(update(channels).where(channels.c.id == channel).values(latest=renamed))
    changed(store)
