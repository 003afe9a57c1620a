"""One short row for each node: enough to search and sort thousands of them, without loading each in full."""

from typing import NamedTuple

from airquilt.store.database import Store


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
    query = """SELECT n.id, n.name, n.note, n.key IS NOT NULL, n.address, d.id, s.name,
                   h.heard_ms, c.heard_ms, c.latest_ms
               FROM nodes n
               LEFT JOIN deployments d ON d.node = n.id AND d.start_ms <= ?1 AND ?1 < d.end_ms
               LEFT JOIN sites s ON s.id = d.site
               LEFT JOIN heartbeats h ON h.node = n.id
               LEFT JOIN (SELECT node, max(heard_ms) AS heard_ms, max(latest_ms) AS latest_ms FROM channels
                          WHERE heard_ms IS NOT NULL GROUP BY node) c ON c.node = n.id"""
    return list(map(Entry._make, store.sql.execute(query, (now_ms,)).fetchall()))
