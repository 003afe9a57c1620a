"""Nodes and sites."""

import io
from typing import Annotated, Any, Literal

from apiflask import APIBlueprint
from flask import Response, jsonify, send_file
from pydantic import Field

from airquilt.core.times import now_ms, parse_time
from airquilt.services.nodes import deploying
from airquilt.services.nodes.enrolment import node_file
from airquilt.services.nodes.fleet import NodeRow, node_rows
from airquilt.services.nodes.removing import remove_node
from airquilt.services.nodes.view import NodeRecord, NodeSeries, node_record, node_series
from airquilt.store import changes, health, network, renaming
from airquilt.store.compaction import compact_if_possible
from airquilt.web.api import responses
from airquilt.web.api.requests import (
    Ask,
    Confirmable,
    Latitude,
    Longitude,
    Name,
    Note,
    OneNode,
    Period,
    Quantity,
    Time,
)
from airquilt.web.context import store, time_ms, zone
from airquilt_agent.protocol.console import board_table
from airquilt_agent.protocol.errors import InputError

blueprint = APIBlueprint("nodes", __name__)

REFERENCE = "A reference instrument counts for more. It stays one wherever it is moved."


class Listing(Ask):
    latest: bool = Field(default=True, description="False leaves `latest` empty, which is quicker.")


class Place(Ask):
    lat: Latitude | None = None
    lon: Longitude | None = None
    reference: bool = Field(default=False, description=REFERENCE)
    indoor: bool = Field(default=False, description="An indoor site is left out of maps.")

    def given(self) -> dict[str, Any]:
        """What is left out stays as it is."""
        return self.model_dump(include={*Place.model_fields}, exclude_unset=True)


class Enrolment(Place, Confirmable):
    name: Name
    site: Name | None = Field(
        default=None, description="A new or existing site. Default: one named like the node."
    )
    since: Time | None = None
    boards: list[Name] = Field(default=[], max_length=16, description="Each as DRIVER:PORT.")


class Move(OneNode, Place, Confirmable):
    site: Name | None = Field(default=None, description="A new or existing site. Default: NAME-2, NAME-3.")
    at: Time | None = None


class Swap(OneNode, Confirmable):
    new: Name = Field(description="The node that takes its place. An unknown one is enrolled.")
    at: Time | None = None


class Redating(OneNode):
    at: Time = Field(description="When it really happened.")
    was: Time | None = Field(default=None, description="The time to correct. Default: the node's latest.")


class Removal(OneNode, Confirmable):
    pass


class ChangeQuery(Ask):
    node: Name | None = None


class NamedPlace(Place):
    site: Name


class Change(OneNode, Confirmable):
    name: Name | None = Field(default=None, description="A new name.")
    reference: bool | None = Field(default=None, description=REFERENCE)
    place: NamedPlace | None = Field(default=None, description="A site to correct, as by PATCH /site.")
    note: Note = ""
    interval_s: float | None = Field(default=None, description="Null returns the node to its own interval.")
    since: Time | None = Field(default=None, description="Another start for its first deployment.")
    channels: dict[Quantity, Name] = Field(
        default={}, max_length=64, description="The channel for a quantity."
    )


class SiteChange(NamedPlace, Confirmable):
    pass


class SeriesQuery(OneNode, Period):
    quantity: Quantity


class ChangedNode(NodeRecord):
    change: deploying.ChangeRow


def _record(name: str) -> NodeRecord:
    return node_record(store(), name, now_ms=now_ms())


def _changed(name: str, change: changes.Change) -> ChangedNode:
    compact_if_possible(store())  # Or its chart would be empty at the new site.
    return {**_record(name), "change": deploying.change_row(change)}


@blueprint.get("/nodes")
@blueprint.input(Listing, location="query")
def list_nodes(query_data: Listing) -> list[NodeRow]:
    """Every node, by name."""
    return node_rows(store(), now_ms=now_ms(), latest=query_data.latest)


@blueprint.post("/nodes")
@blueprint.input(Enrolment)
def enrol(json_data: Enrolment) -> tuple[NodeRecord, Literal[201]]:
    """Enrol a node. Fetch its file next."""
    (node,) = deploying.enrol(
        store(),
        [(json_data.name, json_data.site or json_data.name, json_data.given())],
        since_ms=time_ms(json_data.since, now_ms()),
        now_ms=now_ms(),
        boards=list(map(board_table, json_data.boards)),
        confirmed=json_data.confirm,
    )
    return _record(node.name), 201


@blueprint.get("/node")
@blueprint.input(OneNode, location="query")
def get_node(query_data: OneNode) -> NodeRecord:
    """One node, with its `deployments`, its `quantities`, and the span from `hours_from` to `hours_to`."""
    return _record(query_data.node)


