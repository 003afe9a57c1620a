"""The web process."""

import logging
import threading
from pathlib import Path
from typing import Any, cast

from flask import Flask, Response, abort, request
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import BaseWSGIServer, create_server
from waitress.utilities import Error

from airquilt.core.processes import LOOPBACK
from airquilt.web import access
from airquilt.web.app import create_app
from airquilt.web.context import MAX_UPLOAD_BYTES

THREADS = 8
MAX_ANONYMOUS_BYTES = 64 * 2**10  # Far more than the login form, and waitress keeps it in memory.


def run_web(stop: threading.Event, folder: Path, port: int, public_url: str | None) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A page's first load always queues a little.
    server = make_server(create_app(folder, public_url), port)
    threading.Thread(target=server.run, daemon=True).start()
    stop.wait()


def make_server(app: Flask, port: int) -> BaseWSGIServer:
    """Waitress spools a whole body to disk before it calls the app, so a large one is judged by its headers."""
    server: Any = create_server(
        app,
        host=LOOPBACK,
        port=port,
        threads=THREADS,
        max_request_body_size=MAX_UPLOAD_BYTES + 1,
        ident="airquilt",
    )

    class Parser(HTTPRequestParser):
        judged = False

        def received(self, data: bytes) -> int:
            taken = super().received(data)
            is_large = max(self.content_length, self.body_bytes_received) > MAX_ANONYMOUS_BYTES
            if is_large and not self.judged:
                self.judged = True
                if refusal := _refusal(app, self, server.effective_port):
                    self.error, self.completed, self.expect_continue = _Answer(refusal), True, False
            return taken

    class Channel(HTTPChannel):
        parser_class = Parser

    server.channel_class = Channel
    return cast(BaseWSGIServer, server)


def _refusal(app: Flask, head: HTTPRequestParser, port: int) -> Response | None:
    environ = {f"HTTP_{name}": value for name, value in head.headers.items()}
    environ |= {"REQUEST_METHOD": "POST", "SERVER_NAME": "localhost", "SERVER_PORT": str(port)}
    with app.request_context(environ | {"wsgi.url_scheme": "http"}):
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
