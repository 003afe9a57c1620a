"""What is known of how each node is doing."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import DecodeError
from msgspec.json import Decoder
from sqlalchemy import (
    cast,
    func,
    select,
)

from airquilt.core.times import FOREVER_MS
from airquilt.store import activity, channels
from airquilt.store.channels import Channel
from airquilt.store.database import Store
from airquilt.store.network import get_node
from airquilt.store.schema import delivery
from airquilt.store.schema.columns import INT
from airquilt.store.schema.delivery import clones, heartbeats
from airquilt.store.schema.network import nodes
from airquilt.store.schema.readings import damaged
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import Health

_HEALTH = Decoder(Health)


class Pulse(NamedTuple):
    """A node's latest heartbeat."""

    heard_ms: int
    advice_version: int
    command_version: int
    growing_ms: int
    dropped_ms: int
    health: Health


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
    query = select(*heartbeats.c[("node", *Pulse._fields)])
    found = {}
    for node, *pulse, said in store.run(query if node_id is None else query.filter_by(node=node_id)):
        with suppress(DecodeError):  # The next heartbeat is written over a damaged one.
            found[node] = Pulse._make((*pulse, _HEALTH.decode(said)))
    return found


def counters(store: Store) -> dict[str, float]:
    """`messages` and `readings` ever ingested, and `lag_s`, the age of the newest reading when it was stored."""
    return dict(store.run(select(delivery.counters)).all())


def latest(store: Store, node_id: int | None = None) -> dict[int, list[Channel]]:
    """The channels that have delivered, by node."""
    return {
        node: heard
        for node, each in channels.of_nodes(store, node_id).items()
        if (heard := [channel for channel in each if channel.heard_ms is not None])
    }


def clone_periods(store: Store) -> Sequence[Sequence[int]]:
    """As (node, start_ms, end_ms); one that is unresolved ends at FOREVER_MS."""
    return store.run(select(*clones.c["node", "start_ms", "end_ms"]).order_by(clones.c.id)).all()


def resolve_clones(store: Store, name: str, *, now_ms: int) -> None:
    """Take the node's readings from now on as one agent's again."""
    with store.writing():
        unresolved = clones.update().filter_by(node=get_node(store, name).id, end_ms=FOREVER_MS)
        if not store.run(unresolved.values(end_ms=now_ms)).rowcount:
            raise InputError(f"{name} has no clone, so there is nothing to resolve")
        activity.note(store, f"Said that the clone of {name} is gone.")
        changed(store)


def refusals(store: Store, *, since_ms: int = 0) -> list[Trouble]:
    c = delivery.refusals.c
    return store.records(Trouble, select(*c).where(c.last_ms >= since_ms).order_by(c.node, c.reason))


def damage(store: Store, *, since_ms: int = 0) -> list[Damage]:
    c = damaged.c
    keys = nodes.c.name, c.source, c.file
    sums = func.min(c.day), func.max(c.day), func.max(c.found_ms), cast(func.sum(c.fetched), INT)
    query = select(*keys, *sums).join_from(damaged, nodes).where(c.found_ms >= since_ms)
    return store.records(Damage, query.group_by(*keys).order_by(*keys))


def set_aside(store: Store, *, since_ms: int = 0) -> list[Trouble]:
    """For each node, its newest batch that could not be read, and how many there were."""
    c = delivery.set_aside.c
    counts = select(func.max(c.id), func.count()).where(c.heard_ms >= since_ms).group_by(c.node)
    newest, times = counts.subquery().c
    query = select(nodes.c.name, c.reason, times, c.heard_ms).where(c.id == newest, c.node == nodes.c.id)
    return store.records(Trouble, query.order_by(c.node))
