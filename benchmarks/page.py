"""Times the requests that each view of the page makes, on a simulated city with 30 days of six quantities.

Usage: uv run python benchmarks/page.py [NODES [FOLDER]]

A FOLDER keeps the city for the next run. Times are the CPU time of the whole Flask app, as the median of five.
No view reads single readings, only hourly means and each node's newest, so the past is stored as hourly readings.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import statistics
import sys
import tempfile
import time
from pathlib import Path

from flask.testing import FlaskClient
from measuring import LABELS, city_store, minute_values

from airquilt.core.times import DAY_MS, iso, now_ms
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.cycle import cycle_if_due
from airquilt.store import Store, arrivals, network, tokens
from airquilt.web.app import create_app
from airquilt_agent.protocol.messages import BoardHealth, Health, Heartbeat

REPEATS = 5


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
    nodes, series = "nodes?latest=false", f"node/series?{node}&quantity=no2"
    return {
        "every page": ["status"],
        "overview": [nodes, "alerts?state=open", "advice", "map", "streets.geojson"],
        "the slider": [f"map?quantity=no2&time={iso(now_ms() + DAY_MS // 2)}"],
        "a click": [f"map/point?lat={deployment.site.lat}&lon={deployment.site.lon}"],
        "nodes": [f"{nodes}&sort=state&limit=1", f"{nodes}&sort=state&limit=50", "alerts"],
        "a node": [
            *(f"{path}?{node}" for path in ("node", "alerts", "verdicts", "calibrations")),
            f"{series}&from={iso(now_ms() - 30 * DAY_MS)}",
            *(f"{path}?{site}" for path in ("forecasts", "forecasts/skill", "trends")),
        ],
        "alerts": ["alerts", f"node?{node}", series],
        "patterns": ["patterns"],
        "calibrate": [nodes, "calibrations"],
        "plan": ["plan", "advice", nodes],
        "data": ["imports", "sites", "jobs"],
        "API: nodes": ["nodes"],
        "API: GeoJSON": ["map.geojson"],
    }


def cpu_ms(client: FlaskClient, path: str) -> float:
    began_s = time.process_time()
    with client.get(f"/api/v1/{path}", headers={"Accept-Encoding": "gzip"}) as response:
        assert response.status_code == 200, response.text
        response.get_data()
    return 1000 * (time.process_time() - began_s)


def main(count: int, folder: Path) -> None:
    if new := not folder.exists():
        city_store(folder, count)
    with Store(folder) as store:
        if new:
            cycle_if_due(store)
        hear_from_everyone(store)
        review(store, BrokerState("", 0), now_ms=now_ms())
        deployment, token = network.deployments(store)[0], tokens.issue(store, "api", now_ms=now_ms())
    client = create_app(folder).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    print(f"{count:,} nodes\n{'view':14}{'all, ms':>9}{'slowest, ms':>13}  which is")
    for view, paths in views(deployment).items():
        times = {path: statistics.median(cpu_ms(client, path) for _ in range(REPEATS)) for path in paths}
        slowest = max(times, key=times.__getitem__)
        print(f"{view:14}{sum(times.values()):9.0f}{times[slowest]:13.0f}  {slowest.partition('?')[0]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(
            int(sys.argv[1]) if sys.argv[1:] else 1000,
            Path(sys.argv[2] if sys.argv[2:] else f"{scratch}/city"),
        )
