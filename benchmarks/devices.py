"""A whole coordinator under airRohr posts, each on a new connection on loopback, beside a plain Flask collector.

Usage: uv run python benchmarks/devices.py [RUNS] [SECONDS]

First 500 posts a second from 1,000 devices, sent on time whether or not earlier ones are answered, while the
overview's requests are timed. Then as many as 64 senders can get through, to both.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import asyncio
import base64
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from measuring import city_store, cpu_s, free_port, listens, started, wait_for

from airquilt.core.times import now_ms
from airquilt.services.cycle import cycle_if_due
from airquilt.services.devices.setup import setup
from airquilt.store import Store, devices, health, network, tokens
from airquilt_sim.devices.messages import FIRMWARE, Air

DEVICES, RATE, SENDERS = 1000, 500, 64
READINGS_PER_POST = 2  # One for each chip.
OVERVIEW = ("status", "nodes/brief", "alerts?state=open", "advice", "map")


def collector(port: int, path: str) -> None:
    """What one would write first: no login, no check for repeats, and a commit before each answer."""
    import flask
    import waitress

    app, lock, db = flask.Flask(__name__), threading.Lock(), sqlite3.connect(path, check_same_thread=False)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE r (node, time, name, value)"
    )

    @app.post("/in/<node>")
    def take(node: str) -> str:
        listed = flask.request.get_json()["sensordatavalues"]
        with lock, db:
            rows = [(node, time.time(), item["value_type"], float(item["value"])) for item in listed]
            db.executemany("INSERT INTO r VALUES (?, ?, ?, ?)", rows)
        return "ok"

    waitress.serve(app, host="127.0.0.1", port=port, threads=8, _quiet=True)


def posts(store: Store) -> Iterator[bytes]:
    heads = []
    for device in devices.listing(store):
        found = setup(store, device.name)
        login = base64.b64encode(f"{found['username']}:{found['password']}".encode()).decode()
        heads.append(f"POST {urlsplit(found['url']).path} HTTP/1.1\r\nAuthorization: Basic {login}\r\n")
    now = datetime.now(UTC)
    for number in count():
        (sent,) = FIRMWARE["airrohr"][0](Air(now, number, "", 10 + number % 97 / 10, 25, 8, 70))
        more = f"Content-Type: application/json\r\nContent-Length: {len(sent.body)}\r\n"
        yield request(heads[number % len(heads)] + more) + sent.body


def request(head: str) -> bytes:
    return f"{head}Host: 127.0.0.1\r\nConnection: close\r\n\r\n".encode()


async def ask(port: int, message: bytes) -> bool:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(message)
    answer = await reader.read()
    writer.close()
    return answer[9:12] == b"200"


async def overview_s(port: int, token: str) -> float:
    began_s = time.monotonic()
    heads = (f"GET /api/v1/{path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n" for path in OVERVIEW)
    assert all(await asyncio.gather(*(ask(port, request(head)) for head in heads)))
    return time.monotonic() - began_s


async def steady(port: int, token: str, stream: Iterator[bytes], seconds: float) -> dict[str, float]:
    idle_s, busy_s = [await overview_s(port, token) for _ in range(5)], []
    began_s = time.monotonic()

    async def timed(due_s: float) -> float:
        return time.monotonic() - due_s if await ask(port, next(stream)) else np.nan

    async def browse() -> None:
        while time.monotonic() < began_s + seconds:
            busy_s.append(await overview_s(port, token))
            await asyncio.sleep(2)

    browsing, sent = asyncio.create_task(browse()), []
    for due_s in began_s + np.arange(0, seconds, 1 / RATE):
        await asyncio.sleep(due_s - time.monotonic())
        sent.append(asyncio.create_task(timed(due_s)))
    waits_s = np.array(await asyncio.gather(*sent))
    await browsing
    return {
        "answered": np.isfinite(waits_s).sum(),
        "refused": np.isnan(waits_s).sum(),
        "answer, median (ms)": 1000 * np.nanmedian(waits_s),
        "answer, 99% (ms)": 1000 * np.nanquantile(waits_s, 0.99),
        "overview at rest (ms)": 1000 * np.median(idle_s),
        "overview under load (ms)": 1000 * np.median(busy_s),
    }


async def flat_out(
    port: int, server: psutil.Process, stream: Iterator[bytes], seconds: float
) -> tuple[float, float]:
    """Posts a second, and the server's CPU milliseconds for each."""
    began_s, before_s = time.monotonic(), cpu_s(server)

    async def send() -> int:
        taken = 0
        while time.monotonic() < began_s + seconds:
            taken += await ask(port, next(stream))
        return taken

    taken = sum(await asyncio.gather(*(send() for _ in range(SENDERS))))
    return taken / (time.monotonic() - began_s), 1000 * (cpu_s(server) - before_s) / taken


def main(runs: int = 5, seconds: int = 20) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, port, peer_port = Path(name), free_port(), free_port()
        city_store(folder, DEVICES, days=2)
        with Store(folder) as store:
            with store.writing():
                for node in network.nodes(store):
                    devices.add(store, node.id, "airrohr", pace_ms=145_000)
            cycle_if_due(store)
            token, stream, rows = tokens.issue(store, "api", now_ms=now_ms()), posts(store), []
            serve = Path(sys.executable).with_name("airquilt"), "serve", "--data", folder, "--mqtt-port", 0
            with (
                started(*serve, "--port", port) as coordinator,
                started(sys.executable, __file__, "peer", peer_port, folder / "peer.db") as peer,
            ):
                wait_for(lambda: listens(port) and listens(peer_port), 120)
                web = next(child for child in coordinator.children() if "run_web" in child.cmdline()[-1])
                for _ in range(runs):
                    before, before_s = health.counters(store).get("readings", 0), cpu_s(web)
                    row = asyncio.run(steady(port, token, stream, seconds))
                    row["web process (share of a core)"] = (cpu_s(web) - before_s) / seconds
                    row["lost"] = (
                        row["answered"] - (health.counters(store)["readings"] - before) / READINGS_PER_POST
                    )
                    for who, at, server in ("airquilt", port, web), ("plain Flask", peer_port, peer):
                        found = asyncio.run(flat_out(at, server, stream, seconds / 5))
                        row[f"{who}, flat out (posts/s)"], row[f"{who}, flat out (CPU ms a post)"] = found
                    rows.append(row)
    for figure in rows[0]:
        low, typical, high = np.quantile([row[figure] for row in rows], [0, 0.5, 1])
        print(f"{figure:42} {typical:10.2f}   ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        collector(int(sys.argv[2]), sys.argv[3])
    else:
        main(*map(int, sys.argv[1:]))
