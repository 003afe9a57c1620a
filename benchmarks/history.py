"""How often the intervals of a period's map and of before against after hold, and how long a year's map takes.

python benchmarks/history.py NETWORKS [intervals] [districts] [changes] [speed]
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
from measuring import cpu_of, cpu_of_command
from public_networks import files_of
from scipy.sparse import csr_array

from airquilt import Cube, NotEnoughData, Sites, detect, infer, read_cube
from airquilt.analysis.exposure import exposure
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.grid import Grid
from airquilt.analysis.history.before_after import before_after
from airquilt.analysis.history.period_map import days_of, period_map
from airquilt.analysis.kriging.simulation import error_draws

# A network, a quantity, and a daily limit that it often passes.
TASKS = (
    ("krakow2017", "pm25", 25),
    ("madrid2012", "no2", 50),
    ("beijing2014", "pm25", 75),
    ("beijing2018", "pm25", 75),
    ("kaohsiung2017", "pm25", 50),
)
FOLDS, TRIALS, SIDE_DAYS, CUT = 5, 40, 60, 0.2
HALVINGS = 8


def sound(networks: Path, name: str, quantity: str) -> Cube:
    whole = read_cube(*files_of(networks / name))
    sites = Sites(
        whole.sites.ids, whole.sites.lat, whole.sites.lon
    )  # A map's cells have no station's features.
    cube = Cube(whole.times, [quantity], sites, whole.series(quantity)[:, None].copy())
    for start in range(0, len(cube.times), 720):
        month = cube.select(hours=slice(start, start + 720))
        cube.values[start : start + 720][detect(month).flagged] = np.nan
    return cube


def intervals(cube: Cube, quantity: str, limit: float) -> str:
    """Stations are hidden from the whole method, its own check of the intervals included."""
    days = days_of(cube, quantity, "UTC")
    daily = days.cube.values[days.whole, 0]
    judges = np.flatnonzero(np.isfinite(daily).mean(axis=0) >= 0.9)
    truth = np.array([np.nanmean(daily[:, judges], axis=0), (daily[:, judges] > limit).sum(axis=0)])
    truth[1] = np.round(truth[1] / np.isfinite(daily[:, judges]).mean(axis=0))
    found = np.empty((2, 3, len(judges)))
    for fold in np.array_split(np.random.default_rng(1).permutation(len(judges)), FOLDS):
        others = cube.select(sites=~np.isin(np.arange(len(cube.sites)), judges[fold]))
        mapped = period_map(others, quantity, cube.sites.select(judges[fold]), daily_limit=limit)
        found[..., fold] = mapped.mean, mapped.days_over
    value, low, high = found.swapaxes(0, 1)
    held, error, half = (((low <= truth) & (truth <= high)), np.abs(value - truth), (high - low) / 2)
    return f"{len(judges)} stations; " + "; ".join(
        f"{name} held {held[at].mean():.0%}, error {error[at].mean():.1f}, half width {half[at].mean():.1f}"
        for at, name in enumerate(("mean", "days over"))
    )


def districts(cube: Cube, quantity: str, _limit: float) -> str:
    """Half of the stations are hidden, and fall into sectors around the centre. Each sector is a district."""
    daily = days_of(cube, quantity, "UTC").cube.values[:, 0]
    judges, truth = np.flatnonzero(np.isfinite(daily).mean(axis=0) >= 0.9), np.nanmean(daily, axis=0)
    sites, chance, rows = cube.sites, np.random.default_rng(1), []
    bearing = np.arctan2(sites.lat - np.median(sites.lat), sites.lon - np.median(sites.lon))
    for _ in range(HALVINGS):
        hidden, shown = np.array_split(chance.permutation(judges), 2)
        hidden = hidden[np.argsort((bearing[hidden] + chance.uniform(0, 7)) % (2 * np.pi))]
        sectors = np.array_split(hidden, max(min(len(hidden) // 4, 8), 2))
        shares = csr_array([np.isin(np.arange(len(sites)), each) / len(each) for each in sectors])
        others = cube.select(sites=~np.isin(np.arange(len(sites)), hidden))
        mapped = period_map(others, quantity, sites).mean
        found = exposure(shares, mapped, np.inf, error_draws(sites, mapped.mean, shown)).mean
        actual, (_, low, high) = shares @ np.nan_to_num(truth), found.estimate
        rank, (_, first, last) = 1 + np.argsort(np.argsort(-actual)), found.ranks(np.isfinite(actual))
        held = (low <= actual) & (actual <= high), (first <= rank) & (rank <= last)
        rows.append([*held, (high - low) / 2, shares @ (mapped.high - mapped.low) / 2])
    mean_held, rank_held, half, of_cells = np.hstack(rows).mean(axis=1)
    return (
        f"districts held {mean_held:.0%}, ranks {rank_held:.0%}, half width {half:.1f} (cells {of_cells:.1f})"
    )


def changes(cube: Cube, quantity: str, _limit: float) -> str:
    """One to three neighbouring sites at a random date: first as they are, then with a cut planted."""
    daily, chance, alarms, found = (
        days_of(cube, quantity, "UTC").cube.values[:, 0],
        np.random.default_rng(1),
        [],
        [],
    )
    side, apart_km = min(SIDE_DAYS, len(daily) // 2), distances_km(cube.sites, cube.sites)
    after = np.arange(2 * side) >= side
    for _ in range(TRIALS):
        days = daily[chance.integers(len(daily) - 2 * side + 1) :][: 2 * side]
        nearest = np.argsort(apart_km[chance.integers(len(cube.sites))])[: chance.integers(1, 4)]
        treated = np.isin(np.arange(len(cube.sites)), nearest)
        with suppress(NotEnoughData):
            plain = before_after(days, cube.sites, treated, after, quantity)
            cut = before_after(
                days * (1 - CUT * np.outer(after, treated)), cube.sites, treated, after, quantity
            )
            alarms.append(plain.low > 0 or plain.high < 0)
            found.append(cut.high < 0)
    return f"{len(alarms)} trials; false changes {np.mean(alarms):.0%}; the cut found {np.mean(found):.0%}"


def speed(networks: Path) -> None:
    readings, stations = files_of(networks / "krakow2017")
    with TemporaryDirectory() as folder:
        cpu_of_command("import", readings, "--stations", stations, "--data", folder)
        year = "map", "--year", 2017, "--data", folder
        first_s = cpu_of_command(*year, "--quantity", "pm25")
        print(f"first map after the import, with its search for faults: {first_s:.1f} s")
        for name, more in (("PM2.5", ("--quantity", "pm25")), ("all five quantities", ())):
            low, middle, high = sorted(cpu_of_command(*year, *more) for _ in range(3))
            print(f"the command, {name}: {middle:.1f} s ({low:.1f} to {high:.1f})")
    cube = read_cube(readings, stations)
    cells = Grid.around(cube.sites.lat, cube.sites.lon).cells()
    ours_s, hourly_s = (cpu_of(work, cube, "pm25", cells) for work in (period_map, infer))
    print(f"the mapping alone: {ours_s:.2f} s; a map of every hour: {hourly_s:.2f} s")


def main(networks: Path, parts: list[str]) -> None:
    if checks := [check for check in (intervals, districts, changes) if check.__name__ in parts]:
        for name, quantity, limit in TASKS:
            cube = sound(networks, name, quantity)
            for check in checks:
                print(f"{name} {quantity}: {check(cube, quantity, limit)}", flush=True)
    if "speed" in parts:
        speed(networks)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["intervals", "districts", "changes", "speed"])
