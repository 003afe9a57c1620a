"""What a view takes from its request. Nothing beneath a view uses these."""

from collections.abc import Iterable
from pathlib import Path

from flask import Response, current_app, g

from airquilt.services import typed_times
from airquilt.store import Store
from airquilt.web.jobs.runner import Runner
from airquilt_agent.protocol.errors import InputError

MAX_JSON_BYTES = 32 * 2**20  # A plan with the most candidates and targets that it may have.
MAX_UPLOAD_BYTES = 512 * 2**20


def folder() -> Path:
    return Path(current_app.config["FOLDER"])


def store() -> Store:
    """The request's own connection."""
    if "store" not in g:
        try:
            g.store = Store(folder())
        except InputError as error:  # No fault of the request's, and its message names a path.
            raise OSError(str(error)) from None
    opened: Store = g.store
    return opened


def close_store(_error: BaseException | None = None) -> None:
    if opened := g.pop("store", None):
        opened.close()


def streamed(pieces: Iterable[str], mimetype: str) -> Response:
    """A response that keeps the request's connection until its last piece has gone."""
    response = Response(pieces, mimetype=mimetype)
    response.call_on_close(g.pop("store").close)
    return response


def runner() -> Runner:
    found: Runner = current_app.extensions["jobs"]
    return found


def zone() -> str:
    return typed_times.network_zone(store())
