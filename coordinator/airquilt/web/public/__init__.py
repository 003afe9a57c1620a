"""The site for residents. Every answer comes from a cache, and every failure is explained in their words."""

import logging

from apiflask import APIBlueprint
from flask import Response, abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from airquilt.web.public import cache, documents
from airquilt.web.public.languages import language_for, texts_in

log = logging.getLogger(__name__)

MAX_AGE_S = 60

blueprint = APIBlueprint("public", __name__, url_prefix="/public", enable_openapi=False)
blueprint.record_once(lambda state: state.app.extensions.update(public=cache.Cache()))


@blueprint.get("")
@blueprint.get("/<path:name>")
def document(name: str = "") -> Response:
    edition = cache.of_app().edition()
    if name not in documents.NAMES or not (edition.settings.public_view or name in documents.ALWAYS):
        g.public_problem = "missing" if edition.settings.public_view else "off"
        abort(404)
    language = language_for(request, edition.settings.public_language) if name in documents.WORDED else ""
    found = edition.document(name, language)
    compressed = bool(request.accept_encodings.quality("gzip"))
    response = Response(found.gzipped if compressed else found.body, content_type=found.content_type)
    response.headers["Vary"] = "Accept-Encoding, Accept-Language" if language else "Accept-Encoding"
    response.headers["Cache-Control"] = f"public, max-age={MAX_AGE_S}"
    if compressed:
        response.headers["Content-Encoding"] = "gzip"
    if name in documents.OPEN_DATA:
        response.headers["Access-Control-Allow-Origin"] = "*"
    g.tile_url, g.may_be_framed = edition.settings.tile_url, name == "widget"
    response.set_etag(found.tag, weak=True)
    response.make_conditional(request)
    return response


@blueprint.get("/")
def with_slash() -> ResponseReturnValue:
    return redirect("../public", 308)


@blueprint.errorhandler(Exception)
def explain(error: Exception) -> ResponseReturnValue:
    """The cause is the operator's business, so it goes to the log."""
    status = (error.code or 500) if isinstance(error, HTTPException) else 503
    if status != 404:
        log.error("the public site cannot answer (%s)", error)
    language, g.may_be_framed = language_for(request, "en"), True
    page = render_template(
        "public/problem.html",
        language=language,
        t=texts_in(language),
        root="../" * (request.path.count("/") - 1) + "public",
        problem=g.get("public_problem", "unavailable"),
    )
    return page, status


@blueprint.after_app_request
def follow_changes(response: Response) -> Response:
    """What the operator withdraws through this process goes at once."""
    if request.method != "GET" and response.status_code < 400:
        cache.of_app().doubt()
    return response
