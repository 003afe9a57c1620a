"""Readings from a file, a station and a slab at a time."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.formats.chunks import Chunk
from airquilt.formats.dates import Dates, parse_zone
from airquilt.formats.layout import Layout, find_layout, rate_headings, stated_units
from airquilt.formats.names import clean_id
from airquilt.formats.numbers import Numbers, is_missing
from airquilt.formats.table import Column, FilePath, Slab, Table, open_lines
from airquilt.formats.timeline import DAY_MS, Clock, Periods
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, Label

__all__ = ["NO_UNITS", "Chunk", "read_readings"]

NO_UNITS: Mapping[str, str] = MappingProxyType({})
MAX_PERIOD_S = 366 * DAY_MS // 1000


class _Rows(NamedTuple):
    """A slab as numbers. `station` indexes `stations`."""

    stations: list[str]
    station: Ints
    stamp_ms: Ints
    labels: tuple[Label, ...]
    values: Floats
    lines: Ints


def read_readings(
    path: FilePath,
    *,
    station: str | None = None,
    timezone: str | None = None,
    units: Mapping[str, str] = NO_UNITS,
    period_s: float | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    stamps: str | None = None,
    notes: list[str] | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Iterator[Chunk]:
    """Read a CSV file, or a gzipped one, in bounded memory. Values keep the file's own units.

    The options settle what the file leaves open: `dates` is "dmy", "mdy" or "ymd", `decimal` is "." or ",",
    and `stamps` is "start" or "end". What was left out is added to `notes` once the file has been read.
    An InputError can come after some chunks, so a caller that stores them must be able to take them back.
    """
    if period_s is not None and not 0 <= period_s <= MAX_PERIOD_S:
        raise InputError(f"--period cannot be {period_s}; give seconds, from 0 up to a year")
    if stamps not in (None, "start", "end"):
        raise InputError(f"--stamps cannot be {stamps!r}; use start or end")
    zone = parse_zone(timezone) if timezone else None
    stated = stated_units(units)
    periods = Periods(None if period_s is None else round(period_s * 1000))
    with open_lines(path) as lines:
        table = Table(lines, Path(path).name, rate_headings, "'time' and a quantity such as 'pm25'")
        layout, slabs = _open_layout(table, stated, station)
        clock = Clock(layout.zone or zone, Dates(dates, allow_24=stamps is not None))
        parser = _Parser(table, layout, station, clock, Numbers(table.separator, decimal))
        found = False
        for slab in slabs:
            rows = _merge_repeats(table, parser.parse(slab))
            for chunk in _chunks(table, rows, periods, ending=stamps == "end"):
                found = True
                yield chunk
    progress(1.0)
    if not found:
        raise InputError(f"{table.name} holds no readings; it needs numbers under a heading such as 'pm25'")
    if notes is not None:
        notes += parser.notes() + table.notes()


def _open_layout(
    table: Table, stated: Mapping[str, Label], station: str | None
) -> tuple[Layout, Iterator[Slab]]:
    headings = [
        heading if is_missing(unit) or f"({unit})" in heading else f"{heading} ({unit})"
        for heading, unit in zip(table.headings, table.take_units(), strict=True)
    ]
    try:
        layout = find_layout(headings, stated)
    except InputError as error:
        raise table.error(table.heading_line, error) from None
    if layout.station is None and not (station and station.strip()):
        raise table.error(
            table.heading_line, "no column is headed 'station'; add one, or pass --station NAME"
        )
    if layout.station is not None and station:
        heading = table.headings[layout.station]
        raise table.error(
            table.heading_line, f"the column {heading!r} names the stations; leave out --station"
        )
    keys = layout.time if layout.station is None else (*layout.time, layout.station)
    return layout, table.slabs(keys, is_data=lambda row: _has_time(row, layout.time[0]))


def _has_time(row: list[str], column: int) -> bool:
    return column < len(row) and row[column].strip()[:1].isdigit()


class _Parser:
    """Turns slabs of text into numbers."""

    def __init__(
        self, table: Table, layout: Layout, station: str | None, clock: Clock, numbers: Numbers
    ) -> None:
        self._table, self._layout, self._station = table, layout, station
        self._clock, self._numbers = clock, numbers
        self._used = {*layout.time, layout.station}
        self._filled: set[int] = set()
        self._wordy: set[int] = set()

    def parse(self, slab: Slab) -> _Rows:
        table, layout = self._table, self._layout
        self._filled |= {at for at, column in enumerate(slab.columns) if any(column.distinct)}
        stamps, *clock = (slab.columns[column] for column in layout.time)
        if clock:
            stamps = Column.of(map(" ".join, zip(stamps.cells(), clock[0].cells(), strict=True)))
        if layout.station is None:
            names = Column([self._station or ""], np.zeros_like(slab.lines))
        else:
            names = slab.columns[layout.station]
        with table.reading(slab, stamps, table.headings[layout.time[0]]):
            stamp_ms = self._clock.read(stamps, names)
        with table.reading(slab, names, "station"):
            stations, station = Column.of(map(clean_id, names.distinct))
        self._numbers.study(slab.columns[column].distinct for column in layout.labels)
        read = {label: self._column(slab, column, label) for column, label in layout.labels.items()}
        kept = {label: values for label, values in read.items() if values is not None}
        values = np.column_stack(list(kept.values())) if kept else np.empty((len(stamp_ms), 0))
        return _Rows(stations, station[names.codes], stamp_ms, tuple(kept), values, slab.lines)

    def _column(self, slab: Slab, column: int, label: Label) -> Floats | None:
        """A column's values. One that we do not know may hold text, and is dropped if most of it is."""
        if column in self._wordy:
            return None
        cells, heading = slab.columns[column], self._table.headings[column]
        words: set[str] = set()
        known = label.quantity in QUANTITIES
        with self._table.reading(slab, cells, heading):
            values = self._numbers.read(cells.distinct, unit=label.unit, words=None if known else words)
        values = values[cells.codes]
        if words:
            rows = np.flatnonzero(np.array([cell in words for cell in cells.distinct])[cells.codes])
            if column not in self._used and len(rows) >= np.isfinite(values).sum():
                self._wordy.add(column)
                return None
            self._table.leave_out(f"cells of text under {heading!r}", slab.lines[rows[0]], len(rows))
        if not np.isnan(values).all():
            self._used.add(column)
        return values

    def notes(self) -> list[str]:
        notes = []
        for column in sorted(self._filled - self._used):
            heading = self._table.headings[column]
            why = "it holds no numbers" if column in self._layout.labels else "it is not a measurement"
            what = f"the column {heading!r}: {why}" if heading else f"column {column + 1}: it has no heading"
            notes.append(f"{self._table.name}: left out {what}.")
        return notes


