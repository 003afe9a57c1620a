"""The web process."""

import threading
from pathlib import Path

from waitress.server import create_server
from flask import Flask


def run_web(stop: threading.Event, folder: Path, port: int, public_url: str | None) -> None:
    app = Flask(__name__)
    app.add_url_rule("/healthz", "healthz", lambda: {"status": "ok"})
    server = create_server(app, host="127.0.0.1", port=port)
    threading.Thread(target=server.run, daemon=True).start()
    stop.wait()
