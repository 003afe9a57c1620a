"""Chooses a feed's stations, and gives each a node."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from airquilt.analysis.geometry import points_km
from airquilt.core.feeds import Circle, FeedSettings, Station
from airquilt.core.times import ALWAYS_MS, DAY_MS
from airquilt.intake.feeds.client import Client, Clock
from airquilt.intake.feeds.declaration import Feed
from airquilt.store import Store, feeds, network
from airquilt.store.feeds import Followed
from airquilt.store.network import Node, Site

FOLLOWING_SHARE = 0.8  # Of a month's points. The rest is for history, and for looking for new stations.
SAME_PLACE_KM = 0.2  # Services round positions, and sensor.community blurs them.
GONE_MS = 3 * DAY_MS  # A station that has not been listed for so long is no longer asked for.
MAX_STATIONS = 10_000
FIRST_FILLED = 16


def client_for(feed: Feed, key: str, url: str, clock: Clock) -> closing[Client]:
    return closing(Client(feed.title, key=key, url=url, limits=feed.limits, clock=clock))


def stations_within(feed: Feed, client: Client, area: Circle) -> list[Station]:
    found = {station.id: station for station in feed.stations(client, area)}
    return [station for station in found.values() if area.holds(station.lat, station.lon)]


def affordable(feed: Feed, points: int) -> int:
    """How many stations a month's points can follow."""
    monthly = feed.points_per_station * 31 * DAY_MS / feed.every_ms
    return min(int(FOLLOWING_SHARE * points / monthly), MAX_STATIONS) if monthly else MAX_STATIONS


def spread_out(stations: Sequence[Station], count: int, kept: Collection[str] = ()) -> list[Station]:
    """The `kept` ones, and then each time the station that is farthest from all so far."""
    if len(stations) <= count:
        return list(stations)
    places = points_km(*np.array([(station.lat, station.lon) for station in stations]).T)
    bonus = np.array([1e6 * (station.id in kept) for station in stations])
    gap_km = 1e5 - np.linalg.norm(places - places.mean(axis=0), axis=1)  # The middle one is first.
    chosen = []
    for _ in range(count):
        chosen.append(stations[at := int((gap_km + bonus).argmax())])
        gap_km, bonus[at] = np.minimum(gap_km, np.linalg.norm(places - places[at], axis=1)), -np.inf
    return chosen


def followed(store: Store, feed: Feed, settings: FeedSettings, now_ms: int) -> list[Followed]:
    nodes = feeds.linked_nodes(store, feed.kind)
    return [
        each
        for station, each in feeds.stations(store, feed.kind).items()
        if (station in nodes or not feed.has_nodes)
        and each.listed_ms > now_ms - GONE_MS
        and settings.area.holds(each.station.lat, each.station.lon)
    ]


def nearest_to_references(store: Store, area: Circle, stations: Sequence[Station]) -> set[str]:
    """Those whose history comes first. A correction needs days of them, and then serves all of their model."""
    if len(stations) <= FIRST_FILLED:
        return {station.id for station in stations}
    places = [(s.lat, s.lon) for s in network.sites(store) if s.reference and s.lat is not None]
    targets = points_km(*np.array(places or [(area.lat, area.lon)]).T)
    own = points_km(*np.array([(station.lat, station.lon) for station in stations]).T)
    away_km = np.min([np.linalg.norm(own - target, axis=1) for target in targets], axis=0)
    return {stations[at].id for at in away_km.argsort()[:FIRST_FILLED]}


def take_list(
    store: Store, feed: Feed, settings: FeedSettings, listed: Sequence[Station], now_ms: int
) -> None:
    """Follow as many of the service's whole list as the points allow. One that it lacks keeps its place a while."""
    with store.writing():
        known, nodes = feeds.stations(store, feed.kind), feeds.linked_nodes(store, feed.kind)
        kept = {each.station.id: each.station for each in followed(store, feed, settings, now_ms)}
        wanted = {s.id: s for s in listed if s.id in nodes or s.id not in known or not feed.has_nodes}
        offered = [*(kept | wanted).values()] if feed.has_nodes else listed
        chosen = {station.id for station in spread_out(offered, affordable(feed, settings.points), kept)}
        dropped = [known[station] for station in kept.keys() - chosen]
        for each in dropped:
            each.listed_ms = 0
        feeds.save_stations(store, feed.kind, dropped)
        join(store, feed, (station for station in listed if station.id in chosen), now_ms)


def join(store: Store, feed: Feed, stations: Iterable[Station], now_ms: int) -> None:
    """Note that these are listed, while writing. A new one gets a node, and one that has moved a new site."""
    known, nodes = feeds.stations(store, feed.kind), feeds.linked_nodes(store, feed.kind)
    changed = []
    for station in stations:
        if not (before := known.get(station.id)):
            known[station.id] = Followed(station, now_ms, now_ms)
            changed.append(known[station.id])
            if feed.has_nodes:
                feeds.link(store, feed.kind, station.id, _node_for(store, feed, station, now_ms).id)
            continue
        if not _is_near(before.station.lat, before.station.lon, station) and station.id in nodes:
            name = nodes[station.id][1]
            if all(d.start_ms < now_ms for d in network.deployments(store, nodes[station.id][0])):
                network.move(store, name, Site(name, station.lat, station.lon), at_ms=now_ms, named=False)
        else:
            station = replace(station, lat=before.station.lat, lon=before.station.lon)
        station = replace(station, sensors=tuple(sorted({*station.sensors, *before.station.sensors})))
        if before.listed_ms <= now_ms - GONE_MS:
            changed.append(Followed(station, now_ms, now_ms, before.filled))
        elif station != before.station or before.listed_ms < now_ms - DAY_MS / 2:
            changed.append(Followed(station, before.joined_ms, now_ms, before.filled))
    feeds.save_stations(store, feed.kind, changed)


def _is_near(lat: float | None, lon: float | None, station: Station) -> bool:
    return (
        lat is not None
        and lon is not None
        and Circle(lat, lon, SAME_PLACE_KM).holds(station.lat, station.lon)
    )


def _node_for(store: Store, feed: Feed, station: Station, now_ms: int) -> Node:
    """A station that was imported from the service's files is the same one, and would otherwise count twice."""
    name = " ".join("".join(c if c.isprintable() else " " for c in station.name).split())[:150] or station.id
    for imported in filter(None, (network.find_node(store, each) for each in (name, station.id))):
        sites = [deployment.site for deployment in network.deployments(store, imported.id)]
        if imported.source == "file" and sites and _is_near(sites[-1].lat, sites[-1].lon, station):
            if station.reference and not imported.reference:
                network.set_reference(store, imported.name, True)
            return imported
    while network.find_node(store, name) or network.find_site(store, name):
        name = f"{name} ({station.id})"
    node = network.add_station(store, name, now_ms=now_ms, reference=station.reference, source="feed")
    network.deploy(store, node, Site(node.name, station.lat, station.lon), at_ms=ALWAYS_MS)
    network.set_note(
        store, node.name, f"Station {station.id} of {feed.title}. {station.credit}".strip()[:1000]
    )
    return node
