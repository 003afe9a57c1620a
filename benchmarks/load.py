"""A whole coordinator under 10,000 nodes, each on its own TLS connection to the managed Mosquitto on loopback.

Usage: uv run python benchmarks/load.py [NODES] [SOAK_MINUTES]

First a reading and a heartbeat a minute while a cycle runs, then the backlog of an hour's outage, then a soak
at five times the rate, all with the overview page open. The nodes here speak the real protocol, but are much
lighter than agents.
"""

import os

from airquilt.store.results import CycleReport
from airquilt.store.staleness import changed

os.environ.setdefault("OMP_NUM_THREADS", "1")

import asyncio
import gc
import json
import random
import resource
import socket
import ssl
import sys
import tempfile
import time
import urllib.request
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from measuring import (
    city_store,
    free_port,
    listens,
    minute_values,
    sealed_batch,
    started,
    wait_for,
)

from airquilt.core.executors import task_runner
from airquilt.core.times import iso, now_ms
from airquilt.intake.broker.mosquitto import node_password
from airquilt.runtime.bulk_client import PLAIN_PUBLISH, Splitter, publish_packet
from airquilt.services.cycle import cycle_if_due
from airquilt.services.nodes.enrolment import broker_for_nodes
from airquilt.store import Store, health, network, results, tokens
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.messages import BoardHealth, Health, Heartbeat, encode
from airquilt_agent.protocol.signing import seal, unseal

OVERVIEW = ("status", "nodes?latest=false", "alerts?state=open", "advice", "map", "streets.geojson")
PAGE_EVERY_S = 20  # As the page refreshes itself.
PATIENCE_S = 60
RECONNECT_SPREAD_S = 16  # As the agents' own jitter.


def packet(kind: int, *parts: bytes) -> bytes:
    """Of under 128 bytes."""
    return bytes([kind, len(body := b"".join(parts))]) + body


def text(string: str) -> bytes:
    return len(string).to_bytes(2) + string.encode()


class LightNode:
    """paho cannot hold 10,000 sockets in one process, so this speaks the little MQTT that it needs."""

    def __init__(self, node: network.Node, port: int, tls: ssl.SSLContext) -> None:
        self.node, self.values, self.loop = node, minute_values(node.id), asyncio.get_running_loop()
        self.sent = self.beats = self.advice = 0
        self.splitter, self.nonce = Splitter(), None
        self.link = tls.wrap_socket(
            socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1"
        )
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        login = node.address, node.address, node_password(node.key)
        self.link.sendall(packet(0x10, text("MQTT"), b"\x04\xc2\x00\x00", *map(text, login)))
        self.link.sendall(packet(0x82, b"\x00\x01", text(topics.down(node.address, "+")), b"\x00"))
        self.link.setblocking(False)
        self.loop.add_reader(self.link, self.listen)

    def listen(self) -> None:
        try:
            chunk = self.link.recv(16_384)
        except ssl.SSLWantReadError:
            return
        if not chunk:
            raise SystemExit("the broker hung up")
        for kind, _, body in self.splitter.feed(chunk):
            if kind in PLAIN_PUBLISH:
                end = 2 + int.from_bytes(body[:2])
                message = json.loads(unseal(self.node.key, body[2:end].decode(), body[end:]))
                if message.get("version", 0) > self.advice:
                    self.advice = message["version"]
                    self.heartbeat()
                if self.nonce in message.get("nonces", ()):
                    self.nonce = None
                    self.receipted(time.monotonic() - self.sent_s)

    def heartbeat(self) -> None:
        self.beats += 1
        said = Health("load", 0, 0, "", 10**10, True, 0, 60, [BoardHealth("json", self.sent, 0, "reading")])
        beat = Heartbeat("n", "s", self.beats, 1, ["s"], self.advice, 0, said)
        topic = topics.up(self.node.address, beat.kind)
        self.link.sendall(publish_packet(topic, seal(self.node.key, topic, encode(beat))))

    def keep_beating(self) -> None:
        self.heartbeat()
        self.loop.call_later(60, self.keep_beating)

    def measure(self, count: int, receipted: Callable[[float], None]) -> None:
        """Get a batch ready beforehand, so that making it does not slow the burst."""
        rows, self.nonce, self.receipted = list(islice(self.values, count)), str(self.sent), receipted
        self.batch = publish_packet(*sealed_batch(self.node, "s", self.sent, rows, now_ms() - 60_000 * count))
        self.sent += count

    def send(self) -> None:
        self.sent_s = time.monotonic()
        self.link.sendall(self.batch)


