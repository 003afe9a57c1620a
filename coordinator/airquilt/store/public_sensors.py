"""The sensors that residents may see. A mark holds for one position, so a node that moves is private again."""

from typing import NamedTuple

from sqlalchemy import delete, select

from airquilt.store.database import Store
from airquilt.store.schema.network import deployments, sites
from airquilt.store.schema.public import public_sensors
from airquilt.store.staleness import changed


class PublicSensor(NamedTuple):
    node: int
    name: str
    lat: float
    lon: float


def load(store: Store, *, now_ms: int) -> list[PublicSensor]:
    """Those that stand outdoors where they were marked."""
    mark, site, there = public_sensors.c, sites.c, deployments.c
    query = (
        select(public_sensors)
        .where(
            there.node == mark.node, there.start_ms <= now_ms, there.end_ms > now_ms, there.site == site.id
        )
        .where(site.lat == mark.lat, site.lon == mark.lon, site.indoor == 0)
        .order_by(mark.name, mark.node)
    )
    return store.records(PublicSensor, query)


def mark(store: Store, sensor: PublicSensor) -> None:
    with store.writing():
        store.upsert(public_sensors, sensor._asdict())
        changed(store)


def unmark(store: Store, node: int) -> None:
    with store.writing():
        store.run(delete(public_sensors).where(public_sensors.c.node == node))
        changed(store)
