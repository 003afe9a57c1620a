"""Examining a cube, a group of sites at a time."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.faults.checks import check
from airquilt.analysis.faults.findings import CERTAIN, Examination, Kind, Kinds, Marks
from airquilt.analysis.faults.groups import Group, Stretch, groups, stretches
from airquilt.analysis.faults.series import Singles
from airquilt.analysis.faults.traits import is_examined
from airquilt.analysis.faults.window import Window
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints
from airquilt.core.executors import Mapper
from airquilt_agent.protocol.errors import InputError

LARGEST = 1e12  # Far beyond any reading, yet its square fits in single precision.


class Task(NamedTuple):
    window: Window
    hours: slice  # The part of the window that is asked for.
    sites: slice


Result = tuple[Singles, Kinds, Singles]  # Log odds, kinds and expected values.


def examine(
    cube: Cube,
    *,
    since: np.datetime64 | str | None = None,
    live: bool = False,
    trusted: Bools | None = None,
    gain: Floats | None = None,
    map_tasks: Mapper = map,
) -> Examination:
    """Judge every value from `since` on. With `live`, no result depends on a later hour.

    Rules find impossible values and flat lines. Each other value x is predicted by a ridge regression on its
    neighbours and its site's other quantities. The residual r = x - prediction is taken for a first-order
    autoregression with Student's t steps, and a hidden Markov model gives the log odds of an offset, a gain or
    noise by the forward-backward passes. The score is the logistic function of the greatest log odds of any check.
    Time and memory are linear in hours, quantities and sites. The method is our own; docs/faults.md has its steps.

    `trusted` marks values of the whole cube that are never flagged. `gain`, as (quantity, site), puts sensor models
    that read differently on one scale wherever levels are compared. `map_tasks` runs
    independent, picklable tasks and gives their results in order, as a process pool's `map` does.
    """
    if trusted is not None and np.shape(trusted) != cube.values.shape:
        raise InputError(f"trusted has shape {np.shape(trusted)}; give the whole cube's, {cube.values.shape}")
    first = cube.hour(since)
    odds = np.full(cube.values[first:].shape, -np.inf)
    found = mark(cube, Learned(), trusted, gain, map_tasks, first=first, live=live, odds=odds)
    odds[np.isnan(cube.values[first:])] = np.nan
    return Examination(
        scipy.special.expit(odds), found.flagged, found.kind, found.expected.astype(np.float64)
    )


def mark(
    cube: Cube,
    learned: Learned,
    trusted: Bools | None,
    gain: Floats | None,
    map_tasks: Mapper = map,
    *,
    first: int = 0,
    live: bool = False,
    odds: Floats | None = None,
) -> Marks:
    """As `examine`, from hour `first` on. The log odds are written to `odds`, for a caller that wants them."""
    trusted = np.broadcast_to(False, cube.values.shape) if trusted is None else np.asarray(trusted, bool)
    gain = np.ones(cube.values.shape[1:]) if gain is None else gain
    found = Marks.none(cube.values[first:].shape)
    rows = np.flatnonzero([is_examined(quantity) for quantity in cube.quantities])
    for number, stretch in enumerate(stretches(len(cube.times), first, live=live) if len(rows) else ()):
        kept = learned.part(number)
        parts = kept.once("groups", partial(_groups, cube, rows, stretch))
        tasks = (_task(cube, trusted, gain, rows, stretch, group) for group in parts)
        hours = slice(stretch.judged.start - first, stretch.judged.stop - first)
        for group, result in zip(parts, kept.map(map_tasks, _run, range(len(parts)), tasks), strict=True):
            cells = hours, rows[:, None], group.members
            their_odds, found.kind[cells], found.expected[cells] = result
            if odds is not None:
                odds[cells] = their_odds
    return found


def _groups(cube: Cube, rows: Ints, stretch: Stretch) -> list[Group]:
    return list(groups(cube.sites, ~np.isnan(cube.values[stretch.seen][stretch.past])[:, rows]))


def _task(cube: Cube, trusted: Bools, gain: Floats, rows: Ints, stretch: Stretch, group: Group) -> Task:
    columns = np.r_[group.members, group.border]
    cells = (stretch.seen, rows[:, None], columns)
    window = Window(
        values=np.ascontiguousarray(cube.values[cells].clip(-LARGEST, LARGEST), np.float32),
        times=cube.times[stretch.seen],
        trusted=np.ascontiguousarray(trusted[cells]),
        quantities=[cube.quantities[row] for row in rows],
        sites=cube.sites.select(columns),
        gain=gain[cells[1:]].astype(np.float32),
        past=stretch.past,
        live=stretch.live,
    )
    hours = slice(stretch.judged.start - stretch.seen.start, stretch.judged.stop - stretch.seen.start)
    return Task(window, hours, slice(len(group.members)))


def _run(learned: Learned, task: Task) -> Result:
    found, expected = check(replace(task.window, learned=learned))
    excused = task.window.trusted | np.isnan(task.window.values)
    odds = np.where(excused, -CERTAIN, found.odds.clip(-CERTAIN, CERTAIN))
    kind = np.where(odds > 0, found.kind, Kind.NONE).astype(np.int8)
    asked = (task.hours, slice(None), task.sites)
    return odds[asked], kind[asked], expected[asked]
