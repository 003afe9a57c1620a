"""The figures on faults in docs/figures.md.

    OMP_NUM_THREADS=1 uv run --with pyod python benchmarks/faults.py NETWORKS [accuracy] [alarms] [events] [speed]

NETWORKS has a folder for each network, with stations.csv and readings.csv.gz.
"""

import argparse
import csv
import gzip
import resource
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from measuring import cpu_of
from public_networks import files_of
from pyod.models.knn import KNN
from scipy.ndimage import uniform_filter1d
from sklearn.metrics import average_precision_score, f1_score

from airquilt import Cube, Sites, detect, infer, read_cube
from airquilt.analysis import faults
from airquilt.analysis.faults.series import filled
from airquilt.analysis.gaps import median, quantiles
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Bools, Floats
from airquilt_sim.city import City

MONTH = 720
WINDOWS = 4
FAULTY_SHARE = 0.02
GASES_AND_DUST = ("pm25", "pm10", "no2", "co", "o3", "so2")
NETWORKS = {
    "beijing2013": GASES_AND_DUST,
    "madrid2012": GASES_AND_DUST,
    "sanfrancisco": ("temperature", "humidity", "light", "noise"),
    "krakow2017": ("pm25", "pm10", "temperature", "humidity", "pressure"),
    "logan": ("temperature",),
}
EVENT_NETWORKS = {"krakow2017": "pm25", "kaohsiung2017": "pm25", "beijing2018": "pm25", "madrid2012": "no2"}

# Per shape: its longest duration in hours, and what it makes of a series, given a size in its unit.
Shape = Callable[[Floats, float, np.random.Generator], Floats]
SHAPES: dict[str, tuple[int, Shape]] = {
    "spike": (1, lambda x, size, rng: x + 2 * size),
    "stuck": (48, lambda x, size, rng: np.full_like(x, x[0])),
    "drift": (120, lambda x, size, rng: x + np.linspace(0, 1.5 * size, len(x))),
    "offset": (48, lambda x, size, rng: x + size),
    "gain": (48, lambda x, size, rng: x * rng.choice([0.4, 2.5])),
    "noise": (24, lambda x, size, rng: np.abs(x + rng.normal(0, 0.7 * size, len(x)))),
    "jitter": (72, lambda x, size, rng: x[0] + rng.normal(0, 0.01 * size, len(x))),
    "sawtooth": (48, lambda x, size, rng: x + size * (1 + np.arange(len(x)) % 8) / 5),
    "fading": (48, lambda x, size, rng: x + 2 * size * np.geomspace(1, 0.2, len(x))),
}

Case = tuple[Cube, Bools]  # Two months, and which values of the second are wrong.


@cache
def network(folder: Path) -> Cube:
    cube = read_cube(*files_of(folder))
    quantities = NETWORKS[folder.name]
    return Cube(cube.times, quantities, cube.sites, np.stack([cube.series(each) for each in quantities], 1))


def windows(cube: Cube) -> Iterator[Cube]:
    for first in np.linspace(0, len(cube.times) - 2 * MONTH, WINDOWS).astype(int):
        yield cube.select(hours=slice(first, first + 2 * MONTH))


