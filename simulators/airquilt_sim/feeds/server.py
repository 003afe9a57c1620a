"""Serves the replies on loopback, and spoils them on request."""

import json
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from airquilt.core.processes import LOOPBACK
from airquilt_sim.feeds import replies
from airquilt_sim.feeds.faults import FAULTS, KEY, SERVICES
from airquilt_sim.feeds.world import Query, World

HANG_S = 120
WAIT_S = 30
KEYED = ("openaq", "purpleair")
ROUTES: dict[str, tuple[str, Callable[..., object]]] = {
    r"/v1/search": ("towns", replies.towns),
    r"/v3/locations": ("openaq", replies.openaq_locations),
    r"/v3/sensors/(\d+)/hours": ("openaq", replies.openaq_hours),
    r"/airrohr/v1/filter/area=(.+)": ("sensor-community", replies.community_area),
    r"/(\d{4}-\d\d-\d\d)/(.+)": ("sensor-community", replies.community_archive),
    r"/v1/sensors": ("purpleair", replies.purpleair_sensors),
    r"/v1/sensors/(\d+)/history": ("purpleair", replies.purpleair_history),
    r"/v1/(?:forecast|archive)": ("open-meteo", replies.weather),
}


class Asked(NamedTuple):
    service: str
    path: str
    query: Query
    at_s: float


class StandIn:
    """`faults` has each service's, and `asked` the latest requests. Port 0 is any free one."""

    def __init__(self, world: World | None = None, port: int = 0) -> None:
        self.world = world or World()
        self.faults: dict[str, set[str]] = {service: set() for service in SERVICES}
        self.asked: deque[Asked] = deque(maxlen=10_000)
        self._closing, answer = threading.Event(), self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with suppress(ConnectionError):
                    answer(self)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, port), Handler)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        address = urlsplit(request.path)
        path, query = unquote(address.path), dict(parse_qsl(address.query))
        if not (found := next(filter(None, (re.fullmatch(route, path) for route in ROUTES)), None)):
            return _send(request, 404, {"detail": "Not Found"})
        service, reply = ROUTES[found.re.pattern]
        self.asked.append(Asked(service, path, query, self.world.now_s()))
        faults, key = set(self.faults[service]), request.headers.get("X-API-Key") or query.get("apikey")
        assert faults <= FAULTS.keys()
        if "hang" in faults:
            self._closing.wait(HANG_S)
        if faults & {"hang", "drop"}:
            return None
        if "refuse" in faults or ((key or service in KEYED) and key != KEY):
            return _send(
                request, 401 if service == "openaq" else 403, {"error": f"the key {key} is not valid"}
            )
        if "limit" in faults:
            header = "X-RateLimit-Reset" if service == "openaq" else "Retry-After"
            return _send(request, 429, {"error": "Too many requests"}, {header: str(WAIT_S)})
        if faults & {"error", "garbage"}:
            return _send(request, 503 if "error" in faults else 200, "<html><h1>Back soon</h1></html>")
        try:
            body = reply(
                self.world, query, faults, *(int(part) if part.isdigit() else part for part in found.groups())
            )
        except (KeyError, ValueError, TypeError):
            return _send(request, 422, {"detail": "a parameter is missing or wrong"})
        except LookupError:
            return _send(request, 404, {"detail": "Not Found"})
        return _send(request, 200, body)


def _send(
    request: BaseHTTPRequestHandler, status: int, body: object, headers: dict[str, str] | None = None
) -> None:
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    request.send_response(status)
    kind = "text/plain" if isinstance(body, str) else "application/json"
    for name, value in {"Content-Type": kind, "Content-Length": str(len(content)), **(headers or {})}.items():
        request.send_header(name, value)
    request.end_headers()
    request.wfile.write(content)
