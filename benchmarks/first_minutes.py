"""From an empty install to a corrected map with advice, through `serve` and the API, against the stand-in feeds.

python benchmarks/first_minutes.py [SENSORS] [RUNS]

The stand-ins answer at once, so a real service adds its own delay to each request. The feeds keep to the real
services' rate limits. The error is of the first such map of PM2.5 at the sensors, against the simulated truth.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from airquilt.core.times import parse_time
from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.replies import FIRST_ID, TOWN
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World
from rig import Rig

LIMIT_S = 300
CLOSE = 0.15  # The stand-in's sensors read about half too high, so a bias under this is a correction's work.


def one_run(seed: int, sensors: int) -> tuple[float, float, float]:
    """Seconds to the first map with advice, seconds until that is corrected, and its bias then."""
    world = World(seed, sensors)
    with StandIn(world) as stand_in, tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        os.environ["AIRQUILT_FEEDS_URL"] = stand_in.url
        rig.serve()
        boxes = {
            f"community-{FIRST_ID + each.number}": each for each in world.instruments["sensor-community"]
        }
        began_s, first_s, bias = time.monotonic(), np.nan, np.nan
        town = rig.api("/api/v1/feeds/towns", "POST", {"name": TOWN})[0]
        for kind, key in (("sensor-community", ""), ("openaq", KEY), ("open-meteo", "")):
            rig.api(
                "/api/v1/feeds", "POST", {"kind": kind, "key": key, "lat": town["lat"], "lon": town["lon"]}
            )
        while (elapsed_s := time.monotonic() - began_s) < LIMIT_S:
            shown = rig.api("/api/v1/map?quantity=pm25")
            values = {
                name: value for name, value in shown.get("nodes", {}).items() if name in boxes and value
            }
            if values and rig.api("/api/v1/advice"):
                first_s = np.fmin(first_s, elapsed_s)
                at_s = min(parse_time(shown["time"], "UTC") / 1000 + 3600, time.time()) - 150
                truth = [world.truth(boxes[name], [at_s])["pm25"][0] for name in values]
                if abs(bias := sum(values.values()) / sum(truth) - 1) < CLOSE:
                    return first_s, elapsed_s, bias
            time.sleep(1)
    return first_s, np.nan, bias


def main() -> None:
    sensors, runs = map(int, [*sys.argv[1:], *("30", "3")[len(sys.argv) - 1 :]])
    found = [one_run(seed, sensors) for seed in range(runs)]
    for title, values in zip(
        ("first map with advice, s", "corrected, s", "bias"), zip(*found, strict=True), strict=True
    ):
        print(f"{title}: {statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    main()
