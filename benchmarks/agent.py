"""The agent beside the baseline script: memory, CPU and bytes for a backlog, and writes to the card.

Usage: uv run python benchmarks/agent.py
It makes a base install in a temporary folder, and needs Mosquitto and Linux.
"""

import json
import math
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from subprocess import PIPE

import baseline
from measuring import LABELS, cpu_s, minute_values, mosquitto, peak_mib, started, typical, wait_for

from airquilt.core.processes import Child, stop_all
from airquilt.core.times import now_ms
from airquilt.services.nodes import enrolment
from airquilt.store import Store, network
from airquilt_agent.cache import Cache, Reading
from airquilt_agent.protocol.connection import Broker, Connection
from airquilt_agent.status import live_status
from airquilt_sim.boards import VirtualPort

DRAINED, WAITING, WATCHED_S = 100_000, 1_000_000, 185
HERE = Path(__file__).parent


def waiting_node(folder: Path, name: str, count: int, port: int) -> list[object]:
    """Enrol a node with a backlog, and return the arguments that run it."""
    with Store(folder / "data", create=True) as store:
        node = network.enrol(store, name, network.Site(name), since_ms=0, now_ms=0)
        (folder / f"{name}.toml").write_text(enrolment.node_file(store, node))
    (state := folder / name).mkdir()
    first_ms, values = now_ms() - 60_000 * count, enumerate(islice(minute_values(0), count))
    with closing(Cache(state, node.address, "earlier boot", math.inf)) as cache:
        while piece := list(islice(values, 50_000)):
            cache.add(
                Reading("json", LABELS, row, 60_000, 60_000 * n, first_ms + 60_000 * n, True)
                for n, row in piece
            )
            cache.commit()
    return [
        "run",
        "--config",
        folder / f"{name}.toml",
        "--state",
        state,
        "--broker",
        f"mqtt://127.0.0.1:{port}",
    ]


def drain(program: Path, folder: Path, port: int, name: str, count: int) -> tuple[float, float, float]:
    """CPU seconds with start-up, peak MiB, and MQTT bytes per reading both ways, with topics and headers."""
    arguments, sizes = waiting_node(folder, name, count, port), []
    tap = Connection(
        Broker("127.0.0.1", port),
        "tap",
        "airquilt/#",
        on_message=lambda t, m: sizes.append(len(t) + len(m) + 5),
    )
    with tap, VirtualPort("json", typical) as board:
        wait_for(lambda: tap.ready)
        with started(program, *arguments, "--board", f"json:{board.path}") as agent:
            wait_for(lambda: (live_status(folder / name) or {}).get("backlog") == 0, every_s=0.5)
            return cpu_s(agent), peak_mib(agent), sum(sizes) / count


def drain_baseline(python: Path, folder: Path, port: int) -> tuple[float, float, float]:
    keys = ("temperature", "humidity", "light", "noise", "co", "no2")
    messages = [
        json.dumps(
            {"node": "a", "time": 1_800_000_000 + 60 * n, **dict(zip(keys, row, strict=True))},
            separators=(",", ":"),
        )
        for n, row in enumerate(islice(minute_values(0), DRAINED))
    ]
    with closing(baseline.open_database(str(folder / "outbox.db"))) as database, database:
        database.execute("BEGIN")
        database.executemany("INSERT INTO outbox (message) VALUES (?)", zip(messages))
    with started(
        python, HERE / "baseline.py", "send", folder / "outbox.db", port, DRAINED, stdin=PIPE, stdout=PIPE
    ) as peer:
        peer.stdout.readline()
        return cpu_s(peer), peak_mib(peer), sum(map(len, messages)) / DRAINED + len(baseline.TOPIC) + 11


def commits_per_minute(program: Path, folder: Path, port: int) -> float:
    """At the default interval, with two boards that speak every second, and receipts coming back."""
    arguments = waiting_node(folder, "live", 0, port)
    with (
        VirtualPort("json", typical) as one,
        VirtualPort("json", typical) as other,
        started(program, *arguments, "--board", f"json:{one.path}", "--board", f"json:{other.path}"),
        closing(sqlite3.connect(folder / "live/cache.db")) as card,
    ):
        wait_for(
            lambda: (
                (status := live_status(folder / "live"))
                and status["connected"]
                and status["boards"][0]["samples"]
            )
        )
        versions, end_s = set(), time.monotonic() + WATCHED_S
        while time.monotonic() < end_s:
            versions.add(card.execute("PRAGMA data_version").fetchone())
            time.sleep(0.005)
    return 60 * (len(versions) - 1) / WATCHED_S


def main() -> None:
    with tempfile.TemporaryDirectory() as name, mosquitto(folder := Path(name)) as port:
        subprocess.run(["uv", "-q", "venv", "--python", sys.executable, folder / "base"], check=True)
        subprocess.run(
            ["uv", "-q", "pip", "install", "--compile-bytecode", "--python", folder / "base", HERE.parent],
            check=True,
        )
        program = folder / "base/bin/airquilt-agent"
        Store(folder / "data", create=True).close()
        ingest = Child(
            "airquilt.runtime.ingest:run_ingest",
            folder / "data",
            Broker("127.0.0.1", port),
            False,
            log_level=40,
        )
        try:
            ours, theirs = (
                drain(program, folder, port, "some", DRAINED),
                drain_baseline(folder / "base/bin/python", folder, port),
            )
            print(
                f"CPU s to drain {DRAINED:,}: {ours[0]:.2f}, baseline {theirs[0]:.2f}, ratio {ours[0] / theirs[0]:.2f}"
            )
            print(
                f"MQTT bytes per reading: {ours[2]:.1f}, baseline {theirs[2]:.1f}, ratio {ours[2] / theirs[2]:.2f}"
            )
            peak = drain(program, folder, port, "many", WAITING)[1]
            print(
                f"Peak memory, draining {WAITING:,}: {peak:.1f} MiB, baseline {theirs[1]:.1f} MiB", flush=True
            )
            if "--quick" not in sys.argv:
                print(f"Commits a minute, for 120 samples: {commits_per_minute(program, folder, port):.2f}")
        finally:
            stop_all([ingest])


if __name__ == "__main__":
    main()