async def bursts(
    nodes: list[LightNode], turns: int, every_s: float, *, count: int = 1, spread_s: float = 1
) -> list[float]:
    """Seconds from each sending until its receipt, which follows the commit. Nothing is sent twice.

    Agents end their intervals on the minute, so a whole fleet sends within about a second.
    """
    delays, done, due_s = [], asyncio.Event(), 0.0

    def receipted(delay_s: float) -> None:
        delays.append(delay_s)
        if len(delays) % len(nodes) == 0:
            done.set()

    for _ in range(turns):
        for node in nodes:
            node.measure(count, receipted)
            await asyncio.sleep(0)
        due_s = max(due_s + every_s, time.monotonic() + 0.1)
        for node in nodes:
            node.loop.call_at(due_s + random.uniform(0, spread_s), node.send)
        await asyncio.wait_for(done.wait(), every_s + spread_s + PATIENCE_S)
        done.clear()
    return delays


class Observer:
    """Keeps the overview open, and notes memory and the size of the WAL."""

    def __init__(self, coordinator: psutil.Process, folder: Path, port: int, token: str) -> None:
        self.coordinator, self.folder, self.url = coordinator, folder, f"http://127.0.0.1:{port}/api/v1/"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.opener.addheaders = [("Authorization", f"Bearer {token}"), ("Accept-Encoding", "gzip")]

    def page_s(self) -> tuple[float]:
        began_s = time.monotonic()
        for path in OVERVIEW:
            self.opener.open(self.url + path).read()
        return (time.monotonic() - began_s,)

    def mebibytes(self) -> tuple[float, float, float]:
        """Of the coordinator's processes, of Mosquitto, and of the WAL."""
        sizes = [self.coordinator.memory_info().rss, 0]
        for process in self.coordinator.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                sizes[process.name() == "mosquitto"] += process.memory_info().rss
        return sizes[0] / 2**20, sizes[1] / 2**20, (self.folder / "airquilt.db-wal").stat().st_size / 2**20

    async def watch(
        self, name: str, work: Awaitable[list[float]], page_every_s: float = PAGE_EVERY_S
    ) -> None:
        began_s, task = time.monotonic(), asyncio.ensure_future(work)

        async def sampled(sample: Callable[[], tuple[float, ...]], every_s: float) -> np.ndarray:
            samples = []
            while not task.done():
                samples.append(await asyncio.to_thread(sample))
                await asyncio.wait([task], timeout=every_s)
            return np.array(samples).T

        (page_s,), (memory, broker, wal) = await asyncio.gather(
            sampled(self.page_s, page_every_s), sampled(self.mebibytes, 2)
        )
        median_s, worst_s = np.quantile(task.result(), [0.5, 0.99])
        course = " ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, min(len(memory), 10)))
        print(
            f"{name}, {time.monotonic() - began_s:.0f} s: stored in {median_s:.2f} s (median), {worst_s:.2f} s (99%); "
            f"page {np.median(page_s):.2f} s, at worst {page_s.max():.2f}; MiB over time {course}, at most "
            f"{memory.max():.0f}, and Mosquitto {broker.max():.0f}; WAL at most {wal.max():.0f} MiB",
            flush=True,
        )


def print_cycle(store: Store) -> None:
    if cycle := results.load(store, CycleReport):
        print(
            f"Last cycle, ended {iso(cycle.ended_ms)}:",
            cycle.total_s,
            cycle.seconds,
            cycle.error,
            flush=True,
        )


async def run(store: Store, observer: Observer, mqtt_port: int, soak_s: float) -> None:
    tls = ssl.create_default_context(cadata=broker_for_nodes(store)["ca"])
    nodes = [LightNode(node, mqtt_port, tls) for node in network.nodes(store)]
    for node in nodes:
        node.loop.call_later(random.uniform(0, 60), node.keep_beating)
    gc.freeze()  # Or the collector's pauses in this process would count as the coordinator's.
    await asyncio.sleep(5)
    changed(store)
    await observer.watch("Steady", bursts(nodes, 5, 60))
    print_cycle(store)
    await observer.watch("Catching up", bursts(nodes, 1, 0, count=60, spread_s=RECONNECT_SPREAD_S), 2)
    await observer.watch("Soak", bursts(nodes, round(soak_s / 12), 12))
    print_cycle(store)
    print(
        f"Sent {sum(node.sent for node in nodes):,} readings; stored {health.counters(store)['readings']:,.0f}"
    )


def main(count: int = 10_000, soak_minutes: int = 10) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as name:
        city_store(data := Path(name) / "data", count)
        with Store(data) as store, task_runner(count) as map_tasks:
            cycle_if_due(store, map_tasks=map_tasks)
        port, mqtt_port = free_port(), free_port()
        options = "--data", data, "--port", port, "--broker", "mosquitto", "--mqtt-port", mqtt_port
        with (
            started(
                Path(sys.executable).with_name("airquilt"), "serve", *options, stderr=None
            ) as coordinator,
            Store(data) as store,
        ):
            wait_for(lambda: listens(port))
            observer = Observer(coordinator, data, port, tokens.issue(store, "api", now_ms=now_ms()))
            asyncio.run(
                asyncio.wait_for(run(store, observer, mqtt_port, 60 * soak_minutes), 900 + 60 * soak_minutes)
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
