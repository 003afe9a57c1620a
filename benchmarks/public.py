"""The public site: its part of a cycle, its size, and the operator's page while residents crowd it.

Usage: uv run python benchmarks/public.py [NODES [FOLDER]]

A FOLDER keeps the city for the next run. The crowd asks for what first visits do, 200 times a second, on loopback.
The peer is a bare Flask app on the same server, which has the same bytes ready in a dictionary.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import logging
import multiprocessing
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import flask
import numpy as np
import psutil
import waitress
from measuring import city_store, cpu_s, free_port, listens, wait_for

from airquilt.analysis.learned import Learned
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.cycle import cycle_if_due
from airquilt.services.public.making import publish
from airquilt.services.settings import change_settings
from airquilt.store import Store, tokens
from airquilt.web.public.documents import STATIC_FILES
from airquilt.web.server import THREADS, run_web

RATE, SECONDS, CONNECTIONS = 200, 10, 20
FIRST_VISIT = [
    "/public",
    *(f"/public/{name}" for name in ("map.json", "sketch.geojson", "week.json")),
    *(f"/public/static/{file}" for file in sorted(STATIC_FILES) if "widget" not in file),
]
OVERVIEW = [f"/api/v1/{path}" for path in ("status", "nodes/brief", "alerts?state=open", "advice", "map")]


def get(connection: HTTPConnection, path: str, token: str = "") -> bytes:
    login = {"Authorization": f"Bearer {token}"} if token else {}
    connection.request("GET", path, headers={"Accept-Encoding": "gzip", **login})
    response = connection.getresponse()
    assert response.status == 200, path
    return response.read()


def run_peer(bodies: dict[str, bytes], port: int) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = flask.Flask(__name__)
    app.add_url_rule("/<path:name>", view_func=lambda name: bodies[f"/{name}"])
    waitress.serve(app, host="127.0.0.1", port=port, threads=THREADS, _quiet=True)


@contextmanager
def serving(run: Callable[[int], None]) -> Iterator[tuple[int, psutil.Process]]:
    process = multiprocessing.get_context("fork").Process(target=run, args=[port := free_port()], daemon=True)
    process.start()
    try:
        wait_for(lambda: listens(port), 60)
        yield port, psutil.Process(process.pid)
    finally:
        process.terminate()


def crowd(port: int) -> np.ndarray:
    """Each request's milliseconds from when it was due, so that a server that falls behind shows it."""
    began_s = time.monotonic()

    def resident(first: int) -> list[float]:
        waits = []
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            for at, path in islice(enumerate(cycle(FIRST_VISIT)), first, RATE * SECONDS, CONNECTIONS):
                time.sleep(max((due_s := began_s + at / RATE) - time.monotonic(), 0))
                get(connection, path)
                waits.append(1000 * (time.monotonic() - due_s))
        return waits

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return np.concatenate(list(pool.map(resident, range(CONNECTIONS))))


def overviews(port: int, token: str) -> list[float]:
    """Milliseconds for all of the overview's requests, twice a second."""
    waits, end_s = [], time.monotonic() + SECONDS
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        while (began_s := time.monotonic()) < end_s:
            for path in OVERVIEW:
                get(connection, path, token)
            waits.append(1000 * (time.monotonic() - began_s))
            time.sleep(0.5)
    return waits


def report(what: str, waits_ms: list[float] | np.ndarray) -> None:
    print(f"{what}: median {np.median(waits_ms):.0f} ms, 95% within {np.quantile(waits_ms, 0.95):.0f} ms")


def cpu_ms_a_request(port: int, process: psutil.Process) -> float:
    began_s = cpu_s(process)
    crowd(port)
    return 1000 * (cpu_s(process) - began_s) / (RATE * SECONDS)


def time_the_cycle(store: Store) -> None:
    began_s = time.process_time()
    change_settings(store, {"public_view": False})
    cycle_if_due(store)
    print(f"a first cycle without the site: {time.process_time() - began_s:.1f} CPU s")
    change_settings(store, {"public_view": True})
    newest, learned = load_analysis_input(store), Learned()
    earlier = load_analysis_input(store, until_ms=newest.last * HOUR_MS)
    for what, inputs in ("the whole week", earlier), ("the next hour", newest), ("that hour again", newest):
        began_s = time.process_time()
        publish(store, inputs, store.revision, learned=learned)
        print(f"the site's part, {what}: {time.process_time() - began_s:.1f} CPU s")


def main(count: int, folder: Path) -> None:
    if not folder.exists():
        city_store(folder, count)
    with Store(folder) as store:
        time_the_cycle(store)
        token = tokens.issue(store, "api", now_ms=now_ms())
    with serving(lambda port: run_web(threading.Event(), folder, port, None)) as (port, web):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            bodies = {path: get(connection, path) for path in FIRST_VISIT}
        print(f"a first visit: {len(bodies)} requests, {sum(map(len, bodies.values())) / 1000:.0f} kB")
        ours = cpu_ms_a_request(port, web)
        report("the overview alone", overviews(port, token))
        with ThreadPoolExecutor(1) as pool:
            residents = pool.submit(crowd, port)
            report(f"the overview beside {RATE} requests a second", overviews(port, token))
            report("those requests", residents.result())
    with serving(lambda port: run_peer(bodies, port)) as peer:
        theirs = cpu_ms_a_request(*peer)
    print(
        f"CPU for a request: {ours:.2f} ms, and {theirs:.2f} ms in the peer, a ratio of {ours / theirs:.2f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(
            int(sys.argv[1]) if sys.argv[1:] else 1000,
            Path(sys.argv[2] if sys.argv[2:] else f"{scratch}/city"),
        )
