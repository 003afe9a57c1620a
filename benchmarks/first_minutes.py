"""From an empty install to a corrected map with advice, through `serve` and the API, against the stand-in feeds.

python benchmarks/first_minutes.py [SENSORS] [RUNS]

The stand-ins answer at once, so a real service adds its own delay to each request. The feeds keep to the real
services' rate limits. The bias is of PM2.5 at the sensors, which read about half too high, against the truth.
"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from airquilt.core.times import now_ms, parse_time
from airquilt.quality.correction_report import CorrectionReport
from airquilt.store import Store, results
from airquilt.store.results import CycleReport
from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.replies import FIRST_ID, TOWN
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World
from rig import Rig, wait_for

LIMIT_S = 300


def judged(store: Store) -> str | None:
    """What became of the correction of PM2.5, once it has had enough history and a map has been made with it."""
    report, cycle = results.load(store, CorrectionReport), results.load(store, CycleReport)
    outcomes = [m.outcome for m in report.models if m.quantity == "pm25"] if report and cycle else []
    return outcomes[0] if outcomes and outcomes[0] != "no reference" else None


def one_run(seed: int, sensors: int) -> str:
    world = World(seed, sensors)
    boxes = {f"community-{FIRST_ID + each.number}": each for each in world.instruments["sensor-community"]}
    with StandIn(world) as stand_in, tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        os.environ["AIRQUILT_FEEDS_URL"] = stand_in.url
        rig.serve()
        store, began_s = rig.enter_context(Store(rig.data)), time.time()
        town = rig.api("/api/v1/feeds/towns", "POST", {"name": TOWN})[0]
        for kind, key in (("sensor-community", ""), ("openaq", KEY), ("open-meteo", "")):
            rig.api(
                "/api/v1/feeds", "POST", {"kind": kind, "key": key, "lat": town["lat"], "lon": town["lon"]}
            )
        wait_for(lambda: rig.api("/api/v1/advice"), LIMIT_S, every=0.5)
        first_s = time.time() - began_s
        outcome, judged_ms = wait_for(lambda: judged(store), LIMIT_S, every=0.5), now_ms()
        wait_for(lambda: results.load(store, CycleReport).ended_ms >= judged_ms - 500, LIMIT_S, every=0.5)
        corrected_s, shown = time.time() - began_s, rig.api("/api/v1/map?quantity=pm25")
    values = {name: value for name, value in shown["nodes"].items() if name in boxes and value}
    hour_s = parse_time(shown["time"], "UTC") / 1000
    sampled_s = np.linspace(max(hour_s, began_s - 300), min(hour_s + 3600, began_s + corrected_s), 5)
    truth = sum(world.truth(boxes[name], sampled_s)["pm25"].mean() for name in values)
    bias = sum(values.values()) / truth - 1 if values else np.nan
    return (
        f"map with advice {first_s:.0f} s, correction judged {corrected_s:.0f} s: {outcome}, bias {bias:+.0%}"
    )


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `serve` is stopped then too.
    sensors, runs = map(int, [*sys.argv[1:], *("30", "3")[len(sys.argv) - 1 :]])
    for seed in range(runs):
        print(f"city {seed}: {one_run(seed, sensors)}", flush=True)


if __name__ == "__main__":
    main()
