"""Deletes a node, with all that is known of it."""

import json
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from airquilt.store import changes, network
from airquilt.store.compaction import compact
from airquilt.store.damage import BLOCK_COLUMNS, sound_blocks
from airquilt.store.database import Store
from airquilt.store.deployments import drop_unused_sites, spans, tables_with
from airquilt.store.imports.history import clear_hidden
from airquilt.store.network import Node
from airquilt.store.renaming import retire_name
from airquilt.store.schema import tables
from airquilt.store.staleness import changed

OF_NODE = "IN (SELECT id FROM {} WHERE node = ?)"
OWNERS = {  # Columns that lead to a node, the quickest last.
    "channel": OF_NODE.format("channels"),
    "deployment": OF_NODE.format("deployments"),
    "node": "= ?",
}


class Holding(NamedTuple):
    """The days are UTC days, of its dated readings."""

    readings: int
    first_day: int | None
    last_day: int | None


def holding(store: Store, node: Node) -> Holding:
    """As of the last compaction."""
    dated = "CASE WHEN dated = 1 THEN day END"
    query = f"""SELECT CAST(coalesce(sum(count), 0) AS BIGINT), min({dated}), max({dated}) FROM visible_blocks
                WHERE channel {OWNERS["channel"]}"""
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
                    return lost


def _received(store: Store, node: Node) -> list[tuple[str]]:
    return store.sql.execute("SELECT held FROM streams WHERE node = ? ORDER BY id", (node.id,)).fetchall()


def _erase(store: Store, node: Node) -> None:
    sql, sites = store.sql, {span.site for span in spans(store, node.name)}
    changed(store, node.id)  # Its neighbours were judged by it.
    _take_from_imports(store, node)
    owned = {table: f"{column} {test}" for column, test in OWNERS.items() for table in tables_with(column)}
    del owned["inbox"]  # Its rows are shared, and this node's have been compacted.
    for table in (table.name for table in reversed(tables())):
        if table in owned:
            sql.execute(f"DELETE FROM {table} WHERE {owned[table]}", (node.id,))
    sql.execute("DELETE FROM nodes WHERE id = ?", (node.id,))
    for table in ("refusals", "alerts"):
        sql.execute(f"DELETE FROM {table} WHERE node = ?", (node.name,))
    drop_unused_sites(store, sites)
    changes.forget(store, node.name)
    retire_name(store, node.name, None)


def _take_from_imports(store: Store, node: Node) -> None:
    """So that each still says truly what undoing it would remove."""
    sql, lost = store.sql, Counter[int]()
    channels = {channel for (channel,) in sql.execute("SELECT id FROM channels WHERE node = ?", (node.id,))}
    query = (
        f"SELECT import, {BLOCK_COLUMNS} FROM blocks WHERE import IS NOT NULL AND channel {OWNERS['channel']}"
    )
    for number, *block in sql.execute(query, (node.id,)):
        lost[number] += sum(
            int(np.isfinite(sound.readings.values).sum()) for sound in sound_blocks(store, [block])
        )
    for number, values in lost.items():
        summary = json.loads(sql.execute("SELECT summary FROM imports WHERE id = ?", (number,)).fetchone()[0])
        summary["channels"] = [channel for channel in summary["channels"] if channel not in channels]
        summary["stations"] -= 1
        query = "UPDATE imports SET values_added = values_added - ?, summary = ? WHERE id = ?"
        sql.execute(query, (values, json.dumps(summary), number))
        if not summary["channels"] and not summary["sites"]:
            sql.execute("DELETE FROM blocks WHERE import = ?", (number,))
            sql.execute("DELETE FROM imports WHERE id = ?", (number,))
