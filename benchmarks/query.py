"""Times a year of one quantity for 1,000 nodes, corrected and flagged, beside reading it from the rows by channel.

Usage: uv run python benchmarks/query.py [NODES [POSTGRESQL_URL]]

Each run is a new process. Its time leaves out the imports, and its memory is the whole process's peak.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import city_store

from airquilt.analysis.correction.network import Outcome
from airquilt.analysis.correction.transfer import Transfer
from airquilt.core.periods import ALWAYS
from airquilt.core.sensor_models import UNKNOWN
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.store import Store, corrections, flags, network, series
from airquilt.store.corrections import DayCorrection, Members
from airquilt.store.database import remember_database

RUNS = 5
QUERY = """
import pathlib, sys, time
import airquilt, numpy
now = numpy.datetime64("now")
with airquilt.open(sys.argv[1]) as network:
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    cube = network.hourly(now - 365 * 86_400, now, sites=sys.argv[2:] or None, quantities=["no2"])
(peak_kib,) = [line.split()[1] for line in pathlib.Path("/proc/self/status").open() if "VmHWM" in line]
print(time.perf_counter() - began_s, time.process_time() - began_cpu_s, int(peak_kib) / 1024)
"""


def report(name: str, data: Path, *sites: str) -> None:
    command = [sys.executable, "-c", QUERY, data, *sites]
    runs = [subprocess.check_output(command, cwd=Path(__file__).parent).split() for _ in range(RUNS)]
    seconds, cpu_s, mib = ([float(cell) for cell in column] for column in zip(*runs, strict=True))
    spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
    print(
        f"| {name} | {statistics.median(seconds):.2f} s ({spread}) "
        f"| {statistics.median(cpu_s):.2f} s | {statistics.median(mib):.0f} MiB |"
    )


def store_corrections(store: Store) -> None:
    """Made up, since examining the year would take minutes, and what they say does not change the time."""
    today = now_ms() // DAY_MS
    members = Members.of(np.array([deployment.id for deployment in network.deployments(store)]))
    transfer, days = Transfer(*np.outer([30, 22, 0.7, 1], np.ones(24))), range(today - 365, today + 1)
    rows = [(DayCorrection(day, "no2", UNKNOWN, Outcome.APPLIED, members, transfer), None) for day in days]
    corrections.replace(store, days, rows)


def main(nodes: str = "1000", url: str = "") -> None:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name)
        if url:
            remember_database(data, url)
        city_store(data, int(nodes), days=365)
        with Store(data) as store:  # Examining the year would take minutes, and hardly changes the time.
            flags.mark_examined(store, flags.unexamined(store), now_ms() // HOUR_MS)
        print("| Read from | Time | CPU | Memory |\n|---|---|---|---|")
        report("rows by channel", data)
        with Store(data) as store:
            series.pack(store, ALWAYS.days)
        report("packed days", data)
        with Store(data) as store:
            store_corrections(store)
            site = network.deployments(store)[0].site.name
        report("packed days, network-corrected", data)
        report("the same, one site", data, site)


if __name__ == "__main__":
    main(*sys.argv[1:])
