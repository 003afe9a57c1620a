"""Times each feature through each interface, on simulated cities of several sizes, and prints a Markdown table.

Usage: uv run python benchmarks/scale.py [NODES...] [--seed N] [--beside CHECKOUT] [--patience S] [--only TEXT]

Each city has six quantities for 30 days. Time is the CPU's, of a process and all that it starts, and memory is the
peak of the largest of them. Growth is the power of the node count that time follows between the last two sizes, so
1 is linear. `--beside` adds our time as a share of another checkout's, for the features that it has too, up to
1,000 nodes. A feature is skipped if the two smaller sizes foretell over `--patience` seconds.
Results go out of date when the hour turns, so start early enough in the hour.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import base64
import json
import math
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import shapely
from measuring import (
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
from airquilt.core.times import now_ms
from airquilt.services.maps.estimation import grid_for
from airquilt.store import Store, health, network
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker, Connection
from airquilt_agent.status import live_status
from airquilt_sim.boards import VirtualPort
from airquilt_sim.city import City

OURS, AIRQUILT = Path(__file__).resolve().parents[1], Path(sys.executable).with_name("airquilt")
BESIDE_UP_TO = 1000  # Nodes. `cycle.py` compares the cycles of larger networks.
FIRST_CYCLE = "first, with trends, skill and the public site"
CYCLE = """
try:
    from airquilt.core.executors import task_runner
    from airquilt.services.cycle import cycle_if_due
except ModuleNotFoundError:  # Release 0.2.
    import airquilt.cycle.executors, airquilt.cycle.run
    task_runner, cycle_if_due = airquilt.cycle.executors.task_runner, airquilt.cycle.run.cycle_if_due
import pathlib, airquilt.store
with airquilt.store.Store(pathlib.Path("data")) as store, task_runner({nodes}) as map_tasks:
    cycle_if_due(store, map_tasks=map_tasks)
