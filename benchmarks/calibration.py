"""The figures on calibration in docs/figures.md.

    OMP_NUM_THREADS=1 python benchmarks/calibration.py NETWORKS

NETWORKS has a folder for each network, with stations.csv and readings.csv.gz. A network of two stations,
one of them marked `reference`, is taken for a co-location.
"""

import argparse
from pathlib import Path

import numpy as np
from public_networks import files_of, folders_in

from airquilt import Cube, read_cube
from airquilt.analysis.calibration import Refused, fit_colocation
from airquilt.analysis.model import Floats
from airquilt.formats.sites import read_sites
from airquilt_agent.protocol.quantities import POLLUTANTS

TRAINING, MONTH = 14 * 24, 30 * 24


def ridge(inputs: Floats, reference: Floats) -> Floats:
    """The peer: a ridge on all inputs, standardised, fitted on the first hours and predicting all."""
    known = np.flatnonzero(np.isfinite(inputs.sum(axis=1) + reference)[:TRAINING])
    points, level = (inputs - inputs[known].mean(axis=0)) / inputs[known].std(axis=0), reference[known].mean()
    gram = points[known].T @ points[known] + 0.01 * len(known) * np.eye(inputs.shape[1])
    return level + points @ np.linalg.solve(gram, points[known].T @ (reference[known] - level))


def trial(cube: Cube, quantity: str) -> list[float]:
    """Fit on the first 14 days: RMSE on the next 30 and on all that follow, ours and then the peer's."""
    signals = {name: cube.series(name)[:, ~cube.sites.reference][:, 0] for name in cube.quantities}
    reference = cube.series(quantity)[:, cube.sites.reference][:, 0]
    early = {name: column[:TRAINING] for name, column in signals.items()}
    model = fit_colocation(cube.times[:TRAINING], early, reference[:TRAINING], quantity).model
    ours, outside = model.apply(signals)
    peer = ridge(np.column_stack([signals[name] for name in model.inputs]), reference)
    spans = slice(TRAINING, TRAINING + MONTH), slice(TRAINING, None)
    errors = [np.sqrt(np.nanmean((guess - reference)[span] ** 2)) for span in spans for guess in (ours, peer)]
    return [*errors, 100 * outside[spans[0]].sum() / np.isfinite(ours[spans[0]]).sum()]


def print_trials(name: str, cube: Cube, quantity: str) -> None:
    trials, refused = [], 0
    for first in range(0, len(cube.times) - TRAINING - MONTH, TRAINING):
        try:
            trials.append(trial(cube.select(hours=slice(first, None)), quantity))
        except Refused:
            refused += 1
    headings = "30 days", "peer", "the rest", "peer", "% outside"
    print(f"\n{f'{name}:{quantity}, µg/m³':30}", *(f"{heading:>9}" for heading in headings))
    later = np.array(trials[1:])
    for label, figures in {
        "first window": trials[0],
        f"mean of {len(later)} later": later.mean(axis=0),
    }.items():
        print(f"{label:30}", *(f"{figure:9.1f}" for figure in figures))
    month, rest = (later[:, [0, 2]] < later[:, [1, 3]]).sum(axis=0)
    print(f"better than the peer in {month} and {rest} of the later windows; {refused} refused")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", type=Path)
    networks = map(files_of, folders_in(parser.parse_args().networks))
    pairs = [files for files in networks if sorted(read_sites(files[1]).reference) == [False, True]]
    if not pairs:
        parser.error("no network has just two stations, one of them marked `reference`")
    for readings, stations in pairs:
        cube = read_cube(readings, stations)
        for quantity in cube.quantities:
            if quantity in POLLUTANTS:
                print_trials(stations.parent.name, cube, quantity)


if __name__ == "__main__":
    main()
