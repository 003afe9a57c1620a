"""Ingest beside the baseline script: CPU for 100,000 readings, and the disk that a reading takes.

Usage: uv run python benchmarks/ingest.py
"""

import json
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from subprocess import PIPE

import baseline
import psutil
from measuring import cpu_s, minute_values, mosquitto, sealed_batch, started, wait_for
from paho.mqtt.client import CallbackAPIVersion, Client

from airquilt.enrolment import enrol_all
from airquilt.mqtt.ingest import Ingest
from airquilt.processes import Child, stop_all
from airquilt.store import Store, health
from airquilt.store.network import Node, Site
from airquilt.store.settle import settle
from airquilt.times import DAY_MS, now_ms
from airquilt_agent.protocol.connection import Broker

READINGS, NODES = 100_000, 1000
START_MS = now_ms() // DAY_MS * DAY_MS - 10 * DAY_MS


def enrolled(store: Store, count: int) -> list[Node]:
    return enrol_all(store, [Site(f"node-{n}") for n in range(count)], since_ms=0, now_ms=0)


def publish(port: int, messages: list[tuple[str, bytes]], qos: int) -> None:
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port)
    client.loop_start()
    for first in range(0, len(messages), 1000):
        [client.publish(*message, qos) for message in messages[first : first + 1000]][-1].wait_for_publish()
    client.disconnect()
    client.loop_stop()


def ours(folder: Path, port: int, per_message: int, nodes: int = NODES) -> float:
    """CPU seconds of the ingest process once it has connected, plus those of settling and rolling up."""
    with Store(folder, create=True) as store:
        senders = [(node, minute_values(node.id)) for node in enrolled(store, nodes)]
        messages = [
            sealed_batch(node, "stream", first, list(islice(values, per_message)), START_MS + 60_000 * first)
            for first in range(0, READINGS // nodes, per_message)
            for node, values in senders
        ]
        worker = Child(
            "airquilt.mqtt.worker:run_ingest", folder, Broker("127.0.0.1", port), False, log_level=40
        )
        try:
            wait_for(lambda: publish(port, [(messages[0][0], b"")], 0) or health.counters(store))
            process = psutil.Process(worker.process.pid)
            before_s = cpu_s(process)
            publish(port, messages, 0)
            wait_for(lambda: health.counters(store)["readings"] == READINGS)
            time.sleep(0.5)  # For the last receipts.
            ingest_s = cpu_s(process) - before_s
        finally:
            stop_all([worker])
        before_s = time.process_time()
        settle(store)
        return ingest_s + time.process_time() - before_s


def theirs(folder: Path, port: int) -> tuple[float, float]:
    """CPU seconds, and bytes on disk per reading."""
    rows = enumerate(islice(minute_values(0), READINGS))
    messages = [
        json.dumps(
            {
                "node": n % NODES,
                "time": START_MS // 1000 + n // NODES * 60,
                **dict(zip("abcdef", row, strict=True)),
            }
        )
        for n, row in rows
    ]
    arguments = baseline.__file__, "store", folder / "baseline.db", port, READINGS
    with started(sys.executable, *arguments, stdin=PIPE, stdout=PIPE) as peer:
        peer.stdout.readline()
        before_s = cpu_s(peer)
        publish(port, [(baseline.TOPIC, message.encode()) for message in messages], 1)
        peer.stdout.readline()
        return cpu_s(peer) - before_s, (folder / "baseline.db").stat().st_size / READINGS


def disk_bytes(folder: Path, nodes: int = 50, days: int = 4) -> float:
    """Minute readings that are settled every ten minutes, as the whole file with its free pages."""
    with Store(folder, create=True) as store:
        senders, ingest = [(node, minute_values(node.id)) for node in enrolled(store, nodes)], Ingest(store)
        ingest.refresh()
        for first in range(0, 1440 * days, 10):
            start_ms = START_MS + 60_000 * first
            ingest.handle(
                [
                    sealed_batch(node, "s", first, list(islice(values, 10)), start_ms)
                    for node, values in senders
                ]
            )
            settle(store)
    return (folder / "airquilt.db").stat().st_size / (nodes * 1440 * days)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, mosquitto(folder := Path(name)) as port:
        baseline_s, baseline_bytes = theirs(folder, port)
        print(f"Baseline: {baseline_s:.2f} CPU s for {READINGS:,} readings, {baseline_bytes:.0f} bytes each")
        for per_message, nodes in ((1, NODES), (1, 10_000), (100, NODES), (1000, 100)):
            seconds = ours(folder / f"{per_message}-{nodes}", port, per_message, nodes)
            print(
                f"{per_message} a message, {nodes} nodes: {seconds:.2f} s, ratio {seconds / baseline_s:.3f}",
                flush=True,
            )
        size = disk_bytes(folder / "disk")
        print(f"Disk, with roll-ups: {size:.1f} bytes a reading, ratio {size / baseline_bytes:.2f}")


if __name__ == "__main__":
    main()
