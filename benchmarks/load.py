"""A whole coordinator under 10,000 nodes, each on its own connection to Mosquitto on loopback.

Usage: uv run python benchmarks/load.py [NODES] [SOAK_MINUTES]

First a reading and a heartbeat a minute while a cycle runs, then the backlog of an hour's outage, then a soak
at five times the rate. The nodes here speak the real protocol, but are much lighter than agents.
"""

import asyncio
import json
import random
import resource
import sys
import tempfile
import time
import urllib.request
from collections.abc import Awaitable
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from measuring import (
    city_store,
    free_port,
    listens,
    minute_values,
    mosquitto,
    sealed_batch,
    started,
    wait_for,
)

from airquilt.store import Store, health, network, results, tokens
from airquilt.times import now_ms
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.messages import BoardHealth, Health, Heartbeat, encode
from airquilt_agent.protocol.signing import seal, unseal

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

    async def connect(self, port: int) -> None:
        reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        self.writer.write(packet(0x10, text("MQTT"), b"\x04\x02\x00\x00", text(self.node.address)))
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
    """Asks for the overview's data every two seconds, and notes memory and the size of the WAL."""

    def __init__(self, coordinator: psutil.Process, folder: Path, port: int, token: str) -> None:
        self.coordinator, self.folder, self.port, self.token = coordinator, folder, port, token

    def sample(self) -> tuple[float, float, float]:
        began_s = time.monotonic()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/api/v1/alerts", headers={"Authorization": f"Bearer {self.token}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            response.read()
        page_s = time.monotonic() - began_s
        memory = sum(process.memory_info().rss for process in self.coordinator.children(recursive=True))
        return page_s, memory / 2**20, (self.folder / "airquilt.db-wal").stat().st_size / 2**20

    async def watch(self, name: str, work: Awaitable[list[list[float]]]) -> None:
        samples, began_s, task = [], time.monotonic(), asyncio.ensure_future(work)
        while not task.done():
            samples.append(await asyncio.to_thread(self.sample))
            await asyncio.wait([task], timeout=2)
        median_s, worst_s = np.quantile(np.concatenate(task.result()), [0.5, 0.99])
        page_s, memory, wal = np.array(samples).T
        thirds = " ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 3))
        print(
            f"{name}, {time.monotonic() - began_s:.0f} s: stored in {median_s:.2f} s (median), {worst_s:.2f} s (99%); "
            f"page {np.median(page_s):.2f} s, at worst {page_s.max():.2f}; MiB by thirds {thirds}, at most "
            f"{memory.max():.0f}; WAL at most {wal.max():.0f} MiB",
            flush=True,
        )


async def run(store: Store, observer: Observer, mqtt_port: int, soak_s: float) -> None:
    nodes = [LightNode(node) for node in network.nodes(store)]
    for node in nodes:
        await node.connect(mqtt_port)
    await observer.watch("Steady", asyncio.gather(*(node.live(60, 4) for node in nodes)))
    await observer.watch(
        "Catching up",
        asyncio.gather(*(node.live(0, 1, count=60, spread_s=RECONNECT_SPREAD_S) for node in nodes)),
    )
    await observer.watch("Soak", asyncio.gather(*(node.live(12, round(soak_s / 12)) for node in nodes)))
    print(
        f"Sent {sum(node.sent for node in nodes):,} readings; stored {health.counters(store)['readings']:,.0f}"
    )
    cycle = results.load(store, "cycle")
    print(f"Last cycle under load: {cycle and (cycle.body['total_s'], cycle.body['error'])}")


def main(count: int = 10_000, soak_minutes: int = 10) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as name, mosquitto(folder := Path(name)) as mqtt_port:
        city_store(data := folder / "data", count)
        options = "--data", data, "--port", (port := free_port()), "--broker", f"mqtt://127.0.0.1:{mqtt_port}"
        with (
            started(
                Path(sys.executable).with_name("airquilt"), "serve", *options, stderr=None
            ) as coordinator,
            Store(data) as store,
        ):
            wait_for(lambda: listens(port))
            time.sleep(3)
            observer = Observer(coordinator, data, port, tokens.issue(store, "api", now_ms=now_ms()))
            asyncio.run(
                asyncio.wait_for(run(store, observer, mqtt_port, 60 * soak_minutes), 900 + 60 * soak_minutes)
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
