"""Deletes a node, with all that is known of it."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sqlalchemy import case, cast, func, select

from airquilt.store import activity, changes, network
from airquilt.store.block_rows import blocks_by_id
from airquilt.store.compaction import compact
from airquilt.store.database import Store
from airquilt.store.imports.history import clear_hidden, history, save_summary
from airquilt.store.network import Node
from airquilt.store.renaming import retire_name
from airquilt.store.schema.alerts import alerts
from airquilt.store.schema.columns import INT
from airquilt.store.schema.delivery import refusals, streams
from airquilt.store.schema.readings import blocks, visible_blocks
from airquilt.store.staleness import changed


class Holding(NamedTuple):
    """The days are UTC days, of its dated readings."""

    readings: int
    first_day: int | None
    last_day: int | None


def holding(store: Store, node: Node) -> Holding:
    """As of the last compaction."""
    c = visible_blocks.c
    day, own = case((c.dated == 1, c.day)), c.channel.in_(network.channel_ids(store, node.id).values())
    query = select(cast(func.coalesce(func.sum(c["count"]), 0), INT), func.min(day), func.max(day))
    return store.records(Holding, query.where(own))[0]


def remove(store: Store, name: str, erasing: Callable[[], None] = lambda: None) -> Holding:
    """Its key is revoked first. Then `erasing` is called and all else goes, at one stroke. Returns what went."""
    with store.lock("import", busy="an import is running; wait for it to finish"):
        clear_hidden(store)
        network.revoke(store, name)
        while True:  # Ingest may have been storing a last batch, and none must stay behind in the inbox.
            received = _received(store, network.get_node(store, name))
            compact(store)
            with store.lock("compaction"), store.writing():
                if received == _received(store, node := network.get_node(store, name)):
                    lost = holding(store, node)
                    erasing()
                    _erase(store, node)
                    activity.note(store, f"Removed {node.name} and its readings, {lost.readings:,} in all.")
                    return lost


def _received(store: Store, node: Node) -> list[str]:
    return store.scalars(select(streams.c.held).filter_by(node=node.id).order_by(streams.c.id))


def _erase(store: Store, node: Node) -> None:
    changed(store, node.id)  # Its neighbours were judged by it.
    _take_from_imports(store, node)
    changes.delete_nodes(store, [node])
    for table in (refusals, alerts):
        store.run(table.delete().filter_by(node=node.name))
    retire_name(store, node.name, None)


def _take_from_imports(store: Store, node: Node) -> None:
    """So that each still says truly what undoing it would remove."""
    own, lost = {*network.channel_ids(store, node.id).values()}, Counter[int | None]()
    imported = select(blocks.c.id).where(blocks.c["import"].is_not(None), blocks.c.channel.in_(own))
    for number in store.scalars(imported):  # One at a time, since all of them may not fit in memory.
        for block in blocks_by_id(store, [number]):
            lost[block.origin] += int(np.isfinite(block.readings.values).sum())
    for number, _, _, values, summary in history(store):
        if number in lost:
            summary.channels = [channel for channel in summary.channels if channel not in own]
            summary.stations -= 1
            save_summary(store, number, summary, values_added=values - lost[number])
            if not summary.channels and not summary.sites:
                store.run(blocks.delete().where(blocks.c["import"] == number))
                store.delete("imports", [number])
