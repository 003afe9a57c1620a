"""Judging a few new hours by what an examination of the whole cube has learned."""

import zlib
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.examination import mark
from airquilt.analysis.faults.findings import SELF_EVIDENT, Kind, Kinds, Marks
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Floats, Ints
from airquilt.core.executors import Mapper

YOUNG_HOURS = 14 * 24  # A shorter record still learns much from each hour.
# Both count whole days before the one in which the whole cube ended.
SEEN_DAYS = 6
JUDGED_DAYS = 2  # The days before these only lead up to them.


class _Kept(NamedTuple):
    """The marks of a whole cube, at only the (hours, columns) where some quantity has one."""

    length: int
    hours: Ints
    columns: Ints
    marks: Marks
    held: Kinds  # (quantity, site): marks that go on, and began too early for the last days to show.


def examine_on(
    cube: Cube,
    *,
    trusted: Bools | None = None,
    gain: Floats | None = None,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
) -> Marks:
    """As `examine`, for a cube that grows by the hour. Most times only its last days are judged again.

    Earlier sound values then have no expectation. A new day, or a change to the sites or to those
    earlier values, empties `learned` of all that it holds, and the whole cube is examined.
    """
    if learned is None:
        return mark(cube, Learned(), trusted, gain, map_tasks)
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
    kept: _Kept | None = learned.get("marks")
    if kept is None or kept.length > len(cube.times):
        whole = mark(cube, learned.part("fits"), trusted, gain, map_tasks)
        learned.keep("marks", _kept(cube, whole))
        return whole
    late = mark(cube.select(hours=slice(start, None)), learned.part("fits"), trusted[start:], gain)
    kind, expected = found = Marks.none(cube.values.shape)
    kind[kept.hours, :, kept.columns], expected[kept.hours, :, kept.columns] = kept.marks
    kind[kept.length :] = kept.held
    open_to_doubt = ~np.isnan(cube.values[judged:]) & ~trusted[judged:]
    held, fresh = kind[judged:] * (open_to_doubt & (kept.held > 0)), late.kind[judged - start :]
    kind[judged:], expected[judged:] = np.where(fresh, fresh, held), late.expected[judged - start :]
    return found


def _days_back(length: int, days: int) -> int:
    return 24 * max((length - 1) // 24 - days, 0)


def _kept(cube: Cube, found: Marks) -> _Kept:
    length, start = len(cube.times), _days_back(len(cube.times), SEEN_DAYS)
    newest = length - 1 - np.isfinite(cube.values[start:])[::-1].argmax(axis=0)
    last = np.take_along_axis(found.kind, newest[None], axis=0)[0]
    began_early = found.kind[max(start - 24, 0) : start + 24].any(axis=0)
    hours, columns = np.nonzero(found.kind.any(axis=1))
    held = last * (began_early & ~np.isin(last, (*SELF_EVIDENT, Kind.SUN)))
    return _Kept(
        length, hours, columns, Marks(found.kind[hours, :, columns], found.expected[hours, :, columns]), held
    )
