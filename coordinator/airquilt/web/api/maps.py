"""Maps."""

import gzip

from apiflask import APIBlueprint
from flask import Response, jsonify, request
from pydantic import ConfigDict, Field

from airquilt.analysis.model import NotEnoughData
from airquilt.core.times import parse_time
from airquilt.formats.export import as_geojson
from airquilt.services import exports
from airquilt.services.maps.layers import AQI, STREETS
from airquilt.services.maps.view import MapHour, MapPoint, map_hour, map_point
from airquilt.store import results
from airquilt.store.readings import Selection
from airquilt.web.api import responses
from airquilt.web.api.requests import Ask, Latitude, Longitude, Quantity, Time
from airquilt.web.context import store, streamed, zone

GEOJSON = "application/geo+json"

blueprint = APIBlueprint("maps", __name__)
gives_geojson = blueprint.doc(responses=responses.file_of(GEOJSON))


class Layer(Ask):
    model_config = ConfigDict(extra="ignore")  # GIS programs add parameters of their own.

    quantity: Quantity = Field(default=AQI, description="A quantity, or aqi.")


class Hour(Layer):
    time: Time | None = Field(default=None, description="Default: the newest measured hour.")


class Point(Layer):
    lat: Latitude
    lon: Longitude


@blueprint.get("/map.geojson")
@blueprint.input(Layer, location="query")
@gives_geojson
def get_geojson(query_data: Layer) -> Response:
    """The newest hour, a polygon for each cell. While there is no map it is empty, and has `waiting`."""
    try:
        table = exports.export(store(), "map", Selection(quantities=[query_data.quantity or AQI]))
    except NotEnoughData as waiting:
        response = jsonify(type="FeatureCollection", features=[], waiting=str(waiting))
        response.mimetype = GEOJSON
        return response
    return streamed(as_geojson(table), GEOJSON)


@blueprint.get("/map")
@blueprint.input(Hour, location="query")
def get_hour(query_data: Hour) -> MapHour:
    """One hour between `first` and `last`, as compact lists. Hours after `now` are forecast.

    `mean`, `low` and `high` have an item for each cell of `grid`, west to east and then south to north.
    `nodes` has each node's own value. `unconfirmed_cells` and `unconfirmed_nodes` say which rest on readings
    that may be a local event or a fault. An AQI is on the scale of `standard`.
    """
    at_ms = parse_time(query_data.time, zone()) if query_data.time else None
    return map_hour(store(), query_data.quantity, at_ms)


@blueprint.get("/map/point")
@blueprint.input(Point, location="query")
def get_point(query_data: Point) -> MapPoint:
    """The estimate and its 90% interval at one place, over the last day and the next."""
    return map_point(store(), query_data.quantity, query_data.lat, query_data.lon)


@blueprint.get("/streets.geojson")
@gives_geojson
def get_streets() -> Response:
    """The street map, with its `credit`. It is empty until land use has been given."""
    content = results.load_asset(store(), STREETS)
    if content is None:
        return Response('{"type": "FeatureCollection", "features": []}', mimetype=GEOJSON)
    if not request.accept_encodings.quality("gzip"):
        return Response(gzip.decompress(content), mimetype=GEOJSON)
    return Response(content, mimetype=GEOJSON, headers={"Content-Encoding": "gzip"})
