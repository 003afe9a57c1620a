"""Takes what devices post to `/in/`. It stands in front of the app, whose logins and hooks a device has no part in.

Posts that come together share one commit, and each is answered only after it.
"""

import json
import logging
import queue
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Response
from werkzeug.datastructures import Authorization
from werkzeug.wsgi import get_content_length

from airquilt.core.times import now_ms
from airquilt.intake.devices.credentials import POST_PREFIX
from airquilt.intake.devices.posts import Answer, Post, Posts
from airquilt.intake.devices.receiver import MAX_BODY_BYTES, REFUSALS_EVERY_S
from airquilt.store import Store

log = logging.getLogger(__name__)

IDLE_TURNS = 60  # The thread and its connection end once nothing has been posted for so many.
UNAVAILABLE = Answer(HTTPStatus.SERVICE_UNAVAILABLE, error="the store cannot be written; send it again later")
NOT_POSTED = Answer(HTTPStatus.METHOD_NOT_ALLOWED, error="a device posts here; there is nothing to read")
NOT_HERE = Answer(HTTPStatus.NOT_FOUND, error="this port takes only what devices post")
HEADERS = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="airquilt devices"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "POST")],
    HTTPStatus.TOO_MANY_REQUESTS: [("Retry-After", "1")],
}


class DevicePosts:
    """A WSGI app. Other paths go on to `rest`, if there is one."""

    def __init__(self, folder: Path, rest: WSGIApplication | None = None) -> None:
        self._folder, self._rest = folder, rest
        self._waiting: queue.SimpleQueue[tuple[Post, Future[Answer]]] = queue.SimpleQueue()
        self._lock, self._running = threading.Lock(), False

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"].startswith(POST_PREFIX):
            answer = self._commit(_post(environ)) if environ["REQUEST_METHOD"] == "POST" else NOT_POSTED
        elif self._rest:
            return self._rest(environ, start_response)
        else:
            answer = NOT_HERE
        response = as_response(answer)
        start_response(response.status, response.headers.to_wsgi_list())
        return [response.get_data()]

    def _commit(self, post: Post) -> Answer:
        answer: Future[Answer] = Future()
        with self._lock:
            self._waiting.put((post, answer))
            if not self._running:
                threading.Thread(target=self._keep_committing, daemon=True).start()
                self._running = True
        return answer.result()

    def _keep_committing(self) -> None:
        posts, idle = None, 0
        with ExitStack() as stack:
            while True:
                group = self._take_group()
                try:
                    posts = posts or Posts(stack.enter_context(Store(self._folder)))
                    answers = posts.handle([post for post, _ in group])
                except Exception as error:  # Whatever it is, each sender must get an answer.
                    log.error("cannot store what devices post (%s: %s)", type(error).__name__, error)
                    answers = [UNAVAILABLE] * len(group)
                for (_, waiting), answer in zip(group, answers, strict=True):
                    waiting.set_result(answer)
                idle = 0 if group else idle + 1
                with self._lock:
                    if idle > IDLE_TURNS and self._waiting.empty():
                        self._running = False
                        return

    def _take_group(self) -> list[tuple[Post, Future[Answer]]]:
        group = []
        with suppress(queue.Empty):
            group.append(self._waiting.get(timeout=REFUSALS_EVERY_S))
            while True:
                group.append(self._waiting.get_nowait())
        return group


def _post(environ: WSGIEnvironment) -> Post:
    """A secret may come as a password, as a bearer token or after the address."""
    address, _, secret = environ["PATH_INFO"].removeprefix(POST_PREFIX).partition("/")
    if not secret and (login := Authorization.from_header(environ.get("HTTP_AUTHORIZATION"))):
        secret = login.password or login.token or ""
    body = environ["wsgi.input"].read(min(get_content_length(environ) or 0, MAX_BODY_BYTES + 1))
    event = parse_qs(environ.get("QUERY_STRING", "")).get("event", [""])[0]
    return Post(address, secret.rstrip("/"), body, event, now_ms())


def as_response(answer: Answer) -> Response:
    """Short, since an airRohr has only a kilobyte to take it in."""
    body = json.dumps({"values": answer.values} | ({"error": answer.error} if answer.error else {}))
    return Response(body, answer.status, HEADERS.get(answer.status), content_type="application/json")
