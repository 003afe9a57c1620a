"""This benchmark gives the figures on placement in real networks, and its speed, in docs/figures.md.

    OMP_NUM_THREADS=1 uv run python benchmarks/placement.py NETWORKS [NETWORK:QUANTITY...]

NETWORKS has a folder for each network, with stations.csv and readings.csv.gz.
"""

import time
from functools import partial

import numpy as np
from inference import END, grid_over, networks

from airquilt import Cube, Sites, infer, place
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Floats
from airquilt.analysis.placement import METHODS
from airquilt.analysis.placement.confidence import confidence
from airquilt.analysis.placement.selection import Selection
from airquilt.analysis.placement.terms import Terms
from airquilt_sim.city import City

PICKS, TRIALS, MOST_CANDIDATES = 5, 100, 60
PICKERS = (*METHODS, "farthest", "random")


def busiest_week(cube: Cube, quantity: str) -> Cube:
    """Return the week with the most readings, and the stations that reported in most of it."""
    read = np.isfinite(cube.series(quantity))
    start = int(np.convolve(read.sum(axis=1), np.ones(168), "valid").argmax())
    hours = slice(start, start + 168)
    return cube.select(hours=hours, sites=read[hours].mean(axis=0) > 0.7)


def pick(picker: str, start: Cube, quantity: str, offered: Sites) -> list[int]:
    """Return indices into `offered`, which is in random order."""
    if picker in METHODS:
        return [
            offered.ids.index(each.site) for each in place(start, quantity, offered, PICKS, method=picker)
        ]
    if picker == "random":
        return list(range(PICKS))
    gap, chosen = distances_km(start.sites, offered).min(axis=0), []
    for _ in range(PICKS):
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap, distances_km(offered.select(chosen[-1:]), offered)[0])
    return chosen


def map_error(cube: Cube, quantity: str, at: Sites, truth: Floats) -> float:
    return float(np.sqrt(np.nanmean((infer(cube, quantity, at).mean - truth) ** 2)))


def trial(week: Cube, quantity: str, seed: int) -> list[float]:
    """Return the share of the default map's error at hidden stations that each picker's sites remove."""
    count = len(week.sites)
    size = 10 if count >= 24 and seed % 2 else 5
    start, hidden, offered = np.split(
        np.random.default_rng(seed).permutation(count), [size, size + count * 3 // 10]
    )
    offered = offered[:MOST_CANDIDATES]
    error = partial(
        map_error, quantity=quantity, at=week.sites.select(hidden), truth=week.series(quantity)[:, hidden]
    )
    before = week.select(sites=start)
    added = (offered[pick(picker, before, quantity, week.sites.select(offered))] for picker in PICKERS)
    return list(
        1 - np.array([error(week.select(sites=np.append(start, new))) for new in added]) / error(before)
    )


def print_row(label: str, by_trial: Floats, *notes: str) -> None:
    """Print each column's mean and its standard error, in percent."""
    errors = by_trial.std(axis=0, ddof=1) / np.sqrt(len(by_trial))
    cells = (f"{100 * a:.1f} ± {100 * b:.1f}" for a, b in zip(by_trial.mean(axis=0), errors, strict=True))
    print(f"| {label} |", " | ".join([*cells, *notes]), "|", flush=True)


def main() -> None:
    print("| Error removed, % |", " | ".join(PICKERS), "|")
    rows = []
    for task, cube, quantity in networks(__doc__):
        if len((week := busiest_week(cube, quantity)).sites) >= 20:
            rows.append(np.array([trial(week, quantity, seed) for seed in range(TRIALS)]))
            print_row(task, rows[-1])
    # Tasks on one network share a seed's split, so they are averaged before the error is taken.
    by_trial = np.mean(rows, axis=0)
    print_row("mean", by_trial)
    print_row(f"{PICKERS[0]}'s lead", by_trial[:, :1] - by_trial)

    print("\n| Simulated sites | CPU seconds for 20 picks among 10,000 cells | And for their confidence |")
    city = City(0)
    for count in (1000, 10_000):
        cube = city.history(city.sites(count), END, 720)
        grid = grid_over(cube.sites, 100)
        cells = city.places(grid.lat, grid.lon)
        began_s = time.process_time()
        selection = Selection(cube, "pm25", cells, 20, Terms(targets=cells))
        picked_s = time.process_time()
        confidence(selection)
        print(f"| {count:,} | {picked_s - began_s:.1f} | {time.process_time() - picked_s:.1f} |", flush=True)


if __name__ == "__main__":
    main()
