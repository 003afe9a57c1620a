"""How each feed is doing, whom it must credit, and the alert for those that stay down."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from airquilt.core.times import iso_or_none, local
from airquilt.intake.feeds import stations
from airquilt.intake.feeds.declaration import MINUTE_MS, Feed, Service
from airquilt.intake.feeds.kinds import FEEDS
from airquilt.services.alerts.conditions import Condition
from airquilt.store import Store, feeds
from airquilt.store.feeds import Subscription
from airquilt.store.settings import Settings

DOWN_AFTER_MS = 15 * MINUTE_MS

FeedState = Literal["off", "waiting", "backfilling", "following", "retrying", "down"]


class Credit(TypedDict):
    text: str
    link: str


class FeedRow(Service):
    """`url` is a stand-in's. `backlog` counts the requests for history that are still to be made."""

    state: FeedState = "off"
    problem: str = ""
    has_key: bool = False
    lat: float | None = None
    lon: float | None = None
    radius_km: float | None = None
    days: int | None = None
    url: str = ""
    nodes: int = 0
    backlog: int = 0
    newest: str | None = None
    polled: str | None = None
    points: int | None = None
    points_spent: int | None = None


def _down(feed: Feed, subscription: Subscription) -> tuple[str, int] | None:
    """Why, and since when. It is judged by the feed's own tries, so time with the coordinator off does not count."""
    status = subscription.status
    if status.problem and (status.lasting or status.failed_ms - status.failing_since_ms >= DOWN_AFTER_MS):
        return status.problem, status.failing_since_ms
    since_ms = max(status.newest_ms, subscription.settings.added_ms)
    busy = status.problem or (status.waiting and not feed.latest)
    if (status.available or status.newest_ms) and status.tried_ms - since_ms > feed.quiet_ms and not busy:
        return f"{feed.title} has brought no new values; check that it still has stations here", since_ms
    return None


def _credit(store: Store, feed: Feed) -> str:
    relayed = feeds.stations(store, feed.kind).values() if feed.relays else ()
    sources = sorted({each.station.credit for each in relayed} - {""})
    return f"{feed.credit}, with data from {'; '.join(sources)}" if sources else feed.credit


def credits(store: Store) -> list[Credit]:
    """For wherever values are shown. A removed feed is still owed its credit while its nodes are here."""
    in_use = feeds.kinds_in_use(store)
    return [
        Credit(text=_credit(store, feed), link=feed.link) for kind, feed in FEEDS.items() if kind in in_use
    ]


def feed_rows(store: Store, now_ms: int) -> list[FeedRow]:
    """Every kind of feed, with its credit and terms, and how it is doing if it is added."""
    added, rows = feeds.subscriptions(store), []
    for kind, feed in FEEDS.items():
        row = FeedRow(*(getattr(feed, name) for name in Service.__struct_fields__))
        row.credit = _credit(store, feed)
        rows.append(row)
        if not (subscription := added.get(kind)):
            row.nodes = len(feeds.linked_nodes(store, kind))
            continue
        settings, status, down = subscription.settings, subscription.status, _down(feed, subscription)
        if down or status.problem:
            row.state = "down" if down else "retrying"
        else:
            row.state = "waiting" if not status.tried_ms else "backfilling" if status.waiting else "following"
        row.problem = down[0] if down else status.problem or status.history_problem
        row.lat, row.lon, row.radius_km = settings.area.lat, settings.area.lon, settings.area.radius_km
        row.has_key, row.days, row.url = bool(subscription.key), settings.days, settings.url
        row.backlog = status.waiting
        row.nodes = len(stations.followed(store, feed, settings, status.tried_ms or now_ms)) * feed.has_nodes
        row.newest, row.polled = (
            iso_or_none(status.newest_ms or None),
            iso_or_none(status.succeeded_ms or None),
        )
        if feed.points_per_station:
            row.points, row.points_spent = settings.points, feeds.points_spent(store, kind, now_ms)
    return rows


def feed_troubles(store: Store, settings: Settings) -> Iterator[Condition]:
    """One alert, however many feeds and stations it concerns."""
    added = feeds.subscriptions(store)
    if down := [found for kind, subscription in added.items() if (found := _down(FEEDS[kind], subscription))]:
        sentences = [f"Since {local(since_ms, settings.timezone)}, {why}." for why, since_ms in down]
        message = " ".join([*sentences, "What is missed is fetched once it is back."])
        yield Condition("feed", "", message, min(since_ms for _, since_ms in down))
