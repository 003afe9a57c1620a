"""Gathers a slab's rows into chunks: one for each station and channel, in time order, with their periods."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.core.questions import Question
from airquilt.core.times import HOUR_MS
from airquilt.formats.chunks import GAP, Chunk
from airquilt.formats.plausibility import FAILED_READ, failed_reads
from airquilt.formats.series import Series
from airquilt.formats.table import Table
from airquilt.formats.timeline import Periods
from airquilt_agent.protocol.quantities import Label


class Rows(NamedTuple):
    """A slab as numbers. `code` indexes `series`. A long table has one column, and its labels in the series."""

    series: list[Series]
    code: Ints
    stamp_ms: Ints
    labels: tuple[Label, ...]
    values: Floats
    lines: Ints
    period_ms: Ints | None = None  # Where the rows state their ends; 0 for one that does not.

    def only(self, rows: Bools | Ints) -> "Rows":
        if rows.dtype == np.bool_ and rows.all():
            return self
        periods = None if self.period_ms is None else self.period_ms[rows]
        parts = self.code[rows], self.stamp_ms[rows], self.labels, self.values[rows], self.lines[rows]
        return Rows(self.series, *parts, periods)


def chunks(
    table: Table, rows: Rows, periods: Periods, *, ending: bool, gaps: bool, as_stored: bool
) -> Iterator[Chunk]:
    """With `gaps`, what is missing comes as GAP. Values that are `as_stored` are taken just as they are."""
    rows = _merge_repeats(table, rows)
    edges = np.searchsorted(rows.code, np.arange(len(rows.series) + 1)).tolist()
    spans = {
        one: slice(*edges[at : at + 2]) for at, one in enumerate(rows.series) if edges[at] < edges[at + 1]
    }
    stated = rows.period_ms is not None and bool(rows.period_ms.all())
    spaced = {
        one[:3]: rows.stamp_ms[span] for one, span in spans.items() if one.period_ms is None and not stated
    }
    if not periods.study(spaced):
        problem = "no station has two times, so the time that a reading covers is unknown"
        raise table.error(
            int(rows.lines.min()), Question(problem, "period_s", "in seconds, such as 3600", 3600)
        )
    suspect = not as_stored and (rows.values == FAILED_READ).any()
    parts: defaultdict[tuple[str, str, str], list[Chunk]] = defaultdict(list)
    for one, span in spans.items():
        stamp_ms, values = rows.stamp_ms[span], rows.values[span]
        labels = (one.label,) if one.label else rows.labels
        if one[:3] in spaced:
            period_ms = periods.of(one[:3], stamp_ms, ending=ending)
        else:
            period_ms = np.full(len(stamp_ms), one.period_ms or 0)
        if rows.period_ms is not None:
            period_ms = np.where(rows.period_ms[span] > 0, rows.period_ms[span], period_ms)
        if suspect and not one.place.reference:
            failed = failed_reads(labels, values, averaged=period_ms[0] >= HOUR_MS)
            values[failed] = np.nan
            lines = np.sort(rows.lines[span][failed.nonzero()[0]])
            table.leave_out("cells of -1, which means a failed read", lines)
        if gaps:
            values = np.where(np.isnan(values), GAP, values)
        if (keep := (values == values).any(axis=1)).any():
            start_ms = stamp_ms - period_ms if ending else stamp_ms
            about = one.channel, one.place, one.standing, one.model
            chunk = Chunk(one.station, labels, start_ms[keep], period_ms[keep], values[keep], *about)
            parts[one.station, one.channel, one.standing].append(chunk)
    for key in sorted(parts):
        yield _side_by_side(parts[key])


def _merge_repeats(table: Table, rows: Rows) -> Rows:
    """Sort by series and time, and make one row of those that share both."""
    places: dict[Series, int] = {}  # Two spellings of a name have come to the same series.
    code = np.array([places.setdefault(one, len(places)) for one in rows.series])[rows.code]
    rows = rows._replace(series=list(places), code=code).only(np.lexsort((rows.stamp_ms, code)))
    series, code, stamp_ms, _, values, lines, period_ms = rows
    first = np.r_[True, (np.diff(code) != 0) | (np.diff(stamp_ms) != 0)]
    if period_ms is not None:  # A day's mean may stand beside that of its first hour.
        first[1:] |= np.diff(period_ms) != 0
    # A store may hold two samples of one millisecond, and its export must bring both back.
    if not first.all() and not series[0].standing:
        starts = np.flatnonzero(first)
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        if (low < high).any():
            group, column = np.argwhere(low < high)[0]
            one, other = sorted(
                starts[group] + np.argmax(values[starts[group] :, column] == end[group, column])
                for end in (low, high)
            )
            problem = (
                f"{(series[code[one]].label or rows.labels[column]).quantity} is {values[other, column]:.15g}, but "
                f"{values[one, column]:.15g} on line {lines[one]}, for the same station and time. Remove one, or if "
                "the clocks went back then, give the zone by its name. If a column tells the two apart"
            )
            raise table.error(
                lines[other], Question(problem, "columns", "with its role: station, channel or quantity")
            )
        repeats = ~first & np.isfinite(values).any(axis=1)
        table.leave_out("rows that repeat an earlier one", np.sort(lines[repeats]))
        return rows.only(first)._replace(values=low)
    return rows


def _side_by_side(parts: list[Chunk]) -> Chunk:
    """One row for each start and period, or several where a label has several values there."""
    if len(parts) == 1:
        return parts[0]
    labels = {label: at for at, label in enumerate(dict.fromkeys(x for part in parts for x in part.labels))}
    cells = [(part, at, labels[label]) for part in parts for at, label in enumerate(part.labels)]
    start_ms = np.concatenate([part.start_ms for part, _, _ in cells])
    period_ms = np.concatenate([part.period_ms for part, _, _ in cells])
    values = np.concatenate([part.values[:, at] for part, at, _ in cells])
    column = np.repeat([to for _, _, to in cells], [len(part.values) for part, _, _ in cells])
    order = np.lexsort((column, period_ms, start_ms))
    start_ms, period_ms, values, column = start_ms[order], period_ms[order], values[order], column[order]
    new_time = np.r_[True, (np.diff(start_ms) != 0) | (np.diff(period_ms) != 0)]
    places = np.arange(len(order))
    repeat = places - np.maximum.accumulate(np.where(new_time | np.r_[True, np.diff(column) != 0], places, 0))
    heights = np.maximum.reduceat(repeat, np.flatnonzero(new_time)) + 1
    table = np.full((heights.sum(), len(labels)), np.nan)
    table[(heights.cumsum() - heights)[new_time.cumsum() - 1] + repeat, column] = values
    return parts[0]._replace(
        labels=tuple(labels),
        start_ms=start_ms[new_time].repeat(heights),
        period_ms=period_ms[new_time].repeat(heights),
        values=table,
    )
