"""Times a year of one quantity for 1,000 nodes, corrected and flagged.

Usage: uv run python benchmarks/query.py [NODES [POSTGRESQL_URL]]

About 2% of the hours are flagged. A PurpleAir's PM2.5 also needs its humidity, and may come from two lasers.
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
from airquilt.formats.chunks import Chunk
from airquilt.store import Store, channels, corrections, flags, hours, network, series
from airquilt.store.compaction import compact
from airquilt.store.corrections import DayCorrection, Members
from airquilt.store.database import remember_database
from airquilt.store.imports import import_readings
from airquilt_agent.protocol.quantities import Label

RUNS = 5
QUERY = """
import pathlib, sys, time
import airquilt, numpy
now = numpy.datetime64("now")
with airquilt.open(sys.argv[1]) as network:
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    cube = network.hourly(now - 365 * 86_400, now, sites=sys.argv[3:] or None, quantities=sys.argv[2])
(peak_kib,) = [line.split()[1] for line in pathlib.Path("/proc/self/status").open() if "VmHWM" in line]
print(time.perf_counter() - began_s, time.process_time() - began_cpu_s, int(peak_kib) / 1024)
"""


def report(name: str, data: Path, quantity: str, *sites: str) -> None:
    command = [sys.executable, "-c", QUERY, data, quantity, *sites]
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


def store_flags(store: Store) -> None:
    """Also made up. Of each quantity's hours, 1.5% are in whole faulty days and 0.5% in spells of two hours."""
    chance, days = np.random.default_rng(0), range(now_ms() // DAY_MS - 365, now_ms() // DAY_MS + 1)
    of_node, quantities, found = channels.of_nodes(store), sorted(hours.quantities_between(store, days)), []
    for deployment in network.deployments(store):
        for quantity in quantities:
            channel = of_node[deployment.node_id][-1 if quantity == "pm25" else 0].id
            for day in np.compress(chance.random(len(days)) < 0.075, days).tolist():
                at = chance.integers(23)
                kinds = (
                    ["stuck"] * 24 if chance.random() < 0.2 else [""] * at + ["spike"] * 2 + [""] * (22 - at)
                )
                found.append(flags.DayFlags(day, deployment.id, channel, quantity, kinds))
    flags.replace(store, days[0], days[-1], found)
    flags.mark_examined(store, flags.unexamined(store), now_ms() // HOUR_MS)


def add_laser(store: Store, channel: str) -> None:
    """Give each node a year of PM2.5 from one of a PurpleAir's two lasers."""
    chance = np.random.default_rng(list(channel.encode()))
    start_ms = (now_ms() // HOUR_MS + np.arange(-24 * 365, 0)) * HOUR_MS
    air = 20 + 15 * np.sin(start_ms / DAY_MS)[:, None]
    labels, period_ms = (Label("pm25", "ug/m3"),), np.full(len(start_ms), HOUR_MS)
    chunks = (
        Chunk(node.name, labels, start_ms, period_ms, chance.normal(air, 0.5).round(1), channel)
        for node in network.nodes(store)
    )
    import_readings(store, channel, chunks, now_ms=now_ms())
    compact(store)
    series.pack(store, ALWAYS.days)
    store_flags(store)


def main(nodes: str = "1000", url: str = "") -> None:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name)
        if url:
            remember_database(data, url)
        city_store(data, int(nodes), days=365)
        print("| Read | Time | CPU | Memory |\n|---|---|---|---|")
        with Store(data) as store:
            add_laser(store, "atm a")
            store_corrections(store)
            report("NO2, network-corrected", data, "no2")
            report("the same, one site", data, "no2", network.deployments(store)[0].site.name)
            report("PurpleAir PM2.5, one laser", data, "pm25")
            add_laser(store, "atm b")
            report("PurpleAir PM2.5, two lasers", data, "pm25")


if __name__ == "__main__":
    main(*sys.argv[1:])
