"""Judging a few new hours by what an examination of the whole cube has learned."""

import zlib
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.examination import MapTasks, examine
from airquilt.analysis.faults.findings import SELF_EVIDENT, Examination, Kind, Kinds
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints

YOUNG_HOURS = 14 * 24  # A shorter record still learns much from each hour.
# Both count whole days before the one in which the whole cube ended.
SEEN_DAYS = 6
JUDGED_DAYS = 2  # The days before these only lead up to them.


class _Marks(NamedTuple):
    """An examination, at only the (hours, columns) where some quantity is marked."""

    length: int
    hours: Ints
    columns: Ints
    score: Floats
    kind: Kinds
    expected: Floats
    held: Kinds  # (quantity, site): marks that go on, and began too early for the last days to show.


def examine_on(
    cube: Cube,
    *,
    trusted: Bools | None = None,
    gain: Floats | None = None,
    map_tasks: MapTasks = map,
    learned: Learned | None = None,
) -> Examination:
    """As `examine`, for a cube that grows by the hour. Most times only its last days are judged again.

    Earlier sound values then have no score or expectation. A new day, or a change to the sites or to those
    earlier values, empties `learned` of all that it holds, and the whole cube is examined.
    """
    if learned is None:
        return examine(cube, trusted=trusted, gain=gain, map_tasks=map_tasks)
    start, judged = (_days_back(len(cube.times), days) for days in (SEEN_DAYS, JUDGED_DAYS))
    trusted, sites = np.zeros(cube.values.shape, np.bool_) if trusted is None else trusted, cube.sites
    settled = cube.values[:judged], trusted[:judged], sites.lat, sites.lon, sites.indoor, sites.reference
    learned.renew(
        cube.times[: judged + 1].tobytes(),
        cube.quantities,
        sites.ids,
        [zlib.crc32(np.ascontiguousarray(each).data) for each in settled],
        min(np.isfinite(cube.values).any(axis=(1, 2)).sum(), YOUNG_HOURS),
    )
    marks: _Marks | None = learned.get("marks")
    if marks is None or marks.length > len(cube.times):
        whole = examine(cube, trusted=trusted, gain=gain, map_tasks=map_tasks, learned=learned.part("fits"))
        learned.keep("marks", _marks(cube, whole))
        return whole
    late = examine(
        Cube(cube.times[start:], cube.quantities, cube.sites, cube.values[start:]),
        trusted=trusted[start:],
        gain=gain,
        learned=learned.part("fits"),
    )
    shape, cells = cube.values.shape, (marks.hours, slice(None), marks.columns)
    score, kind, expected = np.zeros(shape), np.zeros(shape, np.int8), np.full(shape, np.nan)
    score[cells], kind[cells], expected[cells] = marks.score, marks.kind, marks.expected
    kind[marks.length :] = marks.held
    open_to_doubt = ~np.isnan(cube.values[judged:]) & ~trusted[judged:]
    held, found = kind[judged:] * (open_to_doubt & (marks.held > 0)), late.kind[judged - start :]
    kind[judged:] = np.where(found, found, held)
    score[judged:], expected[judged:] = late.score[judged - start :], late.expected[judged - start :]
    return Examination(score, (kind != Kind.NONE) & (kind != Kind.UNCONFIRMED), kind, expected)


def _days_back(length: int, days: int) -> int:
    return 24 * max((length - 1) // 24 - days, 0)


def _marks(cube: Cube, found: Examination) -> _Marks:
    length, start = len(cube.times), _days_back(len(cube.times), SEEN_DAYS)
    newest = length - 1 - np.isfinite(cube.values[start:])[::-1].argmax(axis=0)
    last = np.take_along_axis(found.kind, newest[None], axis=0)[0]
    began_early = found.kind[max(start - 24, 0) : start + 24].any(axis=0)
    hours, columns = np.nonzero(found.kind.any(axis=1))
    cells = hours, slice(None), columns
    held = last * (began_early & ~np.isin(last, (*SELF_EVIDENT, Kind.SUN)))
    return _Marks(length, hours, columns, found.score[cells], found.kind[cells], found.expected[cells], held)
