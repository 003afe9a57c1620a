"""The web process."""

import gc
import logging
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast
from wsgiref.types import WSGIApplication

from flask import Flask, Response, abort, request
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import BaseWSGIServer, create_server
from waitress.utilities import Error

from airquilt.core.processes import LOOPBACK
from airquilt.intake.devices.credentials import POST_PREFIX
from airquilt.intake.devices.posts import TOO_LARGE
from airquilt.intake.devices.receiver import MAX_BODY_BYTES
from airquilt.web import access
from airquilt.web.app import create_app
from airquilt.web.context import MAX_UPLOAD_BYTES
from airquilt.web.device_posts import NOT_HERE, NOT_POSTED, Committer, as_post, as_response

THREADS = 8
MAX_CONNECTIONS = 400  # For each of two servers, within the usual limit of 1,024 descriptors.
MAX_ANONYMOUS_BYTES = 64 * 2**10  # Far more than the login form, and waitress keeps it in memory.
# Up to this size, a post that is too large is still read, and so counted against its device.
MAX_POST_BYTES = 2 * MAX_BODY_BYTES
# A post gives up the interpreter several times, and each time waits this long behind a busy view.
SWITCH_INTERVAL_S = 0.0005


def run_web(
    stop: threading.Event,
    folder: Path,
    port: int,
    public_url: str | None,
    plain: tuple[str, int] | None = None,
) -> None:
    """`plain` is a second address, which takes only what devices post."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A page's first load always queues a little.
    logging.getLogger("waitress").addFilter(_without_secrets)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    app = create_app(folder, public_url)
    app.extensions["jobs"].keeps_spare = True
    committer, nothing = Committer(folder), as_response(NOT_HERE)
    servers = [_server(nothing, *plain, committer, lambda _: nothing)] if plain else []
    for server in (*servers, make_server(app, port, committer)):
        threading.Thread(target=server.run, daemon=True).start()
    gc.freeze()  # Or now and then a request would wait a tenth of a second while the libraries are searched.
    stop.wait()


def _without_secrets(record: logging.LogRecord) -> bool:
    """Waitress names the path of a request that failed, and some devices carry their secret there."""
    record.msg, record.args = re.sub(rf"{POST_PREFIX}\S*", f"{POST_PREFIX}…", record.getMessage()), ()
    return True


def make_server(app: Flask, port: int, committer: Committer | None = None) -> BaseWSGIServer:
    committer = committer or Committer(app.config["FOLDER"])
    server = _server(app, LOOPBACK, port, committer, lambda head: _refusal(app, head, server.effective_port))
    return cast(BaseWSGIServer, server)


def _is_post(head: HTTPRequestParser) -> bool:
    return str(getattr(head, "path", "")).startswith(POST_PREFIX)


def _server(
    app: WSGIApplication,
    host: str,
    port: int,
    committer: Committer,
    refusal: Callable[[HTTPRequestParser], Response | None],
) -> Any:
    """Waitress spools a whole body to disk before it calls the app, so a large one is judged by its headers.

    A device's post never reaches the app, and takes none of its threads. The committer answers it.
    """
    server: Any = create_server(
        app,
        host=host,
        port=port,
        threads=THREADS,
        max_request_body_size=MAX_UPLOAD_BYTES + 1,
        connection_limit=MAX_CONNECTIONS,
        asyncore_use_poll=True,
        ident="airquilt",
        trusted_proxy=LOOPBACK,  # Wrong passwords are counted by the address that the proxy saw.
        trusted_proxy_headers="x-forwarded-for",
    )

    def add_task(channel: Any) -> None:
        head = channel.requests[0]

        def answer(response: Response) -> None:
            head.error = _Answer(response)
            channel.service()

        if _is_post(head) and not head.error:
            if head.command == "POST":
                committer.submit(as_post(head), answer)
                return
            head.error = _Answer(as_response(NOT_POSTED))
        server.task_dispatcher.add_task(channel)

    class Parser(HTTPRequestParser):
        judged = False

        def received(self, data: bytes) -> int:
            taken = super().received(data)
            size, is_post = max(self.content_length, self.body_bytes_received), _is_post(self)
            if size > (MAX_POST_BYTES if is_post else MAX_ANONYMOUS_BYTES) and not self.judged:
                self.judged = True
                if answer := as_response(TOO_LARGE) if is_post else refusal(self):
                    self.error, self.completed, self.expect_continue = _Answer(answer), True, False
            return taken

    class Channel(HTTPChannel):
        parser_class = Parser

    server.channel_class, server.add_task = Channel, add_task
    return server


def _refusal(app: Flask, head: HTTPRequestParser, port: int) -> Response | None:
    environ = {f"HTTP_{name}": value for name, value in head.headers.items()}
    environ |= {"REQUEST_METHOD": "POST", "SERVER_NAME": "localhost", "SERVER_PORT": str(port)}
    with app.request_context(environ | {"wsgi.url_scheme": "http", "PATH_INFO": getattr(head, "path", "")}):
        try:
            access.identify()
            if head.content_length > MAX_UPLOAD_BYTES:
                request.max_content_length = MAX_UPLOAD_BYTES
                abort(413)
        except Exception as error:
            return app.finalize_request(app.handle_user_exception(error))
    return None


class _Answer(Error):
    """Waitress sends an error without calling the app, and then closes the connection."""

    def __init__(self, response: Response) -> None:
        self._response = response

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], Any]:
        return self._response.status, list(self._response.headers), self._response.get_data()
