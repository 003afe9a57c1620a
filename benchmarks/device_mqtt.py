"""The listener for devices under QoS 1 messages, beside Mosquitto with a collector that commits each one.

Usage: uv run python benchmarks/device_mqtt.py [RUNS] [DEVICES]

Each simulated Tasmota keeps a connection open, and publishes its next message once the last is acknowledged.
"""

import asyncio
import json
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
from measuring import cpu_s, free_port, listens, mosquitto, peak_mib, started, wait_for

from airquilt.core.processes import LOOPBACK, Child, stop_all
from airquilt.core.times import now_ms
from airquilt.intake.broker.mosquitto import allow_many_connections
from airquilt.services.devices.enrolling import enrol
from airquilt.services.devices.requests import NewNode
from airquilt.services.devices.setup import Setup, setup
from airquilt.store import Store, health
from airquilt_sim.devices.messages import FIRMWARE, Air

MESSAGES_EACH = 5
START = datetime.now(UTC) - timedelta(minutes=30)


def collector(port: int, path: str) -> None:
    from paho.mqtt.subscribe import callback

    db = sqlite3.connect(path)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")

    def take(_client, _data, message) -> None:
        chips = {name: own for name, own in json.loads(message.payload).items() if isinstance(own, dict)}
        rows = [(message.topic, chip, *pair) for chip, own in chips.items() for pair in own.items()]
        with db:
            db.executemany("INSERT INTO r VALUES (?, ?, ?, ?)", rows)

    db.execute("CREATE TABLE r (topic, chip, name, value)")
    callback(take, "tele/#", qos=1, hostname=LOOPBACK, port=port)


def packet(header: int, *parts: str | bytes) -> bytes:
    body = b"".join(
        part if isinstance(part, bytes) else len(part).to_bytes(2) + part.encode() for part in parts
    )
    high, low = divmod(len(body), 128)
    return bytes([header, low | 128, high] if high else [header, low]) + body


async def publish(port: int, device: Setup, run: int) -> None:
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    with closing(writer):
        writer.write(
            packet(0x10, "MQTT", b"\x04\xc2\x00\x3c", *map(device.get, ("name", "username", "password")))
        )
        assert await reader.readexactly(4) == b"\x20\x02\x00\x00"
        for number in range(run * MESSAGES_EACH, (run + 1) * MESSAGES_EACH):
            (sent,) = FIRMWARE["tasmota"][0](
                Air(START + timedelta(seconds=number), number, "", 10, 25, 8, 70)
            )
            writer.write(packet(0x32, device["topic"], b"\x00\x01", sent.body))
            assert await reader.readexactly(4) == b"\x40\x02\x00\x01"


def timed(
    port: int, devices: list[Setup], run: int, servers: list[psutil.Process], stored: Callable[[], int]
) -> tuple[float, float]:
    """Messages stored a second, and the servers' CPU milliseconds for each."""

    async def flood() -> None:
        await asyncio.gather(*(publish(port, device, run) for device in devices))

    count, began_s, before_s = MESSAGES_EACH * len(devices), time.monotonic(), sum(map(cpu_s, servers))
    asyncio.run(flood())
    wait_for(lambda: stored() == (run + 1) * count)
    return count / (time.monotonic() - began_s), 1000 * (sum(map(cpu_s, servers)) - before_s) / count


def main(runs: int = 5, count: int = 1000) -> None:
    allow_many_connections()
    with tempfile.TemporaryDirectory() as name, Store(folder := Path(name), create=True) as store:
        with store.writing():
            for at in range(count):
                asked = NewNode(
                    name=f"d{at}", kind="tasmota", lat=50, lon=20, since="2025-01-01", confirm=True
                )
                enrol(store, asked, now_ms=now_ms())
        devices = [setup(store, f"d{at}") for at in range(count)]
        child = Child("airquilt.intake.broker.listener:run_listener", folder, LOOPBACK, port := free_port())
        with (
            mosquitto(folder) as peer_port,
            started(sys.executable, __file__, "peer", peer_port, folder / "peer.db") as peer,
            closing(sqlite3.connect(folder / "peer.db")) as db,
        ):
            wait_for(lambda: listens(port) and peer.net_connections())
            time.sleep(1)  # For its subscription.
            broker = next(each for each in psutil.Process().children() if each.name() == "mosquitto")
            sides = {
                "airquilt": (
                    port,
                    [psutil.Process(child.process.pid)],
                    lambda: health.counters(store)["messages"],
                ),
                "Mosquitto and a collector": (
                    peer_port,
                    [broker, peer],
                    lambda: db.execute("SELECT count(*) FROM r WHERE name = 'PM10'").fetchone()[0],
                ),
            }
            rounds = [[timed(at, devices, run, *rest) for at, *rest in sides.values()] for run in range(runs)]
        print(f"The listener's peak memory: {peak_mib(sides['airquilt'][1][0]):.0f} MiB")
        stop_all([child])
    for who, (low, typical, high) in zip(
        sides, np.quantile(rounds, [0, 0.5, 1], axis=0).swapaxes(0, 1), strict=True
    ):
        for at, figure in enumerate(("messages/s", "CPU ms a message")):
            print(f"{who:26} {figure:17} {typical[at]:9.2f}   ({low[at]:.2f} to {high[at]:.2f})")


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        collector(int(sys.argv[2]), sys.argv[3])
    else:
        main(*map(int, sys.argv[1:]))
