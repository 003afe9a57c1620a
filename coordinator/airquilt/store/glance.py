"""Small facts that are asked for often, without loading what they are about."""

from sqlalchemy import (
    ColumnElement,
    func,
    select,
)

from airquilt.store.database import Store
from airquilt.store.schema.corrections import corrections
from airquilt.store.schema.delivery import heartbeats
from airquilt.store.schema.devices import devices
from airquilt.store.schema.network import channels, nodes
from airquilt.store.schema.readings import hours, hours_of_node, stale
from airquilt.store.schema.results import assets


def _count(store: Store, condition: ColumnElement[bool]) -> int:
    return int(store.scalar(select(func.count()).where(condition)))


def node_count(store: Store) -> int:
    return _count(store, nodes.c.id.is_not(None))


def agent_count(store: Store) -> int:
    """Of the nodes that have ever been heard."""
    return _count(store, heartbeats.c.node.is_not(None))


def sender_count(store: Store) -> int:
    """Of the agents and devices that have ever been heard."""
    return agent_count(store) + _count(store, devices.c.heard_ms.is_not(None))


def may_be_corrected(store: Store) -> bool:
    """Whether both references and low-cost sensors have channels, or the network has corrected any before."""
    kinds = store.scalars(select(nodes.c.reference).join(channels).distinct())
    return len(kinds) > 1 or store.exists(corrections.c.factor.is_not(None))


def has_asset(store: Store, name: str) -> bool:
    return store.exists(assets.c.name == name)


def hours_of(store: Store, node: int) -> tuple[int, int] | None:
    """The first and the last hour, counted from 1970, for which a node has an hourly mean."""
    day, present = hours.c["day", "present"]
    query = select(day, present).where(hours_of_node(node)).limit(1)
    first, last = (store.run(query.order_by(order, present.desc())).first() for order in (day, day.desc()))
    return (24 * first.day, 24 * last.day + last.present.bit_length() - 1) if first and last else None


def has_stale_hours(store: Store, *, before_day: int) -> bool:
    """Whether the hourly means of an earlier day have yet to be worked out again."""
    return store.exists(stale.c.day < before_day)