"""
# In the features below, {month} is the city's whole period, {day} its last day, and {site} its first site.
COMMANDS = {
    "`--help`": "--help",
    **{f"`{name}`": name for name in ("node list", "alerts", "faults", "map", "outliers", "forecast")},
    **{f"`{name}`": name for name in ("warnings", "trends", "corrections", "place", "export map")},
    "`map --method idw`": "map --method idw",
    "`place --goal exposure`": "place --goal exposure",
    "`place --goal limit`": "place --goal limit --quantity no2 --limit 20",
    "`place --goal districts`": "place --goal districts",
    "`evaluate`, one quantity": "evaluate --quantity no2",
    "`stats`": "stats {month}",
    "`area rank`": "area rank {month}",
    "`report`": "report {month}",
    "`map`, a month's mean": "map {month} --quantity no2",
    "`change`": "change --date {middle} --site {site}",
    "`cycles`": "cycles",
    "`outliers --patterns`, a month": "outliers --patterns {month}",
    "`fill`, a site": "fill --site {site}",
    "`export hourly`, a day": "export hourly {day} --as-is",
    "`export hourly`, a day as xlsx": "export hourly {day} --as-is -o day.xlsx",
    "`export hourly`, a day as Parquet": "export hourly {day} --as-is -o day.parquet",
    "`export hourly`, a day as NetCDF": "export hourly {day} --as-is -o day.nc",
    "`export map` as GeoTIFF": "export map --quantity no2 --as-is -o map.tif",
    "`export readings`, a site": "export readings --site {site} --as-is",
    "`export readings`, a day": "export readings {day} --as-is",
    "`import`, that day": "import output --data imported",
    "`backup`": "backup copy",
}
CALLS = {
    "`open(DIR).hourly()`": "airquilt.open('data').hourly()",
    "`infer`, a day of maps": "airquilt.infer(cube, 'no2', cells, since=cube.times[-24])",
    "`place`, 20 picks": "airquilt.place(cube, 'no2', cells, 20)",
    "`detect`": "airquilt.detect(cube)",
    "`unusual_hours`": "airquilt.unusual_hours(cube)",
    "`forecast`, one quantity": "airquilt.forecast(cube, 'no2', range(1, 25))",
    "`correct`": "airquilt.correct(flawed)",
    "`fill`, one quantity": "airquilt.fill(flawed, 'no2')",
    "`sub_index`": "airquilt.sub_index(cube.series('no2'), 'no2', unit='ug/m3', averaging='1h')",
}
TIMED_CALL = """
import airquilt, pickle, pathlib, time
{name} = pickle.loads(pathlib.Path("../{name}").read_bytes())
cells, _ = pickle.loads(pathlib.Path("../cells").read_bytes()), airquilt.{function}
began_s = time.process_time()
{call}
print(time.process_time() - began_s)
"""
# Linux counts a parent's memory in its child's peak, so a small process stands between.
MEASURED = """
import os, resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=open("printed", "w")).returncode
os.replace("printed", "output")
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(code)
"""
ROUTES = (
    *("nodes", "nodes?limit=50&sort=state", "node/series?node={site}&quantity=no2", "alerts", "advice"),
    *("faults", "patterns", "map", "map.geojson?quantity=no2", "map?time={middle}", "forecasts"),
    *("statistics?{period}", "map/period?{period}&quantity=no2", "history", "filled?site={site}"),
    *("history/change?date={middle}&site={site}", "/metrics", "/public", "/public/week.json"),
)


class Cost(NamedTuple):
    seconds: float
    mib: float


class Failed(Exception):
    """The checkout refused a feature, or does not have it."""


Feature = tuple[str, str, Callable[[], Cost]]  # Its interface, its name, and what times it.


class Checkout:
    """Runs one checkout's code, in a folder of its own."""

    def __init__(self, root: Path, folder: Path, words: dict[str, str]) -> None:
        paths = os.pathsep.join(
            str(root / part) for part in ("agent", "coordinator", "simulators", "benchmarks")
        )
        self.root, self.folder, self.words = root, folder, words
        self.options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": paths, "AIRQUILT_DATA": "data"}}
        folder.mkdir()

    def run(self, *command: object) -> Cost:
        """What it printed is then in the file `output`."""
        done = subprocess.run(
            [sys.executable, "-Sc", MEASURED, *command], capture_output=True, **self.options
        )
        if done.returncode:
            raise Failed(done.stderr.decode()[-300:])
        return Cost(*map(float, done.stdout.split()))

    def command(self, line: str) -> Cost:
        return self.run(AIRQUILT, *line.format(**self.words).split())

    def printed(self, line: str) -> str:
        self.command(line)
        return (self.folder / "output").read_text().strip()

    def call(self, call: str) -> Cost:
        name = "flawed" if "flawed" in call else "cube" if "cube" in call else "cells"
        function = call.removeprefix("airquilt.").partition("(")[0]
        cost = self.run(sys.executable, "-c", TIMED_CALL.format(name=name, function=function, call=call))
        return cost._replace(seconds=float((self.folder / "output").read_text()))


def prepare(checkout: Checkout, nodes: int, seed: int) -> None:
    """A city with a gap at one site, districts, a device and the public site, as far as the checkout has them."""
    make = f"import measuring, pathlib; measuring.city_store(pathlib.Path('data'), {nodes}, seed={seed})"
    checkout.run(sys.executable, "-c", make)
    checkout.command("exclude {site} --from {gap} --to {middle}")
    checkout.words["token"] = checkout.printed("token")
    with suppress(Failed):
        checkout.command("area add ../districts.geojson")
        checkout.command("config public_view true")
        checkout.words["device"] = checkout.printed("node add device --kind json --format json")


def write_cubes(folder: Path) -> None:
    """For Python: the store's cube, its map's cells, and a cube with references, uncalibrated sensors and gaps."""
    cube, random = airquilt.open(folder / "checkout" / "data").hourly(), np.random.default_rng(0)
    flawed = cube.select(sites=np.arange(len(cube.sites)))
    flawed.sites.reference[:3] = True
    flawed.values[..., 3:] *= random.uniform(1.2, 1.5, len(cube.sites) - 3)
    for site, start in enumerate(random.integers(0, 660, len(cube.sites))):
        flawed.values[start : start + random.integers(1, 60), :, site] = np.nan
    for name, value in {"cube": cube, "flawed": flawed, "cells": grid_for(cube).cells()}.items():
        (folder / name).write_bytes(pickle.dumps(value))


def write_districts(folder: Path, city: City) -> None:
    lon, lat = (np.linspace(*city.area.bounds[axis::2], 4) for axis in (0, 1))
    districts = [
        {
            "type": "Feature",
            "properties": {"name": f"District {3 * x + y}", "population": 1000 * (1 + 3 * x + y)},
            "geometry": shapely.box(lon[x], lat[y], lon[x + 1], lat[y + 1]).__geo_interface__,
        }
        for x, y in np.ndindex(3, 3)
    ]
    (folder / "districts.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": districts})
    )


