"""How well each method maps this network: hide some stations, and estimate them from the rest."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from airquilt.analysis.inference import METHODS, infer
from airquilt.analysis.model import Cube, Estimate, Floats, NotEnoughData
from airquilt.analysis.stations import stations_of, valid_range
from airquilt_agent.protocol.errors import InputError

FOLDS = 5
FEWEST_STATIONS = 3
MOST_STATIONS = 250  # Of a larger network the middle is scored, which keeps its true density.
HISTORY_HOURS = 720  # What a method may learn from, as in the analysis cycle.
MISS_PENALTY = 20  # Winkler's, for a 90% interval.

Estimator = Callable[..., Estimate]


class Score(NamedTuple):
    """Errors are in the quantity's unit.

    `coverage` is the share of readings inside the 90% interval. `interval_score` is the interval's mean
    width plus a penalty for each miss, so lower is better.
    """

    method: str
    rmse: float
    mae: float
    percent_below_idw: float
    coverage: float
    interval_score: float
    cpu_seconds: float


def evaluate(
    cube: Cube,
    quantity: str,
    *,
    methods: Sequence[str] = tuple(METHODS),
    hours: int = 96,
    peers: Mapping[str, Estimator] | None = None,
    map_tasks: Callable[..., Iterable[tuple[Floats, float]]] = map,
) -> list[Score]:
    """Cross-validate `methods` by folds of stations, on about `hours` hours in whole days. Best first.

    `peers` are further estimators, each called as `infer` is, with `since` but no `method`.
    `map_tasks` is a `map`, such as a process pool's, to run each method on each day.
    """
    if hours < 1:
        raise InputError(f"hours is {hours}; sample at least 1")
    stations = _middle(stations_of(cube, quantity))
    days = _days(stations.series(quantity), hours)
    truth = np.vstack([stations.series(quantity)[day] for day in days]).clip(*valid_range(quantity))
    estimators = {name: partial(infer, method=name) for name in methods} | dict(peers or {})

    def errors_of(estimator: Estimator) -> tuple[Floats, float]:
        estimates, seconds = zip(
            *map_tasks(partial(_held_out, estimator, stations, quantity), days), strict=True
        )
        return np.hstack(estimates) - truth, sum(seconds)

    baseline = errors_of(partial(infer, method="idw"))
    by_idw = baseline[0][0]
    scored = np.isfinite(by_idw)
    if not scored.any():
        raise NotEnoughData(f"waiting for more sites to report {quantity} in the same hours")
    scores = []
    for name, estimator in estimators.items():
        errors, seconds = baseline if name == "idw" else errors_of(estimator)
        scores.append(_score(name, Estimate(*errors[:, scored]), _rms(by_idw[scored]), seconds))
    return sorted(scores, key=lambda score: score.rmse)


def _score(method: str, errors: Estimate, idw_rmse: float, cpu_seconds: float) -> Score:
    miss = np.maximum(errors.low, 0) + np.maximum(-errors.high, 0)
    return Score(
        method,
        rmse=_rms(errors.mean),
        mae=float(np.abs(errors.mean).mean()),
        percent_below_idw=100 * (1 - _rms(errors.mean) / idw_rmse) if idw_rmse else 0.0,
        coverage=float(np.mean(miss == 0)),
        interval_score=float(np.mean(errors.high - errors.low + MISS_PENALTY * miss)),
        cpu_seconds=cpu_seconds,
    )


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _middle(stations: Cube) -> Cube:
    if len(stations.sites) <= MOST_STATIONS:
        return stations
    km = stations.sites.km
    nearest = np.linalg.norm(km - np.median(km, axis=0), axis=1).argsort()[:MOST_STATIONS]
    return stations.select(sites=np.sort(nearest))


def _days(series: Floats, hours: int) -> list[slice]:
    """Days spread evenly over the record, about `hours` hours in all, that have enough stations."""
    busy = np.flatnonzero(np.isfinite(series).sum(axis=1) >= FEWEST_STATIONS)
    if not len(busy):
        raise NotEnoughData(f"waiting for {FEWEST_STATIONS} outdoor sites to report in the same hour")
    length = min(24, hours)
    stops = np.unique(len(series) - (len(series) - 1 - busy) // length * length)
    count = min(len(stops), round(hours / length))
    return [
        slice(max(stop - length, 0), stop)
        for stop in stops[np.arange(1, count + 1) * len(stops) // count - 1]
    ]


def _held_out(estimator: Estimator, stations: Cube, quantity: str, day: slice) -> tuple[Floats, float]:
    """Each station as estimated from the other folds, as (mean / low / high, hour, station); and the CPU seconds."""
    start = time.process_time()
    history = stations.select(hours=slice(max(day.stop - HISTORY_HOURS, 0), day.stop))
    fold = np.arange(len(stations.sites)) % FOLDS
    estimates = np.full((3, day.stop - day.start, len(fold)), np.nan)
    for hidden in np.unique(fold)[:, None] == fold:
        seen, at = history.select(sites=~hidden), history.sites.select(hidden)
        with suppress(NotEnoughData):  # Every station that reported then is in this fold.
            estimates[..., hidden] = estimator(seen, quantity, at, since=stations.times[day.start])
    return estimates, time.process_time() - start
