"""Gathers a slab's rows into chunks: one for each station and channel, in time order, with their periods."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.formats.chunks import Chunk
from airquilt.formats.layout import Series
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


def chunks(table: Table, rows: Rows, periods: Periods, *, ending: bool) -> Iterator[Chunk]:
    rows = _merge_repeats(table, rows)
    edges = np.searchsorted(rows.code, np.arange(len(rows.series) + 1)).tolist()
    spans = {
        one: slice(*edges[at : at + 2]) for at, one in enumerate(rows.series) if edges[at] < edges[at + 1]
    }
    if not periods.study(
        {one[:3]: rows.stamp_ms[span] for one, span in spans.items() if one.period_ms is None}
    ):
        raise table.error(
            int(rows.lines.min()),
            "no station has two times, so the time that a reading covers is unknown; "
            "pass --period in seconds, such as --period 3600",
        )
    filled = np.isfinite(rows.values).sum(axis=1) > 0
    parts: defaultdict[tuple[str, str, str], list[Chunk]] = defaultdict(list)
    for one, span in spans.items():
        if (keep := filled[span]).any():
            stamp_ms = rows.stamp_ms[span][keep]
            if one.period_ms is None:
                period_ms = periods.of(one[:3], stamp_ms, ending=ending)
            else:
                period_ms = np.full(len(stamp_ms), one.period_ms)
            times = stamp_ms - period_ms if ending else stamp_ms, period_ms
            labels = (one.label,) if one.label else rows.labels
            parts[one.station, one.channel, one.standing].append(
                Chunk(
                    one.station, labels, *times, rows.values[span][keep], one.channel, one.place, one.standing
                )
            )
    for key in sorted(parts):
        yield _side_by_side(parts[key])


def _merge_repeats(table: Table, rows: Rows) -> Rows:
    """Sort by series and time, and make one row of those that share both."""
    places: dict[Series, int] = {}  # Two spellings of a name have come to the same series.
    code = np.array([places.setdefault(one, len(places)) for one in rows.series])[rows.code]
    order, series = np.lexsort((rows.stamp_ms, code)), list(places)
    code, stamp_ms, values, lines = code[order], rows.stamp_ms[order], rows.values[order], rows.lines[order]
    first = np.r_[True, (np.diff(code) != 0) | (np.diff(stamp_ms) != 0)]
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
            raise table.error(
                lines[other],
                f"{(series[code[one]].label or rows.labels[column]).quantity} is {values[other, column]:.15g}, but "
                f"{values[one, column]:.15g} on line {lines[one]}, for the same station and time; remove one, name "
                "the instruments in a column 'channel', or if the clocks went back then, pass --timezone with the "
                "zone's name",
            )
        table.leave_out("rows that repeat an earlier one", int(lines[~first].min()), int((~first).sum()))
        code, stamp_ms, values, lines = code[first], stamp_ms[first], low, lines[first]
    return Rows(series, code, stamp_ms, rows.labels, values, lines)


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
