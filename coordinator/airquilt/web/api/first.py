"""Nodes, alerts, advice and the map."""

from apiflask import APIBlueprint
from flask import Response, jsonify, request

from airquilt import exports
from airquilt.alerts.review import describe
from airquilt.analysis.model import NotEnoughData
from airquilt.exports.results import advice_rows
from airquilt.fleet import node_rows
from airquilt.formats.export import as_geojson
from airquilt.store import alerts, results
from airquilt.store.readings import Selection
from airquilt.times import ALWAYS_MS, now_ms
from airquilt.web.context import store, streamed

blueprint = APIBlueprint("network", __name__)


@blueprint.get("/nodes")
def nodes() -> Response:
    return jsonify(node_rows(store(), now_ms=now_ms()))


@blueprint.get("/alerts")
def list_alerts() -> Response:
    found = alerts.open_alerts(store()) + alerts.closed_alerts(store(), since_ms=ALWAYS_MS, limit=200)
    rows = [describe(alert, now_ms()) for alert in found]
    return jsonify([row for row in rows if request.args.get("state") in (None, row["state"])])


@blueprint.get("/advice")
def advice() -> Response:
    latest = results.latest_advice(store())
    return jsonify([row | {"version": latest.version} for row in advice_rows(latest.body)] if latest else [])


@blueprint.get("/map.geojson")
def map_geojson() -> Response:
    try:
        table = exports.export(store(), "map", Selection(quantities=[request.args.get("quantity") or "aqi"]))
    except NotEnoughData as waiting:
        return jsonify(type="FeatureCollection", features=[], waiting=str(waiting))
    return streamed(as_geojson(table), "application/geo+json")