@blueprint.patch("/node")
@blueprint.input(Change)
def change_node(json_data: Change) -> NodeRecord:
    """Change the fields that are given: all of them or none."""
    name, given = json_data.node, json_data.model_fields_set
    with store().writing():
        if "note" in given:
            network.set_note(store(), name, json_data.note)
        if "interval_s" in given:
            network.command_interval(store(), name, json_data.interval_s, now_ms=now_ms())
        if json_data.since:
            deploying.start(store(), name, since_ms=parse_time(json_data.since, zone()), now_ms=now_ms())
        for quantity, channel in json_data.channels.items():
            deploying.use_channel(store(), name, quantity, channel, now_ms=now_ms())
        if json_data.reference is not None:
            deploying.set_reference(store(), name, json_data.reference, now_ms=now_ms())
        if place := json_data.place:
            deploying.correct_site(
                store(), place.site, place.given(), now_ms=now_ms(), confirmed=json_data.confirm
            )
        if json_data.name:
            renaming.rename(store(), name, json_data.name)
    if json_data.since:
        compact_if_possible(store())
    return _record(json_data.name or name)


@blueprint.get("/node/file")
@blueprint.input(OneNode, location="query")
@blueprint.doc(responses=responses.file_of("application/toml"))
def get_file(query_data: OneNode) -> Response:
    """The node's TOML file, which holds its key."""
    content = node_file(store(), network.get_node(store(), query_data.node)).encode()
    response = send_file(
        io.BytesIO(content), "application/toml", as_attachment=True, download_name="node.toml"
    )
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.get("/node/series")
@blueprint.input(SeriesQuery, location="query")
def get_series(query_data: SeriesQuery) -> NodeSeries:
    """A node's hours, raw and corrected, beside its neighbours'. Default: its last week."""
    start_ms, end_ms = (
        parse_time(text, zone()) if text else None for text in (query_data.start, query_data.end)
    )
    return node_series(store(), query_data.node, query_data.quantity, start_ms, end_ms, now_ms=now_ms())


@blueprint.post("/node/move")
@blueprint.input(Move)
def move(json_data: Move) -> ChangedNode:
    """Put a node at another site. Its earlier readings stay with the earlier one."""
    if json_data.site is None and json_data.lat is None:
        raise InputError("say where to, with a position or the name of a site")
    change = deploying.move(
        store(),
        json_data.node,
        json_data.site,
        json_data.given(),
        at_ms=time_ms(json_data.at, now_ms()),
        now_ms=now_ms(),
        confirmed=json_data.confirm,
    )
    return _changed(json_data.node, change)


@blueprint.post("/node/swap")
@blueprint.input(Swap)
def swap(json_data: Swap) -> ChangedNode:
    """Put a new node in this one's place. The answer is the new node."""
    old, new, at_ms = json_data.node, json_data.new, time_ms(json_data.at, now_ms())
    change = deploying.swap(store(), old, new, at_ms=at_ms, now_ms=now_ms(), confirmed=json_data.confirm)
    return _changed(new, change)


@blueprint.post("/node/redate")
@blueprint.input(Redating)
def redate(json_data: Redating) -> ChangedNode:
    """Correct the time of a start, move or swap."""
    was_ms, at_ms = (
        parse_time(json_data.was, zone()) if json_data.was else None,
        parse_time(json_data.at, zone()),
    )
    change = deploying.redate(store(), json_data.node, was_ms=was_ms, at_ms=at_ms, now_ms=now_ms())
    return _changed(json_data.node, change)


@blueprint.post("/node/remove")
@blueprint.input(Removal)
def remove(json_data: Removal) -> Response:
    """Delete a node and its readings. Without `confirm`, the answer is a 409 that says how many."""
    return jsonify(readings=remove_node(store(), json_data.node, confirmed=json_data.confirm))


@blueprint.post("/node/revoke")
@blueprint.input(OneNode)
def revoke(json_data: OneNode) -> NodeRecord:
    """Refuse a node's key from now on. Its readings stay."""
    network.revoke(store(), json_data.node)
    return _record(json_data.node)


@blueprint.post("/node/rekey")
@blueprint.input(OneNode)
def rekey(json_data: OneNode) -> NodeRecord:
    """Give a node a new key in place of its old one. Fetch its file next."""
    return _record(network.rekey(store(), json_data.node).name)


@blueprint.post("/node/resolve")
@blueprint.input(OneNode)
def resolve(json_data: OneNode) -> NodeRecord:
    """Say that a node's clone is gone, so that its new readings count again."""
    health.resolve_clones(store(), json_data.node, now_ms=now_ms())
    return _record(json_data.node)


@blueprint.get("/sites")
def list_sites() -> list[network.Site]:
    """Every site, with its features."""
    return network.sites(store())


@blueprint.patch("/site")
@blueprint.input(SiteChange)
def change_site(json_data: SiteChange) -> Annotated[Response, network.Site]:
    """Correct a site, for all of its history. For a node that really moved, use /node/move."""
    deploying.correct_site(
        store(), json_data.site, json_data.given(), now_ms=now_ms(), confirmed=json_data.confirm
    )
    return jsonify(network.get_site(store(), json_data.site))


@blueprint.get("/changes")
@blueprint.input(ChangeQuery, location="query")
def list_changes(query_data: ChangeQuery) -> list[deploying.ChangeRow]:
    """The moves, swaps and corrections that can be undone, newest first."""
    return deploying.change_rows(store(), query_data.node)


@blueprint.delete("/changes/<int:number>")
@blueprint.output({}, status_code=204)
def undo_change(number: int) -> None:
    """Undo a move, a swap or a correction."""
    changes.undo(store(), number)
    compact_if_possible(store())
