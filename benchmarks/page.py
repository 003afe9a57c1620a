"""Times the requests that each view of the page makes, over HTTP, on a simulated city with six quantities.

Usage: uv run python benchmarks/page.py [NODES [DAYS [FOLDER]]]

Every node is an agent with a heartbeat and a reading of the last minute. A FOLDER keeps the city for the next run.
Times are the CPU time of the web process that `serve` runs, as the median of seven. No view reads single readings,
only hourly means and each node's newest, so the past (default: 30 days) is stored as hourly readings.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import requests
from measuring import LABELS, city_store, free_port, listens, minute_values, wait_for

from airquilt.core.processes import Child, stop_all
from airquilt.core.times import DAY_MS, iso, now_ms
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.cycle import cycle_if_due
from airquilt.store import Store, arrivals, network, tokens
from airquilt_agent.protocol.messages import BoardHealth, Health, Heartbeat

REPEATS = 7
SCREENFULS = [
    *(f"sort={column}" for column in ("name", "state", "aqi", "last_seen", "backlog", "site")),
    *("search=hill", "search=1&sort=aqi&reverse=true", "state=online&sort=clock&offset=500"),
]


def hear_from_everyone(store: Store) -> None:
    health = Health("0.1.0", 0, 0, "", 10**10, True, 0.1, 60, [BoardHealth("json", state="reading")])
    with store.writing():
        streams = arrivals.open_streams(store, [(node.id, "stream") for node in network.nodes(store)])
        heartbeat, beats, readings = Heartbeat("nonce", "stream", 1, 60, [], 0, 0, health), [], []
        for (node, _), stream in streams.items():
            beats.append(arrivals.Beat(node, stream.id, heartbeat))
            row = (now_ms() - 60_000, 60_000, stream.id, *next(minute_values(node)))
            readings.append(arrivals.Arrival(node, "json", LABELS, True, [row]))
        arrivals.record_heartbeats(store, beats, now_ms=now_ms())
        arrivals.add(store, readings, now_ms=now_ms())


def views(deployment: network.Deployment) -> dict[str, list[str]]:
    node, site = f"node={deployment.node}", f"site={deployment.site.name}&quantity=no2"
    nodes, series = "nodes/brief", f"node/series?{node}&quantity=no2"
    return {
        "every page": ["status"],
        "overview": [nodes, "alerts?state=open", "advice", "map", "streets.geojson"],
        "the slider": [f"map?quantity=no2&time={iso(now_ms() + DAY_MS // 2)}"],
        "a click": [f"map/point?lat={deployment.site.lat}&lon={deployment.site.lon}"],
        "nodes": ["status", "nodes?latest=false&sort=state&limit=50", "alerts"],
        "a node": [
            *(f"{path}?{node}" for path in ("node", "alerts", "verdicts", "calibrations")),
            f"{series}&from={iso(now_ms() - 30 * DAY_MS)}",
            *(f"{path}?{site}" for path in ("forecasts", "forecasts/skill", "trends")),
        ],
        "alerts": ["alerts", f"node?{node}", series],
        "patterns": ["patterns"],
        "calibrate": [nodes, "corrections", "calibrations"],
        "plan": ["plan", "advice/report", nodes],
        "data": ["imports", "sites", "jobs"],
        "API: nodes": ["nodes"],
        "API: GeoJSON": ["map.geojson"],
    }


def cpu_times_ms(web: Child, session: requests.Session, url: str) -> list[float]:
    """In order, after one request that warms the process up."""
    clock, times_ms = ~web.process.pid << 3 | 2, []  # Linux's number for the CPU clock of another process.
    for _ in range(1 + REPEATS):
        began_s = time.clock_gettime(clock)
        session.get(url).raise_for_status()
        times_ms.append(1000 * (time.clock_gettime(clock) - began_s))
    return sorted(times_ms[1:])


def report(deployment: network.Deployment, timed: Callable[[str], list[float]]) -> None:
    print(f"{'view':14}{'all, ms':>9}{'slowest, ms':>13}  which is")
    for view, paths in views(deployment).items():
        times = {path: statistics.median(timed(path)) for path in paths}
        slowest = max(times, key=times.__getitem__)
        print(f"{view:14}{sum(times.values()):9.0f}{times[slowest]:13.0f}  {slowest.partition('?')[0]}")
    print("\nGET nodes, for 50 with their latest values, in ms")
    for query in SCREENFULS:
        spread = timed(f"nodes?limit=50&{query}")
        print(f"{query:38}{statistics.median(spread):5.0f} ({spread[0]:.0f} to {spread[-1]:.0f})")


def main(folder: Path, count: int = 1000, days: int = 30) -> None:
    if new := not folder.exists():
        city_store(folder, count, days=days)
    with Store(folder) as store:
        if new:
            cycle_if_due(store)
        hear_from_everyone(store)
        review(store, BrokerState("", 0), now_ms=now_ms())
        deployment, token = network.deployments(store)[0], tokens.issue(store, "api", now_ms=now_ms())
    web = Child("airquilt.web.server:run_web", folder, port := free_port(), None)
    try:
        wait_for(lambda: listens(port), 60)
        with requests.Session() as session:
            session.trust_env, session.headers["Authorization"] = False, f"Bearer {token}"
            print(f"{count:,} nodes")
            report(
                deployment, lambda path: cpu_times_ms(web, session, f"http://127.0.0.1:{port}/api/v1/{path}")
            )
    finally:
        stop_all([web])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[3] if sys.argv[3:] else f"{scratch}/city"), *map(int, sys.argv[1:3]))
