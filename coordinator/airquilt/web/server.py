"""The web process."""

import logging
import threading
from pathlib import Path

from waitress.server import create_server

from airquilt.web.app import create_app
from airquilt.web.context import MAX_UPLOAD_BYTES

THREADS = 8


def run_web(stop: threading.Event, folder: Path, port: int, public_url: str | None) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A page's first load always queues a little.
    server = create_server(
        create_app(folder, public_url),
        host="127.0.0.1",
        port=port,
        threads=THREADS,
        max_request_body_size=MAX_UPLOAD_BYTES,
        ident="airquilt",
    )
    threading.Thread(target=server.run, daemon=True).start()
    stop.wait()
