"""What is known of how each node is doing."""

import json
from typing import Any, NamedTuple

from airquilt.core.times import FOREVER_MS
from airquilt.store import channels
from airquilt.store.channels import Channel
from airquilt.store.database import Store
from airquilt.store.network import get_node
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError


class Pulse(NamedTuple):
    """A node's latest heartbeat. `health` has the fields of `messages.Health`."""

    heard_ms: int
    advice_version: int
    command_version: int
    growing_ms: int
    dropped_ms: int
    health: dict[str, Any]


class Trouble(NamedTuple):
    node: str
    reason: str
    times: int
    last_ms: int


class Damage(NamedTuple):
    """Damaged rows of a node that can be had again from one `source`: its "node", a "file" or other "readings"."""

    node: str
    source: str
    file: str
    first_day: int
    last_day: int
    found_ms: int
    fetched: int


def pulses(store: Store, node_id: int | None = None) -> dict[int, Pulse]:
    """That of one node, or all."""
    query = """SELECT node, heard_ms, advice_version, command_version, growing_ms, dropped_ms, health
               FROM heartbeats WHERE node = coalesce(?, node)"""
    rows = store.sql.execute(query, (node_id,))
    return {row[0]: Pulse._make((*row[1:-1], json.loads(row[-1]))) for row in rows}


def counters(store: Store) -> dict[str, float]:
    """`messages` and `readings` ever ingested, and `lag_s`, the age of the newest reading when it was stored."""
    return dict(store.sql.execute("SELECT name, value FROM counters").fetchall())


def latest(store: Store, node_id: int | None = None) -> dict[int, list[Channel]]:
    """The channels that have delivered, by node."""
    return {
        node: heard
        for node, each in channels.of_nodes(store, node_id).items()
        if (heard := [channel for channel in each if channel.heard_ms is not None])
    }


def clone_periods(store: Store) -> list[tuple[int, int, int]]:
    """As (node, start_ms, end_ms); one that is unresolved ends at FOREVER_MS."""
    return store.sql.execute("SELECT node, start_ms, end_ms FROM clones ORDER BY id").fetchall()


def resolve_clones(store: Store, name: str, *, now_ms: int) -> None:
    """Take the node's readings from now on as one agent's again."""
    with store.writing() as sql:
        query = "UPDATE clones SET end_ms = ? WHERE node = ? AND end_ms = ?"
        if not sql.execute(query, (now_ms, get_node(store, name).id, FOREVER_MS)).rowcount:
            raise InputError(f"{name} has no clone, so there is nothing to resolve")
        changed(store)


def refusals(store: Store, *, since_ms: int = 0) -> list[Trouble]:
    return list(
        map(
            Trouble._make,
            store.sql.execute("SELECT * FROM refusals WHERE last_ms >= ? ORDER BY 1, 2", (since_ms,)),
        )
    )


def damage(store: Store, *, since_ms: int = 0) -> list[Damage]:
    query = """SELECT name, damaged.source, file, min(day), max(day), max(found_ms), CAST(sum(fetched) AS BIGINT)
               FROM damaged JOIN nodes ON nodes.id = node WHERE found_ms >= ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
    return list(map(Damage._make, store.sql.execute(query, (since_ms,))))


def set_aside(store: Store, *, since_ms: int = 0) -> list[Trouble]:
    query = """SELECT name, reason, times, heard_ms
               FROM (SELECT max(id) AS newest, count(*) AS times FROM set_aside WHERE heard_ms >= ? GROUP BY node) n
               JOIN set_aside s ON s.id = newest JOIN nodes ON nodes.id = node ORDER BY node"""
    return list(map(Trouble._make, store.sql.execute(query, (since_ms,))))
