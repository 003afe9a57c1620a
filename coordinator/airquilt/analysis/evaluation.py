"""How well each method maps this network: hide some stations, and estimate them from the rest."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.inference import METHODS, infer
from airquilt.analysis.model import Cube, Estimate, Floats, Ints, NotEnoughData
from airquilt.analysis.stations import stations_of

FEWEST_STATIONS = 3
HISTORY_HOURS = 720  # What a method may learn from, as in the analysis cycle.


class Score(NamedTuple):
    """Errors are in the quantity's unit. `coverage` is the share of readings inside the 90% interval."""

    method: str
    rmse: float
    mae: float
    percent_below_idw: float
    coverage: float
    cpu_seconds: float


def evaluate(
    cube: Cube, quantity: str, *, methods: Sequence[str] | None = None, folds: int = 5, hours: int = 96
) -> list[Score]:
    """Cross-validate `methods` (default: all) by folds of stations, on about `hours` hours. Best first."""
    stations = stations_of(cube, quantity)
    fold = np.arange(len(stations.sites)) % folds
    windows = _windows(stations.series(quantity), hours)
    if not windows:
        raise NotEnoughData(f"waiting for {FEWEST_STATIONS} outdoor sites to report {quantity} in one hour")
    truth = np.vstack([stations.series(quantity)[window] for window in windows])
    names = list(METHODS if methods is None else methods)
    estimates, seconds = {}, {}
    for name in dict.fromkeys([*names, "idw"]):
        start = time.process_time()
        parts = [_held_out(stations, quantity, name, window, fold) for window in windows]
        estimates[name], seconds[name] = Estimate(*np.hstack(parts)), time.process_time() - start
    scored = np.isfinite(truth - estimates["idw"].mean)
    baseline = _rms((estimates["idw"].mean - truth)[scored])
    scores = []
    for name in names:
        mean, low, high = (part[scored] - truth[scored] for part in estimates[name])
        below_idw = 100 * (1 - _rms(mean) / baseline) if baseline else 0.0
        coverage = float(np.mean((low <= 0) & (high >= 0)))
        scores.append(Score(name, _rms(mean), float(np.abs(mean).mean()), below_idw, coverage, seconds[name]))
    return sorted(scores, key=lambda score: score.rmse)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _windows(series: Floats, hours: int) -> list[slice]:
    """Days spread evenly over the record, about `hours` hours in all, that have enough stations."""
    busy = np.flatnonzero(np.isfinite(series).sum(axis=1) >= FEWEST_STATIONS)
    length = min(24, hours)
    stops = np.unique(len(series) - (len(series) - 1 - busy) // length * length)
    count = min(len(stops), round(hours / length))
    chosen = stops[np.arange(1, count + 1) * len(stops) // max(count, 1) - 1]
    return [slice(max(stop - length, 0), stop) for stop in chosen]


def _held_out(stations: Cube, quantity: str, method: str, window: slice, fold: Ints) -> Floats:
    """Each station as estimated from the other folds: (mean / low / high, hour of `window`, station)."""
    history = stations.select(hours=slice(max(window.stop - HISTORY_HOURS, 0), window.stop))
    since = stations.times[window.start]
    estimates = np.empty((3, window.stop - window.start, len(fold)))
    for hidden in np.unique(fold)[:, None] == fold:
        seen = history.select(sites=~hidden)
        try:
            estimates[..., hidden] = infer(
                seen, quantity, history.sites.select(hidden), method=method, since=since
            )
        except NotEnoughData:  # Every station that reported then is in this fold.
            estimates[..., hidden] = np.nan
    return estimates
