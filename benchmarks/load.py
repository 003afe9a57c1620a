"""A whole coordinator under 10,000 nodes, each on its own TLS connection to the managed Mosquitto on loopback.

Usage: uv run python benchmarks/load.py [NODES] [SOAK_MINUTES] [mixed]

First a reading and a heartbeat a minute while a cycle runs and a fire breaks out, then the backlog of an hour's
outage, then a soak at five times the rate, all with the overview page open. The nodes here speak the real protocol,
but are much lighter than agents. With `mixed`, a fifth of them are devices that post, and three feeds are polled
from stand-ins on loopback.
"""

import os

from airquilt.store.results import CycleReport
from airquilt.store.staleness import changed

os.environ.setdefault("OMP_NUM_THREADS", "1")

import asyncio
import gc
import gzip
import json
import random
import re
import resource
import socket
import ssl
import sys
import tempfile
import time
import urllib.request
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from devices import ask, posts
from measuring import city_store, free_port, listens, minute_values, sealed_batch, started, wait_for

from airquilt.core.executors import task_runner
from airquilt.core.times import iso, now_ms
from airquilt.intake.broker.mosquitto import node_password
from airquilt.runtime.bulk_client import PLAIN_PUBLISH, Splitter, publish_packet
from airquilt.services.cycle import cycle_if_due
from airquilt.services.nodes.enrolment import broker_for_nodes
from airquilt.store import Store, devices, health, network, results, tokens
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.messages import BoardHealth, Health, Heartbeat, encode
from airquilt_agent.protocol.signing import seal, unseal
from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.replies import TOWN
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World

OVERVIEW = ("status", "nodes/brief", "alerts?state=open", "advice", "map", "streets.geojson")
PAGE_EVERY_S = 20  # As the page refreshes itself.
PATIENCE_S = 60
DEVICE_EVERY, DEVICE_PACE_S = 5, 145
SMOKE_NO2_PPB = 600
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

    def api(self, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, content, {"Content-Type": "application/json"})
        with self.opener.open(request) as answer:
            zipped = answer.headers["Content-Encoding"] == "gzip"
            return json.load(gzip.open(answer) if zipped else answer)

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
        sizes = {role_of(each): each.memory_info().rss >> 20 for each in self.coordinator.children()}
        print("  MiB now, by process:", sizes, flush=True)


def role_of(process: psutil.Process) -> str:
    named = re.findall(r"run_(\w+)", " ".join(process.cmdline()))
    return named[-1] if named else process.name()


async def fire(node: LightNode, observer: Observer) -> None:
    """Times are from when the node sends its first reading of the smoke."""
    sent, name = node.sent, node.node.name
    node.values = ((*values[:-1], SMOKE_NO2_PPB + values[-1]) for values in minute_values(0))
    while node.sent == sent or node.nonce:
        await asyncio.sleep(0.1)
    began_s = node.sent_s
    for what, path, shows in (
        ("alert", "alerts?state=open", lambda found: any(each["cause"] == "surge" for each in found)),
        ("map", "map", lambda found: name in found.get("surging_nodes", ())),
    ):
        while not shows(await asyncio.to_thread(observer.api, path)):
            await asyncio.sleep(2)
        print(f"From the fire's first reading to its {what}: {time.monotonic() - began_s:.0f} s", flush=True)
    node.values = minute_values(0)


async def keep_posting(store: Store, port: int) -> None:
    count = len(devices.listing(store))
    for post in posts(store) if count else ():
        await asyncio.gather(ask(port, post), asyncio.sleep(DEVICE_PACE_S / count))


def add_feeds(observer: Observer) -> None:
    town = observer.api("feeds/towns", {"name": TOWN})[0]
    for kind, key in (("sensor-community", ""), ("openaq", KEY), ("open-meteo", "")):
        observer.api("feeds", {"kind": kind, "key": key, "lat": town["lat"], "lon": town["lon"]})


def print_cycle(store: Store) -> None:
    if cycle := results.load(store, CycleReport):
        print(
            f"Last cycle, ended {iso(cycle.ended_ms)}:",
            cycle.total_s,
            cycle.seconds,
            cycle.error,
            flush=True,
        )


async def run(store: Store, observer: Observer, port: int, mqtt_port: int, soak_s: float) -> None:
    tls = ssl.create_default_context(cadata=broker_for_nodes(store)["ca"])
    nodes = [LightNode(node, mqtt_port, tls) for node in network.nodes(store) if node.source == "agent"]
    posting = asyncio.create_task(keep_posting(store, port))
    for node in nodes:
        node.loop.call_later(random.uniform(0, 60), node.keep_beating)
    gc.freeze()  # Or the collector's pauses in this process would count as the coordinator's.
    await asyncio.sleep(5)
    changed(store)
    burning = asyncio.wait_for(fire(nodes[0], observer), 600)
    await asyncio.gather(burning, observer.watch("Steady", bursts(nodes, 5, 60)))
    print_cycle(store)
    await observer.watch("Catching up", bursts(nodes, 1, 0, count=60, spread_s=RECONNECT_SPREAD_S), 2)
    await observer.watch("Soak", bursts(nodes, round(soak_s / 12), 12))
    print_cycle(store)
    posting.cancel()
    sent, stored = sum(node.sent for node in nodes), health.counters(store)["readings"]
    print(f"Agents sent {sent:,} readings; {stored:,.0f} were stored from all sources")


def main(count: int = 10_000, soak_minutes: int = 10, *, mixed: bool = False) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        os.environ["AIRQUILT_FEEDS_URL"] = stack.enter_context(StandIn(World(7, 30))).url
        city_store(data := Path(name) / "data", count)
        with Store(data) as store, task_runner(count) as map_tasks:
            with store.writing():
                for node in network.nodes(store)[::DEVICE_EVERY] if mixed else ():
                    devices.add(store, node.id, "airrohr", pace_ms=1000 * DEVICE_PACE_S)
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
            if mixed:
                add_feeds(observer)
            asyncio.run(
                asyncio.wait_for(
                    run(store, observer, port, mqtt_port, 60 * soak_minutes), 900 + 60 * soak_minutes
                )
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), mixed="mixed" in sys.argv[3:])
