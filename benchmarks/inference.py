"""The figures on maps in docs/figures.md.

    OMP_NUM_THREADS=1 uv run --with pykrige python benchmarks/inference.py NETWORKS [NETWORK:QUANTITY...]

NETWORKS has a folder for each network, with stations.csv and readings.csv.gz.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from measuring import cpu_of
from public_networks import files_of

from airquilt import Cube, Sites, infer, read_cube
from airquilt.analysis.evaluation import Score, evaluate
from airquilt.analysis.geometry import EARTH_RADIUS_KM
from airquilt.analysis.inference import METHODS
from airquilt.analysis.model import Z_90, Estimate, Floats
from airquilt.analysis.stations import stations_of
from airquilt_sim.city import City

TASKS = (
    "beijing2014:pm25 beijing2018:pm25 beijing2018:no2 krakow2017:pm25 madrid2012:no2 kaohsiung2017:pm25 "
    "beijing2018:o3 beijing2018:pm10 krakow2017:temperature"
)
HOURS = 120
END = np.datetime64("2026-03-01")


def networks(description: str | None) -> Iterator[tuple[str, Cube, str]]:
    """The tasks on the command line, each with the usable stations of its one quantity."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", default=TASKS.split())
    args = parser.parse_args()
    read = cache(lambda name: read_cube(*files_of(args.folder / name)))
    for task in args.tasks:
        name, _, quantity = task.partition(":")
        if not quantity:
            parser.error(f"{task} must name a quantity, as in {name}:pm25")
        yield task, stations_of(read(name), quantity), quantity


def pykrige(cube: Cube, quantity: str, at: Sites, *, since: np.datetime64, variogram: str) -> Estimate:
    """The peer: ordinary kriging with a variogram fitted in each hour."""
    from pykrige.ok import OrdinaryKriging

    def flat_km(sites: Sites) -> Floats:
        east = (sites.lon - cube.sites.lon[0]) * np.cos(np.radians(cube.sites.lat[0]))
        return EARTH_RADIUS_KM * np.radians([east, sites.lat - cube.sites.lat[0]])

    series = cube.series(quantity)[cube.hour(since) :]
    mean, variance = np.full((len(series), len(at)), np.nan), np.zeros((len(series), len(at)))
    for hour, values in enumerate(series):
        read = np.isfinite(values)
        known = flat_km(cube.sites)[:, read]
        if read.sum() > 3 and np.ptp(values[read]):
            coincide = np.unique(known, axis=1).size < known.size
            model = OrdinaryKriging(*known, values[read], variogram_model=variogram, pseudo_inv=coincide)
            mean[hour], variance[hour] = model.execute("points", *flat_km(at))
        elif read.any():
            mean[hour] = values[read].mean()
    half_width = Z_90 * np.sqrt(variance.clip(0))
    return Estimate(mean, mean - half_width, mean + half_width)


def grid_over(sites: Sites, side: int) -> Sites:
    lat, lon = np.meshgrid(*(np.linspace(each.min(), each.max(), side) for each in (sites.lat, sites.lon)))
    return Sites([str(cell) for cell in range(side**2)], lat.ravel(), lon.ravel())


def speed_up(cube: Cube, quantity: str) -> float:
    """PyKrige's time for a map of 2,500 cells over ours, when a month is mapped. Both include fitting."""
    month, cells = cube.select(hours=slice(-720, None)), grid_over(cube.sites, 50)
    theirs = cpu_of(pykrige, month, quantity, cells, since=month.times[-24], variogram="exponential")
    return theirs / 24 / (cpu_of(infer, month, quantity, cells) / len(month.times))


def scores_of(cube: Cube, quantity: str) -> dict[str, Score]:
    """PyKrige is given the better of two variograms, for its error and for its intervals."""
    peers = {name: partial(pykrige, variogram=name) for name in ("linear", "exponential")}
    scores = {score.method: score for score in evaluate(cube, quantity, hours=HOURS, peers=peers)}
    theirs = [scores.pop(name) for name in peers]
    intervals = min(theirs, key=lambda score: score.interval_score)
    return scores | {"PyKrige": intervals._replace(rmse=min(score.rmse for score in theirs))}


def main() -> None:
    names, ratios = [*METHODS, "PyKrige"], defaultdict(list)
    print("| RMSE |", " | ".join(names), "| kriging's speed-up |")
    for task, cube, quantity in networks(__doc__):
        scores = scores_of(cube, quantity)
        errors = " | ".join(f"{scores[name].rmse:.2f}" for name in names)
        print(f"| {task} | {errors} | {speed_up(cube, quantity):.0f} |", flush=True)
        peer = scores["PyKrige"]
        for name, score in scores.items():
            ratios[name].append(
                (score.rmse / peer.rmse, score.interval_score / peer.interval_score, score.coverage)
            )

    print("\n| Method | RMSE / PyKrige's | Interval score / PyKrige's | Coverage |")
    for name in names:
        error, interval, coverage = np.transpose(ratios[name])
        print(
            f"| {name} | {error.mean():.3f} | {interval.mean():.2f} | {coverage.min():.0%} to {coverage.max():.0%} |"
        )

    print("\n| Simulated sites | CPU seconds for a day on 10,000 cells |")
    city = City()
    for count in (1000, 10_000):
        cube = city.history(city.sites(count), END, 720)
        grid = grid_over(cube.sites, 100)
        day = partial(infer, cube, "pm25", city.places(grid.lat, grid.lon), since=cube.times[-24])
        print(f"| {count:,} | {cpu_of(day):.1f} |", flush=True)


if __name__ == "__main__":
    main()
