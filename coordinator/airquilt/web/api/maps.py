"""Maps."""

import gzip

from flask import Response, jsonify, request
from pydantic import ConfigDict, Field

from airquilt.analysis.model import NotEnoughData
from airquilt.core.times import parse_time
from airquilt.formats import binary
from airquilt.formats.export import as_geojson
from airquilt.services import exports
from airquilt.services.exports.maps import mean_map_table
from airquilt.services.history.mean_map import MeanMap, mean_map
from airquilt.services.history.past_maps import PastMaps, PastMapsRequest, past_hour, past_maps, require_past
from airquilt.services.history.requests import Kept, MeanMapRequest
from airquilt.services.maps.beyond import OneCell, map_one_cell
from airquilt.services.maps.layers import AQI, STREETS
from airquilt.services.maps.view import MapHour, MapPoint, map_hour, map_point, stored_layer
from airquilt.services.requests import Ask, Latitude, Longitude, Quantity, Time
from airquilt.store import results
from airquilt.store.readings import Selection
from airquilt.web.api.answers import answer_to, answered
from airquilt.web.api.downloads import ANY_FORMAT, AnyDownload, as_binary_download, as_download
from airquilt.web.api.responses import MEDIA_TYPES
from airquilt.web.api.routes import Routes
from airquilt.web.context import store, streamed, zone

GEOJSON = MEDIA_TYPES["geojson"]

blueprint = Routes("maps", __name__)


class Layer(Ask):
    model_config = ConfigDict(extra="ignore")  # GIS programs add parameters of their own.

    quantity: Quantity = Field(default=AQI, description="A quantity, or aqi.")


class Hour(Kept, Layer):
    model_config = Layer.model_config

    time: Time | None = Field(default=None, description="Default: the newest measured hour.")


class Point(Hour):
    lat: Latitude
    lon: Longitude


class PeriodDownload(MeanMapRequest, AnyDownload):
    pass


@blueprint.get("/map.geojson", role="viewer", gives=["geojson"])
def get_geojson(asked: Layer) -> Response:
    """The newest hour, a polygon for each cell. While there is no map it is empty, and has `waiting`."""
    try:
        table = exports.export(store(), "map", Selection(quantities=[asked.quantity or AQI]))
    except NotEnoughData as waiting:
        response = jsonify(type="FeatureCollection", features=[], waiting=str(waiting))
        response.mimetype = GEOJSON
        return response
    return streamed(as_geojson(table), GEOJSON)


@blueprint.get("/map", role="viewer")
def get_hour(asked: Hour) -> MapHour:
    """Any past hour, or one of the forecast, as compact lists. Those from `first` to `last` are ready too.

    `mean`, `low` and `high` have an item for each cell of `grid`, west to east and then south to north.
    `nodes` has each node's own value. `unconfirmed_cells` and `unconfirmed_nodes` say which rest on readings
    that may be a local event or a fault. An AQI is on the scale of `standard`.
    """
    at_ms = parse_time(asked.time, zone()) if asked.time else None
    if layer := stored_layer(store(), asked.quantity, at_ms):
        return map_hour(store(), layer, at_ms)
    return past_hour(_past(asked, at_ms or 0), at_ms or 0)


def _past(asked: Hour, at_ms: int) -> PastMaps:
    require_past(store(), at_ms)
    return answered(past_maps, PastMapsRequest.around(asked.quantity, at_ms), as_is=asked.as_is)


@blueprint.get("/map/point", role="viewer")
def get_point(asked: Point) -> MapPoint:
    """The estimate and its 90% interval at one place, over the last day and the next, or the days around `time`."""
    at_ms = parse_time(asked.time, zone()) if asked.time else None
    layer = stored_layer(store(), asked.quantity, at_ms) or _past(asked, at_ms or 0).layer
    if layer.grid.cell_at(asked.lat, asked.lon) is None:
        layer = answered(map_one_cell, OneCell.beside(layer, asked.lat, asked.lon), as_is=asked.as_is)
    return map_point(layer, asked.lat, asked.lon)


@blueprint.get("/map/period", role="viewer")
def get_period(asked: MeanMapRequest) -> MeanMap:
    """A period's mean, and its days over a limit, with 90% intervals. Default: the last 30 days."""
    return answer_to(mean_map, asked)


@blueprint.get("/map/period/file", role="viewer", gives=ANY_FORMAT)
def download_period(asked: PeriodDownload) -> Response:
    """The same as a table of cells, a GeoTIFF or NetCDF."""
    table, style = exports.credited(store(), mean_map_table([answer_to(mean_map, asked)])), asked.format
    if style in binary.FORMATS:
        return as_binary_download(lambda path: binary.write(table, style, path, zone()), "mean-map", style)
    return as_download(table, "mean-map", style)


@blueprint.get("/streets.geojson", role="viewer", gives=["geojson"])
def get_streets() -> Response:
    """The street map, with its `credit`. It is empty until land use has been given."""
    content = results.load_asset(store(), STREETS)
    if content is None:
        return Response('{"type": "FeatureCollection", "features": []}', mimetype=GEOJSON)
    if not request.accept_encodings.quality("gzip"):
        return Response(gzip.decompress(content), mimetype=GEOJSON)
    return Response(content, mimetype=GEOJSON, headers={"Content-Encoding": "gzip"})
