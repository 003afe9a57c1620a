"""The view for anyone, if the operator has switched it on. It has the stored public layer, and the streets."""

from apiflask import APIBlueprint
from flask import Response, abort, g, jsonify, render_template

from airquilt.analysis.model import NotEnoughData
from airquilt.services.feeds.listing import credits
from airquilt.services.maps.view import public_map
from airquilt.store.settings import load_settings
from airquilt.web.api.maps import get_streets
from airquilt.web.context import store

blueprint = APIBlueprint("public", __name__, url_prefix="/public", enable_openapi=False)
blueprint.add_url_rule("/streets.geojson", view_func=get_streets)


@blueprint.before_request
def require_switched_on() -> None:
    if not load_settings(store()).public_view:
        abort(404, "the public view is off; switch it on under Settings")


@blueprint.get("")
def page() -> str:
    g.tile_url = load_settings(store()).tile_url
    return render_template("public.html")


@blueprint.get("/map.json")
def map_json() -> Response:
    drawing = load_settings(store()).model_dump(include={"timezone", "tile_url", "tile_credit"})
    drawing["credits"] = credits(store())
    try:
        return jsonify(drawing | public_map(store()))
    except NotEnoughData:
        return jsonify(drawing | {"waiting": "There is no map yet."})  # The true reason is the operator's.
