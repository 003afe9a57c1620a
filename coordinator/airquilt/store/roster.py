"""One short row for each node: enough to search and sort thousands of them, without loading each in full."""

from typing import NamedTuple

from sqlalchemy import (
    func,
    select,
)

from airquilt.store.database import Store
from airquilt.store.schema.delivery import heartbeats
from airquilt.store.schema.network import channels, deployments, nodes, sites


class Entry(NamedTuple):
    """The times are those of its last heartbeat, its last delivery, and the start of its newest reading."""

    id: int
    name: str
    note: str
    has_key: bool
    address: str | None
    deployment: int | None
    site: str | None
    beat_ms: int | None
    delivered_ms: int | None
    latest_ms: int | None


def entries(store: Store, *, now_ms: int) -> list[Entry]:
    n, d, c = nodes.c, deployments.c, channels.c
    newest = select(c.node, func.max(c.heard_ms), func.max(c.latest_ms)).where(c.heard_ms.is_not(None))
    delivered = newest.group_by(c.node).subquery()
    node, *times = delivered.c
    query = (
        select(
            n.id,
            n.name,
            n.note,
            n.key.is_not(None),
            n.address,
            d.id,
            sites.c.name,
            heartbeats.c.heard_ms,
            *times,
        )
        .outerjoin_from(nodes, deployments, (d.node == n.id) & (d.start_ms <= now_ms) & (d.end_ms > now_ms))
        .outerjoin(sites)
        .outerjoin(heartbeats, heartbeats.c.node == n.id)
        .outerjoin(delivered, node == n.id)
    )
    return store.records(Entry, query)
