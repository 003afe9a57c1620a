"""Small facts that are asked for often, without loading what they are about."""

from sqlalchemy import exists, func, select

from airquilt.store.database import Store
from airquilt.store.schema.corrections import corrections
from airquilt.store.schema.devices import devices
from airquilt.store.schema.network import channels, nodes
from airquilt.store.schema.readings import stale


def node_count(store: Store) -> int:
    return int(store.sql.execute("SELECT count(*) FROM nodes").fetchone()[0])


def agent_count(store: Store) -> int:
    """Of the nodes that have ever been heard."""
    return int(store.sql.execute("SELECT count(*) FROM heartbeats").fetchone()[0])


def sender_count(store: Store) -> int:
    """Of the agents and devices that have ever been heard."""
    heard = select(func.count()).where(devices.c.heard_ms.is_not(None))
    return agent_count(store) + int(store.run(heard).scalar_one())


def may_be_corrected(store: Store) -> bool:
    """Whether both references and low-cost sensors have channels, or the network has corrected any before."""
    kinds = store.run(select(nodes.c.reference).join(channels).distinct()).all()
    return len(kinds) > 1 or bool(
        store.run(select(exists().where(corrections.c.factor.is_not(None)))).scalar()
    )


def has_asset(store: Store, name: str) -> bool:
    return store.sql.execute("SELECT 1 FROM assets WHERE name = ?", (name,)).fetchone() is not None


def hours_of(store: Store, node: int) -> tuple[int, int] | None:
    """The first and the last hour, counted from 1970, for which a node has an hourly mean."""
    query = """SELECT day, present FROM hours WHERE deployment IN (SELECT id FROM deployments WHERE node = ?)
               ORDER BY day {0}, present DESC LIMIT 1"""
    first, last = (store.sql.execute(query.format(order), (node,)).fetchone() for order in ("ASC", "DESC"))
    return (24 * first[0], 24 * last[0] + last[1].bit_length() - 1) if first and last else None


def has_stale_hours(store: Store, *, before_day: int) -> bool:
    """Whether the hourly means of an earlier day have yet to be worked out again."""
    return store.run(select(stale.c.id).where(stale.c.day < before_day).limit(1)).first() is not None