def cost_to(server: psutil.Process, work: Callable[[], object]) -> Cost:
    """A process that the server starts meanwhile, and keeps for a later job, is not counted: nobody waits for it."""
    family = server, *server.children(recursive=True)

    def used_s() -> float:
        total = 0.0
        for process in family:
            with suppress(psutil.Error):  # Its parent has its time by now.
                total += sum(process.cpu_times()[:4])
        return total

    def is_idle() -> bool:
        earlier_s = used_s()
        time.sleep(0.2)
        return used_s() - earlier_s < 0.015

    with suppress(TimeoutError):
        wait_for(is_idle, 10, every_s=0)
    before_s = used_s()
    work()
    return Cost(used_s() - before_s, peak_mib(server))


def fetch(url: str, login: str, body: bytes | None = None) -> None:
    request = urllib.request.Request(url, body, {"Authorization": login, "Content-Type": "application/json"})
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    except urllib.error.HTTPError as error:
        raise Failed(error.read()[:300]) from None


def post_as_device(host: str, device: dict[str, str]) -> None:
    login = base64.b64encode(f"{device['username']}:{device['password']}".encode()).decode()
    for second in range(100):
        body = json.dumps({"time": int(time.time()) - 100 + second, "pm25": 10 + second % 7})
        fetch(host + urllib.parse.urlsplit(device["url"]).path, f"Basic {login}", body.encode())


def publish_as_agents(data: Path, mqtt_port: int, ingest: psutil.Process) -> Cost:
    answered, row = threading.Semaphore(0), list(islice(minute_values(0), 1))
    broker, receipts = Broker("127.0.0.1", mqtt_port), topics.down("+", "receipt")
    with (
        Store(data) as store,
        Connection(broker, "nodes", receipts, on_message=lambda *_: answered.release()) as link,
    ):
        nodes = [node for node in network.nodes(store) if node.name != "device"]
        messages = [sealed_batch(node, "s", 0, row, now_ms()) for node in nodes]
        wait_for(lambda: link.publish(messages[0][0], b"") or health.refusals(store), 60)

        def round_trip() -> None:
            for message in messages:
                link.publish(*message)
            assert all(answered.acquire(timeout=60) for _ in messages)

        return cost_to(ingest, round_trip)


def agent_status(checkout: Checkout, mqtt_port: int) -> Cost:
    (checkout.folder / "node.toml").write_text(checkout.printed("node add running"))
    agent, state = AIRQUILT.with_name("airquilt-agent"), checkout.folder / "state"
    with VirtualPort("json", typical) as board:
        options = (
            "--state",
            state,
            "--board",
            f"json:{board.path}",
            "--broker",
            f"mqtt://127.0.0.1:{mqtt_port}",
        )
        with started(agent, "run", "--config", "node.toml", *options, **checkout.options):
            wait_for(lambda: live_status(state), 60)
            return checkout.run(agent, "status", "--state", state)


def features(checkout: Checkout, nodes: int) -> Iterator[Feature]:
    yield "cycle", FIRST_CYCLE, partial(checkout.run, sys.executable, "-c", CYCLE.format(nodes=nodes))
    yield from (("command", name, partial(checkout.command, line)) for name, line in COMMANDS.items())
    if checkout.root == OURS:
        write_cubes(checkout.folder.parent)
    yield from (("Python", name, partial(checkout.call, call)) for name, call in CALLS.items())
    port, words = free_port(), checkout.words
    host, login = f"http://127.0.0.1:{port}", f"Bearer {words['token']}"
    with mosquitto(checkout.folder) as mqtt_port:
        serve = AIRQUILT, "serve", "--port", port, "--broker", f"mqtt://127.0.0.1:{mqtt_port}"
        with started(*serve, **checkout.options) as coordinator:
            wait_for(lambda: listens(port), 120)
            fetch(f"{host}/api/v1/status", login)
            web, ingest = (
                next(child for child in coordinator.children() if role in child.cmdline()[-1])
                for role in ("run_web", "run_ingest")
            )
            for route in ROUTES:
                url = host + (route if route.startswith("/") else f"/api/v1/{route}").format(**words)
                name = route.format(site="NAME", middle="DAY", period="from=DAY&to=DAY")
                yield "HTTP", f"`{name}`", partial(cost_to, web, partial(fetch, url, login))
            if checkout.root == OURS:
                posts = partial(post_as_device, host, json.loads(words["device"]))
                yield "HTTP", "100 posts of a device", partial(cost_to, web, posts)
                publish = partial(publish_as_agents, checkout.folder / "data", mqtt_port, ingest)
                yield "MQTT", "a reading from every node, receipted", publish
        yield "command", "`node add`", partial(checkout.command, "node add new")
        yield "command", "`airquilt-agent status`", partial(agent_status, checkout, mqtt_port)


