"""Takes what devices post to `/in/`. It stands in front of the app, whose logins and hooks a device has no part in.

Posts that come together share one commit, and each is answered only after it.
"""

import json
import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from flask import Response
from waitress.channel import ClientDisconnected
from werkzeug.datastructures import Authorization

from airquilt.core.times import now_ms
from airquilt.intake.devices.credentials import POST_PREFIX
from airquilt.intake.devices.posts import Answer, Post, Posts
from airquilt.intake.devices.receiver import MAX_BODY_BYTES, REFUSALS_EVERY_S
from airquilt.store import Store

log = logging.getLogger(__name__)

LINGER_S = 0.003  # While posts come together, a group waits this long for more: a commit costs ten of them.
IDLE_TURNS = 60  # The thread and its connection end once nothing has been posted for so many.
UNAVAILABLE = Answer(HTTPStatus.SERVICE_UNAVAILABLE, error="the store cannot be written; send it again later")
NOT_POSTED = Answer(HTTPStatus.METHOD_NOT_ALLOWED, error="a device posts here; there is nothing to read")
NOT_HERE = Answer(HTTPStatus.NOT_FOUND, error="this port takes only what devices post")
HEADERS = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="airquilt devices"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "POST")],
    HTTPStatus.TOO_MANY_REQUESTS: [("Retry-After", "1")],
}


Waiting = tuple[Post, Callable[[Response], None]]


class Committer:
    """Its thread starts with the first post, and calls each one's `answer`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: queue.SimpleQueue[Waiting] = queue.SimpleQueue()
        self._lock, self._running = threading.Lock(), False

    def submit(self, post: Post, answer: Callable[[Response], None]) -> None:
        with self._lock:
            self._waiting.put((post, answer))
            if not self._running:
                threading.Thread(target=self._keep_committing, daemon=True).start()
                self._running = True

    def _keep_committing(self) -> None:
        posts, idle, group = None, 0, list[Waiting]()
        with ExitStack() as stack:
            while True:
                group = self._take_group(LINGER_S if len(group) > 1 else 0)
                try:
                    posts = posts or Posts(stack.enter_context(Store(self._folder)))
                    answers = posts.handle([post for post, _ in group])
                except Exception as error:  # Whatever it is, each sender must get an answer.
                    if group:
                        log.error("cannot store what devices post (%s: %s)", type(error).__name__, error)
                    answers = [UNAVAILABLE] * len(group)
                for (_, send), answer in zip(group, answers, strict=True):
                    with suppress(OSError, ClientDisconnected):
                        send(as_response(answer))
                idle = 0 if group else idle + 1
                with self._lock:
                    if idle > IDLE_TURNS and self._waiting.empty():
                        self._running = False
                        return

    def _take_group(self, linger_s: float) -> list[Waiting]:
        group = []
        with suppress(queue.Empty):
            group.append(self._waiting.get(timeout=REFUSALS_EVERY_S))
            time.sleep(linger_s)
            while True:
                group.append(self._waiting.get_nowait())
        return group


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
