"""Scores gap filling beside interpolation in time, and the estimated annual mean beside annualising by ratio.

Usage: uv run python benchmarks/filling.py NETWORKS [NETWORK:QUANTITY...]

A network with a `hidden.csv.gz` of `time` and `station` has those values hidden, and is scored in the months
that the AQI-36 benchmark scores. Any other has gaps of 1 to 48 hours cut at random.
"""

import csv
import gzip
import sys
import time
from pathlib import Path

import numpy as np
from public_networks import files_of

from airquilt import Cube, fill, read_cube
from airquilt.analysis.filling.regression import Regression

TASKS = ("beijing2014:pm25", "krakow2017:pm25", "madrid2012:no2", "madrid2012:o3")
BEIJING = np.timedelta64(8, "h")


def hidden_and_scored(folder: Path, cube: Cube, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hidden = np.zeros(truth.shape, bool)
    if (folder / "hidden.csv.gz").exists():
        with gzip.open(folder / "hidden.csv.gz", "rt") as rows:
            for row in csv.DictReader(rows):
                hidden[cube.hour(row["time"]), cube.sites.ids.index(row["station"])] = True
        months = (cube.times + BEIJING).astype("datetime64[M]").astype(int) % 12 + 1
        return hidden, hidden & (months % 3 == 0)[:, None]
    rng = np.random.default_rng(1)
    for hour, station in rng.integers(truth.shape, size=(truth.size // 200, 2)):
        hidden[hour : hour + int(48 ** rng.random()), station] = True
    return hidden, hidden & np.isfinite(truth)


def hourly(folder: Path, cube: Cube, quantity: str) -> str:
    truth, hours = cube.series(quantity), np.arange(len(cube.times))
    hidden, scored = hidden_and_scored(folder, cube, truth)
    values, began_s = np.where(hidden, np.nan, truth), time.process_time()
    mean, low, high = fill(Cube(cube.times, [quantity], cube.sites, values[:, None]), quantity)
    seconds = time.process_time() - began_s
    straight = np.array(
        [np.interp(hours, hours[np.isfinite(own)], own[np.isfinite(own)]) for own in values.T]
    ).T
    errors = (np.abs(estimate - truth)[scored].mean() for estimate in (mean, straight))
    held = ((low <= truth) & (truth <= high))[scored].mean()
    return "{:.2f} | {:.2f} | {:.1%} | {:.1f}".format(*errors, held, seconds)


def annual(cube: Cube, quantity: str) -> str:
    """Each full station in turn keeps one season, together with a quarter of the others."""
    truth, errors, held = cube.series(quantity), [], []
    full = np.flatnonzero(np.isfinite(truth).mean(axis=0) > 0.85)
    for part in range(4):
        short, season = full[part::4], np.arange(len(truth)) // (91 * 24) == part
        values, others = truth.copy(), truth[:, np.setdiff1d(full, short)]
        values[np.ix_(~season, short)] = np.nan
        regression = Regression(quantity, values, cube.sites)
        for station in short:
            known, own = np.isfinite(truth[:, station]), truth[:, station]
            filled = np.where(np.isnan(values[:, station]), predicted := regression.predict(station), own)
            ratio = np.mean(np.nanmean(others[known], axis=0) / np.nanmean(others[known & season], axis=0))
            means = filled[known].mean(), ratio * own[known & season].mean(), own[known & season].mean()
            errors.append(np.abs(np.array(means) / own[known].mean() - 1))
            if estimate := regression.mean(station):
                held.append(estimate.low <= np.where(known, own, predicted).mean() <= estimate.high)
    return "{:.1%} | {:.1%} | {:.1%}".format(*np.mean(errors, axis=0)) + f" | {sum(held)} of {len(held)}"


def main(networks: str, *tasks: str) -> None:
    hours = "`fill` | Interpolation | In the interval | CPU s"
    print(f"| | {hours} | Estimated mean | By ratio | As it is | In the interval |")
    for task in tasks or TASKS:
        name, quantity = task.split(":")
        cube = read_cube(*files_of(folder := Path(networks, name)))
        cube = cube.select(sites=np.isfinite(cube.series(quantity)).any(axis=0))
        print(
            f"| {name} {quantity} | {hourly(folder, cube, quantity)} | {annual(cube, quantity)} |", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
