"""What the benchmarks of delivery and scale share: realistic readings, a broker, and CPU clocks."""

import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.formats.readings import Chunk
from airquilt.services.land_use import save_land_use
from airquilt.services.nodes.enrolment import enrol_all
from airquilt.store import Store
from airquilt.store.compaction import compact
from airquilt.store.imports import as_site_list, import_readings
from airquilt.store.network import Node
from airquilt_agent.cache import Reading
from airquilt_agent.outbox import to_blocks, to_runs
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.messages import Batch, Routine, encode
from airquilt_agent.protocol.quantities import Label, parse_label
from airquilt_agent.protocol.signing import seal
from airquilt_sim.city import City

LABELS = ("temperature (°C)", "humidity (%)", "light (lx)", "noise (dBA)", "co (ppm)", "no2 (ppb)")
# Level, slow wander, minute-to-minute noise, and the decimals that the agent keeps.
CHARACTER = (
    (15, 0.03, 0.05, 3),
    (60, 0.1, 0.3, 3),
    (9000, 60, 80, 3),
    (58, 0.1, 2, 3),
    (0.4, 0.003, 0.02, 5),
    (22, 0.2, 2, 3),
)


def minute_values(seed: int) -> Iterator[tuple[float, ...]]:
    """Six quantities, as minute means at the agent's full resolution."""
    chance, drifts = random.Random(seed), [0.0] * len(CHARACTER)
    while True:
        drifts = [
            0.999 * drift + chance.gauss(0, wander)
            for drift, (_, wander, _, _) in zip(drifts, CHARACTER, strict=True)
        ]
        yield tuple(
            round(abs(level + drift + chance.gauss(0, noise)), decimals)
            for drift, (level, _, noise, decimals) in zip(drifts, CHARACTER, strict=True)
        )


def typical() -> dict[Label, float]:
    return dict(zip(map(parse_label, LABELS), next(minute_values(0)), strict=True))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(check: Callable[[], object], seconds: float = 900, every_s: float = 0.1) -> None:
    deadline_s = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(every_s)


@contextmanager
def started(*command: object, **options: object) -> Iterator[psutil.Popen]:
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with psutil.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


@contextmanager
def mosquitto(folder: Path) -> Iterator[int]:
    """On loopback, with room for any backlog. Gives its port."""
    port, config = free_port(), folder / "mosquitto.conf"
    settings = ("allow_anonymous true", "max_queued_messages 0", "set_tcp_nodelay true", "log_type error")
    config.write_text("\n".join((f"listener {port} 127.0.0.1", *settings, "")))
    with started(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", config):
        wait_for(lambda: listens(port))
        yield port


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def cpu_of(work: Callable[..., object], *arguments: object, **options: object) -> float:
    """The CPU seconds that a call takes in this process."""
    began_s = time.process_time()
    work(*arguments, **options)
    return time.process_time() - began_s


def cpu_of_command(*arguments: object) -> float:
    """The CPU seconds that `airquilt` takes, with all the processes that it starts."""
    began_s, program = sum(os.times()[2:4]), Path(sys.executable).with_name("airquilt")
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
    return sum(os.times()[2:4]) - began_s


def peak_mib(process: psutil.Process) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


def sealed_batch(
    node: Node,
    stream: str,
    first: int,
    rows: Sequence[tuple[float, ...]],
    start_ms: int,
    *,
    receipt: bool = True,
) -> tuple[str, bytes]:
    """Minute readings from `start_ms`, as an agent would send them. A batch's nonce is its first number."""
    readings = [
        (first + n, Reading("json", LABELS, row, 60_000, 0, start_ms + 60_000 * n, True))
        for n, row in enumerate(rows)
    ]
    span = stream, first, first + len(rows)
    message = (
        Batch(str(first), *span, to_blocks(readings, []))
        if receipt
        else Routine(*span, to_runs(readings, []))
    )
    topic = topics.up(node.address, message.kind)
    return topic, seal(node.key, topic, encode(message))


def city_store(folder: Path, nodes: int, *, days: int = 30, seed: int = 7) -> None:
    """A simulated city's nodes, with six quantities for `days` up to the running hour."""
    city, end_ms = City(seed), now_ms() // HOUR_MS * HOUR_MS
    sites = city.sites(nodes)
    rows = [row for row, label in enumerate(city.labels) if not label.quantity.startswith("pm")]
    start_ms = end_ms + HOUR_MS * np.arange(-24 * days, 0)

    def chunks() -> Iterator[Chunk]:
        for first in range(0, nodes, 500):
            some = sites.select(slice(first, first + 500))
            values = city.history(some, end_ms / 1000, 24 * days).values[:, rows].round(2)
            for column, name in enumerate(some.ids):
                yield Chunk(
                    name,
                    tuple(city.labels[row] for row in rows),
                    start_ms,
                    np.full(24 * days, HOUR_MS),
                    values[..., column],
                )

    with Store(folder, create=True) as store:
        enrol_all(store, as_site_list(sites), since_ms=0, now_ms=now_ms())
        save_land_use(store, city.land_use)
        import_readings(store, "the simulated past", chunks(), now_ms=now_ms())
        compact(store)
