"""Small facts that are asked for often, without loading what they are about."""

from airquilt.store.database import Store


def node_count(store: Store) -> int:
    return int(store.sql.execute("SELECT count(*) FROM nodes").fetchone()[0])


def agent_count(store: Store) -> int:
    """Of the nodes that have ever been heard."""
    return int(store.sql.execute("SELECT count(*) FROM heartbeats").fetchone()[0])


def has_asset(store: Store, name: str) -> bool:
    return store.sql.execute("SELECT 1 FROM assets WHERE name = ?", (name,)).fetchone() is not None


def hours_of(store: Store, node: int) -> tuple[int, int] | None:
    """The first and the last hour, counted from 1970, for which a node has an hourly mean."""
    query = """SELECT day, present FROM hours WHERE deployment IN (SELECT id FROM deployments WHERE node = ?)
               ORDER BY day {0}, present DESC LIMIT 1"""
    first, last = (store.sql.execute(query.format(order), (node,)).fetchone() for order in ("ASC", "DESC"))
    return (24 * first[0], 24 * last[0] + last[1].bit_length() - 1) if first and last else None
