"""The site for residents. Every answer comes from a cache, and every failure is explained in their words."""

import logging
from functools import lru_cache

from apiflask import APIBlueprint
from flask import Response, abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from airquilt.core.times import now_ms
from airquilt.services.public.texts import FILES, texts_in
from airquilt.web.public import cache, documents

log = logging.getLogger(__name__)

MAX_AGE_S = 60

blueprint = APIBlueprint("public", __name__, url_prefix="/public", enable_openapi=False)
blueprint.record_once(lambda state: state.app.extensions.update(public=cache.Cache()))


@blueprint.get("")
@blueprint.get("/<path:name>")
def document(name: str = "") -> Response:
    if name in documents.OF_PROBLEM_PAGES:
        return _answer(cache.static_file(name))
    edition = cache.of_app().edition()
    if name not in documents.NAMES or not edition.settings.public_view:
        g.public_problem = "missing" if edition.settings.public_view else "off"
        abort(404)
    language = _language(edition.settings.public_language) if name in documents.WORDED else ""
    response = _answer(
        cache.static_file(name) if name.startswith("static/") else edition.document(name, language)
    )
    if language:
        response.headers["Vary"] += ", Accept-Language"
    if name in documents.OPEN_DATA:
        response.headers["Access-Control-Allow-Origin"] = "*"
    g.tile_url, g.may_be_framed = edition.settings.tile_url, name == "widget"
    return response


def _language(default: str) -> str:
    """The one in the address, or else the first that the browser asks for."""
    asked = (tag.partition("-")[0].lower() for tag in request.accept_languages.values())
    return next(code for code in (request.args.get("lang", ""), *asked, default, "en") if code in FILES)


def _answer(found: cache.Document) -> Response:
    headers = {
        "Vary": "Accept-Encoding",
        "Cache-Control": f"public, max-age={MAX_AGE_S}",
        "ETag": f'W/"{found.tag}"',
    }
    if request.if_none_match.contains_weak(found.tag):
        return Response(status=304, headers=headers)
    if request.accept_encodings.quality("gzip"):
        return Response(
            found.gzipped, 200, headers | {"Content-Encoding": "gzip"}, content_type=found.content_type
        )
    return Response(found.body, 200, headers, content_type=found.content_type)


@blueprint.get("/")
def with_slash() -> ResponseReturnValue:
    return redirect("../public", 308)


@blueprint.errorhandler(Exception)
def explain(error: Exception) -> ResponseReturnValue:
    """The cause is the operator's business, so it goes to the log."""
    status = (error.code or 500) if isinstance(error, HTTPException) else 503
    if status != 404:
        _log_once(str(error), minute=now_ms() // 60_000)
    language, g.may_be_framed = _language("en"), True
    page = render_template(
        "public/problem.html",
        language=language,
        t=texts_in(language),
        root="../" * (request.path.count("/") - 1) + "public",
        problem=g.get("public_problem", "unavailable"),
    )
    return page, status


@lru_cache(16)
def _log_once(cause: str, minute: int) -> None:
    log.error("the public site cannot answer (%s)", cause)


@blueprint.after_app_request
def follow_changes(response: Response) -> Response:
    """What the operator withdraws through this process goes at once."""
    if request.method != "GET" and response.status_code < 400:
        cache.of_app().doubt()
    return response
