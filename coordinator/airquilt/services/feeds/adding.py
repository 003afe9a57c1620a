"""Looking at what a service has around a town, adding it as a feed, and removing it."""

import re
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.feed_kinds import FeedKind
from airquilt.core.feeds import Circle, FeedSettings, FeedStatus, Station
from airquilt.core.zones import zone_names
from airquilt.intake.feeds import stations
from airquilt.intake.feeds.client import REAL_TIME, Clock, stand_in
from airquilt.intake.feeds.kinds import FEEDS
from airquilt.intake.feeds.polling import Poller
from airquilt.intake.feeds.towns import Town, find_towns
from airquilt.services.feeds.requests import FeedRemoval, FeedRequest
from airquilt.services.nodes.removing import remove_node
from airquilt.services.nodes.requests import Removal
from airquilt.services.settings import change_settings
from airquilt.store import Store, activity, feeds, network, weather
from airquilt.store.feeds import Subscription
from airquilt.store.network import NotFound
from airquilt.store.settings import stored_settings
from airquilt_agent.protocol.errors import InputError

USUAL_RADIUS_KM, MAX_RADIUS_KM = 10.0, 50.0
USUAL_POINTS = 1_000_000  # PurpleAir's free allowance, and about $10.
MAX_DAYS = 1100
SAME_TOWN_KM = 50
CLEARLY_LARGER = 10  # Times the people of any namesake.


class Place(Struct):
    name: str
    lat: float
    lon: float
    reference: bool


class Offer(Struct):
    """The stations that adding the feed would follow, of those `available` in the area."""

    kind: FeedKind
    area: Circle
    stations: list[Place]
    available: int


def the_town(text: str, url: str = "") -> Town:
    """The one that is meant, if that is clear."""
    if not (towns := find_towns(text, url)):
        raise NotFound(f"no town is called '{text}'; check its spelling, or give its position")
    first, *others = towns
    rivals = [
        town
        for town in others
        if town.name == first.name
        and CLEARLY_LARGER * town.population >= first.population
        and not Circle(first.lat, first.lon, USUAL_RADIUS_KM).holds(town.lat, town.lon)
    ]
    if rivals:
        titles = " or ".join(f"'{town.title}'" for town in (first, *rivals[:3]))
        raise InputError(f"several towns are called {first.name}; write {titles}, or give its position")
    return first


def _usual_area(store: Store, kind: FeedKind) -> Circle | None:
    """The feed's own, or another feed's, or the network's."""
    if added := feeds.subscriptions(store):
        return (added.get(kind) or next(iter(added.values()))).settings.area
    places = [(s.lat, s.lon) for s in network.sites(store) if s.lat is not None and s.lon is not None]
    if not places:
        return None
    lat, lon = np.quantile(places, 0.5, axis=0, method="nearest").tolist()
    middle = Circle(lat, lon, 0)
    reach_km = 1.2 * float(np.quantile([middle.km_to(*place) for place in places], 0.95))
    return replace(middle, radius_km=round(min(max(reach_km, USUAL_RADIUS_KM), MAX_RADIUS_KM)))


def _area(store: Store, request: FeedRequest) -> Circle:
    usual, site = _usual_area(store, request.kind), network.Site("", request.lat, request.lon)
    if site.lat is not None and site.lon is not None:
        usual = Circle(site.lat, site.lon, usual.radius_km if usual else USUAL_RADIUS_KM)
    if not usual:
        raise InputError("the network has no place yet; name its town, or give a latitude and a longitude")
    if request.radius_km is not None and not 0.1 <= request.radius_km <= MAX_RADIUS_KM:
        raise InputError(f"the radius must be from 0.1 to {MAX_RADIUS_KM:g} km")
    return replace(usual, radius_km=request.radius_km or usual.radius_km)


def _subscription(store: Store, request: FeedRequest, url: str, clock: Clock) -> Subscription:
    feed, before = FEEDS[request.kind], feeds.subscriptions(store).get(request.kind)
    key = "" if feed.key == "none" else request.key.strip() or (before.key if before else "")
    if feed.key == "needed" and not key:
        raise InputError(f"{feed.title} needs a key; get one at {feed.key_link}")
    if not re.fullmatch(r"[!-~]{0,200}", key):
        raise InputError(f"that is not a key of {feed.title}; copy it again, without spaces")
    usual = FeedSettings(area := _area(store, request), feed.history.usual_days, USUAL_POINTS, "", 0)
    usual = before.settings if before else usual
    days = usual.days if request.days is None else request.days
    points = usual.points if request.points is None else request.points
    if not 0 <= days <= MAX_DAYS:
        raise InputError(f"the days of history must be from 0 to {MAX_DAYS}")
    if not 0 < points < 10**12 or not stations.affordable(feed, points):
        raise InputError(f"{points:,} points a month cannot follow a sensor; allow about 30,000 for each")
    settings = FeedSettings(area, days, points, stand_in(url or usual.url), clock.now_ms())
    return Subscription(request.kind, key, settings, before.status if before else FeedStatus())


