"""Reads stored readings back, a day of one channel at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from typing import NamedTuple

from sqlalchemy import (
    select,
)

from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS
from airquilt.store import network
from airquilt.store.block_rows import blocks_on
from airquilt.store.blocks import START, Readings
from airquilt.store.damage import Block
from airquilt.store.database import Store
from airquilt.store.network import Deployment
from airquilt.store.repeats import waiting
from airquilt.store.schema.network import channels, nodes

_Days = defaultdict[int, list[Block]]


class Selection(NamedTuple):
    """From `from_ms` up to `to_ms`. No sites, or no quantities, means all."""

    from_ms: int = ALWAYS_MS
    to_ms: int = FOREVER_MS
    sites: Collection[str] = ()
    quantities: Collection[str] = ()


class Run(NamedTuple):
    """Readings of one day that share a station: their site or, where `flag` says why there is none, their node."""

    station: str
    node_id: int
    deployment_id: int | None
    channel_id: int
    channel: str
    day: int
    flag: str
    readings: Readings


def runs(store: Store, selection: Selection) -> Iterator[Run]:
    """By node, channel and day. Each day is its own short query, so that a slow reader holds nothing up."""
    of_node: defaultdict[str, list[Deployment]] = defaultdict(list)
    for each in network.deployments(store):
        of_node[each.node].append(each)
    query = select(channels.c.id, nodes.c.id, nodes.c.name, channels.c.name).join_from(channels, nodes)
    listed = store.run(query.order_by(nodes.c.name, channels.c.name)).all()
    uncompacted: defaultdict[int, _Days] = defaultdict(lambda: defaultdict(list))
    # What waits in the inbox of a store that cannot be compacted must stay there meanwhile.
    with store.lock("compaction") if store.read_only else nullcontext():
        for block in waiting(store, {row[0] for row in listed}) if store.read_only else ():
            uncompacted[block.channel][block.day].append(block)
        for channel_id, node_id, node, channel in listed:
            if selection.sites and not {node, *(d.site.name for d in of_node[node])} & {*selection.sites}:
                continue
            for _, _, day, dated, stored, _ in _blocks(store, channel_id, selection, uncompacted[channel_id]):
                for deployment, readings in _assign(stored, of_node[node] if dated else [], selection):
                    station, at = (deployment.site.name, deployment.id) if deployment else (node, None)
                    flag = "" if deployment else "unassigned" if dated else "undated"
                    if not selection.sites or station in selection.sites:
                        yield Run(station, node_id, at, channel_id, channel, day, flag, readings)


def _blocks(store: Store, channel: int, selection: Selection, uncompacted: _Days) -> Iterator[Block]:
    query = "SELECT DISTINCT day FROM blocks WHERE channel = ? AND day BETWEEN ? AND ?"
    span = channel, selection.from_ms // DAY_MS, selection.to_ms // DAY_MS
    days = {day for (day,) in store.sql.execute(query, span)}
    for day in sorted(days | uncompacted.keys()):
        yield from blocks_on(store, [(channel, day)])
        yield from uncompacted.get(day, ())


def _assign(
    readings: Readings, deployments: list[Deployment], selection: Selection
) -> Iterator[tuple[Deployment | None, Readings]]:
    start_ms = readings.table[:, START]
    left = (selection.from_ms <= start_ms) & (start_ms < selection.to_ms)
    parts = []
    for deployment in deployments:
        there = left & (deployment.start_ms <= start_ms) & (start_ms < deployment.end_ms)
        parts.append((deployment, there))
        left = left & ~there
    for place, rows in [(None, left), *parts]:
        if rows.any():
            yield place, Readings(readings.labels, readings.table[rows])
