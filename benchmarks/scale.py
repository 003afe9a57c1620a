"""Times each feature through each interface, on simulated cities of 10, 1,000 and 10,000 nodes.

Usage: uv run python benchmarks/scale.py [NODES...]

Each city has six quantities for 30 days. Growth is the power of the node count that time follows between
the last two sizes, so 1 is linear. Memory is the summed peaks of a command's processes; the server's for HTTP
and MQTT; and for Python, the most that the benchmark's process has held so far.
"""

import os

from airquilt.store.results import CycleReport

os.environ.setdefault("OMP_NUM_THREADS", "1")

import math
import resource
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import psutil
from measuring import (
    city_store,
    free_port,
    listens,
    minute_values,
    mosquitto,
    peak_mib,
    sealed_batch,
    started,
    typical,
    wait_for,
)

import airquilt
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, iso, now_ms
from airquilt.quality.examination import first_day
from airquilt.quality.query import query
from airquilt.services.cycle import is_due
from airquilt.services.maps.estimation import grid_for
from airquilt.store import Store, health, hours, network, results, tokens
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker, Connection
from airquilt_agent.status import live_status
from airquilt_sim.boards import VirtualPort

PROGRAMS = Path(sys.executable).parent
Measure = tuple[str, str, float, float]  # Interface, feature, seconds, MiB.

CYCLE = """
import sys, pathlib
from airquilt.services.cycle import cycle_if_due
from airquilt.core.executors import task_runner
from airquilt.store import Store
from airquilt.store.network import nodes
with Store(pathlib.Path(sys.argv[1])) as store:
    with task_runner(len(nodes(store))) as map_tasks:
        cycle_if_due(store, map_tasks=map_tasks)
"""


def timed_command(*command: object, output: Path | str = os.devnull) -> tuple[float, float]:
    with Path(output).open("w") as file:
        began_s = time.perf_counter()
        with psutil.Popen(list(map(str, command)), stdout=file, stderr=subprocess.PIPE) as process:
            peak = 0.0
            while process.poll() is None:
                try:
                    peak = max(peak, sum(map(peak_mib, (process, *process.children()))))
                except (StopIteration, OSError, psutil.Error):  # It has just ended.
                    time.sleep(0.001)
                time.sleep(min(0.005 + (time.perf_counter() - began_s) / 200, 0.5))
            seconds = time.perf_counter() - began_s
            assert process.returncode == 0, process.stderr.read()
    return seconds, peak


def command_line(data: Path, site: str, broker: str) -> Iterator[Measure]:
    yield "cycle", "first, with trends and skill", *timed_command(sys.executable, "-c", CYCLE, data)
    yield "command", "--help", *timed_command(PROGRAMS / "airquilt", "--help")
    node_file, state = data.with_name("node.toml"), data.with_name("state")
    yesterday, day_file = f"--from {iso(now_ms() - DAY_MS)}", data.with_name("day.csv")
    for feature in ("node list", "alerts", "faults", "map", "place", "outliers", "forecast", "export map"):
        yield "command", feature, *timed_command(PROGRAMS / "airquilt", *feature.split(), "--data", data)
    for feature, arguments, output in (
        ("evaluate", "evaluate --quantity no2", os.devnull),
        ("export hourly, a day", f"export hourly {yesterday} --as-is", os.devnull),
        ("export readings, a site", f"export readings --site {site} --as-is", os.devnull),
        ("export readings, a day", f"export readings {yesterday} --as-is", day_file),
        ("node add", "node add new --lat 42 --lon -15", node_file),
        ("backup", f"backup {data.with_name('backup')}", os.devnull),
    ):
        yield (
            "command",
            feature,
            *timed_command(PROGRAMS / "airquilt", *arguments.split(), "--data", data, output=output),
        )
    agent = PROGRAMS / "airquilt-agent"
    with (
        VirtualPort("json", typical) as board,
        started(
            agent,
            "run",
            "--config",
            node_file,
            "--state",
            state,
            "--board",
            f"json:{board.path}",
            "--broker",
            broker,
        ),
    ):
        wait_for(lambda: live_status(state))
        yield "command", "airquilt-agent status", *timed_command(agent, "status", "--state", state)
    yield (
        "command",
        "import, a day",
        *timed_command(PROGRAMS / "airquilt", "import", day_file, "--data", data.with_name("new")),
    )


