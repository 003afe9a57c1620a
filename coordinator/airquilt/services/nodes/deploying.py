"""Putting nodes at sites, and correcting that. What looks like a slip is asked about, and each change can be undone.

A question is raised once the work is done, which rolls it back, so that an error comes before a question.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypedDict

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, FUTURE_SLACK_MS, duration, iso, local
from airquilt.intake.devices.kinds import kind_named
from airquilt.services.nodes.requests import Arrival, Enrolment, Move, NodeChange, Redating, SiteChange, Swap
from airquilt.services.typed_times import network_zone, time_ms
from airquilt.store import Store, changes, clock, deployments, devices, glance, health, network, renaming
from airquilt.store.changes import Change
from airquilt.store.network import Node, Site
from airquilt_agent.protocol.console import board_table
from airquilt_agent.protocol.errors import InputError

Point = tuple[float, float]  # Latitude and longitude.

SAME_CITY_DEGREES = 1.0


def enrol(store: Store, asked: Enrolment, *, now_ms: int) -> Node:
    site = asked.over(_as_known(store, asked.site or asked.name))
    return _enrol(store, [(asked.name, site)], asked, now_ms)[0]


def enrol_sites(store: Store, asked: Arrival, *, sites: Sequence[Site], now_ms: int) -> list[Node]:
    """Enrol a node for each site of a file, named like it. All are enrolled, or none."""
    # A file with no such column does not say that a stored site is outdoors.
    places = [replace(site, indoor=site.indoor or _as_known(store, site.name).indoor) for site in sites]
    return _enrol(store, [(site.name, site) for site in places], asked, now_ms)


def _enrol(store: Store, wanted: Sequence[tuple[str, Site]], asked: Arrival, now_ms: int) -> list[Node]:
    since_ms, boards = time_ms(store, asked.since, now_ms), list(map(board_table, asked.boards))
    with store.writing():
        doubts = [*_site_doubts(store, [site for _, site in wanted]), *_time_doubts(store, since_ms, now_ms)]
        nodes = []
        for name, site in wanted:
            nodes.append(network.enrol(store, name, site, since_ms=since_ms, now_ms=now_ms, boards=boards))
            if network.get_site(store, site.name).indoor != site.indoor:
                correct_site(store, SiteChange(site=site.name, indoor=site.indoor), now_ms=now_ms)
        _ask(doubts, asked.confirm)
        return nodes


def move(store: Store, asked: Move, *, now_ms: int) -> Change:
    """Move a node to the site that is named, or else to a new one."""
    if asked.site is None and asked.lat is None:
        raise InputError("say where to, with a position or the name of a site")
    name, at_ms = asked.node, time_ms(store, asked.at, now_ms)
    with _replanning(store, [name], [asked.site] if asked.site else [], at_ms, now_ms) as change:
        node = network.get_node(store, name)
        site = _as_known(store, asked.site or network.free_site_name(store, node))
        where = asked.over(replace(site, reference=node.reference))
        for here in (d.site for d in network.deployments(store, node.id) if d.start_ms <= at_ms < d.end_ms):
            if not asked.site and (where.lat, where.lon, where.indoor) == (here.lat, here.lon, here.indoor):
                raise InputError(
                    f"{node.name} is at that position already, at {here.name}, so it has not moved"
                )
        doubts = [*_site_doubts(store, [where]), *_time_doubts(store, at_ms, now_ms)]
        stored = network.move(store, name, where, at_ms=at_ms, named=True)
        network.save_place(store, replace(stored, indoor=where.indoor))
        change.summary = f"{node.name} is at {stored.name} {_from(store, at_ms, now_ms)}."
        if where.reference != node.reference:
            network.set_reference(store, name, where.reference)
            change.summary += f" It is {_kind(where.reference)}, and always was."
        _ask(doubts, asked.confirm)
    return change


def swap(store: Store, asked: Swap, *, now_ms: int) -> Change:
    old, new, at_ms = asked.node, asked.new, time_ms(store, asked.at, now_ms)
    with _replanning(store, [old, new], [], at_ms, now_ms) as change:
        leaving, known = network.get_node(store, old), network.find_node(store, new)
        old, new = leaving.name, network.clean_name(new)
        was_at = [d.site for d in network.deployments(store, known.id) if d.end_ms > at_ms] if known else []
        site = network.swap(store, old, new, at_ms=at_ms, now_ms=now_ms)
        if not known and (device := devices.find(store, leaving.id)):
            pace_ms = 1000 * kind_named(device.kind).pace_s
            devices.add(store, network.get_node(store, new).id, device.kind, pace_ms=pace_ms)
        left = next((other for other in was_at if other.name != site.name), None)
        change.summary = f"{new} is at {site.name} {_from(store, at_ms, now_ms)}, and {old} is at no site."
        change.summary += f" {new} has left the site {left.name}." if left else ""
        if leaving.reference != site.reference:
            change.summary += f" Unlike {old}, {new} is {_kind(site.reference)}."
        doubts = _swap_doubts(store, known, left) if known else ()
        _ask([*doubts, *_time_doubts(store, at_ms, now_ms)], asked.confirm)
    return change


def redate(store: Store, asked: Redating, *, now_ms: int) -> Change:
    """Correct the time of the node's last start, move or swap, or of the one in the second that is given."""
    was_ms, at_ms = time_ms(store, asked.was, None), time_ms(store, asked.at, now_ms)
    with store.writing():
        name = network.get_node(store, asked.node).name
        times = {ms for span in deployments.spans(store, name) for ms in span[1:]} - {ALWAYS_MS, FOREVER_MS}
        meant = [ms for ms in times if was_ms is None or ms // 1000 == was_ms // 1000]
        if not meant:
            known = ", ".join(map(iso, sorted(times)))
            raise InputError(
                f"{name} did not start or move then; give one of {known}"
                if times
                else f"{name} has no start or move to correct; `airquilt node since` gives it a start"
            )
        nodes = sorted({name, *deployments.swapped_with(store, name, was_ms := max(meant))})
        with changes.recording(store, nodes, now_ms=now_ms) as change:
            for node in nodes:
                deployments.shift(store, node, was_ms, at_ms)
            change.summary = (
                f"The {'swap' if nodes[1:] else 'start or move'} of {' and '.join(nodes)} counts "
                f"{_from(store, at_ms, now_ms)}, not from {_when(store, was_ms)}."
            )
    return change


def start(store: Store, name: str, *, since_ms: int, now_ms: int) -> Change:
    with changes.recording(store, [name], now_ms=now_ms) as change:
        network.backdate(store, name, since_ms=since_ms)
        change.summary = f"The readings of {name} count {_from(store, since_ms, now_ms)}."
    return change


def set_reference(store: Store, name: str, reference: bool, *, now_ms: int) -> Change:
    with changes.recording(store, [name], now_ms=now_ms) as change:
        if network.get_node(store, name).reference != reference:
            network.set_reference(store, name, reference)
        change.summary = f"{name} is {_kind(reference)}."
    return change


def use_channel(store: Store, name: str, quantity: str, channel: str, *, now_ms: int) -> Change:
    with changes.recording(store, [name], now_ms=now_ms) as change:
        network.choose_channel(store, name, quantity, channel)
        change.summary = f"The {quantity} of {name} comes from {channel}."
    return change


def correct_site(store: Store, asked: SiteChange, *, now_ms: int) -> Change:
    """Correct a site for all of its history. `reference` is said of the instrument that is there."""
    with store.writing():
        site = asked.over(known := network.get_site(store, asked.site))
        there = [node.name for node in network.last_there(store, site.name)]
        if site.reference > known.reference and len(there) > 1:
            raise InputError(
                f"several nodes stand at {site.name} ({', '.join(there)}); "
                "say which is the reference with `airquilt node set`"
            )
        if (site.lat, site.lon) != (known.lat, known.lon):
            _ask(_position_doubts(store, [site]), asked.confirm)
        with changes.recording(store, there, [site.name], now_ms=now_ms) as change:
            network.save_site(store, site)
            change.summary = f"The site {site.name} is {_where(site)}."
            if _where(site) != _where(known):
                change.summary += f" It was {_where(known)}."
            if site.reference != known.reference:
                change.summary += f" Its instrument is {_kind(site.reference)}."
    return change


class ChangeRow(TypedDict):
    number: int | None
    made: str
    summary: str


def change_node(store: Store, asked: NodeChange, *, now_ms: int) -> None:
    """Change the fields that are given: all of them or none."""
    name, given = asked.node, asked.model_fields_set
    with store.writing():
        if "note" in given:
            network.set_note(store, name, asked.note)
        if "interval_s" in given:
            network.command_interval(store, name, asked.interval_s, now_ms=now_ms)
        if asked.since:
            start(store, name, since_ms=time_ms(store, asked.since, 0), now_ms=now_ms)
        for quantity, channel in asked.channels.items():
            use_channel(store, name, quantity, channel, now_ms=now_ms)
        if asked.reference is not None:
            set_reference(store, name, asked.reference, now_ms=now_ms)
        if place := asked.place:
            place.confirm |= asked.confirm
            correct_site(store, place, now_ms=now_ms)
        if asked.name:
            renaming.rename(store, name, asked.name)


def change_rows(store: Store, node: str | None = None) -> list[ChangeRow]:
    """List the changes that can be undone, newest first."""
    name = node and network.get_node(store, node).name
    return list(map(change_row, changes.listing(store, name)))


def change_row(change: Change) -> ChangeRow:
    return ChangeRow(number=change.number, made=iso(change.made_ms), summary=change.summary)


def _as_known(store: Store, name: str) -> Site:
    """Return the site with only what a request need not repeat."""
    known = network.find_site(store, name)
    return Site(network.clean_name(name), indoor=bool(known and known.indoor))


@contextmanager
def _replanning(
    store: Store, nodes: list[str], sites: list[str], at_ms: int, now_ms: int
) -> Iterator[Change]:
    """Record a move or swap. What has not happened yet gives way to it, for both nodes of a swap."""
    with store.writing():
        names = {*map(network.clean_name, nodes)}
        plans = deployments.plans_in_the_way(store, names, from_ms=max(at_ms, now_ms + 1))
        with changes.recording(store, names | plans.keys(), sites, now_ms=now_ms) as change:
            for name, from_ms in plans.items():
                deployments.call_off_plans(store, name, from_ms=from_ms)
            yield change
            if plans:
                change.summary += (
                    f" What was set for {' and '.join(sorted(plans))} in the future is called off."
                )


def _ask(doubts: Iterable[str], confirmed: bool) -> None:
    if not confirmed and (question := " ".join(doubts)):
        raise NeedsConfirmation(question)


def _time_doubts(store: Store, at_ms: int, now_ms: int) -> Iterator[str]:
    if abs(at_ms - now_ms) < FUTURE_SLACK_MS and (doubt := clock.look(store).doubt):
        yield (
            f"The coordinator's clock is in doubt: {doubt}. This would count from {_when(store, at_ms)}; "
            "if that is wrong, give the true time."
        )


def _site_doubts(store: Store, sites: Sequence[Site]) -> Iterator[str]:
    known = {site.name: network.find_site(store, site.name) for site in sites}
    yield from _position_doubts(store, [site for site in sites if not known[site.name]])
    for site in sites:
        if (stored := known[site.name]) and stored.indoor != site.indoor:
            yield (
                f"The site {site.name} is {_shelter(stored)}. This would mark it as {_shelter(site)} for all of its "
                "history, and for every node that has stood there. Another place needs a site of its own."
            )


def _position_doubts(store: Store, sites: Sequence[Site]) -> Iterator[str]:
    if not (placed := [site for site in sites if site.lat is not None]):
        return
    if any((site.lat, site.lon) == (0, 0) for site in placed):
        yield "Latitude 0, longitude 0 is in the open sea, and is what a GPS gives without a fix."
    names = {site.name for site in placed}
    others = _points(site for site in network.sites(store) if site.name not in names)
    if others and (point := _swapped(_points(placed), others)):
        yield (
            f"Latitude {point[0]}, longitude {point[1]} is far from every other site, "
            "but would be near them if the two were swapped."
        )


def _points(sites: Iterable[Site]) -> list[Point]:
    return [(site.lat, site.lon) for site in sites if site.lat is not None and site.lon is not None]


def _swapped(points: list[Point], others: list[Point]) -> Point | None:
    if all(math.dist(point, others[0]) < SAME_CITY_DEGREES for point in points):
        return None  # The usual case, without loading numpy, which would double a command's time.
    import numpy as np

    from airquilt.formats.positions import first_swapped

    at = first_swapped(np.array(points), np.array(others))
    return None if at is None else points[at]


def _swap_doubts(store: Store, node: Node, left: Site | None) -> Iterator[str]:
    """A node that waits on the bench has never been heard, or is at a site with no position."""
    heard = health.pulses(store, node.id) or health.latest(store, node.id) or glance.hours_of(store, node.id)
    if node.address and not node.key:
        yield f"{node.name} is revoked, so its readings are refused until it has a new key."
    elif left and left.lat is not None and (heard or not node.address):
        yield f"{node.name} is working at {left.name}, and would leave it."


def _when(store: Store, ms: int) -> str:
    return local(ms, network_zone(store))


def _from(store: Store, at_ms: int, now_ms: int) -> str:
    ahead = f" ({duration(at_ms - now_ms)} in the future)" * (at_ms > now_ms + FUTURE_SLACK_MS)
    return f"from {_when(store, at_ms)}{ahead}"


def _kind(reference: bool) -> str:
    return "a reference instrument" if reference else "a low-cost sensor"


def _shelter(site: Site) -> str:
    return "indoors" if site.indoor else "outdoors"


def _where(site: Site) -> str:
    return f"{_shelter(site)}, " + ("with no position" if site.lat is None else f"at {site.lat}, {site.lon}")