def _listed(store: Store, subscription: Subscription, clock: Clock) -> list[Station]:
    feed, settings = FEEDS[subscription.kind], subscription.settings
    with stations.client_for(feed, subscription.key, settings.url, clock) as client:
        try:
            return stations.stations_within(feed, client, settings.area)
        finally:
            feeds.spend_points(store, feed.kind, client.points, clock.now_ms())


def _offer(subscription: Subscription, chosen: list[Station], available: int) -> Offer:
    has_nodes = FEEDS[subscription.kind].has_nodes
    places = [Place(s.name, s.lat, s.lon, s.reference) for s in chosen if has_nodes]
    return Offer(subscription.kind, subscription.settings.area, places, available * has_nodes)


def look_around(store: Store, request: FeedRequest, *, url: str = "", clock: Clock = REAL_TIME) -> Offer:
    """Asks the service once, and stores only what that has cost."""
    subscription, feed = _subscription(store, request, url, clock), FEEDS[request.kind]
    points = subscription.settings.points
    if feeds.points_spent(store, feed.kind, clock.now_ms()) >= points:
        raise InputError(f"{feed.title} has used its {points:,} points for this month; allow more to look")
    listed, count = _listed(store, subscription, clock), stations.affordable(feed, points)
    return _offer(subscription, stations.spread_out(listed, count), len(listed))


def add_feed(store: Store, request: FeedRequest, *, url: str = "", clock: Clock = REAL_TIME) -> Offer:
    """Nothing is stored unless the service answers. Adding a feed again changes it."""
    subscription, feed = _subscription(store, request, url, clock), FEEDS[request.kind]
    settings, usual = subscription.settings, _usual_area(store, request.kind)
    away_km = usual.km_to(settings.area.lat, settings.area.lon) if usual else 0
    if away_km > SAME_TOWN_KM and not request.confirm:
        raise NeedsConfirmation(
            f"That place is {away_km:,.0f} km from the network that is here, and a coordinator serves one city."
        )
    listed = _listed(store, subscription, clock)
    what = f"Set up the feed {feed.title}, within {settings.area.radius_km:g} km."
    with store.writing(), activity.as_one(store, what):
        before = feeds.subscriptions(store).get(request.kind)
        was = before.status if before else FeedStatus()
        status = FeedStatus(
            listed_ms=settings.added_ms, available=len(listed), followed=was.followed, newest_ms=was.newest_ms
        )
        feeds.subscribe(store, Subscription(request.kind, subscription.key, settings, status))
        if before and not feed.has_nodes and away_km > SAME_TOWN_KM:
            weather.forget(store)
        stations.take_list(store, feed, settings, listed, settings.added_ms)
    if request.timezone in zone_names() and "timezone" not in stored_settings(store):
        change_settings(store, {"timezone": request.timezone}, confirmed=True)
    chosen = [each.station for each in stations.followed(store, feed, settings, settings.added_ms)]
    return _offer(subscription, chosen, len(listed))


def remove_feed(store: Store, asked: FeedRemoval, *, now_ms: int) -> int:
    """Stop polling, and forget the key. With `delete`, what it brought goes too. Returns how many nodes it had."""
    kind, delete = asked.kind, asked.delete
    feed, names = FEEDS[kind], [name for _, name in feeds.linked_nodes(store, kind).values()]
    if kind not in feeds.subscriptions(store) and not (delete and (names or not feed.has_nodes)):
        raise NotFound(f"there is no feed {kind}; `airquilt feed list` shows those that are added")
    if delete and not asked.confirm:
        what = f"its {len(names):,} nodes with all their readings" if feed.has_nodes else "the stored weather"
        raise NeedsConfirmation(f"This stops {feed.title}, and deletes {what}. It cannot be undone.")
    feeds.unsubscribe(store, kind)
    activity.note(store, f"Stopped the feed {feed.title}.")
    if delete:
        with activity.as_one(store, f"Deleted all that the feed {feed.title} had brought."):
            for _, name in feeds.linked_nodes(store, kind).values():
                remove_node(store, Removal(node=name, confirm=True), now_ms=now_ms)
            feeds.unsubscribe(store, kind)  # Now its stations go as well.
            if not feed.has_nodes:
                weather.forget(store)
    return len(names)


def poll_once(store: Store, subscription: Subscription, progress: Callable[[int], None]) -> FeedStatus:
    """Poll, and fetch what history can be had now. `progress` hears how many requests are left."""
    feed, clock = FEEDS[subscription.kind], REAL_TIME
    with (
        store.lock(f"feed-{feed.kind}", busy=f"{feed.title} is being polled already, as by `airquilt serve`"),
        stations.client_for(feed, subscription.key, subscription.settings.url, clock) as client,
    ):
        poller = Poller(store, feed, subscription, client)
        poller.poll()
        while poller.step() <= clock.now_ms():
            progress(poller.status.waiting)
    return poller.status
