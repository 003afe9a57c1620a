"""Every refusal is `{"error": SENTENCE}`, or for a person at a browser the login page."""

import logging

from apiflask import APIFlask, HTTPError
from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from airquilt.analysis.model import NotEnoughData
from airquilt.core.confirmation import NeedsConfirmation
from airquilt.store.database import STORAGE_ERRORS
from airquilt.store.jobs import Busy, TooLate
from airquilt.store.network import NotFound
from airquilt.web.api.responses import ERROR_SCHEMA
from airquilt.web.pages import login_page
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

STATUSES = ((NotFound, 404), (NotEnoughData, 409), (TooLate, 409), (Busy, 429))


def handle_errors(app: APIFlask) -> None:
    app.config.update(
        HTTP_ERROR_SCHEMA=ERROR_SCHEMA, VALIDATION_ERROR_SCHEMA=ERROR_SCHEMA, VALIDATION_ERROR_STATUS_CODE=400
    )
    app.register_error_handler(HTTPError, _invalid)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(InputError, _bad_input)
    app.register_error_handler(NeedsConfirmation, lambda error: ({"error": str(error), "confirm": True}, 409))
    app.register_error_handler(RecursionError, lambda _: ({"error": "the JSON is nested too deeply"}, 400))
    for kind in STORAGE_ERRORS:
        app.register_error_handler(kind, _unavailable)


def _invalid(error: HTTPError) -> ResponseReturnValue:
    complaints = [
        f"{'the request' if field == '_schema' else field}: {_reworded(messages[0])}"
        for fields in dict(error.detail).values()
        for field, messages in fields.items()
    ]
    return {"error": "; ".join(complaints[:3]) or error.message}, error.status_code


def _reworded(complaint: str) -> str:
    if complaint == "Extra inputs are not permitted":
        return "there is no such field, and openapi.json lists those that there are"
    return complaint.removeprefix("Value error, ")


def _refused(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
        if request.endpoint == "pages.index":
            return login_page(), status, headers
    if status == 413:
        error.description = (
            f"that is more than {(request.max_content_length or 0) / 2**20:g} MB; use the command line"
        )
    return {"error": error.description}, status, headers


def _bad_input(error: InputError) -> ResponseReturnValue:
    return {"error": str(error)}, next((code for kind, code in STATUSES if isinstance(error, kind)), 400)


def _unavailable(error: Exception) -> ResponseReturnValue:
    log.error("the page cannot use the store (%s)", error)
    return {"error": "the store cannot be used; check the coordinator's disk and its log"}, 503
