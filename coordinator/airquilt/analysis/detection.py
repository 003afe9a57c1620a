"""Which readings are wrong."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults import examine
from airquilt.analysis.faults.examination import LARGEST
from airquilt.analysis.faults.traits import has_local_sources, traits_of
from airquilt.analysis.gaps import median
from airquilt.analysis.model import HOUR, Bools, Cube, Floats, NotEnoughData
from airquilt.analysis.outliers.factors import METHODS
from airquilt.analysis.outliers.monitor import Monitor, fit_monitor, require_hours
from airquilt_agent.protocol.errors import InputError

FLAG_DEVIATIONS = 6.0
LIVE_HISTORY_HOURS = 720
LIVE_REFIT_HOURS = (24, 168)  # A live model serves for a quarter of its history, within these bounds.
MEDIAN_SQUARE = 0.455  # Of a standard normal number.


class Detection(NamedTuple):
    """Each is (time from `since`, quantity, site). A missing reading has a NaN score and no flag."""

    score: Floats  # Higher is worse.
    flagged: Bools  # Faulty, and to be left out.
    unconfirmed: Bools  # High, but the air could be the cause, so to be kept. Never flagged as well.


def _by_examination(cube: Cube, first: int, live: bool) -> Detection:
    """Weigh each sensor against its neighbours over time. See docs/faults.md."""
    since = cube.times[0] + first * HOUR if first else None
    found = examine(cube, since=since, live=live)
    return Detection(found.score, found.flagged, found.unconfirmed)


def _by_contribution(cube: Cube, first: int, live: bool, *, method: str) -> Detection:
    """Score each cell by its part in T² and Q. What the model cannot judge yet scores 0."""
    require_hours(int((~np.isnan(cube.values)).any(axis=(1, 2)).sum()), "readings")
    score = np.zeros(cube.values.shape)
    if live:
        start = first
        while start < len(score):
            past = slice(max(0, start - LIVE_HISTORY_HOURS), start)
            ahead = slice(start, start + int(np.clip(start // 4, *LIVE_REFIT_HOURS)))
            with suppress(NotEnoughData):
                _score(fit_monitor(cube.select(hours=past), method), cube.select(hours=ahead), score[ahead])
            start = ahead.stop
    else:
        _score(fit_monitor(cube, method), cube, score)
    score = np.where(np.isnan(cube.values[first:]), np.nan, score[first:])
    marked, values = score > FLAG_DEVIATIONS, cube.values[first:]
    highest = np.array([traits_of(q).highest if has_local_sources(q) else -np.inf for q in cube.quantities])
    usual = median(values.clip(-LARGEST, LARGEST).astype(np.float32), axis=2)[..., None]
    unconfirmed = marked & (usual <= values) & (values <= highest[:, None])
    return Detection(score, marked & ~unconfirmed, unconfirmed)


def _score(monitor: Monitor, cube: Cube, score: Floats) -> None:
    """Write each contribution against the other sites' in that hour, so that fireworks blame no sensor."""
    for hours, review in monitor.reviews(cube):
        cells = review.t2_cells + review.q_cells
        taking_part = cells > 0
        others = median(np.where(taking_part, cells, np.nan), axis=2) / MEDIAN_SQUARE
        others[taking_part.sum(axis=2) < 3] = 1  # Of two that disagree, neither is the usual one.
        score[hours] = np.sqrt(cells / np.maximum(others, 1)[..., None])


# A detector takes the cube, the first hour to score, and whether it must not look ahead.
DETECTORS: dict[str, Callable[[Cube, int, bool], Detection]] = {
    **{method: partial(_by_contribution, method=method) for method in METHODS},
    "neighbours": _by_examination,
}


def detect(
    cube: Cube, *, since: np.datetime64 | str | None = None, live: bool = False, method: str = "neighbours"
) -> Detection:
    """Score every reading from `since` on. With `live`, no score depends on a later hour."""
    if method not in DETECTORS:
        raise InputError(f"'{method}' is not a method for finding faults; use {' or '.join(DETECTORS)}")
    return DETECTORS[method](cube, cube.hour(since), live)
