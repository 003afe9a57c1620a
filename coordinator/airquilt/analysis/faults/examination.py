"""Examining a cube: every check in order, a group of sites at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.special import expit

from airquilt.analysis.faults import rules
from airquilt.analysis.faults.findings import CERTAIN, Examination, Finding, Kind
from airquilt.analysis.faults.groups import groups, periods
from airquilt.analysis.faults.prediction import Scale, predict, strays
from airquilt.analysis.faults.scatter import departures
from airquilt.analysis.faults.series import Singles, blanked
from airquilt.analysis.faults.states import weigh
from airquilt.analysis.faults.traits import is_examined
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools, Cube
from airquilt_agent.protocol.errors import InputError

LARGEST = 1e12  # Far beyond any reading, yet its square fits in single precision.
ROUNDS = 2
DOUBT = -1.0


def examine(
    cube: Cube,
    *,
    since: np.datetime64 | str | None = None,
    live: bool = False,
    trusted: Bools | None = None,
    map_tasks: Callable[..., Iterable[Any]] = map,
) -> Examination:
    """Judge every value from `since` on. With `live`, no result depends on a later hour.

    `trusted` marks values of the whole cube that are never flagged. `map_tasks(function, tasks)` runs
    independent, picklable tasks and gives their results in order, as a process pool's `map` does.
    """
    trusted = np.broadcast_to(False, cube.values.shape) if trusted is None else np.asarray(trusted, bool)
    if trusted.shape != cube.values.shape:
        raise InputError(f"trusted has shape {trusted.shape}; give the whole cube's, {cube.values.shape}")
    first = cube.hour(since)
    shape = cube.values[first:].shape
    score, kind, expected = np.zeros(shape), np.zeros(shape, np.int8), np.full(shape, np.nan)
    rows = [row for row, quantity in enumerate(cube.quantities) if is_examined(quantity)]

    for period in periods(len(cube.times), first, live=live) if rows else ():
        values, past = cube.values[period.seen], slice(period.learned)
        parts = list(groups(cube.sites, ~np.isnan(values[past])[:, rows]))
        skipped = period.judged.start - period.seen.start
        judged = slice(skipped, period.judged.stop - period.seen.start)

        seen = Cube(cube.times[period.seen], cube.quantities, cube.sites, values)
        tasks = (
            (
                _window(seen, trusted[period.seen], rows, np.r_[members, border], past, live),
                judged,
                len(members),
            )
            for members, border in parts
        )
        hours = slice(period.judged.start - first, period.judged.stop - first)
        for (members, _), (odds, kinds, guess) in zip(parts, map_tasks(_run, tasks), strict=True):
            cells = (hours, *np.ix_(rows, members))
            score[cells], kind[cells], expected[cells] = expit(odds.astype(float)), kinds, guess

    score[np.isnan(cube.values[first:])] = np.nan
    return Examination(score, kind != Kind.NONE, kind, expected)


def _window(cube: Cube, trusted: Bools, rows: list[int], columns: Any, past: slice, live: bool) -> Window:
    return Window(
        np.ascontiguousarray(cube.values[..., columns][:, rows].clip(-LARGEST, LARGEST), np.float32),
        np.ascontiguousarray(trusted[..., columns][:, rows]),
        [cube.quantities[row] for row in rows],
        cube.sites.select(columns),
        past,
        live,
    )


def _run(task: tuple[Window, slice, int]) -> tuple[Any, ...]:
    window, judged, count = task
    finding, expected = _check(window)
    odds = np.where(window.trusted | np.isnan(window.values), -CERTAIN, finding.odds)
    kind = np.where(odds > 0, finding.kind, Kind.NONE).astype(np.int8)
    return tuple(array[judged, :, :count] for array in (odds, kind, expected))


def _check(window: Window) -> tuple[Finding, Singles]:
    plain = rules.impossible(window)
    if not window.knows(window.values).any():
        return plain, np.full_like(window.values, np.nan)
    plain = plain.otherwise(rules.flat_lines(window, blanked(window.values, plain.flagged)))
    values = blanked(window.values, plain.flagged & ~window.trusted)
    scale = Scale.of(window, values)
    suspect = strays(window, scale.compress(values))
    for _ in range(ROUNDS):
        expected = predict(window, scale, values, suspect & ~window.trusted)
        found = weigh(departures(window, scale, values, expected, suspect), live=window.live)
        suspect = found.odds > DOUBT
    return plain.otherwise(found), expected
