"""What PostgreSQL, several ingest workers and Dask cost and gain, beside SQLite and the local pool.

Usage: uv run python benchmarks/cluster.py

Everything shares this machine's cores, so it shows how work divides and what dividing costs, not a cluster's speed.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from distributed import Client
from ingest import READINGS, ours
from measuring import city_store, cpu_s, free_port, mosquitto, started

from airquilt.core.executors import task_runner
from airquilt.services.cycle import Cycle
from airquilt.store import Store
from airquilt.store.database import remember_database
from airquilt.store.staleness import changed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres import Server

INGEST_NODES, CYCLE_NODES = 10_000, 1000


def family_cpu_s(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(process.cpu_times()[:4]) + sum(map(cpu_s, process.children()))


def ingest(folder: Path) -> None:
    print(f"{READINGS:,} readings, one a message, from {INGEST_NODES:,} nodes")
    with Server(durable=True) as server, mosquitto(folder) as port:
        for database, workers in (("SQLite", 1), ("PostgreSQL", 1), ("PostgreSQL", 2), ("PostgreSQL", 4)):
            data = folder / f"{database}-{workers}"
            if database == "PostgreSQL":
                remember_database(data, server.empty())
            with Store(data, create=True) as store:
                cost = ours(store, port, 1, INGEST_NODES, workers, lambda: family_cpu_s(server.pid))
            print(
                f"{database}, {workers} workers: stored in {cost.stored_s:.1f} s; CPU {max(cost.workers_s):.1f} s "
                f"in the busiest, {cost.compact_s:.1f} s compaction, {cost.server_s:.1f} s in PostgreSQL",
                flush=True,
            )


@contextmanager
def dask_cluster(folder: Path, workers: int) -> Iterator[str]:
    dask, address = Path(sys.executable).with_name("dask"), f"tcp://127.0.0.1:{(port := free_port())}"
    plain = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    settings = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
    with ExitStack() as stack:
        stack.enter_context(started(dask, "scheduler", "--port", port, *plain, env=settings))
        for _ in range(workers):
            stack.enter_context(
                started(dask, "worker", address, "--nthreads", 1, "--no-nanny", *plain, env=settings)
            )
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address


def cycles(folder: Path) -> None:
    city_store(folder / "city", CYCLE_NODES)
    print(f"A routine cycle at {CYCLE_NODES:,} nodes")
    with Store(folder / "city") as store, dask_cluster(folder, 2) as address:
        for name, runner in {
            "Dask, first": task_runner(CYCLE_NODES, address),
            "one process": task_runner(0),
            "the local pool": task_runner(CYCLE_NODES),
            "two Dask workers": task_runner(CYCLE_NODES, address),
        }.items():
            changed(store)
            began_s, before_s = time.monotonic(), time.process_time()
            with runner as map_tasks:
                (cycle := Cycle(store, map_tasks)).run()
            assert not cycle.report.error, cycle.report.error
            print(
                f"{name}: {time.monotonic() - began_s:.1f} s, with {time.process_time() - before_s:.1f} s of CPU "
                "in the analysis process itself",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ingest(Path(scratch))
        cycles(Path(scratch))
