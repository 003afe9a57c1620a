"""The feeds that the operator has added, their stations, and how far each has been fetched."""

from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec import convert, to_builtins
from sqlalchemy import select

from airquilt.core.feed_kinds import FeedKind
from airquilt.core.feeds import FeedSettings, FeedStatus, Station
from airquilt.core.periods import Period
from airquilt.core.times import iso
from airquilt.store.database import Store
from airquilt.store.schema.feeds import feed_nodes, feed_stations, feeds
from airquilt.store.schema.network import nodes
from airquilt_agent.protocol.ranges import Ranges, union


@dataclass(frozen=True)
class Subscription:
    """Two are equal while the operator has changed nothing."""

    kind: FeedKind
    key: str = field(repr=False)
    settings: FeedSettings
    status: FeedStatus = field(compare=False)


@dataclass
class Followed:
    """A station of a feed. It was last in the service's list at `listed_ms`."""

    station: Station
    joined_ms: int
    listed_ms: int
    filled: dict[str, Ranges] = field(default_factory=dict)


def subscriptions(store: Store) -> dict[FeedKind, Subscription]:
    return {
        kind: Subscription(kind, key, convert(settings, FeedSettings), convert(status, FeedStatus))
        for kind, key, settings, status in store.run(select(feeds).order_by(feeds.c.kind))
    }


def subscribe(store: Store, subscription: Subscription) -> None:
    store.upsert(feeds, to_builtins(subscription))


def save_status(store: Store, subscription: Subscription) -> None:
    """Unless the operator has changed or removed the feed meanwhile."""
    with store.writing():
        if is_current(store, subscription):
            subscribe(store, subscription)


def is_current(store: Store, subscription: Subscription) -> bool:
    return subscriptions(store).get(subscription.kind) == subscription


def points_spent(store: Store, kind: FeedKind, now_ms: int) -> int:
    """In this calendar month, by polls and previews alike. Removing the feed does not reset it."""
    return int(store.get(f"points {kind}", {}).get(iso(now_ms)[:7], 0))


def spend_points(store: Store, kind: FeedKind, points: int, now_ms: int) -> None:
    if points:
        with store.writing():
            store.put(f"points {kind}", {iso(now_ms)[:7]: points_spent(store, kind, now_ms) + points})


def unsubscribe(store: Store, kind: FeedKind) -> None:
    """Its nodes stay, and so do their stations, for the credit that those ask for."""
    with store.writing():
        store.run(feeds.delete().where(feeds.c.kind == kind))
        own, linked = feed_stations.c.feed == kind, select(feed_nodes.c.station).filter_by(feed=kind)
        store.run(feed_stations.delete().where(own, feed_stations.c.station.not_in(linked)))
        store.run(feed_stations.update().where(own).values(listed_ms=0, filled={}))


def stations(store: Store, kind: FeedKind) -> dict[str, Followed]:
    rows = store.run(select(feed_stations).filter_by(feed=kind).order_by(feed_stations.c.station))
    return {
        row.station: Followed(
            convert(row.details, Station),
            row.joined_ms,
            row.listed_ms,
            convert(row.filled, dict[str, Ranges]),
        )
        for row in rows
    }


def save_stations(store: Store, kind: FeedKind, followed: Collection[Followed]) -> None:
    rows = [
        {"feed": kind, "station": each.station.id, "details": to_builtins(each.station)}
        | {"joined_ms": each.joined_ms, "listed_ms": each.listed_ms, "filled": each.filled}
        for each in followed
    ]
    store.upsert(feed_stations, *rows)


def mark_filled(store: Store, kind: FeedKind, station: str, sensor: str, period: Period) -> None:
    """While writing."""
    own = feed_stations.c.feed == kind, feed_stations.c.station == station
    filled = store.run(select(feed_stations.c.filled).where(*own)).scalar_one()
    filled[sensor] = union(filled.get(sensor, []), [period])
    store.run(feed_stations.update().where(*own).values(filled=filled))


def linked_nodes(store: Store, kind: FeedKind) -> dict[str, tuple[int, str]]:
    """Each station's node, as its id and name."""
    query = select(feed_nodes.c.station, nodes.c.id, nodes.c.name).join_from(feed_nodes, nodes)
    return {
        station: (node, name) for station, node, name in store.run(query.where(feed_nodes.c.feed == kind))
    }


def polled_nodes(store: Store) -> dict[int, FeedKind]:
    """By id, those whose feed is still added."""
    query = select(feed_nodes.c.node, feeds.c.kind).join(feeds, feeds.c.kind == feed_nodes.c.feed)
    return {row.node: row.kind for row in store.run(query)}


def link(store: Store, kind: FeedKind, station: str, node: int) -> None:
    with store.writing():
        store.upsert(feed_nodes, {"feed": kind, "station": station, "node": node})
        store.update(nodes, {"id": node, "source": "feed"})


def kinds_in_use(store: Store) -> set[FeedKind]:
    """Those that are polled, or whose nodes are still here."""
    return {*store.scalars(select(feeds.c.kind).union(select(feed_nodes.c.feed)))}
