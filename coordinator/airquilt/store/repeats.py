"""Finds the stored values that a device or a feed sends again."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Row, select

from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.store.arrivals import CHANNELS_PER_ROW
from airquilt.store.block_rows import blocks_on
from airquilt.store.blocks import START, STREAM, Readings, read_labels
from airquilt.store.compaction import inbound_days
from airquilt.store.damage import INBOX_COLUMNS, Block, sound_arrivals
from airquilt.store.database import Store
from airquilt.store.models import note_models
from airquilt.store.schema.network import channels
from airquilt.store.schema.readings import inbox
from airquilt_agent.protocol.quantities import Label

NODES_AT_ONCE = 5000

ChannelName = tuple[int, str]  # A node's id, and the name of one of its channels.


class Key(NamedTuple):
    """What a value has in common with its repeats."""

    channel: int
    start_ms: int
    quantity: str
    dated: bool


class Channel(NamedTuple):
    id: int
    latest_ms: int | None


class Stored(NamedTuple):
    """`thinned` keys lie in an hour whose readings retention has replaced by their mean."""

    values: dict[Key, tuple[Label, float]]
    thinned: set[Key]


def open_channels(store: Store, models: Mapping[ChannelName, str]) -> dict[ChannelName, Channel]:
    """Add the new ones in the order given. A model is set only where none is, since the operator may overrule it."""
    known = _channel_rows(store, models)
    if new := [name for name in models if name not in known]:
        rows = [{"node": node, "name": name, "model": models[node, name] or None} for node, name in new]
        store.run_many(channels.insert(), rows)
        known = _channel_rows(store, models)
    note_models(store, {name: model for name, model in models.items() if model and not known[name].model})
    return {name: Channel(known[name].id, known[name].latest_ms) for name in models}


def _channel_rows(store: Store, names: Collection[ChannelName]) -> dict[ChannelName, Row[*tuple[Any, ...]]]:
    nodes, c = [*{node for node, _ in names}], channels.c
    query = select(c.node, c.name, c.id, c.latest_ms, c.model)
    return {
        (row.node, row.name): row
        for at in range(0, len(nodes), NODES_AT_ONCE)
        for row in store.run(query.where(c.node.in_(nodes[at : at + NODES_AT_ONCE])))
    }


@contextmanager
def keeping_latest(store: Store, ids: Collection[int]) -> Iterator[None]:
    """Around adding readings to these channels that are no newer than their latest.

    One of the same time adds to its values. An older one must not displace it, even if its clock was ahead, or its
    repeat would pass for new.
    """
    c = channels.c
    query = select(c.id, c.latest_ms, c.latest).where(c.id.in_(ids))
    before = {row.id: row for row in store.run(query)} if ids else {}
    yield
    for number, latest_ms, latest in store.run(query).all() if ids else ():
        _, was_ms, was = before[number]
        if (latest_ms, latest) != (was_ms, was):
            merged = was | latest if latest_ms == was_ms else was
            store.update(channels, {"id": number, "latest_ms": was_ms, "latest": merged})


def look_up(store: Store, keys: Collection[Key]) -> Stored:
    """While writing. Imports do not count: of an import's value and a sender's, compaction keeps the sender's."""
    found = Stored({}, set())
    if not keys:
        return found
    of_day: defaultdict[tuple[int, int, bool], list[Key]] = defaultdict(list)
    for key in keys:
        of_day[key.channel, key.start_ms // DAY_MS, key.dated].append(key)
    for block in (*blocks_of(store, keys), *waiting(store, {key.channel for key in keys})):
        if wanted := of_day.get((block.channel, block.day, bool(block.dated))):
            for key, row, place in cells(block.readings, wanted):
                found.values[key] = block.readings.labels[place], float(block.readings.values[row, place])
            table = block.readings.table
            if hours := {*(table[table[:, STREAM] < 0, START] // HOUR_MS).tolist()}:
                found.thinned.update(key for key in wanted if key.start_ms // HOUR_MS in hours)
    return found


def cells(readings: Readings, keys: Collection[Key]) -> Iterator[tuple[Key, int, int]]:
    """The row and the column of each value that one of these keys names."""
    wanted = {(key.start_ms, key.quantity): key for key in keys}
    start_ms = readings.start_ms
    near = np.isin(start_ms, [key.start_ms for key in keys])[:, None] & np.isfinite(readings.values)
    for row, place in np.argwhere(near).tolist():
        if key := wanted.get((int(start_ms[row]), readings.labels[place].quantity)):
            yield key, row, place


def blocks_of(store: Store, keys: Collection[Key]) -> list[Block]:
    """The delivered blocks that may hold these values."""
    return blocks_on(
        store, {(key.channel, key.start_ms // DAY_MS) for key in keys}, lambda origin: not origin
    )


def waiting(store: Store, ids: Collection[int]) -> Iterator[Block]:
    """What these channels have in the inbox, as blocks."""
    groups = {number - number % CHANNELS_PER_ROW for number in ids}
    query = select(*inbox.c[(*INBOX_COLUMNS.split(", "),)]).where(inbox.c.channel.in_(groups)).order_by("id")
    rows = [row for row in store.run(query) if _may_hold(row.channel, row.offsets, ids)]
    for (dated, labels), days in inbound_days(sound_arrivals(store, rows)):
        for channel, day, table in days:
            if channel in ids:
                yield Block(0, channel, day, dated, Readings(read_labels(labels), table))


def _may_hold(channel: int, offsets: object, ids: Collection[int]) -> bool:
    """Damage can change a cell's type, and is for `sound_arrivals` to find."""
    return not isinstance(offsets, bytes) or any(channel + at in ids for at in {*offsets})