def timed(work: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    work()
    return time.perf_counter() - began_s


def python(store: Store) -> Iterator[Measure]:
    last = hours.last_hour(store, before_ms=now_ms())

    def load() -> airquilt.Cube:
        return query(store, Period.of_hours(24 * first_day(last), last)).clean

    cube = load()
    cells = grid_for(cube).cells()
    for feature, work in {
        "loading the cube": load,
        "infer, a day of maps": lambda: airquilt.infer(cube, "no2", cells, since=cube.times[-24]),
        "place, 20 picks": lambda: airquilt.place(cube, "no2", cells, 20),
        "detect": lambda: airquilt.detect(cube),
        "unusual_hours": lambda: airquilt.unusual_hours(cube),
        "forecast, one quantity": lambda: airquilt.forecast(cube, "no2", range(1, 25)),
        "sub_index": lambda: airquilt.sub_index(cube.series("no2"), "no2", unit="ug/m3", averaging="1h"),
    }.items():
        yield "Python", feature, timed(work), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def served(store: Store, mqtt_port: int, site: str) -> Iterator[Measure]:
    port, token = free_port(), tokens.issue(store, "api", now_ms=now_ms())
    options = "--data", store.folder, "--port", port, "--broker", f"mqtt://127.0.0.1:{mqtt_port}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"Bearer {token}")]
    with started(PROGRAMS / "airquilt", "serve", *options) as coordinator:
        wait_for(lambda: listens(port) and not is_due(store))

        def memory(role: str) -> float:
            return next(peak_mib(child) for child in coordinator.children() if role in child.cmdline()[-1])

        nodes, answered = network.nodes(store), threading.Semaphore(0)
        messages = [sealed_batch(node, "s", 0, list(islice(minute_values(0), 1)), now_ms()) for node in nodes]
        receipts = topics.down("+", "receipt")
        with Connection(
            Broker("127.0.0.1", mqtt_port), "nodes", receipts, on_message=lambda *_: answered.release()
        ) as link:
            wait_for(lambda: link.publish(messages[0][0], b"") or health.counters(store))

            def round_trip() -> None:
                for message in messages:
                    link.publish(*message)
                assert all(answered.acquire(timeout=60) for _ in messages)

            yield "MQTT", "a reading from every node, receipted", timed(round_trip), memory("run_ingest")
        for path in (
            "nodes",
            "nodes?limit=50&sort=state",
            f"node/series?node={site}&quantity=no2",
            "alerts",
            "advice",
            "map.geojson?quantity=no2",
            "../../metrics",
        ):
            url = f"http://127.0.0.1:{port}/api/v1/{path}".replace("api/v1/../../", "")
            seconds = sorted(timed(lambda url=url: opener.open(url).read()) for _ in range(3))[1]
            yield "HTTP", path.replace(site, "NAME").removeprefix("../.."), seconds, memory("run_web")


def main(sizes: list[int]) -> None:
    table: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for size in sizes:
        with tempfile.TemporaryDirectory() as name, mosquitto(folder := Path(name)) as mqtt_port:
            city_store(data := folder / "data", size)
            with Store(data) as store:
                site = network.nodes(store)[0].name
                for interface in (
                    command_line(data, site, f"mqtt://127.0.0.1:{mqtt_port}"),
                    python(store),
                    served(store, mqtt_port, site),
                ):
                    for *feature, seconds, mib in interface:
                        print(size, *feature, f"{seconds:.2f} s {mib:.0f} MiB", file=sys.stderr)
                        table[tuple(feature)].append((seconds, mib))
                print(size, "cycle parts", results.load(store, CycleReport).seconds, file=sys.stderr)
    print(f"| Interface | Feature | {' | '.join(f'{size:,} nodes' for size in sizes)} | Growth |")
    print("|---" * (3 + len(sizes)) + "|")
    for (interface, feature), cells in table.items():
        growth = (
            f"{math.log(cells[-1][0] / cells[-2][0], sizes[-1] / sizes[-2]):.1f}" if len(sizes) > 1 else ""
        )
        print(
            f"| {interface} | {feature} | {' | '.join(f'{s:.3g} s, {mib:,.0f} MiB' for s, mib in cells)} | {growth} |"
        )


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [10, 1000, 10_000])
