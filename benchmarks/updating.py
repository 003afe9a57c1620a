"""What it costs in accuracy to keep a day's fits, as a large network's cycle does, on real networks.

Usage: uv run python benchmarks/updating.py NETWORKS

Each fit is made at midnight and used 12 and 23 hours later, beside one from scratch. Faults are injected.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from faults import with_faults
from public_networks import files_of

from airquilt import Cube, infer, read_cube, unusual_hours
from airquilt.analysis import faults
from airquilt.analysis.forecasting import Forecaster
from airquilt.analysis.learned import Learned

NETWORKS = {"kaohsiung2017": "pm25", "krakow2017": "pm25", "beijing2018": "no2", "madrid2012": "no2"}
DAYS, HOURS, AGES = 8, 480, (0, 12, 23)


def figures(cube: Cube, quantity: str, age: int, learned: Learned | None) -> dict[str, np.ndarray]:
    """Of the hours since midnight. `cube` goes on for a day after them, and a fifth of its stations are hidden."""

    def part(name: str) -> Learned | None:
        return None if learned is None else learned.part(name)

    now = HOURS + 1 + age
    faulty = with_faults(cube, 1)[0]
    wrong = (np.abs(faulty.values - cube.values) > 0)[HOURS:]
    seen, hidden = cube.select(hours=slice(now)), np.arange(len(cube.sites)) % 5 == 0
    marked = faults.examine_on(faulty.select(hours=slice(now)), learned=part("faults")).kind[HOURS:] > 0
    ahead = Forecaster(seen, quantity, range(1, 25), learned=part("forecast")).forecast().mean[0]
    stations = seen.select(hours=slice(-168, None), sites=~hidden)
    mapped = infer(stations, quantity, cube.sites.select(hidden), learned=part("map")).mean[-1 - age :]
    return {
        "faults found": marked[wrong[: age + 1]],
        "other values marked": marked[~wrong[: age + 1]],
        "unusual hours": unusual_hours(seen, learned=part("hours")).unusual[HOURS:],
        "forecast error": np.abs(ahead - cube.series(quantity)[now : now + 24]),
        "map error": np.abs(mapped - seen.series(quantity)[-1 - age :, hidden]),
    }


def main(networks: Path) -> None:
    for name, quantity in NETWORKS.items():
        whole, found = read_cube(*files_of(networks / name)), defaultdict(lambda: ([], []))
        whole = whole.select(sites=whole.sites.located)
        for first in np.linspace(0, len(whole.times) - HOURS - 49, DAYS).astype(int):
            cube, learned = whole.select(hours=slice(first, first + HOURS + 49)), Learned()
            figures(cube, quantity, AGES[0], learned)
            for age in AGES[1:]:
                for way, kept in enumerate((learned, None)):
                    for figure, values in figures(cube, quantity, age, kept).items():
                        found[figure][way].append(values.ravel())
        for figure, ways in found.items():
            kept, scratch = (np.nanmean(np.concatenate(each)) for each in ways)
            print(f"{name}, {figure}: {kept:.4g} with kept fits, {scratch:.4g} from scratch", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