def with_faults(cube: Cube, seed: int) -> Case:
    """Faults of every shape, two or three standard deviations large, in both months."""
    rng = np.random.default_rng(seed)
    values, wrong = cube.values.copy(), np.zeros(cube.values.shape, bool)
    low, high = quantiles(values, 0.25, 0.75)
    wanted = FAULTY_SHARE * np.isfinite(values).sum()
    while wanted > 0:
        longest, shape = list(SHAPES.values())[rng.integers(len(SHAPES))]
        first, row, column = rng.integers(values.shape)
        cells = (slice(first, first + rng.integers(longest // 3, longest) + 1), row, column)
        size = rng.uniform(1.5, 2.2) * (high - low)[row, column]
        if size > 0 and np.isfinite(values[cells]).all() and not wrong[cells].any():
            values[cells], wrong[cells] = shape(values[cells], size, rng), True
            wanted -= wrong[cells].size
    return Cube(cube.times, cube.quantities, cube.sites, values), wrong[MONTH:]


def corrected_by_technicians(folder: Path) -> Iterator[Case]:
    cube = network(folder)
    wrong = np.zeros(cube.values.shape, bool)
    with gzip.open(folder / "labels.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            wrong[cube.hour(np.datetime64(row["time"][:13])), 0, cube.sites.ids.index(row["station"])] = True
    for first in range(0, len(cube.times) - 2 * MONTH, MONTH):
        yield cube.select(hours=slice(first, first + 2 * MONTH)), wrong[first + MONTH : first + 2 * MONTH]


def pyod_scores(cube: Cube) -> Floats:
    """The peer: nearest neighbours among features that compare each channel with the median site."""
    low, middle, high = quantiles(cube.values, 0.25, 0.5, 0.75)
    level = np.arcsinh((cube.values - middle) / np.maximum(high - low, 1e-3))
    gap = filled(level - median(np.moveaxis(level, 2, 0))[..., None])
    jump = np.abs(np.diff(gap, axis=0, prepend=gap[:1]))
    repeat = (np.diff(level, axis=0, prepend=level[:1]) == 0).astype(float)
    features = np.stack([gap, *(uniform_filter1d(each, 9, axis=0) for each in (gap, jump, repeat))], -1)
    features /= features.std(axis=(0, 1, 2)) + 0.01
    sample = np.random.default_rng(0).choice(features[:MONTH].reshape(-1, 4), 3000, replace=False)
    return KNN().fit(sample).decision_function(features[MONTH:].reshape(-1, 4))


def compare(name: str, cases: list[Case]) -> None:
    present = np.concatenate([np.isfinite(cube.values[MONTH:]).ravel() for cube, _ in cases])

    def pooled(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([array.ravel() for array in arrays])[present]

    truth, results = pooled([wrong for _, wrong in cases]), []
    for method, live in [("neighbours", False), ("neighbours", True), ("hosvd", False), ("mpca", False)]:
        found = [detect(cube, since=cube.times[MONTH], live=live, method=method) for cube, _ in cases]
        area = average_precision_score(truth, pooled([each.score for each in found]))
        f1 = f1_score(truth, pooled([each.flagged | each.unconfirmed for each in found]))
        results.append(f"{method}{' live' * live} {area:.2f} (F1 {f1:.2f})")
    peer = average_precision_score(truth, pooled([pyod_scores(cube) for cube, _ in cases]))
    print(f"{name}, AUC-PR: {', '.join(results)}, PyOD {peer:.2f}", flush=True)


def accuracy(networks: Path) -> None:
    for name in ("beijing2013", "madrid2012", "sanfrancisco"):
        compare(
            name, [with_faults(cube, seed) for seed, cube in enumerate(windows(network(networks / name)))]
        )
    compare("logan", list(corrected_by_technicians(networks / "logan")))


def simulated(seed: int, sites: int, hours: int) -> Cube:
    city = City(seed)
    return city.history(
        city.sites(sites), np.datetime64("2026-03-01") + np.timedelta64(90 * seed, "D"), hours
    )


def alarms(networks: Path) -> None:
    sets = {name: list(windows(network(networks / name))) for name in NETWORKS}
    sets["simulated"] = [simulated(seed, 50, 2 * MONTH) for seed in range(WINDOWS)]
    for name, cubes in sets.items():
        found, count = [detect(cube) for cube in cubes], sum(np.isfinite(cube.values).sum() for cube in cubes)
        flagged, unconfirmed = (
            sum(getattr(each, name).sum() for each in found) / count for name in ("flagged", "unconfirmed")
        )
        print(f"{name}, untouched: {flagged:.3%} left out, {unconfirmed:.3%} unconfirmed")


def mapped(like: Cube, quantity: str, series: Floats) -> tuple[Bools, Bools, Floats]:
    """What is left out, what is unconfirmed, and the map 20 m north of each site, as the coordinator has them."""
    sites, cube = like.sites, Cube(like.times, [quantity], like.sites, series[:, None].copy())
    found, beside = detect(cube), Sites(sites.ids, sites.lat + 20 / 111_195, sites.lon, sites.features)
    cube.values[found.flagged] = np.nan
    return (
        found.flagged[:, 0],
        found.unconfirmed[:, 0],
        infer(cube, quantity, beside, unconfirmed=found.unconfirmed).mean,
    )


def events(networks: Path) -> None:
    """Plant fires of 3 hours to 3 days at ten sites in turn."""
    for name, quantity in EVENT_NETWORKS.items():
        whole = read_cube(*files_of(networks / name)).select(hours=slice(MONTH))
        whole = whole.select(sites=np.isfinite(whole.series(quantity)[-168:]).mean(axis=0) > 0.8)
        calm, rng, rows = whole.series(quantity), np.random.default_rng(1), []

        before = mapped(whole, quantity, calm)[2]
        for site, hours in product(rng.permutation(len(whole.sites))[:10], (3, 14, 72)):
            series, away_km = calm.copy(), distances_km(whole.sites, whole.sites)[site]
            series[-hours:, site] += 8 * np.nanstd(calm) * rng.lognormal(0, 0.25, hours)
            during = np.isfinite(series[:, site]) & (series[:, site] != calm[:, site])
            if during.any():
                flagged, unconfirmed, after = mapped(whole, quantity, series)
                shown = (after - before)[during].mean(axis=0) / (series - calm)[during, site].mean()
                rows.append(
                    (
                        flagged[during, site].mean(),
                        unconfirmed[during, site].mean(),
                        shown[site],
                        np.abs(shown[away_km > 2]).max(),
                    )
                )
        left_out, marked, there, far = np.transpose(rows)
        print(
            f"{name} {quantity}, {len(rows)} fires: {left_out.mean():.1%} left out, {marked.mean():.0%} unconfirmed; "
            f"on the map {np.median(there):.0%} (least {there.min():.0%}); beyond 2 km at most {far.max():.1%}"
        )


def speed(_: Path) -> None:
    for sites, hours in [(100, 2 * MONTH), (1000, 2 * MONTH), (10_000, MONTH)]:
        cube = simulated(0, sites, hours)
        cube, _ = with_faults(Cube(cube.times, cube.quantities[:6], cube.sites, cube.values[:, :6]), 0)
        times = {"30 days": cpu_of(faults.examine, cube.select(hours=slice(-MONTH, None)))}
        if hours > MONTH:
            times["60 days"] = cpu_of(faults.examine, cube)
            times["live hour"] = cpu_of(faults.examine, cube, since=cube.times[-1], live=True)
        if sites == 100:
            times["PyOD, 30 days"] = cpu_of(pyod_scores, cube)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        spent = ", ".join(f"{name} {seconds:.1f}" for name, seconds in times.items())
        print(f"{sites} sites x 6, CPU s: {spent}; peak so far {peak_gb:.1f} GB", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, alarms, events, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.networks)


if __name__ == "__main__":
    main()
