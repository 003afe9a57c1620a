"""Turns slabs of text into numbers, under the series that they belong to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.formats.grouping import Rows
from airquilt.formats.layout import Layout, Measure, Series
from airquilt.formats.numbers import Numbers
from airquilt.formats.positions import degrees
from airquilt.formats.station_index import StationIndex
from airquilt.formats.table import BadCell, Column, Slab, Table
from airquilt.formats.timeline import Clock
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, Label

_WINDS = ("N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW")
_COMPASS = {point: f"{at * 225}e-1" for at, point in enumerate(_WINDS)}


def _combined(columns: Sequence[Column], rows: int) -> tuple[list[tuple[str, ...]], Ints, Ints]:
    """The distinct combinations of cells, the first row of each, and each row's combination."""
    codes, size = np.zeros(rows, np.int64), 1
    for column in columns:
        if size > 1 << 40:
            codes, size = np.unique(codes, return_inverse=True)[1], rows
        codes, size = codes * len(column.distinct) + column.codes, size * len(column.distinct)
    _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    cells = [Column(column.distinct, column.codes[firsts]).cells() for column in columns]
    return list(zip(*cells, strict=True)) or [()], firsts, codes


class Parser:
    def __init__(
        self, table: Table, layout: Layout, station_index: StationIndex, clock: Clock, numbers: Numbers
    ) -> None:
        self._table, self._layout, self._station_index = table, layout, station_index
        self._clock, self._numbers = clock, numbers
        self._roles = {role: at for role, at in layout.roles.items() if at is not None}
        self._described: dict[tuple[str, ...], Series] = {}
        self._used = {
            *layout.time,
            *self._roles.values(),
            *(layout.position or ()),
            *layout.also_read,
            layout.value,
        }
        self._filled: set[int] = set()
        self._wordy: set[int] = set()

    def parse(self, slab: Slab) -> Iterator[Rows]:
        table, layout = self._table, self._layout
        self._filled |= {at for at, column in enumerate(slab.columns) if any(column.distinct)}
        series, codes = self._series(slab)
        stamps = slab.columns[layout.time[0]]
        if len(layout.time) > 1:
            parts, _, part = _combined([slab.columns[at] for at in layout.time], len(codes))
            stamps = Column(list(map(layout.stamp, parts)), part)
        with table.reading(slab, stamps, table.headings[layout.time[0]]):
            stamp_ms = self._clock.read(stamps, Column([repr(one[:4]) for one in series], codes))
        stamp_ms = stamp_ms - np.array([one.offset_ms for one in series])[codes]
        if layout.value is None:
            yield from self._wide(slab, Rows(series, codes, stamp_ms, (), np.empty(0), slab.lines))
            return
        series = self._named(slab, series, codes)
        values = self._long_values(slab, layout.value, series, codes)
        kept = np.array([not one.left_out for one in series])[codes]
        for why in dict.fromkeys(one.left_out for one in series if one.left_out):
            self._leave_out(why, slab.lines[np.array([one.left_out == why for one in series])[codes]])
        self._leave_out("rows with no value", slab.lines[kept & np.isnan(values)])
        if kept.any():
            yield Rows(series, codes[kept], stamp_ms[kept], (), values[kept, None], slab.lines[kept])

    def _leave_out(self, what: str, lines: Ints) -> None:
        if len(lines):
            self._table.leave_out(what, int(lines[0]), len(lines))

    def _series(self, slab: Slab) -> tuple[list[Series], Ints]:
        """The distinct series, in the order of their first rows, and each row's."""
        keys, firsts, codes = _combined([slab.columns[at] for at in self._roles.values()], len(slab.lines))
        places: dict[Series, int] = {}
        place = np.zeros(len(keys), np.int64)
        described = {}
        for at in np.argsort(firsts).tolist():
            try:
                described[keys[at]] = series = self._described.get(keys[at]) or self._layout.describe(
                    defaultdict(str, zip(self._roles, map(str.strip, keys[at]), strict=True))
                )
            except (InputError, BadCell) as error:
                raise self._table.error(slab.lines[firsts[at]], error) from None
            place[at] = places.setdefault(series, len(places))
        self._described = described
        return list(places), place[codes]

    def _named(self, slab: Slab, series: list[Series], codes: Ints) -> list[Series]:
        """With the stations' final names and their positions."""
        position = None
        if self._layout.position:
            sides = zip(self._layout.position, ("NS", "EW"), strict=True)
            position = np.column_stack([self._angles(slab, column, side) for column, side in sides])
        return self._station_index.name(self._table, series, codes, slab.lines, position)

    def _angles(self, slab: Slab, column: int, sides: str) -> Floats:
        cells = slab.columns[column]
        with self._table.reading(slab, cells, self._table.headings[column]):
            return np.array(list(map(partial(degrees, hemispheres=sides), cells.distinct)))[cells.codes]

    def _long_values(self, slab: Slab, column: int, series: list[Series], codes: Ints) -> Floats:
        cells, heading = slab.columns[column], self._table.headings[column]
        self._numbers.study([cells.distinct])
        words: set[str] = set()
        with self._table.reading(slab, cells, heading):
            values = self._numbers.read(cells.distinct, words=words)[cells.codes]
        if words:  # Rare, so each series is read again with its own unit.
            wordy = np.array([cell in words for cell in cells.distinct])[cells.codes]
            for code in np.unique(codes[wordy]).tolist():
                if label := series[code].label:
                    rows = wordy & (codes == code)
                    part = Column.of(Column(cells.distinct, cells.codes[rows]).cells())
                    values[rows], text = self._read(Slab(slab.lines[rows], []), part, heading, label)
                    self._leave_out(f"cells of text under {heading!r}", text)
        return self._without_codes(values, self._layout.missing, slab)

    def _wide(self, slab: Slab, rows: Rows) -> Iterator[Rows]:
        measures = self._layout.measures
        self._numbers.study(slab.columns[measure.column].distinct for measure in measures)
        groups: defaultdict[tuple[str, str], dict[Label, tuple[Measure, Floats]]] = defaultdict(dict)
        filled = np.zeros(len(slab.lines), np.bool_)
        for measure in measures:
            if (values := self._column(slab, measure)) is not None:
                filled |= np.isfinite(values)
                if measure.relabel and np.isnan(values).all():
                    continue
                try:
                    label = measure.relabel(slab.columns) if measure.relabel else measure.label
                except InputError as error:
                    raise self._table.error(self._table.heading_line, error) from None
                groups[measure.station, measure.channel][label] = measure, values
        self._leave_out("rows with no value", slab.lines[~filled])
        for (station, channel), group in sorted(groups.items()):
            place = next(iter(group.values()))[0].place
            series = [
                one._replace(
                    station=station or one.station, channel=channel or one.channel, place=place or one.place
                )
                for one in rows.series
            ]
            yield rows._replace(
                series=self._named(slab, series, rows.code),
                labels=tuple(group),
                values=np.column_stack([values for _, values in group.values()]),
            )

    def _read(self, slab: Slab, cells: Column, heading: str, label: Label) -> tuple[Floats, Ints]:
        """The values, and the lines that hold text instead. Only a quantity that we do not know may have any."""
        words: set[str] = set()
        texts = cells.distinct
        if label.quantity == "wind_direction":
            texts = [_COMPASS.get(cell.strip().upper(), cell) for cell in texts]
        with self._table.reading(slab, cells, heading):
            values = self._numbers.read(
                texts, unit=label.unit, words=None if label.quantity in QUANTITIES else words
            )
        text = (
            slab.lines[np.array([cell in words for cell in texts])[cells.codes]] if words else slab.lines[:0]
        )
        return values[cells.codes], text

    def _column(self, slab: Slab, measure: Measure) -> Floats | None:
        """A column's values, or None if it is mostly text."""
        column, heading = measure.column, self._table.headings[measure.column]
        if column in self._wordy:
            return None
        values, text = self._read(slab, slab.columns[column], heading, measure.label)
        if len(text) and column not in self._used and len(text) >= np.isfinite(values).sum():
            self._wordy.add(column)
            return None
        self._leave_out(f"cells of text under {heading!r}", text)
        if not np.isnan(values).all():
            self._used.add(column)
        return self._without_codes(values, measure.missing + self._layout.missing, slab)

    def _without_codes(self, values: Floats, codes: tuple[float, ...], slab: Slab) -> Floats:
        for code in codes:
            self._leave_out(f"cells of {code:g}, which means missing", slab.lines[values == code])
            values[values == code] = np.nan
        return values

    def notes(self) -> list[str]:
        measured, reasons = {measure.column for measure in self._layout.measures}, defaultdict(list)
        for column in sorted(self._filled - self._used):
            heading = self._table.headings[column]
            why = "with no numbers" if column in measured else "that are not measurements"
            reasons[why].append(repr(heading) if heading else f"number {column + 1}")
        return [
            f"{self._table.name}: left out columns {why}: {', '.join(names)}."
            for why, names in reasons.items()
        ]
