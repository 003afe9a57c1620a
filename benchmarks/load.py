"""A whole coordinator under 10,000 nodes, each on its own TLS connection to the managed Mosquitto on loopback.

Usage: uv run python benchmarks/load.py [NODES] [SOAK_MINUTES]

First a reading and a heartbeat a minute while a cycle runs, then the backlog of an hour's outage, then a soak
at five times the rate, all with the overview page open. The nodes here speak the real protocol, but are much
lighter than agents.
"""

import asyncio
import gc
import json
import random
import resource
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

from airquilt.cycle.run import is_due
from airquilt.enrolment import broker_for_nodes
from airquilt.mqtt.mosquitto import node_password
from airquilt.store import Store, health, network, results, tokens
from airquilt.times import now_ms
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.messages import BoardHealth, Health, Heartbeat, encode
from airquilt_agent.protocol.signing import seal, unseal

OVERVIEW = ("status", "nodes?latest=false", "alerts?state=open", "advice", "map", "streets.geojson")
PAGE_EVERY_S = 20  # As the page refreshes itself.
RESEND_S = 30
RECONNECT_SPREAD_S = 16  # As the agents' own jitter.


def packet(kind: int, *parts: bytes) -> bytes:
    body, length = b"".join(parts), bytearray()
    size = len(body)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([kind, *length, size]) + body


def text(string: str) -> bytes:
    return len(string).to_bytes(2) + string.encode()


class LightNode:
    """paho cannot hold 10,000 sockets in one process, so this speaks the little MQTT that it needs."""

    def __init__(self, node: network.Node) -> None:
        self.node, self.values, self.sent, self.beats = node, minute_values(node.id), 0, 0
        self.waiting: dict[str, asyncio.Event] = {}

    async def connect(self, port: int, tls: ssl.SSLContext) -> None:
        reader, self.writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
        login = self.node.address, self.node.address, node_password(self.node.key)
        self.writer.write(packet(0x10, text("MQTT"), b"\x04\xc2\x00\x00", *map(text, login)))
        self.writer.write(packet(0x82, b"\x00\x01", text(topics.down(self.node.address, "+")), b"\x00"))
        self.advice, self.tasks = (
            0,
            [asyncio.create_task(work) for work in (self.listen(reader), self.beat())],
        )

    async def listen(self, reader: asyncio.StreamReader) -> None:
        while True:
            kind, size, shift = (await reader.readexactly(1))[0], 0, 0
            while (byte := (await reader.readexactly(1))[0]) & 128:
                size, shift = size | (byte & 127) << shift, shift + 7
            body = await reader.readexactly(size | byte << shift)
            if kind >> 4 == 3:
                end = 2 + int.from_bytes(body[:2])
                message = json.loads(unseal(self.node.key, body[2:end].decode(), body[end:]))
                if message.get("version", 0) > self.advice:
                    self.advice = message["version"]
                    self.heartbeat()
                for nonce in message.get("nonces", ()):
                    self.waiting.get(nonce, asyncio.Event()).set()

    def heartbeat(self) -> None:
        self.beats += 1
        said = Health("load", 0, 0, "", 10**10, True, 0, 60, [BoardHealth("json", self.sent, 0, "reading")])
        topic, beat = (
            topics.up(self.node.address, "heartbeat"),
            Heartbeat("n", "s", self.beats, 1, ["s"], self.advice, 0, said),
        )
        self.writer.write(packet(0x30, text(topic), seal(self.node.key, topic, encode(beat))))

    async def deliver(self, count: int) -> float:
        """Seconds from sending until the receipt, which follows the commit."""
        rows, began_s = list(islice(self.values, count)), time.monotonic()
        topic, payload = sealed_batch(self.node, "s", self.sent, rows, now_ms() - 60_000 * count)
        receipt = self.waiting[nonce := str(self.sent)] = asyncio.Event()
        self.sent += count
        while not receipt.is_set():
            self.writer.write(packet(0x30, text(topic), payload))
            await asyncio.wait([asyncio.create_task(receipt.wait())], timeout=RESEND_S)
        del self.waiting[nonce]
        return time.monotonic() - began_s

    async def live(self, every_s: float, turns: int, *, count: int = 1, spread_s: float = 1) -> list[float]:
        """Agents end their intervals on the minute, so a whole fleet sends within about a second."""
        began_s, delays = time.monotonic() + random.uniform(0, spread_s), []
        for turn in range(turns):
            await asyncio.sleep(began_s + turn * every_s - time.monotonic())
            delays.append(await self.deliver(count))
        return delays

    async def beat(self) -> None:
        await asyncio.sleep(random.uniform(0, 60))
        while True:
            self.heartbeat()
            await asyncio.sleep(60)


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
        self, name: str, work: Awaitable[list[list[float]]], page_every_s: float = PAGE_EVERY_S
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
        median_s, worst_s = np.quantile(np.concatenate(task.result()), [0.5, 0.99])
        course = " ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, min(len(memory), 10)))
        print(
            f"{name}, {time.monotonic() - began_s:.0f} s: stored in {median_s:.2f} s (median), {worst_s:.2f} s (99%); "
            f"page {np.median(page_s):.2f} s, at worst {page_s.max():.2f}; MiB over time {course}, at most "
            f"{memory.max():.0f}, and Mosquitto {broker.max():.0f}; WAL at most {wal.max():.0f} MiB",
            flush=True,
        )


def print_cycle(store: Store) -> None:
    if cycle := results.load(store, "cycle"):
        print("Last cycle:", *(cycle.body[key] for key in ("total_s", "seconds", "error")), flush=True)


async def run(store: Store, observer: Observer, mqtt_port: int, soak_s: float) -> None:
    nodes = [LightNode(node) for node in network.nodes(store)]
    tls = ssl.create_default_context(cadata=broker_for_nodes(store)["ca"])
    for node in nodes:
        await node.connect(mqtt_port, tls)
    gc.freeze()  # Or the collector's pauses in this process would count as the coordinator's.
    store.revise()
    await observer.watch("Steady", asyncio.gather(*(node.live(60, 5) for node in nodes)))
    print_cycle(store)
    backlogs = (node.live(0, 1, count=60, spread_s=RECONNECT_SPREAD_S) for node in nodes)
    await observer.watch("Catching up", asyncio.gather(*backlogs), page_every_s=2)
    await observer.watch("Soak", asyncio.gather(*(node.live(12, round(soak_s / 12)) for node in nodes)))
    print_cycle(store)
    print(
        f"Sent {sum(node.sent for node in nodes):,} readings; stored {health.counters(store)['readings']:,.0f}"
    )


def main(count: int = 10_000, soak_minutes: int = 10) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as name:
        city_store(data := Path(name) / "data", count)
        port, mqtt_port = free_port(), free_port()
        options = "--data", data, "--port", port, "--broker", "mosquitto", "--mqtt-port", mqtt_port
        with (
            started(
                Path(sys.executable).with_name("airquilt"), "serve", *options, stderr=None
            ) as coordinator,
            Store(data) as store,
        ):
            wait_for(lambda: listens(port) and not is_due(store), every_s=1)
            print_cycle(store)
            observer = Observer(coordinator, data, port, tokens.issue(store, "api", now_ms=now_ms()))
            asyncio.run(
                asyncio.wait_for(run(store, observer, mqtt_port, 60 * soak_minutes), 900 + 60 * soak_minutes)
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
