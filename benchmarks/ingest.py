"""Ingest beside the baseline script: CPU for 100,000 readings, and the disk that a reading takes.

Usage: uv run python benchmarks/ingest.py
"""

import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from statistics import median
from subprocess import PIPE
from typing import NamedTuple

import baseline
import psutil
from measuring import LABELS, cpu_s, minute_values, mosquitto, sealed_batch, started, wait_for
from paho.mqtt.client import CallbackAPIVersion, Client

from airquilt.core.processes import Child, stop_all
from airquilt.core.times import DAY_MS, now_ms
from airquilt.runtime.bulk_client import BulkConnection
from airquilt.services.nodes.enrolment import enrol_all
from airquilt.store import Store, arrivals, health
from airquilt.store.arrivals import Arrival
from airquilt.store.compaction import compact
from airquilt.store.network import Node, Site
from airquilt_agent.protocol.connection import Broker, Connection

READINGS, NODES, TOPIC = 100_000, 1000, "up"
# Readings in a message, nodes, and whether each message asks for a receipt.
SHAPES = ((1, NODES, False), (1, 10_000, False), (1, 10_000, True), (100, NODES, True), (1000, 100, True))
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


class Cost(NamedTuple):
    workers_s: list[float]  # The CPU of each, once it has connected.
    stored_s: float  # Wall time from the first message to the last commit.
    compact_s: float
    server_s: float

    @property
    def cpu_s(self) -> float:
        return sum(self.workers_s) + self.compact_s


def ours(
    store: Store,
    port: int,
    per_message: int,
    nodes: int,
    workers: int = 1,
    server_cpu_s: Callable[[], float] = float,
    receipts: bool = True,
) -> Cost:
    """Without `receipts`, only a node's first batch asks for one, as with agents that deliver once a minute."""
    senders = [(node, minute_values(node.id)) for node in enrolled(store, nodes)]
    messages = [
        sealed_batch(
            node,
            f"{node.id:016x}",
            first,
            list(islice(values, per_message)),
            START_MS + 60_000 * first,
            receipt=receipts or not first,
        )
        for first in range(0, READINGS // nodes, per_message)
        for node, values in senders
    ]
    arguments = "airquilt.runtime.ingest:run_ingest", store.folder, Broker("127.0.0.1", port), workers > 1
    children = [Child(*arguments, log_level=40) for _ in range(workers)]
    try:
        processes = [psutil.Process(child.process.pid) for child in children]
        wait_for(lambda: all(port in [c.raddr[1] for c in p.net_connections() if c.raddr] for p in processes))
        time.sleep(1)  # To subscribe, and read the keys.
        before_s, server_s, began_s = [*map(cpu_s, processes)], server_cpu_s(), time.monotonic()
        publish(port, messages, 0)
        wait_for(lambda: health.counters(store).get("readings") == READINGS)
        stored_s = time.monotonic() - began_s
        time.sleep(0.5)  # For the last receipts.
        workers_s = [cpu_s(process) - before for process, before in zip(processes, before_s, strict=True)]
    finally:
        stop_all(children)
    return Cost(workers_s, stored_s, compaction_s(store), server_cpu_s() - server_s)


def compaction_s(store: Store, today: int | None = None) -> float:
    before_s = time.process_time()
    compact(store, today=today)
    return time.process_time() - before_s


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


def receiving_s(kind: type[Connection], port: int) -> float:
    """The CPU that one kind of connection takes only to receive the messages. It is why ingest has its own."""
    heard, message = [], (TOPIC, bytes(260))
    with kind(Broker("127.0.0.1", port), "hearer", TOPIC, on_message=lambda *_: heard.append(None)) as hearer:
        wait_for(lambda: hearer.ready)
        sender = multiprocessing.get_context("spawn").Process(
            target=publish, args=(port, [message] * READINGS, 0)
        )
        sender.start()
        before_s = time.process_time()
        wait_for(lambda: len(heard) == READINGS)
        sender.join()
        return time.process_time() - before_s


def whole_days(folder: Path, nodes: int, days: int, every_minutes: int) -> tuple[float, float]:
    """Minute readings, each stored by itself, and compacted at intervals.

    Gives a reading's bytes in the whole file with its free pages, and the CPU seconds to compact 100,000.
    """
    values, compact_s = [*islice(minute_values(0), nodes + 1440 * days + 1)], 0.0
    with Store(folder, create=True) as store:
        ids = [node.id for node in enrolled(store, nodes)]
        for minute in range(1440 * days):
            at_ms = START_MS + 60_000 * minute
            rows = [Arrival(n, "json", LABELS, True, [(at_ms, 60_000, n, *values[minute + n])]) for n in ids]
            with store.writing():
                arrivals.add(store, rows, now_ms=at_ms)
            if (minute + 1) % every_minutes == 0:
                compact_s += compaction_s(store, today=(at_ms + 60_000) // DAY_MS)
    count = nodes * 1440 * days
    return (folder / "airquilt.db").stat().st_size / count, compact_s * READINGS / count


def main(rounds: int = 5) -> None:
    """The median of several rounds, since the baseline's many system calls vary much in cost."""
    baselines_s, costs = [], {shape: [] for shape in SHAPES}
    receiving = {Connection: [], BulkConnection: []}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as name, mosquitto(folder := Path(name)) as port:
            spent_s, baseline_bytes = theirs(folder, port)
            baselines_s.append(spent_s)
            for kind, each in receiving.items():
                each.append(receiving_s(kind, port))
            for per_message, nodes, receipts in costs:
                with Store(folder / f"{per_message}-{nodes}-{receipts}", create=True) as store:
                    costs[per_message, nodes, receipts].append(
                        ours(store, port, per_message, nodes, receipts=receipts)
                    )
    baseline_s = median(baselines_s)
    print(f"Baseline: {baseline_s:.2f} CPU s ({min(baselines_s):.2f} to {max(baselines_s):.2f})")
    print(
        "Receiving alone, with stock paho and in bulk:", *(f"{median(s):.2f} s" for s in receiving.values())
    )
    for (per_message, nodes, receipts), each in costs.items():
        ratios = [cost.cpu_s / spent_s for cost, spent_s in zip(each, baselines_s, strict=True)]
        total_s, compact_s = median(cost.cpu_s for cost in each), median(cost.compact_s for cost in each)
        print(
            f"{per_message} a message, {nodes} nodes{', receipted' * receipts}: {total_s:.2f} s, of which compaction "
            f"{compact_s:.2f} s; ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )
    with tempfile.TemporaryDirectory() as name:
        size, _ = whole_days(Path(name, "days"), nodes=100, days=4, every_minutes=6)
        print(f"Disk, with roll-ups: {size:.1f} bytes a reading, against {baseline_bytes:.0f}", flush=True)
        _, compact_s = whole_days(Path(name, "day"), nodes=10_000, days=1, every_minutes=60)
        print(
            f"Compacting 10000 nodes each hour, over a whole day: {compact_s:.2f} s for {READINGS:,} readings"
        )


if __name__ == "__main__":
    main()
