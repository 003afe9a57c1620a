"""One short row for each node: enough to search and sort thousands of them, without loading each in full."""

from contextlib import suppress
from typing import NamedTuple

from msgspec import DecodeError, Struct
from msgspec.json import Decoder
from sqlalchemy import func, select

from airquilt.store.database import Store
from airquilt.store.network import Source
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
    source: Source = "agent"
    reference: bool = False
    lat: float | None = None
    lon: float | None = None
    indoor: bool | None = None
    advice_version: int | None = None


class Lag(Struct, gc=False):
    """The two figures of a heartbeat that nodes are sorted by."""

    backlog: int = 0
    clock_error_s: float | None = None


def entries(store: Store, *, now_ms: int) -> list[Entry]:
    n, d, c = nodes.c, deployments.c, channels.c
    newest = select(c.node, func.max(c.heard_ms), func.max(c.latest_ms)).where(c.heard_ms.is_not(None))
    delivered = newest.group_by(c.node).subquery()
    node, *times = delivered.c
    heard = n.id, n.name, n.note, n.key.is_not(None), n.address, d.id, sites.c.name, heartbeats.c.heard_ms
    placed = n.source, n.reference, *sites.c["lat", "lon", "indoor"], heartbeats.c.advice_version
    query = (
        select(*heard, *times, *placed)
        .outerjoin_from(nodes, deployments, (d.node == n.id) & (d.start_ms <= now_ms) & (d.end_ms > now_ms))
        .outerjoin(sites)
        .outerjoin(heartbeats, heartbeats.c.node == n.id)
        .outerjoin(delivered, node == n.id)
    )
    return store.records(Entry, query)


def lags(store: Store) -> dict[int, Lag]:
    """By node. A damaged heartbeat is left out."""
    found, decoder = {}, Decoder(Lag)
    for node, said in store.run(select(*heartbeats.c["node", "health"])).all():
        with suppress(DecodeError):
            found[node] = decoder.decode(said)
    return found