def _merge_repeats(table: Table, rows: _Rows) -> _Rows:
    """Sort by station and time, and make one row of those that share both."""
    order = np.lexsort((rows.stamp_ms, rows.station))
    station, stamp_ms = rows.station[order], rows.stamp_ms[order]
    values, lines = rows.values[order], rows.lines[order]
    first = np.r_[True, (np.diff(station) != 0) | (np.diff(stamp_ms) != 0)]
    if not first.all():
        starts = np.flatnonzero(first)
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        if (low < high).any():
            group, label = np.argwhere(low < high)[0]
            ends = (
                starts[group] + np.argmax(values[starts[group] :, label] == end[group, label])
                for end in (low, high)
            )
            one, other = sorted(ends)
            raise table.error(
                lines[other],
                f"{rows.labels[label].quantity} is {values[other, label]:g}, but {values[one, label]:g} on "
                f"line {lines[one]}, for the same station and time; remove one, "
                "or if the clocks went back then, pass --timezone with the zone's name",
            )
        table.leave_out("rows that repeat an earlier one", int(lines[~first].min()), int((~first).sum()))
        station, stamp_ms, values, lines = station[first], stamp_ms[first], low, lines[first]
    return _Rows(rows.stations, station, stamp_ms, rows.labels, values, lines)


def _chunks(table: Table, rows: _Rows, periods: Periods, *, ending: bool) -> Iterator[Chunk]:
    edges = np.searchsorted(rows.station, np.arange(len(rows.stations) + 1))
    spans = {station: slice(edges[at], edges[at + 1]) for at, station in enumerate(rows.stations)}
    if not periods.study({station: rows.stamp_ms[span] for station, span in spans.items()}):
        raise table.error(
            rows.lines.min(),
            "no station has two times, so the time that a reading covers is unknown; "
            "pass --period in seconds, such as --period 3600",
        )
    filled = np.isfinite(rows.values).sum(axis=1) > 0
    if not filled.all():
        table.leave_out("rows with no value", int(rows.lines[~filled].min()), int((~filled).sum()))
    for station, span in spans.items():
        if (keep := filled[span]).any():
            stamp_ms = rows.stamp_ms[span][keep]
            period_ms = periods.of(station, stamp_ms, ending=ending)
            start_ms = stamp_ms - period_ms if ending else stamp_ms
            yield Chunk(station, rows.labels, start_ms, period_ms, rows.values[span][keep])
