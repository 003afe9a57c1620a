"""Corrects deployments that were entered wrongly. Readings then follow, since hours are derived."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import (
    Select,
    exists,
    select,
)

from airquilt.core.times import FOREVER_MS
from airquilt.store import network
from airquilt.store.database import Store
from airquilt.store.network import Deployment
from airquilt.store.schema import tables
from airquilt.store.schema.columns import INT
from airquilt.store.schema.network import deployments, nodes, sites
from airquilt_agent.protocol.errors import InputError


class Span(NamedTuple):
    site: str
    start_ms: int
    end_ms: int


def spans(store: Store, name: str) -> list[Span]:
    """Oldest first. A node that is not enrolled has none."""
    node = network.find_node(store, name)
    return [_span(d) for d in network.deployments(store, node.id)] if node else []


def _span(deployment: Deployment) -> Span:
    return Span(deployment.site.name, deployment.start_ms, deployment.end_ms)


def delete_rows(store: Store, **ids: Collection[int] | Select[int]) -> None:
    """From every table with an id column of one of these names, while writing. The first name that fits is used."""
    for table in reversed(tables()):
        name = next((name for name in ids if name in table.c and table.c[name].type is INT), None)
        if name and table.name != "inbox":  # Its rows are shared between nodes.
            store.run(table.delete().where(table.c[name].in_(ids[name])))


def replace_spans(store: Store, name: str, wanted: Sequence[Span]) -> None:
    """Give a node these deployments, while writing. One that only changes its dates keeps its id and flags."""
    node = network.get_node(store, name)
    left = network.deployments(store, node.id)
    moved = _edges(map(_span, left)) ^ _edges(wanted)
    for span in wanted:
        if kept := next((d for d in left if d.site.name == span.site), None):
            left.remove(kept)
            store.update(deployments, {"id": kept.id, "start_ms": span.start_ms, "end_ms": span.end_ms})
        else:
            site = network.save_place(store, network.get_site(store, span.site))
            store.add(deployments, node=node.id, site=site, start_ms=span.start_ms, end_ms=span.end_ms)
    if dropped := [deployment.id for deployment in left]:
        delete_rows(store, deployment=dropped)
        store.delete("deployments", dropped)
    if moved:
        network.reassign(store, node, min(moved)[0])


def _edges(some: Iterable[Span]) -> set[tuple[int, str]]:
    return {(ms, span.site) for span in some for ms in (span.start_ms, span.end_ms)}


def drop_unused_sites(store: Store, names: Collection[str]) -> None:
    store.run(
        sites.delete().where(sites.c.name.in_(names), ~exists().where(deployments.c.site == sites.c.id))
    )


def plans_in_the_way(store: Store, names: Iterable[str], *, from_ms: int) -> dict[str, int]:
    """Nodes with a start or move set for that time or later, or their part in such a swap, each with its first.

    Leaving a site at that very time is not in the way, since the node then needs somewhere to go.
    """
    plans: dict[str, int] = {}
    waiting = [(name, from_ms, from_ms + 1) for name in names]
    while waiting:
        name, starts_ms, ends_ms = waiting.pop()
        own = spans(store, name)
        times = {span.start_ms for span in own if span.start_ms >= starts_ms}
        times |= {span.end_ms for span in own if ends_ms <= span.end_ms < FOREVER_MS}
        if times and min(times) < plans.get(name, FOREVER_MS):
            plans[name] = min(times)
            waiting += [(other, ms, ms) for ms in times for other in swapped_with(store, name, ms)]
    return plans


def call_off_plans(store: Store, name: str, *, from_ms: int) -> None:
    """The node stays wherever it is just before that time."""
    kept = [span for span in spans(store, name) if span.start_ms < from_ms]
    if kept and kept[-1].end_ms >= from_ms:
        kept[-1] = kept[-1]._replace(end_ms=FOREVER_MS)
    replace_spans(store, name, kept)


def swapped_with(store: Store, name: str, at_ms: int) -> set[str]:
    """The nodes that took this one's place at that very moment, or left their place to it."""
    node, own, other = network.get_node(store, name).id, deployments.alias().c, deployments.c
    came = (own.start_ms == at_ms) & (other.end_ms == at_ms)
    went = (own.end_ms == at_ms) & (other.start_ms == at_ms)
    others = select(other.node).where(
        own.node == node, other.node != node, other.site == own.site, came | went
    )
    return {*store.scalars(select(nodes.c.name).where(nodes.c.id.in_(others)))}


def shift(store: Store, name: str, was_ms: int, at_ms: int) -> None:
    """What the node did at `was_ms`, it did at `at_ms`."""
    shifted = [
        Span(site, *(at_ms if ms == was_ms else ms for ms in period)) for site, *period in spans(store, name)
    ]
    if any(span.start_ms >= span.end_ms for span in shifted) or any(
        earlier.end_ms > later.start_ms for earlier, later in pairwise(shifted)
    ):
        raise InputError(
            f"that would take it past another start or move of {name}; check the time, or correct that one first"
        )
    replace_spans(store, name, shifted)
