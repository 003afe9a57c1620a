"""Nodes and sites."""

import io
from dataclasses import replace

from apiflask import APIBlueprint
from flask import Response, jsonify, send_file
from pydantic import Field

from airquilt.enrolment import node_file
from airquilt.fleet import node_rows
from airquilt.node_view import node_record, node_series
from airquilt.store import health, network
from airquilt.times import now_ms, parse_time
from airquilt.web.api import answers
from airquilt.web.api.asking import Ask, Latitude, Longitude, Name, Note, OneNode, Period, Quantity, Time
from airquilt.web.context import store, time_ms, zone
from airquilt_agent.protocol.console import board_table
from airquilt_agent.protocol.errors import InputError

blueprint = APIBlueprint("nodes", __name__)


class Listing(Ask):
    latest: bool = Field(default=True, description="False leaves `latest` empty, which is quicker.")


class Place(Ask):
    lat: Latitude | None = None
    lon: Longitude | None = None
    reference: bool = Field(default=False, description="A reference instrument counts for more.")
    indoor: bool = Field(default=False, description="An indoor site is left out of maps.")

    def as_site(self, name: str) -> network.Site:
        return network.Site(name, self.lat, self.lon, self.reference, self.indoor)


class Enrolment(Place):
    name: Name
    site: Name | None = Field(
        default=None, description="A new or existing site. Default: one named like the node."
    )
    since: Time | None = None
    boards: list[Name] = Field(default=[], max_length=16, description="Each as DRIVER:PORT.")


class Move(OneNode, Place):
    site: Name | None = Field(default=None, description="A new or existing site. Default: NAME-2, NAME-3.")
    at: Time | None = None


class Swap(OneNode):
    new: Name = Field(description="The node that takes its place. An unknown one is enrolled.")
    at: Time | None = None


class Change(OneNode):
    note: Note = ""
    interval_s: float | None = Field(default=None, description="Null returns the node to its own interval.")
    since: Time | None = Field(default=None, description="An earlier start for its first deployment.")
    channels: dict[Quantity, Name] = Field(
        default={}, max_length=64, description="The channel for a quantity."
    )


class SiteChange(Place):
    site: Name


class SeriesQuery(OneNode, Period):
    quantity: Quantity


def _record(name: str, status: int = 200) -> Response:
    response = jsonify(node_record(store(), name, now_ms=now_ms()))
    response.status_code = status
    return response


@blueprint.get("/nodes")
@blueprint.input(Listing, location="query")
@blueprint.output(answers.many(answers.Node))
def list_nodes(query_data: Listing) -> Response:
    """Every node, by name."""
    return jsonify(node_rows(store(), now_ms=now_ms(), latest=query_data.latest))


@blueprint.post("/nodes")
@blueprint.input(Enrolment)
@blueprint.output(answers.Node, status_code=201)
def enrol(json_data: Enrolment) -> Response:
    """Enrol a node. Fetch its file next."""
    site, boards = (
        json_data.as_site(json_data.site or json_data.name),
        list(map(board_table, json_data.boards)),
    )
    since_ms = time_ms(json_data.since, now_ms())
    node = network.enrol(store(), json_data.name, site, since_ms=since_ms, now_ms=now_ms(), boards=boards)
    return _record(node.name, 201)


@blueprint.get("/node")
@blueprint.input(OneNode, location="query")
@blueprint.output(answers.Node)
def get_node(query_data: OneNode) -> Response:
    """One node, with its `deployments`, its `quantities`, and the span from `hours_from` to `hours_to`."""
    return _record(query_data.node)


@blueprint.patch("/node")
@blueprint.input(Change)
@blueprint.output(answers.Node)
def change_node(json_data: Change) -> Response:
    """Change the fields that are given: all of them or none."""
    name, given = json_data.node, json_data.model_fields_set
    with store().writing():
        if "note" in given:
            network.set_note(store(), name, json_data.note)
        if "interval_s" in given:
            network.command_interval(store(), name, json_data.interval_s, now_ms=now_ms())
        if json_data.since:
            network.backdate(store(), name, since_ms=parse_time(json_data.since, zone()))
        for quantity, channel in json_data.channels.items():
            network.choose_channel(store(), name, quantity, channel)
    return _record(name)


@blueprint.get("/node/file")
@blueprint.input(OneNode, location="query")
@blueprint.doc(responses=answers.file_of("application/toml"))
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
@blueprint.output(answers.Series)
def get_series(query_data: SeriesQuery) -> Response:
    """A node's hours, raw and corrected, beside its neighbours'. Default: its last week."""
    start_ms, end_ms = (
        parse_time(text, zone()) if text else None for text in (query_data.start, query_data.end)
    )
    return jsonify(
        node_series(store(), query_data.node, query_data.quantity, start_ms, end_ms, now_ms=now_ms())
    )


@blueprint.post("/node/move")
@blueprint.input(Move)
@blueprint.output(answers.Node)
def move(json_data: Move) -> Response:
    """Put a node at another site. Its earlier readings stay with the earlier one."""
    if json_data.site is None and json_data.lat is None:
        raise InputError("say where to, with a position or the name of a site")
    site, at_ms = json_data.as_site(json_data.site or json_data.node), time_ms(json_data.at, now_ms())
    network.move(store(), json_data.node, site, at_ms=at_ms, named=json_data.site is not None)
    return _record(json_data.node)


@blueprint.post("/node/swap")
@blueprint.input(Swap)
@blueprint.output(answers.Node)
def swap(json_data: Swap) -> Response:
    """Put a new node in this one's place. The answer is the new node."""
    network.swap(
        store(), json_data.node, json_data.new, at_ms=time_ms(json_data.at, now_ms()), now_ms=now_ms()
    )
    return _record(json_data.new)


@blueprint.post("/node/revoke")
@blueprint.input(OneNode)
@blueprint.output(answers.Node)
def revoke(json_data: OneNode) -> Response:
    """Refuse a node's key from now on. Its readings stay."""
    network.revoke(store(), json_data.node)
    return _record(json_data.node)


@blueprint.post("/node/rekey")
@blueprint.input(OneNode)
@blueprint.output(answers.Node)
def rekey(json_data: OneNode) -> Response:
    """Give a node a new key in place of its old one. Fetch its file next."""
    return _record(network.rekey(store(), json_data.node).name)


@blueprint.post("/node/resolve")
@blueprint.input(OneNode)
@blueprint.output(answers.Node)
def resolve(json_data: OneNode) -> Response:
    """Say that a node's clone is gone, so that its new readings count again."""
    health.resolve_clones(store(), json_data.node, now_ms=now_ms())
    return _record(json_data.node)


@blueprint.get("/sites")
def list_sites() -> Response:
    """Every site, with its features."""
    return jsonify(network.sites(store()))


@blueprint.patch("/site")
@blueprint.input(SiteChange)
def change_site(json_data: SiteChange) -> Response:
    """Correct a site, for all of its history. For a node that really moved, use /node/move."""
    with store().writing():
        site = replace(
            network.get_site(store(), json_data.site),
            **json_data.model_dump(exclude={"site"}, exclude_unset=True),
        )
        network.save_site(store(), site)
    return jsonify(site)
