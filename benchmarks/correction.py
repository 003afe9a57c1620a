"""The figures on the network's correction in docs/figures.md.

    OMP_NUM_THREADS=1 python benchmarks/correction.py NETWORKS [HOURS]

NETWORKS has a folder for each network of sensors and references, with stations.csv and readings.csv.gz. Each
reference is hidden in turn, with all that stands beside it, and PM2.5 is mapped there. The figures take HOURS
random hours of each network. A live one comes from the 30 days up to that hour alone.
"""

import argparse
from pathlib import Path

import numpy as np
from public_networks import files_of, folders_in

from airquilt import Cube, Sites, correct, detect, infer, read_cube
from airquilt.analysis.correction.comparison import BESIDE_KM
from airquilt.analysis.geometry import distances_km

MONTH, WEEK, DAY = 30 * 24, 7 * 24, 24


def loaded(folder: Path) -> Cube:
    """PM2.5 and humidity, without the sensors' faults."""
    whole = read_cube(*files_of(folder))
    rows = [whole.quantities.index(name) for name in ("pm25", "humidity") if name in whole.quantities]
    cube = Cube(whole.times, [whole.quantities[row] for row in rows], whole.sites, whole.values[:, rows])
    cube = cube.select(sites=np.isfinite(cube.values[:, 0]).mean(axis=0) > 0.1)
    sensors = cube.select(sites=~cube.sites.reference)
    cube.values[..., ~cube.sites.reference] = np.where(detect(sensors).flagged, np.nan, sensors.values)
    return cube


def mapped(cube: Cube, at: Sites) -> np.ndarray:
    return infer(cube, "pm25", at).mean[:, 0]


def errors_at(cube: Cube, hidden: int, count: int) -> np.ndarray:
    """As (hour, way): references alone; with raw sensors; corrected in hindsight; live; and with late references."""
    apart_km, reference = distances_km(cube.sites, cube.sites), cube.sites.reference
    free = reference | (apart_km[reference].min(axis=0) > BESIDE_KM / 3)
    seen, at = cube.select(sites=free & (apart_km[hidden] > BESIDE_KM)), cube.sites.select([hidden])
    truth, reference = cube.values[:, 0, hidden], seen.sites.reference
    known = np.isfinite(seen.values[:, 0])
    hours = np.flatnonzero(
        np.isfinite(truth) & known[:, reference].any(axis=1) & known[:, ~reference].any(axis=1)
    )
    if not len(hours := hours[hours >= WEEK]):
        return np.empty((0, 5))
    hindsight, rows = mapped(correct(seen), at), []
    for hour in np.random.default_rng(hidden).choice(hours, count):
        past = seen.select(hours=slice(max(hour + 1 - MONTH, 0), hour + 1))
        late = Cube(past.times, past.quantities, past.sites, past.values.copy())
        late.values[-DAY:, :, reference] = np.nan
        alone, raw, live, behind = (
            mapped(each, at)[-1]
            for each in (past.select(sites=reference), past, correct(past), correct(late))
        )
        rows.append(np.array([alone, raw, hindsight[hour], live, behind]) - truth[hour])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", type=Path)
    parser.add_argument("hours", type=int, nargs="?", default=200, help="In all, for each network.")
    args = parser.parse_args()
    print(
        "| Network | References alone | With raw sensors | Corrected in hindsight | Live | References a day late |"
    )
    print("|---|---|---|---|---|---|")
    for folder in folders_in(args.networks):
        references = np.flatnonzero((cube := loaded(folder)).sites.reference)
        errors = np.vstack([errors_at(cube, at, args.hours // len(references)) for at in references])
        if len(errors):
            rmse = np.sqrt(np.mean(np.square(errors), axis=0))
            print(f"| {folder.name} | {' | '.join(f'{each:.2f}' for each in rmse)} |", flush=True)


if __name__ == "__main__":
    main()
