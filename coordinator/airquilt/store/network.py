"""Nodes, sites, and the deployments that put one at the other.

What imports and enrolment run for each of thousands of nodes is plain SQL.
"""

import json
import math
import secrets
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, NamedTuple

from sqlalchemy import select

from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, FOREVER_MS, iso
from airquilt.store import activity
from airquilt.store.database import Store
from airquilt.store.schema import network as schema
from airquilt.store.schema.delivery import heartbeats
from airquilt.store.staleness import changed, readings_changed
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import MAX_INTERVAL_S
from airquilt_agent.protocol.quantities import quantity_named

MAX_NAME_LENGTH = 200
MAX_NOTE_LENGTH = 2000
FORMER_NAMES = "former names"

Source = Literal["agent", "device", "feed", "file"]

_NODES = """SELECT id, name, address, key, added_ms, boards, note, command_version, interval_s, reference, source
            FROM nodes"""
_LAST_THERE = "d.site = sites.id AND d.end_ms = (SELECT max(end_ms) FROM deployments WHERE site = sites.id)"
_SITES = f"""SELECT name, lat, lon, (SELECT max(reference) FROM deployments d JOIN nodes ON nodes.id = d.node
                                    WHERE {_LAST_THERE}), indoor, features FROM sites"""


class NotFound(InputError):
    """No node or site has that name."""


@dataclass(frozen=True)
class Site:
    """`reference` is of an instrument: a deployment's own or, for a site by itself, one that is there or was last."""

    name: str
    lat: float | None = None
    lon: float | None = None
    reference: bool = False
    indoor: bool = False
    features: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.lat is None) != (self.lon is None):
            raise InputError("a position needs both a latitude and a longitude")
        if not (abs(self.lat or 0) <= 90 and abs(self.lon or 0) <= 180):
            raise InputError(
                f"latitude {self.lat:g}, longitude {self.lon:g} is off the globe; "
                "give degrees, and check that the two are not swapped"
            )
        if not all(map(math.isfinite, self.features.values())):
            raise InputError("a site's features must be finite numbers")


class Node(NamedTuple):
    """`address` is None for a station known only from files; `key` is None for that, or once revoked."""

    id: int
    name: str
    address: str | None
    key: bytes | None
    added_ms: int
    boards: list[dict[str, str]]
    note: str
    command_version: int
    interval_s: float | None
    reference: bool = False
    source: Source = "agent"


class Deployment(NamedTuple):
    id: int
    node_id: int
    node: str
    site: Site
    start_ms: int
    end_ms: int

    def overlaps(self, period: Period) -> bool:
        return self.start_ms < period.end_ms and self.end_ms > period.start_ms


def clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise InputError(f"{name[:40]!r} cannot be a name; use 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def _node(row: Sequence[Any]) -> Node:
    return Node._make((*row[:5], json.loads(row[5]), *row[6:9], bool(row[9]), row[10]))


def _site(row: Sequence[Any]) -> Site:
    name, lat, lon, reference, indoor, features = row
    return Site(name, lat, lon, bool(reference), bool(indoor), json.loads(features))


def directory_version(store: Store) -> int:
    """Rises with each change of keys, commands or advice, which ingest keeps in memory."""
    return int(store.get("directory", 0))


def nodes(store: Store) -> list[Node]:
    return [_node(row) for row in store.sql.execute(f"{_NODES} ORDER BY name")]


def find_node(store: Store, name: str) -> Node | None:
    row = store.sql.execute(f"{_NODES} WHERE name = ?", (clean_name(name),)).fetchone()
    return _node(row) if row else None


def get_node(store: Store, name: str) -> Node:
    if node := find_node(store, name):
        return node
    raise NotFound(f"there is no node '{name}'; `airquilt node list` shows them all")


def former_names(store: Store) -> dict[str, str | None]:
    """Names that no node has now, each with that node's present name, or None if it was removed."""
    return dict(store.get(FORMER_NAMES, {}))


def sites(store: Store) -> list[Site]:
    return [_site(row) for row in store.sql.execute(f"{_SITES} ORDER BY name")]


def find_site(store: Store, name: str) -> Site | None:
    row = store.sql.execute(f"{_SITES} WHERE name = ?", (clean_name(name),)).fetchone()
    return _site(row) if row else None


def get_site(store: Store, name: str) -> Site:
    if site := find_site(store, name):
        return site
    raise NotFound(f"there is no site '{name}'; `airquilt site list` shows them all")


def deployments(store: Store, node_id: int | None = None) -> list[Deployment]:
    """Oldest first; those of one node, or all."""
    query = f"""SELECT d.id, d.node, nodes.name, d.start_ms, d.end_ms,
                    sites.name, lat, lon, reference, indoor, features
                FROM deployments d JOIN nodes ON nodes.id = d.node JOIN sites ON sites.id = d.site
                {"" if node_id is None else "WHERE d.node = ?"} ORDER BY d.start_ms, d.id"""
    return [
        Deployment(row[0], row[1], row[2], _site(row[5:]), row[3], row[4])
        for row in store.sql.execute(query, () if node_id is None else (node_id,))
    ]


def last_there(store: Store, site: str) -> list[Node]:
    """The nodes that are at a site, or else were there last. The first to have come is first."""
    query = f"""SELECT nodes.name FROM sites JOIN deployments d ON {_LAST_THERE} JOIN nodes ON nodes.id = d.node
                WHERE sites.name = ? ORDER BY d.id"""
    return [get_node(store, name) for (name,) in store.sql.execute(query, (clean_name(site),)).fetchall()]


def save_place(store: Store, site: Site) -> int:
    """Add a site, or correct the one of that name for all of its history. Its instruments stay as they are."""
    query = """INSERT INTO sites (name, lat, lon, indoor, features) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT (name) DO UPDATE SET lat = ?2, lon = ?3, indoor = ?4, features = ?5 RETURNING id"""
    with store.writing() as sql:
        changed(store)
        row = clean_name(site.name), site.lat, site.lon, site.indoor, json.dumps(site.features)
        return int(sql.execute(query, row).fetchone()[0])


def save_site(store: Store, site: Site) -> None:
    """As `save_place`, but its own instrument then is a reference, or none of those there is."""
    with store.writing():
        save_place(store, site)
        there = last_there(store, site.name)
        if site.reference != any(node.reference for node in there):
            for node in there[:1] if site.reference else there:
                set_reference(store, node.name, site.reference)


def _change(store: Store, name: str, **values: object) -> int:
    """Returns the node's id."""
    with store.writing():
        store.update(schema.nodes, {"id": (node := get_node(store, name).id), **values})
        return node


def set_reference(store: Store, name: str, reference: bool) -> None:
    """For all of the node's history, wherever it has been."""
    with store.writing():
        changed(store, _change(store, name, reference=reference))


def add_station(
    store: Store, name: str, *, now_ms: int, reference: bool = False, source: Source = "file"
) -> Node:
    """A node with no key, for readings that no agent sends."""
    with store.writing() as sql:
        if find_node(store, name):
            raise InputError(
                f"there is a node '{name}' already; choose another name, or see `airquilt node file`"
            )
        query = "INSERT INTO nodes (name, added_ms, reference, source) VALUES (?, ?, ?, ?)"
        sql.execute(query, (clean_name(name), now_ms, reference, source))
        if clean_name(name) in (former := former_names(store)):
            store.put(FORMER_NAMES, {old: new for old, new in former.items() if old != clean_name(name)})
        return get_node(store, name)


def enrol(
    store: Store,
    name: str,
    site: Site,
    *,
    since_ms: int,
    now_ms: int,
    boards: Sequence[Mapping[str, str]] = (),
) -> Node:
    """Add a node with a new key, and deploy it."""
    with store.writing() as sql, activity.as_one(store, f"Enrolled {name} at {site.name}."):
        node = add_station(store, name, now_ms=now_ms, reference=site.reference)
        sql.execute("UPDATE nodes SET boards = ? WHERE id = ?", (json.dumps(boards), node.id))
        deploy(store, node, site, at_ms=since_ms)
        return rekey(store, name)


def rekey(store: Store, name: str) -> Node:
    """Give a node a new key. Its old one stops working."""
    with store.writing() as sql:
        sql.execute(
            """UPDATE nodes SET address = coalesce(address, ?), key = ?,
               source = CASE source WHEN 'file' THEN 'agent' ELSE source END WHERE id = ?""",
            (secrets.token_hex(8), secrets.token_bytes(32), get_node(store, name).id),
        )
        store.count_up("directory")
        activity.note(store, f"Gave {name} a new key.")
        return get_node(store, name)


def revoke(store: Store, name: str) -> None:
    with store.writing():
        if get_node(store, name).key:
            activity.note(store, f"Revoked the key of {name}.")
        _change(store, name, key=None)
        store.count_up("directory")


def check_note(note: str) -> None:
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(f"the note is too long; keep it to {MAX_NOTE_LENGTH} characters")


def set_note(store: Store, name: str, note: str) -> None:
    check_note(note)
    with store.writing():
        _change(store, name, note=note)
        activity.note(store, f"Wrote a note on {name}: {note}" if note else f"Removed the note on {name}.")


def command_interval(store: Store, name: str, interval_s: float | None, *, now_ms: int) -> None:
    """Versions follow the clock, so that they still rise after a backup has been restored."""
    if interval_s is not None and not 0 <= interval_s <= MAX_INTERVAL_S:
        raise InputError(f"the interval must be from 0 to {MAX_INTERVAL_S:.0f} seconds")
    with store.writing():
        node = get_node(store, name)
        if node.source in ("device", "feed"):
            raise InputError(f"{node.name} runs no agent, so its own {node.source} sets its interval")
        # It may have kept one from a clock that was ahead.
        kept = store.run(select(heartbeats.c.command_version).filter_by(node=node.id)).scalar() or 0
        version = max(node.command_version + 1, kept + 1, now_ms // 1000)
        _change(store, name, interval_s=interval_s, command_version=version)
        interval = "its own" if interval_s is None else f"{interval_s:g} s"
        activity.note(store, f"Set the interval of {name} to {interval}.")
        store.count_up("directory")


def deploy(store: Store, node: Node, site: Site | None, *, at_ms: int) -> None:
    """From `at_ms` the node is at `site`, or nowhere. Its earlier readings stay with its earlier site.

    A site that exists is used as it is, unless `site` puts it somewhere else, which is refused.
    """
    with store.writing() as sql:
        if (earlier := deployments(store, node.id)) and at_ms <= earlier[-1].start_ms:
            last = earlier[-1]
            raise InputError(
                f"{node.name} has been at {last.site.name} since {iso(last.start_ms)}; pick a later time, "
                "or correct that one with `airquilt node redate`"
            )
        sql.execute("UPDATE deployments SET end_ms = ?1 WHERE node = ?2 AND end_ms > ?1", (at_ms, node.id))
        if site:
            known = find_site(store, site.name)
            if known and site.lat is not None and (known.lat, known.lon) != (site.lat, site.lon):
                raise InputError(f"the site '{site.name}' is somewhere else; give the new site another name")
            row = (node.id, save_place(store, known or site), at_ms, FOREVER_MS)
            sql.execute("INSERT INTO deployments (node, site, start_ms, end_ms) VALUES (?, ?, ?, ?)", row)
        reassign(store, node, at_ms)


def free_site_name(store: Store, node: Node) -> str:
    names = (f"{node.name[: MAX_NAME_LENGTH - 6]}-{n}" for n in count(2))
    return next(name for name in names if not find_site(store, name))


def move(store: Store, name: str, site: Site, *, at_ms: int, named: bool) -> Site:
    """Deploy a node anew. Unless the operator has `named` the site, it gets the first free NAME-2, NAME-3."""
    with store.writing():
        node = get_node(store, name)
        if not named:
            site = replace(site, name=free_site_name(store, node))
        elif site.lat is None:
            get_site(store, site.name)
        deploy(store, node, site, at_ms=at_ms)
        return get_site(store, site.name)


def swap(store: Store, old_name: str, new_name: str, *, at_ms: int, now_ms: int) -> Site:
    """Put one node in another's place, enrolling it if it is new. The old one is then at no site."""
    with store.writing():
        old, new = get_node(store, old_name), find_node(store, new_name)
        current = [d for d in deployments(store, old.id) if d.end_ms > at_ms]
        if not current:
            raise InputError(f"{old.name} is at no site; place {new_name} with `airquilt node add` or `move`")
        if new == old:
            raise InputError("a node cannot take its own place; name the new node second")
        site = replace(current[0].site, reference=bool(new and new.reference))
        deploy(store, old, None, at_ms=at_ms)
        if new:
            deploy(store, new, site, at_ms=at_ms)
        else:
            enrol(store, new_name, site, since_ms=at_ms, now_ms=now_ms, boards=old.boards)
        return site


def channel_ids(store: Store, node: int) -> dict[str, int]:
    return dict(store.run(select(*schema.channels.c["name", "id"]).filter_by(node=node).order_by("id")).all())


def choose_channel(store: Store, name: str, quantity: str, channel: str) -> None:
    """Take a quantity from this channel alone, whatever other boards of the node measure it."""
    with store.writing():
        node = get_node(store, name)
        if channel not in (channels := channel_ids(store, node.id)):
            raise NotFound(f"{name} has no channel '{channel}'; it has {', '.join(channels) or 'none yet'}")
        quantity = quantity_named(quantity) or quantity
        store.upsert(
            schema.chosen_channels, {"node": node.id, "quantity": quantity, "channel": channels[channel]}
        )
        changed(store, node.id)


def backdate(store: Store, name: str, *, since_ms: int) -> None:
    """Start the node's first deployment at another time. An earlier one takes in its unassigned readings."""
    with store.writing():
        node = get_node(store, name)
        if not (first := next(iter(deployments(store, node.id)), None)):
            raise InputError(f"{name} has never been at a site; place it with `airquilt node move`")
        if since_ms >= first.end_ms:
            raise InputError(f"{name} had left {first.site.name} by then; pick an earlier time")
        store.update(schema.deployments, {"id": first.id, "start_ms": since_ms})
        reassign(store, node, min(since_ms, first.start_ms))


def reassign(store: Store, node: Node, from_ms: int) -> None:
    """Have the node's hours since then worked out again, for the deployments that it now has."""
    query = """SELECT DISTINCT channel, day FROM blocks
               WHERE channel IN (SELECT id FROM channels WHERE node = ?) AND day >= ?"""
    readings_changed(store, store.sql.execute(query, (node.id, from_ms // DAY_MS)).fetchall())