def time_city(
    nodes: int, seed: int, roots: list[Path], wanted: Callable[[str, str], bool]
) -> Iterator[tuple]:
    """Give (checkout, interface, feature, cost) for the features that are wanted and work."""
    city = City(seed)
    start, gap, middle, day, end = (f"{datetime.now(UTC) - timedelta(n):%F}" for n in (29, 17, 15, 1, 0))
    words = {"site": city.sites(1).ids[0], "gap": gap, "middle": middle, "period": f"from={start}&to={end}"}
    words |= {"month": f"--from {start} --to {end}", "day": f"--from {day} --to {end}"}
    with tempfile.TemporaryDirectory() as name:
        write_districts(Path(name), city)
        for root in roots:
            prepare(checkout := Checkout(root, Path(name, "checkout"), dict(words)), nodes, seed)
            for *feature, measure in features(checkout, nodes):
                if feature[1] == FIRST_CYCLE or wanted(*feature):
                    began_s = time.monotonic()
                    try:
                        yield root, *feature, (cost := measure())
                        said = f"{cost.seconds:.2f} s, {cost.mib:.0f} MiB"
                    except Failed as error:
                        yield root, *feature, Cost(math.nan, math.nan)
                        said = f"failed: {error}" if root == OURS else "not there"
                    wall = f"({time.monotonic() - began_s:.1f} s by the clock)"
                    print(root.name, nodes, *feature, said, wall, file=sys.stderr)
            shutil.rmtree(checkout.folder)


def cell(ours: Cost | None, theirs: Cost | None) -> str:
    if ours is None:
        return "skipped"
    if math.isnan(ours.seconds):
        return "failed"
    seconds = f"{ours.seconds:.{2 if ours.seconds < 1 else 1 if ours.seconds < 10 else 0}f} s"
    # The CPU's clock ticks in hundredths of a second.
    share = f" ({ours.seconds / theirs.seconds:.2f})" if theirs and theirs.seconds >= 0.05 else ""
    return f"{seconds}{share}, {ours.mib:,.0f} MiB"


def main(sizes: list[int], seed: int, beside: Path | None, patience: float, only: str) -> None:
    ours, theirs = defaultdict(dict), defaultdict(dict)

    def wanted(size: int, *feature: str) -> bool:
        smaller = sorted((nodes, cost.seconds) for nodes, cost in ours[feature].items() if nodes < size)[-2:]
        if len(smaller) == 2:
            (few, quick_s), (many, slow_s) = smaller
            if slow_s + (slow_s - quick_s) * (size - many) / (many - few) > patience:
                return False
        return only in " ".join(feature)

    for size in sizes:
        roots = [OURS, beside.resolve()] if beside and size <= BESIDE_UP_TO else [OURS]
        for root, *feature, cost in time_city(size, seed, roots, partial(wanted, size)):
            (ours if root == OURS else theirs)[tuple(feature)][size] = cost
    print(f"| Interface | Feature | {' | '.join(f'{size:,} nodes' for size in sizes)} | Growth |")
    print("|---" * (3 + len(sizes)) + "|")
    for feature, costs in ours.items():
        before, last = (costs.get(size) for size in [sizes[0], *sizes][-2:])
        grows = len(sizes) > 1 and before and last and before.seconds >= 0.05 and last.seconds > 0
        growth = f"{math.log(last.seconds / before.seconds, sizes[-1] / sizes[-2]):z.1f}" if grows else ""
        if costs:
            cells = (cell(costs.get(size), theirs[feature].get(size)) for size in sizes)
            print(f"| {' | '.join((*feature, *cells, growth))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10, 1000, 10_000], metavar="NODES")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--patience", type=float, default=20, metavar="S")
    parser.add_argument("--only", default="", metavar="TEXT", help="features whose names hold this")
    main(**vars(parser.parse_args()))
