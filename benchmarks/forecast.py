"""The figures on forecasts in docs/figures.md.

    OMP_NUM_THREADS=1 python benchmarks/forecast.py NETWORKS

NETWORKS has a folder for each network, with stations.csv and readings.csv.gz.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from public_networks import files_of, folders_in

from airquilt import Cube, NotEnoughData, Series, Sites, compare, forecast, read_cube
from airquilt.analysis.forecasting.tables import held
from airquilt.analysis.model import Floats
from airquilt.analysis.stations import mappable, valid_range
from airquilt.core.times import HOUR_MS
from airquilt.formats.readings import read_readings
from airquilt.formats.sites import read_sites

HORIZONS = [1, 6, 24]
WINDOWS = 6
ORIGINS = 120
LAGS = 24


def autoregression(values: Floats, training_hours: int, horizons: list[int]) -> Floats:
    """The peer: for each site, least squares on its own last 24 hours. (origin, horizon, site)."""
    forecasts = []
    for series in held(values).T:
        lags = np.column_stack([sliding_window_view(series, LAGS), np.ones(len(series) - LAGS + 1)])
        origins = np.arange(LAGS - 1, training_hours - max(horizons))
        weights = np.linalg.lstsq(lags[: len(origins)], series[origins[:, None] + horizons])[0]
        forecasts.append(lags[training_hours - LAGS + 1 :] @ weights)
    return np.stack(forecasts, axis=-1)


def windows(cube: Cube, training_hours: int) -> Iterator[Cube]:
    length = training_hours + ORIGINS + max(HORIZONS)
    if length <= len(cube.times):
        for first in np.linspace(0, len(cube.times) - length, WINDOWS).astype(int):
            yield cube.select(hours=slice(first, first + length))


def window_sums(cube: Cube, quantity: str, split: int) -> dict[str, Floats]:
    """Squared errors and counts by horizon. Every fourth site is also tried with one day of history."""
    values, since = cube.series(quantity).clip(*valid_range(quantity)), cube.times[split]
    origins = split + np.arange(ORIGINS)[:, None]
    truth, now, filled = values[origins + HORIZONS], values[origins], held(values)
    scored = np.isfinite(truth + now) & (np.isfinite(values[:split]).mean(axis=0) > 0.75)
    fourth = np.arange(len(cube.sites)) % 4 == 1
    young = Cube(cube.times, cube.quantities, cube.sites, cube.values.copy())
    young.values[: split - 24, :, fourth] = np.nan

    pooled, low, high = (part[:ORIGINS] for part in forecast(cube, quantity, HORIZONS, since=since)[:3])
    means = {
        "pooled": pooled,
        "entity-knn": forecast(cube, quantity, HORIZONS, since=since, method="entity-knn").mean[:ORIGINS],
        "peer": autoregression(values, split, HORIZONS)[:ORIGINS].clip(*valid_range(quantity)),
        "now": now,
        "yesterday": filled[origins + HORIZONS - 24],
    }
    terms = {name: (mean - truth) ** 2 for name, mean in means.items()}
    terms["new"] = (forecast(young, quantity, HORIZONS, since=since).mean[:ORIGINS] - truth) ** 2 * fourth
    terms |= {"old": terms["pooled"] * fourth, "covered": (low <= truth) & (truth <= high), "cases": scored}
    return {name: term.sum(axis=(0, 2), where=scored) for name, term in terms.items()}


def accuracy(cube: Cube, quantity: str, days: int) -> list[float] | None:
    """RMSE over the better naive rule's, coverage, and a new node's RMSE over an established one's."""
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros(len(HORIZONS)))
    for window in windows(cube, 24 * days):
        try:
            for name, term in window_sums(window, quantity, 24 * days).items():
                sums[name] += term
        except NotEnoughData:
            continue
    if not sums["old"].all():
        return None
    naive = np.minimum(sums["now"], sums["yesterday"])
    pooled, knn, peer = (np.sqrt(sums[name] / naive) for name in ("pooled", "entity-knn", "peer"))
    coverage, new = (
        sums["covered"].sum() / sums["cases"].sum(),
        np.sqrt(sums["new"].sum() / sums["old"].sum()),
    )
    return [*pooled, knn.mean(), peer.mean(), coverage, new]


def print_accuracy(cubes: dict[str, Cube], days: int) -> None:
    headings = [*(f"{hours} h" for hours in HORIZONS), "entity-knn", "peer", "coverage", "new node"]
    print(f"\n{f'{days} days of history':28}", *(f"{heading:>10}" for heading in headings))
    rows = {
        f"{name}:{quantity}": row
        for name, cube in cubes.items()
        for quantity in filter(mappable, cube.quantities)
        if (row := accuracy(cube, quantity, days))
    }
    if not rows:
        print("No hourly network is long enough.")
        return
    table = np.array(list(rows.values()))
    totals = {
        f"median of {len(rows)}": np.median(table, axis=0),
        "least": table.min(axis=0),
        "most": table.max(axis=0),
    }
    for name, figures in (rows | totals).items():
        print(f"{name:28}", *(f"{figure:10.3f}" for figure in figures))


def print_comparison(folder: Path) -> None:
    """The paper's experiment, on the first quantity of a network of daily or monthly readings."""
    sites, chunks = read_sites(folder / "stations.csv"), list(read_readings(folder / "readings.csv.gz"))
    series = []
    for site in sites.ids:
        rows = [
            row for c in chunks if c.station == site for row in zip(c.start_ms, c.values[:, 0], strict=True)
        ]
        series.append(Series([np.datetime64(int(ms), "ms") for ms, _ in rows], [value for _, value in rows]))
    print(f"\n{folder.name}, {chunks[0].labels[0]}: RMSE, near, far")
    for score in compare(series, sites):
        print(f"{score.method:20} {score.clock:7} {score.rmse:7.3f} {score.near:7.3f} {score.far:7.3f}")


def print_speed(nodes: int) -> None:
    """One of six quantities, from 30 days with gaps, 1 to 24 hours ahead."""
    rng, hours, horizons = np.random.default_rng(0), np.arange(720), list(range(1, 25))
    city = 50 + 10 * np.sin(2 * np.pi * hours / 24) + rng.normal(size=(6, 720)).cumsum(axis=1)
    values = city.T[..., None] + rng.normal(size=(720, 6, nodes))
    values[rng.random(values.shape) < 0.05] = np.nan
    sites = Sites([str(node) for node in range(nodes)], *rng.random((2, nodes)))
    cube = Cube(hours.astype("datetime64[h]"), ["pm25", "pm10", "no2", "co", "o3", "noise"], sites, values)
    start = time.process_time()
    forecast(cube, "pm25", horizons)
    middle = time.process_time()
    autoregression(cube.series("pm25"), 720, horizons)
    ours, peer = middle - start, time.process_time() - middle
    print(
        f"{nodes:,} nodes: {ours:.2f} CPU s; the peer, without intervals, takes {peer / ours:.1f} times that"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", type=Path)
    cubes = {}
    for readings, stations in map(files_of, folders_in(parser.parse_args().networks)):
        if next(read_readings(readings)).period_ms.min() > HOUR_MS:
            print_comparison(readings.parent)
        else:
            cubes[readings.parent.name] = read_cube(readings, stations)
    for days in (30, 7, 3):
        print_accuracy(cubes, days)
    print()
    for nodes in (1000, 10_000):
        print_speed(nodes)


if __name__ == "__main__":
    main()
