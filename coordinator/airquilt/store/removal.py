"""Deletes a node, with all that is known of it."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from airquilt.store import activity, changes, network
from airquilt.store.compaction import compact
from airquilt.store.damage import BLOCK_COLUMNS, sound_blocks
from airquilt.store.database import Store
from airquilt.store.imports.history import clear_hidden
from airquilt.store.network import Node
from airquilt.store.renaming import retire_name
from airquilt.store.schema.alerts import alerts
from airquilt.store.schema.delivery import refusals
from airquilt.store.schema.readings import imports
from airquilt.store.staleness import changed

OF_NODE = "channel IN (SELECT id FROM channels WHERE node = ?)"


class Holding(NamedTuple):
    """The days are UTC days, of its dated readings."""

    readings: int
    first_day: int | None
    last_day: int | None


def holding(store: Store, node: Node) -> Holding:
    """As of the last compaction."""
    dated = "CASE WHEN dated = 1 THEN day END"
    query = f"""SELECT CAST(coalesce(sum(count), 0) AS BIGINT), min({dated}), max({dated}) FROM visible_blocks
                WHERE {OF_NODE}"""
    return Holding._make(store.sql.execute(query, (node.id,)).fetchone())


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


def _received(store: Store, node: Node) -> list[tuple[str]]:
    return store.sql.execute("SELECT held FROM streams WHERE node = ? ORDER BY id", (node.id,)).fetchall()


def _erase(store: Store, node: Node) -> None:
    changed(store, node.id)  # Its neighbours were judged by it.
    _take_from_imports(store, node)
    changes.delete_nodes(store, [node])
    for table in (refusals, alerts):
        store.run(table.delete().filter_by(node=node.name))
    retire_name(store, node.name, None)


def _take_from_imports(store: Store, node: Node) -> None:
    """So that each still says truly what undoing it would remove."""
    sql, lost = store.sql, Counter[int]()
    channels = {channel for (channel,) in sql.execute("SELECT id FROM channels WHERE node = ?", (node.id,))}
    query = f"SELECT import, {BLOCK_COLUMNS} FROM blocks WHERE import IS NOT NULL AND {OF_NODE}"
    for number, *block in sql.execute(query, (node.id,)):
        lost[number] += sum(
            int(np.isfinite(sound.readings.values).sum()) for sound in sound_blocks(store, [block])
        )
    for number, values in lost.items():
        summary = store.run(select(imports.c.summary).filter_by(id=number)).scalar_one()
        summary["channels"] = [channel for channel in summary["channels"] if channel not in channels]
        summary["stations"] -= 1
        left = imports.c.values_added - values
        store.run(imports.update().filter_by(id=number).values(values_added=left, summary=summary))
        if not summary["channels"] and not summary["sites"]:
            sql.execute("DELETE FROM blocks WHERE import = ?", (number,))
            sql.execute("DELETE FROM imports WHERE id = ?", (number,))
