"""Gives a node another name, in all that knows it by name."""

import json
from collections.abc import Collection
from typing import Any

from airquilt.store import activity, network
from airquilt.store.database import Store
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

NODE_KEYS, SITE_KEYS = ("node", "nodes"), ("site", "sites", "station")
# A table, its key and its column of JSON; the keys there that name a node, and those that name a site.
DOCUMENTS = (
    ("results", "kind", "body", NODE_KEYS, SITE_KEYS),
    ("alerts", "id", "evidence", NODE_KEYS, SITE_KEYS),
    ("changes", "id", "body", NODE_KEYS, SITE_KEYS),
    ("advice", "version", "body", NODE_KEYS, ("from",)),
    ("imports", "id", "summary", (), ("name",)),
)


def rename(store: Store, name: str, new_name: str) -> bool:
    """A site that is named like the node, and has had no other, follows. Returns whether one did."""
    with store.writing() as sql:
        node, new = network.get_node(store, name), network.clean_name(new_name)
        old = node.name
        if new == old:
            return False
        if network.find_node(store, new):
            raise InputError(f"there is a node '{new}' already; choose another name")
        query = "SELECT DISTINCT node FROM deployments JOIN sites ON sites.id = site WHERE name = ?"
        site_follows = sql.execute(query, (old,)).fetchall() == [(node.id,)] and not network.find_site(
            store, new
        )
        sql.execute("UPDATE nodes SET name = ? WHERE id = ?", (new, node.id))
        if site_follows:
            sql.execute("UPDATE sites SET name = ? WHERE name = ?", (new, old))
        sql.execute("DELETE FROM refusals WHERE node = ?", (new,))  # Of a node that had this name before.
        for table in ("refusals", "alerts"):
            sql.execute(f"UPDATE {table} SET node = ? WHERE node = ?", (new, old))
        for table, key, column, of_node, of_site in DOCUMENTS:
            keys = (*of_node, *of_site) if site_follows else of_node
            rows = [
                (json.dumps(_renamed(json.loads(text), keys, old, new)), row)
                for row, text in sql.execute(f"SELECT {key}, {column} FROM {table}")
                if json.dumps(old) in text
            ]
            sql.executemany(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", rows)
        retire_name(store, old, new)
        activity.note(store, f"Renamed {old} to {new}.")
        return site_follows


def retire_name(store: Store, old: str, new: str | None) -> None:
    """Imports follow a former name to its node, and its retained topic is cleared."""
    names = network.former_names(store) | {old: old}
    store.put(
        network.FORMER_NAMES,
        {former: new if name == old else name for former, name in names.items() if former != new},
    )
    store.count_up("directory")
    changed(store)


def _renamed(value: Any, keys: Collection[str], old: str, new: str, key: str = "") -> Any:
    if isinstance(value, dict):
        return {inner: _renamed(item, keys, old, new, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, keys, old, new, key) for item in value]
    return new if key in keys and value == old else value
