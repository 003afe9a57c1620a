"""A record of each change to where nodes were and what they are, so that it can be undone."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import select

from airquilt.store import activity, network
from airquilt.store.database import Store
from airquilt.store.deployments import Span, delete_rows, drop_unused_sites, replace_spans, spans
from airquilt.store.network import Node, NotFound, Site
from airquilt.store.schema import network as schema
from airquilt.store.schema.network import changes, channels, chosen_channels, deployments
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

Fact = Mapping[str, Any]  # An `aspect`, its subject's name, and its value `before` and `after`.


@dataclass
class Change:
    """`number` is None if it left all as it was."""

    number: int | None
    made_ms: int
    summary: str
    nodes: list[str]


class Aspect(NamedTuple):
    """Something about a `subject`, a node or a site, that is read and written as JSON by that one's name."""

    subject: str
    read: Callable[[Store, str], Any]
    write: Callable[[Store, str, Any], object]


def _read_place(store: Store, name: str) -> dict[str, object] | None:
    site = network.find_site(store, name)
    return {key: getattr(site, key) for key in ("lat", "lon", "indoor", "features")} if site else None


def _read_channels(store: Store, name: str) -> dict[str, int]:
    query = select(*chosen_channels.c["quantity", "channel"]).join(schema.nodes).filter_by(name=name)
    return dict(store.run(query).all())


def _write_channels(store: Store, name: str, chosen: dict[str, int]) -> None:
    node = network.get_node(store, name).id
    left = network.channel_ids(store, node).values()
    store.run(chosen_channels.delete().filter_by(node=node))
    rows = [
        {"node": node, "quantity": q, "channel": channel} for q, channel in chosen.items() if channel in left
    ]
    store.run_many(chosen_channels.insert(), rows)


ASPECTS = {  # Places come first, since deployments need them.
    "place": Aspect(
        "site",
        _read_place,
        lambda store, name, place: place and network.save_place(store, Site(name, **place)),
    ),
    "deployments": Aspect(
        "node",
        lambda store, name: [span._asdict() for span in spans(store, name)],
        lambda store, name, wanted: replace_spans(store, name, [Span(**span) for span in wanted]),
    ),
    "reference": Aspect(
        "node",
        lambda store, name: bool((node := network.find_node(store, name)) and node.reference),
        network.set_reference,
    ),
    "channels": Aspect("node", _read_channels, _write_channels),
}


@contextmanager
def recording(
    store: Store, nodes: Collection[str], sites: Collection[str] = (), *, now_ms: int
) -> Iterator[Change]:
    """One transaction, in which these nodes and sites may change. Give the change its summary there."""
    with store.writing():
        change = Change(None, now_ms, "", sorted(map(network.clean_name, nodes)))
        names = {"node": change.nodes, "site": {*map(network.clean_name, sites)} | _sites_of(store, nodes)}
        facts: list[Fact] = [
            {"aspect": kind, aspect.subject: name, "before": aspect.read(store, name)}
            for kind, aspect in ASPECTS.items()
            for name in sorted(names[aspect.subject])
        ]
        yield change
        drop_unused_sites(store, names["site"])
        altered: list[Fact] = [
            {**fact, "after": now} for fact in facts if (now := _now(store, fact)) != fact["before"]
        ]
        if altered:
            _reexamine(store, change, altered)
            body = {"nodes": change.nodes, "facts": altered}
            change.number = store.add(changes, made_ms=now_ms, summary=change.summary, body=body)
            activity.note(store, f"Made change {change.number}: {change.summary}")


def _sites_of(store: Store, nodes: Collection[str]) -> set[str]:
    return {span.site for name in nodes for span in spans(store, name)}


def _now(store: Store, fact: Fact) -> Any:
    aspect = ASPECTS[fact["aspect"]]
    return aspect.read(store, fact[aspect.subject])


def _reexamine(store: Store, change: Change, facts: list[Fact]) -> None:
    """New dates have their own days examined. Any other change bears on all of them."""
    if any(fact["aspect"] != "deployments" and None not in (fact["before"], fact["after"]) for fact in facts):
        for name in change.nodes:
            changed(store, network.get_node(store, name).id)


def listing(store: Store, node: str | None = None) -> list[Change]:
    """Those that stand, newest first; all, or those that concern one node."""
    rows = store.run(changes.select().order_by(changes.c.id.desc()))
    found = (Change(row.id, row.made_ms, row.summary, row.body["nodes"]) for row in rows)
    return [change for change in found if node is None or node in change.nodes]


def undo(store: Store, number: int) -> Change:
    # Compaction must not write hours for a deployment that has just gone.
    with store.lock("compaction"), store.writing():
        if not (change := next((each for each in listing(store) if each.number == number), None)):
            raise NotFound(f"there is no change {number} to undo; `airquilt changes` lists them")
        body = store.run(changes.delete().filter_by(id=number).returning(changes.c.body)).scalar_one()
        facts, sites = body["facts"], _sites_of(store, change.nodes)
        for fact in facts:
            aspect = ASPECTS[fact["aspect"]]
            if _now(store, fact) != fact["after"]:
                raise InputError(
                    f"the {aspect.subject} {fact[aspect.subject]} has been changed again since; "
                    "undo the later change first"
                )
            aspect.write(store, fact[aspect.subject], fact["before"])
        drop_unused_sites(store, sites)
        _reexamine(store, change, facts)
        activity.note(store, f"Undid change {number}: {change.summary}")
        return change


def delete_nodes(store: Store, nodes: Collection[Node]) -> None:
    """With their rows, their changes and the sites that only they have used, while writing. Compact first."""
    ids, names = [node.id for node in nodes], {node.name for node in nodes}
    sites = _sites_of(store, names)
    deployed, fed = (select(table.c.id).where(table.c.node.in_(ids)) for table in (deployments, channels))
    delete_rows(store, node=ids, deployment=deployed, channel=fed)
    store.delete("nodes", ids)
    drop_unused_sites(store, sites)
    store.delete("changes", [each.number for each in listing(store) if each.number and names & {*each.nodes}])
