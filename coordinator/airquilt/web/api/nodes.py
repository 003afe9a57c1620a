"""Nodes and sites."""

from typing import Annotated, Literal

from flask import Response, jsonify

from airquilt.core.times import now_ms
from airquilt.services.devices import enrolling
from airquilt.services.devices.requests import NewNode
from airquilt.services.nodes import deploying, listing
from airquilt.services.nodes.enrolment import node_file
from airquilt.services.nodes.fleet import NodeRow
from airquilt.services.nodes.removing import remove_node
from airquilt.services.nodes.requests import Move, NodeChange, Redating, Removal, SiteChange, Swap
from airquilt.services.nodes.view import NodeRecord, node_record, node_series
from airquilt.services.requests import OfNode, OneNode
from airquilt.store import changes, health, network
from airquilt.store.compaction import compact_if_possible
from airquilt.web.api.downloads import as_file
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("nodes", __name__)
blueprint.get("/nodes/brief", role="viewer")(listing.brief_nodes)
blueprint.get("/node/series", role="viewer")(node_series)


class ChangedNode(NodeRecord):
    change: deploying.ChangeRow


def _record(name: str) -> NodeRecord:
    return node_record(store(), name, now_ms=now_ms())


def _changed(name: str, change: changes.Change) -> ChangedNode:
    compact_if_possible(store())  # Or its chart would be empty at the new site.
    return {**_record(name), "change": deploying.change_row(change)}


@blueprint.get("/nodes", role="viewer")
def list_nodes(asked: listing.Listing) -> Annotated[Response, list[NodeRow]]:
    """Every node, by name, or some of them. The header `X-Total-Count` says how many match."""
    rows, total = listing.list_nodes(store(), asked, now_ms=now_ms())
    (response := jsonify(rows)).headers["X-Total-Count"] = str(total)
    return response


@blueprint.post("/nodes", role="admin")
def enrol(asked: NewNode) -> tuple[NodeRecord, Literal[201]]:
    """Enrol a node. Next, fetch an agent's file or a device's setup."""
    return _record(enrolling.enrol(store(), asked, now_ms=now_ms()).name), 201


@blueprint.get("/node", role="viewer")
def get_node(asked: OneNode) -> NodeRecord:
    """One node, with its `deployments`, its `quantities`, and the span from `hours_from` to `hours_to`."""
    return _record(asked.node)


@blueprint.patch("/node", role="admin")
def change_node(asked: NodeChange) -> NodeRecord:
    """Change the fields that are given: all of them or none."""
    deploying.change_node(store(), asked, now_ms=now_ms())
    if asked.since:
        compact_if_possible(store())
    return _record(asked.name or asked.node)


@blueprint.get("/node/file", role="admin", gives=["toml"])
def get_file(asked: OneNode) -> Response:
    """The node's TOML file, which holds its key."""
    return as_file(node_file(store(), network.get_node(store(), asked.node)), "node.toml")


@blueprint.post("/node/move", role="admin")
def move(asked: Move) -> ChangedNode:
    """Put a node at another site. Its earlier readings stay with the earlier one."""
    return _changed(asked.node, deploying.move(store(), asked, now_ms=now_ms()))


@blueprint.post("/node/swap", role="admin")
def swap(asked: Swap) -> ChangedNode:
    """Put a new node in this one's place. The answer is the new node."""
    return _changed(asked.new, deploying.swap(store(), asked, now_ms=now_ms()))


@blueprint.post("/node/redate", role="admin")
def redate(asked: Redating) -> ChangedNode:
    """Correct the time of a start, move or swap."""
    return _changed(asked.node, deploying.redate(store(), asked, now_ms=now_ms()))


@blueprint.post("/node/remove", role="admin")
def remove(asked: Removal) -> Response:
    """Delete a node and its readings. Without `confirm`, the answer is a 409 that says how many."""
    return jsonify(readings=remove_node(store(), asked, now_ms=now_ms()))


@blueprint.post("/node/revoke", role="admin")
def revoke(asked: OneNode) -> NodeRecord:
    """Refuse a node's key from now on. Its readings stay."""
    network.revoke(store(), asked.node)
    return _record(asked.node)


@blueprint.post("/node/rekey", role="admin")
def rekey(asked: OneNode) -> NodeRecord:
    """Give a node a new key in place of its old one. Fetch its file next."""
    return _record(enrolling.rekey(store(), asked.node).name)


@blueprint.post("/node/resolve", role="admin")
def resolve(asked: OneNode) -> NodeRecord:
    """Say that a node's clone is gone, so that its new readings count again."""
    health.resolve_clones(store(), asked.node, now_ms=now_ms())
    return _record(asked.node)


@blueprint.get("/sites", role="viewer")
def list_sites() -> list[network.Site]:
    """Every site, with its features."""
    return network.sites(store())


@blueprint.patch("/site", role="admin")
def change_site(asked: SiteChange) -> network.Site:
    """Correct a site, for all of its history. For a node that really moved, use /node/move."""
    deploying.correct_site(store(), asked, now_ms=now_ms())
    return network.get_site(store(), asked.site)


@blueprint.get("/changes", role="viewer")
def list_changes(asked: OfNode) -> list[deploying.ChangeRow]:
    """The moves, swaps and corrections that can be undone, newest first."""
    return deploying.change_rows(store(), asked.node)


@blueprint.delete("/changes/<int:number>", role="admin")
def undo_change(number: int) -> None:
    """Undo a move, a swap or a correction."""
    changes.undo(store(), number)
    compact_if_possible(store())
