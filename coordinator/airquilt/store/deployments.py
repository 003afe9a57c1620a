"""Corrects deployments that were entered wrongly. Readings then follow, since hours are derived."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import Select

from airquilt.core.times import FOREVER_MS
from airquilt.store import network
from airquilt.store.backend import Row
from airquilt.store.database import Store
from airquilt.store.network import Deployment
from airquilt.store.schema import tables
from airquilt.store.schema.columns import INT
from airquilt_agent.protocol.errors import InputError

FEW_DEPLOYMENTS = 50  # For more, one query of all is quicker than one for each.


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


def rows_on(store: Store, query: str, days: range, deployments: Collection[int] | None) -> Iterator[Row]:
    """What a query of one table gives on these days, for at least these deployments."""
    few = deployments is not None and len(deployments) <= FEW_DEPLOYMENTS
    query += " WHERE day >= ? AND day < ?" + " AND deployment = ?" * few
    for one in zip(deployments or ()) if few else [()]:
        yield from store.sql.execute(query, (days.start, days.stop, *one))


def delete_rows(store: Store, **ids: Collection[int] | Select[int]) -> None:
    """From every table with an id column of one of these names, while writing. The first name that fits is used."""
    for table in reversed(tables()):
        name = next((name for name in ids if name in table.c and table.c[name].type is INT), None)
        if name and table.name != "inbox":  # Its rows are shared between nodes.
            store.run(table.delete().where(table.c[name].in_(ids[name])))


def replace_spans(store: Store, name: str, wanted: Sequence[Span]) -> None:
    """Give a node these deployments, while writing. One that only changes its dates keeps its id and flags."""
    node, sql = network.get_node(store, name), store.sql
    left = network.deployments(store, node.id)
    moved = _edges(map(_span, left)) ^ _edges(wanted)
    for span in wanted:
        if kept := next((d for d in left if d.site.name == span.site), None):
            left.remove(kept)
            sql.execute("UPDATE deployments SET start_ms = ?, end_ms = ? WHERE id = ?", (*span[1:], kept.id))
        else:
            site = network.save_place(store, network.get_site(store, span.site))
            store.load("deployments", "node, site, start_ms, end_ms", [(node.id, site, *span[1:])])
    if dropped := [deployment.id for deployment in left]:
        delete_rows(store, deployment=dropped)
        store.delete("deployments", dropped)
    if moved:
        network.reassign(store, node, min(moved)[0])


def _edges(some: Iterable[Span]) -> set[tuple[int, str]]:
    return {(ms, span.site) for span in some for ms in (span.start_ms, span.end_ms)}


def drop_unused_sites(store: Store, names: Iterable[str]) -> None:
    query = (
        "DELETE FROM sites WHERE name = ? AND NOT EXISTS (SELECT 1 FROM deployments WHERE site = sites.id)"
    )
    store.sql.executemany(query, [(name,) for name in names])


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
    query = """SELECT other.name FROM nodes own JOIN deployments a ON a.node = own.id
               JOIN deployments b ON b.site = a.site JOIN nodes other ON other.id = b.node
               WHERE own.name = ?1 AND other.id <> own.id
               AND (a.start_ms = ?2 AND b.end_ms = ?2 OR a.end_ms = ?2 AND b.start_ms = ?2)"""
    return {other for (other,) in store.sql.execute(query, (name, at_ms))}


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
