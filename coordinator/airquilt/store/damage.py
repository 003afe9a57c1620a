"""Checks stored rows as they are read. A damaged one is set aside, and its node is asked for its readings again."""

import logging
import zlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import product
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from sqlalchemy import select

from airquilt.analysis.model import Floats
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, now_ms
from airquilt.store import checksums
from airquilt.store.arrivals import CHANNELS_PER_ROW, recall
from airquilt.store.backend import Row
from airquilt.store.blocks import START, STREAM, VALUES, Readings, read_labels, unpack, unpack_all
from airquilt.store.database import Store
from airquilt.store.schema.columns import METADATA
from airquilt.store.schema.delivery import streams
from airquilt.store.schema.network import channels
from airquilt.store.schema.readings import blocks, imports
from airquilt.store.staleness import readings_changed
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

BLOCK_COLUMNS = "id, channel, day, dated, labels, count, packed, checksum"
INBOX_COLUMNS = "id, channel, dated, labels, numbers, offsets, checksum"
MEANS_COLUMNS = {
    "hours": "day, channel, deployment, present, labels, means, checksum, measured",
    "long_means": "day, channel, deployment, 0, labels, means, checksum, NULL",
}
# A flipped bit can change a cell's type as well as its value.
_UNREADABLE = (zlib.error, ValueError, TypeError, AttributeError, InputError)

Source = Literal["node", "file", "readings"]


class Block(NamedTuple):
    """`origin` is the import that brought it, if it was read with that."""

    id: int
    channel: int
    day: int
    dated: int
    readings: Readings
    origin: int | None = None


class Inbound(NamedTuple):
    """A row of the inbox. Each of `offsets`, added to `channel`, gives the channel of a row of `table`."""

    channel: int
    dated: int
    labels: str
    table: Floats
    offsets: bytes


def sound_blocks(store: Store, rows: Sequence[Row]) -> list[Block]:
    """Unpack rows of `BLOCK_COLUMNS`, which `import` may follow. Keep their order, but leave out the damaged ones."""
    with suppress(*_UNREADABLE):
        return _unpacked(rows)
    sound = []
    for row in rows:
        try:
            sound += _unpacked([row])
        except _UNREADABLE:
            _set_block_aside(store, tuple(row[:8]))
    return sound


def _unpacked(rows: Sequence[Row]) -> list[Block]:
    if any(row[7] and row[7] != checksums.of_block(*row[1:5]) for row in rows):
        raise ValueError("wrong checksum")
    unpacked = unpack_all([row[4:7] for row in rows])
    return [
        Block(row[0], row[1], row[2], row[3], found, *row[8:])
        for row, found in zip(rows, unpacked, strict=True)
    ]


def _set_block_aside(store: Store, row: Row) -> None:
    number, channel, day = row[:3]
    log.warning("block %s of the store is damaged, and is left out; see `airquilt alerts`", number)
    if store.backend.in_transaction or store.read_only:
        return
    query = select(*blocks.c[(*BLOCK_COLUMNS.split(", "),)], imports.c.file).outerjoin(imports)
    with store.writing():
        if (stored := store.run(query.where(blocks.c.id == number)).first()) is None or stored[:-1] != row:
            return  # Another process was first.
        nodes, days = _nodes_of(store, [channel], ()), {day}
        with suppress(*_UNREADABLE):  # If the readings are whole, the damage may be in their channel or day.
            table = unpack(*row[4:7]).table
            nodes, days = _nodes_of(store, [channel], table[:, STREAM]), _days_of(table)
        _record(store, nodes, days, row, "node" if stored[-1] is None else "file", stored[-1] or "")
        store.delete("blocks", [number])


def sound_arrivals(store: Store, rows: Iterable[Row]) -> list[Inbound]:
    """Read rows of `INBOX_COLUMNS`, and leave out the damaged ones."""
    found = []
    for row in rows:
        _, channel, dated, labels, numbers, offsets, checksum = row
        with suppress(*_UNREADABLE):
            table = np.frombuffer(numbers, "<f8").reshape(-1, VALUES + len(read_labels(labels)))
            offsets = offsets or bytes(len(table))
            if len(offsets) == len(table) and (not checksum or checksum == checksums.of_inbox_row(*row[1:6])):
                found.append(Inbound(channel, dated, labels, table, offsets))
                continue
        _set_arrival_aside(store, row)
    return found


def _set_arrival_aside(store: Store, row: Row) -> None:
    """Any one of its cells may be the damaged one, so its nodes and days are all that may be meant."""
    number, channel, _, _, numbers, offsets, _ = row
    log.warning("row %s of the store's inbox is damaged, and is left out; see `airquilt alerts`", number)
    if store.read_only:
        return
    today = now_ms() // DAY_MS
    try:
        table = np.frombuffer(numbers, "<f8").reshape(len(offsets), -1)
        ids = [channel + offset for offset in {*offsets}]
        nodes, days = _nodes_of(store, ids, table[:, STREAM]), _days_of(table) | {today}
    except _UNREADABLE:
        nodes, days = _nodes_of(store, range(channel, channel + CHANNELS_PER_ROW), ()), {today - 1, today}
    with store.writing():
        _record(store, nodes, days, row, "node")
        store.delete("inbox", [number])


def are_sound_means(table: str, row: Row) -> bool:
    """`row` has the table's `MEANS_COLUMNS`."""
    present, labels, means, checksum, measured = row[3:8]
    try:
        if checksum:
            return bool(checksum == checksums.of_means(present, labels, means, measured))
        return len(means) == 8 * len(read_labels(labels)) * (24 if table == "hours" else 1)
    except _UNREADABLE:
        return False


def set_means_aside(store: Store, table: str, row: Row) -> None:
    """Its channel's whole day becomes stale."""
    log.warning("hourly values in the store are damaged, and are worked out again from their readings")
    day, channel, deployment = row[:3]
    gone = METADATA.tables[table].delete().filter_by(day=day, channel=channel, deployment=deployment)
    with store.writing():
        if store.run(gone).rowcount:
            _record(store, _nodes_of(store, [channel], ()), [day], row, "readings")
            readings_changed(store, [(channel, day)])


def _nodes_of(store: Store, channel_ids: Iterable[int], stream_ids: Iterable[float]) -> set[int]:
    whole = {int(stream) for stream in stream_ids if 0 < stream < 2**53}
    of_channels = select(channels.c.node).where(channels.c.id.in_(channel_ids))
    return {*store.scalars(of_channels.union(select(streams.c.node).where(streams.c.id.in_(whole))))} - {None}


def _days_of(table: Floats) -> set[int]:
    return {int(ms) // DAY_MS for ms in table[:, START].tolist() if ALWAYS_MS < ms < FOREVER_MS}


def _record(
    store: Store, nodes: Collection[int], days: Collection[int], row: Row, source: Source, file: str = ""
) -> None:
    content = msgspec.msgpack.encode(row)
    rows = [
        (node, day, source, file, now_ms(), b"" if at else content)
        for at, (node, day) in enumerate(product(sorted(nodes), sorted(days)))
    ]
    store.load("damaged", "node, day, source, file, found_ms, content", rows)
    if source == "node":
        recall(store, nodes)
