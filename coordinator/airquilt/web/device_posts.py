"""Takes what devices post to `/in/`. It stands in front of the app, whose logins and hooks a device has no part in."""

import json
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from flask import Response
from waitress.channel import ClientDisconnected
from werkzeug.datastructures import Authorization

from airquilt.core.times import now_ms
from airquilt.intake.devices import committer
from airquilt.intake.devices.credentials import POST_PREFIX
from airquilt.intake.devices.posts import Answer, Post, Posts
from airquilt.intake.devices.receiver import MAX_BODY_BYTES

UNAVAILABLE = Answer(HTTPStatus.SERVICE_UNAVAILABLE, error="the store cannot be written; send it again later")
NOT_POSTED = Answer(HTTPStatus.METHOD_NOT_ALLOWED, error="a device posts here; there is nothing to read")
NOT_HERE = Answer(HTTPStatus.NOT_FOUND, error="this port takes only what devices post")
HEADERS = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="airquilt devices"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "POST")],
    HTTPStatus.TOO_MANY_REQUESTS: [("Retry-After", "1")],
}


class Committer:
    """It sends each post's response once the post is committed."""

    def __init__(self, folder: Path) -> None:
        self._posts = committer.Committer(folder, lambda store: Posts(store).handle, UNAVAILABLE)

    def submit(self, post: Post, send: Callable[[Response], None]) -> None:
        def respond(answer: Future[Answer]) -> None:
            with suppress(OSError, ClientDisconnected):
                send(as_response(answer.result()))

        self._posts.submit(post).add_done_callback(respond)


def as_post(request: Any) -> Post:
    """From waitress's parser. A secret may come as a password, as a bearer token or after the address."""
    address, _, secret = request.path.removeprefix(POST_PREFIX).partition("/")
    with suppress(ValueError):  # From a header that is not ASCII.
        if not secret and (login := Authorization.from_header(request.headers.get("AUTHORIZATION"))):
            secret = login.password or login.token or ""
    body = request.get_body_stream().read(MAX_BODY_BYTES + 1)
    return Post(address, secret.rstrip("/"), body, parse_qs(request.query).get("event", [""])[0], now_ms())


@lru_cache(maxsize=64)
def as_response(answer: Answer) -> Response:
    """Short, since an airRohr has only a kilobyte to take it in."""
    body = json.dumps({"values": answer.values} | ({"error": answer.error} if answer.error else {}))
    return Response(body, answer.status, HEADERS.get(answer.status), content_type="application/json")
