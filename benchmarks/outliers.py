"""The figures on unusual hours in docs/figures.md.

    OMP_NUM_THREADS=1 uv run python benchmarks/outliers.py NETWORKS

NETWORKS needs the folders beijing2018 and beijing2013.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from public_networks import files_of

from airquilt import Cube, detect, read_cube, unusual_hours
from airquilt.analysis.outliers import unusual_events
from airquilt_sim.city import City

CITIES, SITES, HOURS = 8, 30, 336
PLANTED = slice(200, 206)
# Each is a quantity with its gain and its offset.
TOO_HIGH = (("temperature", 1, 8), ("noise", 1, 20), ("no2", 1, 150))
TRIPLED = (("pm25", 3, 0), ("no2", 3, 0))


def simulated(seed: int) -> Cube:
    city = City(seed)
    return city.history(
        city.sites(SITES), np.datetime64("2026-01-15") + np.timedelta64(45 * seed, "D"), HOURS
    )


def planted(seed: int, quantity: str, gain: float, offset: float) -> tuple[float, float]:
    """The share of the planted hours that are unusual, and of the planted readings that are marked."""
    cube = simulated(seed)
    cells = PLANTED, cube.quantities.index(quantity), seed
    cube.values[cells] = gain * cube.values[cells] + offset
    found = detect(cube, method="hosvd")
    return unusual_hours(cube).unusual[PLANTED].mean(), (found.flagged | found.unconfirmed)[cells].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", type=Path)
    networks = parser.parse_args().networks
    share = np.mean([unusual_hours(simulated(seed)).unusual.mean() for seed in range(CITIES)])
    print(f"fault-free: {share:.1%} of hours unusual")
    for name, faults in (("too high", TOO_HIGH), ("tripled", TRIPLED)):
        unusual, marked = np.mean(
            [planted(seed, *fault) for seed in range(CITIES) for fault in faults], axis=0
        )
        print(f"{name}: {unusual:.0%} of those hours unusual, {marked:.0%} of the readings marked")
    events = unusual_events(unusual_hours(read_cube(*files_of(networks / "beijing2018"))))
    print(f"beijing2018: {len(events)} events")
    cube, began_s = read_cube(*files_of(networks / "beijing2013")), time.process_time()
    unusual_hours(cube)
    print(f"beijing2013, {cube}: {time.process_time() - began_s:.1f} CPU s")


if __name__ == "__main__":
    main()
