"""The stations and sites that an import brings or describes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from airquilt.analysis.model import Sites
from airquilt.core.questions import Question, Refusal
from airquilt.core.times import ALWAYS_MS, FOREVER_MS
from airquilt.formats.chunks import UNASSIGNED, UNDATED, Chunk
from airquilt.formats.positions import first_swapped
from airquilt.store import network
from airquilt.store.database import Store
from airquilt.store.network import Site
from airquilt_agent.protocol.errors import InputError

SAME_PLACE_DEGREES = 1e-4  # About ten metres, as when one file rounds a position.
OTHER_PLACE_DEGREES = 0.05  # About five kilometres.


def as_site_list(sites: Sites) -> list[Site]:
    return [
        Site(
            name,
            float(sites.lat[at]) if located else None,
            float((sites.lon[at] + 180) % 360 - 180 if abs(sites.lon[at]) > 180 else sites.lon[at])
            if located
            else None,
            bool(sites.reference[at]),
            bool(sites.indoor[at]),
            {key: float(column[at]) for key, column in sites.features.items() if np.isfinite(column[at])},
        )
        for at, (name, located) in enumerate(zip(sites.ids, sites.located, strict=True))
    ]


@dataclass
class Station:
    """What a file has shown of a station: its site, and when it was there or at none."""

    site: Site
    there: tuple[int, int] = (FOREVER_MS, ALWAYS_MS)
    nowhere: tuple[int, int] = (FOREVER_MS, ALWAYS_MS)

    def see(self, chunk: Chunk) -> None:
        if self.site.lat is None:
            self.site = Site(self.site.name, *chunk.place)
        first, last = int(chunk.start_ms.min()), int(chunk.start_ms.max())
        if chunk.standing == UNASSIGNED:
            self.nowhere = min(self.nowhere[0], first), max(self.nowhere[1], last)
        elif chunk.standing != UNDATED:
            self.there = min(self.there[0], first), max(self.there[1], last)

    def add_with_stray(self, store: Store, *, now_ms: int) -> str:
        """For an export in which the node of this name has left its site to another. Returns a name for that one."""
        stray, site = network.add_station(store, self.site.name, now_ms=now_ms), Site(self.site.name)
        network.deploy(store, stray, site, at_ms=ALWAYS_MS)
        network.deploy(store, stray, None, at_ms=ALWAYS_MS + 1)
        names = (f"{site.name[: network.MAX_NAME_LENGTH - 6]} {number}" for number in count(2))
        name = next(name for name in names if not network.find_node(store, name))
        holder = network.add_station(store, name, now_ms=now_ms, reference=self.site.reference)
        network.deploy(store, holder, site, at_ms=ALWAYS_MS + 1)
        return name

    def add(self, store: Store, *, now_ms: int) -> None:
        """Deploy it for all time, short of the readings that were exported as unassigned."""
        site = Site(self.site.name)
        node = network.add_station(store, site.name, now_ms=now_ms, reference=self.site.reference)
        if self.there[0] == FOREVER_MS:
            network.deploy(store, node, site, at_ms=self.nowhere[1] + (self.nowhere[1] > ALWAYS_MS))
            return
        network.deploy(
            store, node, site, at_ms=self.there[0] if self.nowhere[0] < self.there[0] else ALWAYS_MS
        )
        if self.nowhere[1] > self.there[1]:
            network.deploy(store, node, None, at_ms=self.there[1] + 1)


def merged(first: Site, second: Site) -> Site:
    """`second` adds to what `first` says, and changes none of it."""
    if first.lat is None:
        marks = first.reference or second.reference, first.indoor or second.indoor
        first = Site(first.name, second.lat, second.lon, *marks, first.features)
    return replace(first, features={**second.features, **first.features})


def told_sites(
    stations: Mapping[str, Station], listed: Mapping[str, Site], known: Collection[str], new: Collection[str]
) -> list[Site]:
    """What a file and its list of stations say of the `known` sites, and of those of its `new` stations."""
    for name, station in stations.items():
        station.site = merged(listed.get(name, station.site), station.site)
    told = [  # That a new station is a reference says nothing of the nodes that it joins.
        replace(station.site, reference=False) if name in new else station.site
        for name, station in stations.items()
        if name in known or name in new
    ]
    return told + [site for name, site in listed.items() if name in known and name not in stations]


def check_same_place(site: Site, known: Site | None, file: str) -> None:
    """Publishers' names are not unique, so a file's own position must agree with the site of that name."""
    if known is None or None in (here := (site.lat, site.lon, known.lat, known.lon)):
        return
    if np.abs(np.subtract(*np.array(here).reshape(2, 2))).max() > OTHER_PLACE_DEGREES:
        problem = (
            f"{file} puts {site.name} at lat {site.lat}, lon {site.lon}, but the site of that name is at lat "
            f"{known.lat}, lon {known.lon}; nothing was imported. Give its position in a stations file. "
            "If it is another place"
        )
        raise Refusal(Question(problem, "station", "with another name"))


def changed_sites(
    known: Mapping[str, Site], told: Collection[Site], file: str, notes: list[str]
) -> list[Site]:
    """The sites to save. A file may add to what is known of a site, but never changes it."""
    changed = [
        new for site in told if (new := merged(known.get(site.name, site), site)) != known.get(site.name)
    ]
    placed = [site for site in told if site.lat is not None]
    anchors = np.array([(site.lat, site.lon) for site in known.values() if site.lat is not None])
    points = np.array([(site.lat, site.lon) for site in placed])
    if len(anchors) and placed and (at := first_swapped(points, anchors)) is not None:
        raise InputError(
            f"{file}: {placed[at].name} at lat {placed[at].lat:g}, lon {placed[at].lon:g} has latitude and longitude "
            "the wrong way round, to judge by the sites that are stored; swap them. Nothing was imported"
        )
    for site, point in zip(placed, points, strict=True):
        old = known.get(site.name, site)
        if old.lat is not None and np.abs(point - np.array([old.lat, old.lon])).max() > SAME_PLACE_DEGREES:
            notes.append(f"{site.name} keeps its stored position; `airquilt site set` changes it.")
        if old.lat is not None and (site.indoor > old.indoor or site.reference > old.reference):
            mark = "indoor" if site.indoor > old.indoor else "reference"
            notes.append(f"{site.name} is not stored as {mark}; `airquilt site set --{mark}` makes it so.")
    return changed
