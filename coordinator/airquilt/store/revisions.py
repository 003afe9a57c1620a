"""The few changes to stored readings: their source has revised them, or the operator has said what they are."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
from sqlalchemy import select

from airquilt.store import checksums
from airquilt.store.block_rows import rewrite, without
from airquilt.store.blocks import write_labels
from airquilt.store.compaction import compact
from airquilt.store.database import Store
from airquilt.store.repeats import Key, blocks_of, cells, waiting
from airquilt.store.schema.network import channels
from airquilt.store.schema.readings import blocks
from airquilt.store.staleness import readings_changed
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


def withdraw(store: Store, keys: Collection[Key]) -> None:
    """While `rewriting` their channels."""
    of_channel = defaultdict(list)
    for key in keys:
        of_channel[key.channel].append(key)
    for block in blocks_of(store, keys):
        taken = np.zeros(block.readings.values.shape, np.bool_)
        for _, row, column in cells(block.readings, of_channel[block.channel]):
            taken[row, column] = True
        if taken.any():
            rewrite(store, [without(block, taken)])
    query = select(*channels.c["id", "latest_ms", "latest"]).where(channels.c.id.in_(of_channel))
    for number, latest_ms, latest in store.run(query).all():
        gone = {key.quantity for key in of_channel[number] if key.start_ms == latest_ms}
        left = {
            text: value for text, value in (latest or {}).items() if parse_label(text).quantity not in gone
        }
        store.update(channels, {"id": number, "latest": left})


def relabel(store: Store, channel: int, label: Label) -> None:
    """Say what the numbers of a channel with a single label are, and always were. Call this while `rewriting` it."""
    c, text = blocks.c, write_labels((label,))
    found = store.run(select(c.id, c.day, c.dated).where(c.channel == channel, c["import"].is_(None))).all()
    rows = (
        {"id": number, "day": day, "labels": text, "checksum": checksums.of_block(channel, day, dated, text)}
        for number, day, dated in found
    )
    store.update(blocks, *rows, keys=("id", "day"))
    if latest := store.scalar(select(channels.c.latest).filter_by(id=channel)):
        store.update(channels, {"id": channel, "latest": {str(label): value for value in latest.values()}})
    readings_changed(store, {(channel, row.day) for row in found})
