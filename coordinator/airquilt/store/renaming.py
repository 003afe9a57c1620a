"""Gives a node another name, in all that knows it by name."""

import json
from collections.abc import Collection
from typing import Any

from sqlalchemy import (
    Column,
    select,
    type_coerce,
    update,
)

from airquilt.store import activity, network
from airquilt.store.database import Store
from airquilt.store.schema.alerts import alerts
from airquilt.store.schema.columns import TEXT
from airquilt.store.schema.delivery import refusals
from airquilt.store.schema.network import changes, deployments, nodes, sites
from airquilt.store.schema.readings import imports
from airquilt.store.schema.results import advice, results
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

NODE_KEYS, SITE_KEYS = ("node", "nodes"), ("site", "sites", "station")
# A column of JSON, the keys there that name a node, and those that name a site.
DOCUMENTS = (
    (results.c.body, NODE_KEYS, SITE_KEYS),
    (alerts.c.evidence, NODE_KEYS, SITE_KEYS),
    (changes.c.body, NODE_KEYS, SITE_KEYS),
    (advice.c.body, NODE_KEYS, ("from",)),
    (imports.c.summary, (), ("name",)),
)


def rename(store: Store, name: str, new_name: str) -> bool:
    """A site that is named like the node, and has had no other, follows. Returns whether one did."""
    with store.writing():
        node, new = network.get_node(store, name), network.clean_name(new_name)
        old = node.name
        if new == old:
            return False
        if network.find_node(store, new):
            raise InputError(f"there is a node '{new}' already; choose another name")
        there = store.scalars(select(deployments.c.node).distinct().join(sites).filter_by(name=old))
        site_follows = there == [node.id] and not network.find_site(store, new)
        store.run(refusals.delete().filter_by(node=new))  # Of a node that had this name before.
        for name_of in (nodes.c.name, refusals.c.node, alerts.c.node, *[sites.c.name] * site_follows):
            store.run(update(name_of.table).where(name_of == old).values({name_of: new}))
        for column, of_node, of_site in DOCUMENTS:
            _rename_within(store, column, (*of_node, *of_site) if site_follows else of_node, old, new)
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


def _rename_within(store: Store, column: Column[Any], keys: Collection[str], old: str, new: str) -> None:
    (key,), stored = column.table.primary_key, type_coerce(column, TEXT)
    for row, text in store.run(
        select(key, stored).where(stored.contains(json.dumps(old), autoescape=True))
    ).all():
        renamed = json.dumps(_renamed(json.loads(text), keys, old, new))
        store.run(update(column.table).where(key == row).values({column: type_coerce(renamed, TEXT)}))


def _renamed(value: Any, keys: Collection[str], old: str, new: str, key: str = "") -> Any:
    if isinstance(value, dict):
        return {inner: _renamed(item, keys, old, new, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, keys, old, new, key) for item in value]
    return new if key in keys and value == old else value
