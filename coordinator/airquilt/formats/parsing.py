"""Turns slabs of text into numbers, under the series that they belong to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from airquilt.analysis.history.roses import SECTORS
from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.core.questions import Question
from airquilt.formats.aliases import unit_for
from airquilt.formats.cells import Column, Slab
from airquilt.formats.chunks import FILE_CHANNEL
from airquilt.formats.dates import is_date
from airquilt.formats.grouping import Rows
from airquilt.formats.layout import Facts, Layout
from airquilt.formats.numbers import Numbers
from airquilt.formats.plan import Measure, Plan
from airquilt.formats.positions import degrees
from airquilt.formats.series import Described, Describer, Series
from airquilt.formats.station_index import StationIndex
from airquilt.formats.table import Table
from airquilt.formats.time_columns import Stamp
from airquilt.formats.timeline import Clock
from airquilt_agent.protocol.quantities import QUANTITIES, Label, LabelError, parse_label

_COMPASS = {point: f"{at * 225}e-1" for at, point in enumerate(SECTORS)}
_BELOW_LIMIT = re.compile(r"^\s*[<≤]=?\s*(?=[.,]?\d)")
_CONCENTRATIONS = ("ug/m3", "mg/m3", "ppb", "ppm")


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


def _interleaved(columns: Sequence[Column]) -> Column:
    """The first row's cells from left to right, then the second row's, and so on."""
    if len(columns) == 1:
        return columns[0]
    merged = Column.of(cell for column in columns for cell in column.distinct)
    starts = np.cumsum([0, *(len(column.distinct) for column in columns[:-1])])
    return Column(
        merged.distinct, merged.codes[(np.column_stack([c.codes for c in columns]) + starts).ravel()]
    )


def _within_their_months(days: Column, filled: Bools) -> Column:
    """An empty cell under a day that its month lacks, such as 30 February, counts as one of the first day."""
    unreal = ~np.array(list(map(is_date, days.distinct)))
    unreal[days.codes[filled]] = False
    distinct = [
        f"{day[:-2]}01" if lacking else day for day, lacking in zip(days.distinct, unreal, strict=True)
    ]
    return days._replace(distinct=distinct)


def _is_plain(heading: str) -> bool:
    """Whether it would mean one of our quantities even if it were stored as it is written."""
    try:
        return parse_label(heading).quantity in QUANTITIES
    except LabelError:
        return True


class Parser:
    """A wide table is taken as a matrix. Any other is first laid out with a row for each value."""

    def __init__(
        self,
        table: Table,
        layout: Layout,
        plan: Plan,
        describer: Describer,
        stations: StationIndex,
        clock: Clock,
    ) -> None:
        self._table, self._layout, self._plan, self._describer = table, layout, plan, describer
        self._stations, self._clock = stations, clock
        self._numbers = Numbers(table.separator, layout.decimal)
        self._described: dict[tuple[str, ...], Described] = {}
        times = plan.times
        self._used = {*times.stamp.columns, *(times.end.columns if times.end else ()), *(plan.position or ())}
        self._used |= {*plan.roles.values(), *(at for one in plan.measures for at in one.companions.values())}
        self._filled: set[int] = set()
        self._wordy: set[int] = set()
        self._below_limit = Counter[str]()
        self._facts = [plan.facts | measure.facts for measure in plan.measures]
        self.columns = [self._describe(facts, table.heading_line) for facts in self._facts]
        self._part_namesakes()

    def _describe(self, facts: Facts, line: int, *, labelled: bool | None = None) -> Described:
        labelled = "name" in facts or "quantity" in facts if labelled is None else labelled
        with self._table.at_line(line):
            return self._describer.describe(facts, labelled=labelled)

    def _part_namesakes(self) -> None:
        """Of two columns of one quantity, the second keeps its own name or gets a channel of its own."""
        taken: dict[tuple[str, str, str], str] = {}
        loose = [
            not (self._layout.title or "said" in facts or _is_plain(facts["heading"]))
            for facts in self._facts
        ]
        # Of a Plantower's two workings, the one for the atmosphere goes before the `standard` one.
        ranks = [
            wide + (wide and "standard" in facts["words"])
            for wide, facts in zip(loose, self._facts, strict=True)
        ]
        for at in sorted(range(len(ranks)), key=ranks.__getitem__):
            facts, one = self._facts[at], self.columns[at]
            if "name" not in facts or one.series.label is None:
                continue
            station, channel, (quantity, _) = one.series.station, one.series.channel, one.series.label
            first, number = taken.get((station, channel, quantity)), 1
            if first and quantity in QUANTITIES and not (self._layout.title or "said" in facts):
                if loose[at]:  # As `pm25 avg` beside `pm25`.
                    facts["own"] = "yes"
                    self.columns[at] = self._describe(facts, self._table.heading_line)
                    continue
                problem = f"the columns {first!r} and {facts['heading']!r} both hold {quantity}"
                key = f"#{self._plan.measures[at].column + 1}"
                hint = (
                    f"'{key}=ignore' to leave the second out, or '{key}={quantity}' for a second instrument"
                )
                self._plan.questions.append(Question(problem, "columns", hint, (key, "ignore")))
            while (station, channel, quantity) in taken:
                facts["channel"] = channel = f"{one.series.channel} {(number := number + 1)}"
            taken[station, channel, quantity] = facts["heading"]
            self.columns[at] = one._replace(series=one.series._replace(channel=channel))

    def parse(self, slab: Slab) -> Iterator[Rows]:
        self._filled |= {at for at, column in enumerate(slab.columns) if any(column.distinct)}
        self._numbers.study(slab.columns[measure.column].distinct for measure in self._plan.measures)
        if self._plan.measures:
            yield from self._wide(slab) if self._plan.is_wide else self._long(slab)

    def _series(self, keys: dict[str, Column], lines: Ints) -> tuple[list[Described], Ints]:
        """What the rows are about, in the order of their first lines, and each row's place among those."""
        cells, firsts, codes = _combined(list(keys.values()), len(lines))
        places: dict[Described, int] = {}
        place, described = np.zeros(len(cells), np.int64), {}
        for at in np.argsort(firsts).tolist():
            if (one := self._described.get(cells[at])) is None:
                facts = dict(zip(keys, (" ".join(cell.split()) for cell in cells[at]), strict=True))
                of_column = self._facts[int(facts.pop("measure"))] if "measure" in facts else self._plan.facts
                facts = facts | of_column | {fact: text for fact, text in facts.items() if text}
                one = self._describe(facts, lines[firsts[at]], labelled="measure" in keys)
            described[cells[at]] = one
            place[at] = places.setdefault(one, len(places))
        self._described = described
        return list(places), place[codes]

    def _wide(self, slab: Slab) -> Iterator[Rows]:
        found, codes = self._series(
            {role: slab.columns[at] for role, at in self._plan.roles.items()}, slab.lines
        )
        groups: defaultdict[Series, dict[Label, Floats]] = defaultdict(dict)
        filled = np.zeros(len(slab.lines), np.bool_)
        for measure, one in zip(self._plan.measures, self.columns, strict=True):
            if (label := one.series.label) and (values := self._column(slab, measure, label)) is not None:
                if one.question:
                    raise self._table.error(self._table.heading_line, one.question)
                if one.invalid:
                    self._table.leave_out(one.invalid, slab.lines[np.isfinite(values)])
                    continue
                filled |= np.isfinite(values)
                groups[one.series._replace(label=None)][label] = values
        kept, valid = self._sift(found, codes, filled, slab.lines)
        rows = self._timed(slab, found, codes, filled & valid & kept)
        for column, group in sorted(groups.items(), key=lambda item: item[0][:2]):
            values = np.column_stack(list(group.values()))
            values[~valid] = np.nan
            series = [_within(column, one.series) for one in found]
            if kept.any():
                yield self._named(
                    slab, rows._replace(series=series, labels=tuple(group), values=values)
                ).only(kept)

    def _long(self, slab: Slab) -> Iterator[Rows]:
        plan, measures = self._plan, self._plan.measures
        width, height = len(measures), len(slab.lines)
        empty = Column([""], np.zeros(height, np.int64))
        cells = _interleaved([slab.columns[measure.column] for measure in measures])
        keys = {
            role: _interleaved(
                [slab.columns[m.companions[role]] if role in m.companions else empty for m in measures]
            )
            for role in {role: None for measure in measures for role in measure.companions}
        }
        if width > 1:
            needed = [
                c._replace(codes=c.codes.repeat(width)) if at in self._used else c
                for at, c in enumerate(slab.columns)
            ]
            slab = Slab(slab.lines.repeat(width), needed)
        place = np.tile(np.arange(width), height)
        # Hours or days that run across are all about one series.
        keys["measure"] = Column([*map(str, range(width))], place * (not measures[0].when))
        keys = {role: slab.columns[at] for role, at in plan.roles.items()} | keys
        found, codes = self._series(keys, slab.lines)
        values = self._long_values(slab, cells, found, codes)
        filled = np.isfinite(values)
        kept, valid = self._sift(found, codes, filled, slab.lines)
        across = Column([measure.when for measure in measures], place) if measures[0].when else None
        rows = self._timed(slab, found, codes, filled & valid & kept, across)
        values[~valid] = np.nan
        if kept.any():
            yield self._named(slab, rows._replace(values=values[:, None]), kept).only(kept)

    def _sift(self, found: list[Described], codes: Ints, filled: Bools, lines: Ints) -> tuple[Bools, Bools]:
        """Which rows are taken, and which may have values. Asks what the series that have any leave open."""
        for why in dict.fromkeys(one.skip or one.invalid for one in found if one.skip or one.invalid):
            applies = np.array([why == (one.skip or one.invalid) for one in found])[codes]
            self._table.leave_out(why, lines[applies & filled])
        kept = np.array([not one.skip for one in found])[codes]
        for code, one in enumerate(found):
            if one.question and (rows := (codes == code) & filled & kept).any():
                raise self._table.error(
                    lines[rows.argmax()], self._describer.marks.with_all_seen(one.question)
                )
        self._table.leave_out(
            "rows with no value" if len(self._plan.measures) == 1 or self._plan.is_wide else "empty cells",
            lines[kept & ~filled],
        )
        return kept, np.array([not one.invalid for one in found])[codes]

    def _stamps(self, slab: Slab, stamp: Stamp, across: Column | None = None) -> Column:
        columns = [slab.columns[at] for at in stamp.columns] + ([across] if across else [])
        if len(columns) == 1 and stamp.date and not stamp.side:
            return columns[0]
        parts, _, part = _combined(columns, len(slab.lines))
        return Column(list(map(stamp.text, parts)), part)

    def _timed(
        self, slab: Slab, found: list[Described], codes: Ints, filled: Bools, across: Column | None = None
    ) -> Rows:
        table, times, series = self._table, self._plan.times, [one.series for one in found]
        stamps, period_ms = self._stamps(slab, times.stamp, across), None
        if across and self._plan.hours_from is None:
            stamps = _within_their_months(stamps, filled)
        stations = Column([repr(one[:4]) for one in series], codes)
        zones = Column([self._plan.zone], np.zeros_like(codes))
        if "timezone" in self._plan.roles:
            zones = slab.columns[self._plan.roles["timezone"]]
        offsets_ms = np.array([one.offset_ms for one in series])[codes]
        with table.reading(slab, stamps, table.headings[times.stamp.columns[0]]):
            stamp_ms = self._clock.read(stamps, stations, filled, zones, offsets_ms)
        if times.end and not across:
            ends = self._stamps(slab, times.end)
            with table.reading(slab, ends, table.headings[times.end.columns[0]]):
                period_ms = self._clock.periods(stamps, ends, codes, dated=bool(times.end.date))
        return Rows(series, codes, stamp_ms, (), np.empty(0), slab.lines, period_ms)

    def _named(self, slab: Slab, rows: Rows, kept: Bools | None = None) -> Rows:
        """With the stations' final names and their positions."""
        position = None
        if self._plan.position:
            sides = zip(self._plan.position, ("NS", "EW"), strict=True)
            position = np.column_stack([self._angles(slab, column, side) for column, side in sides])
        series = rows.series
        if kept is not None and not kept.all():  # A row that is not taken need not name a station.
            first = series[rows.code[kept.argmax()]]
            used = np.bincount(rows.code[kept], minlength=len(series))
            series = [one if count else first for one, count in zip(series, used.tolist(), strict=True)]
            position = None if position is None else np.where(kept[:, None], position, np.nan)
        return rows._replace(series=self._stations.name(self._table, series, rows.code, slab.lines, position))

    def _angles(self, slab: Slab, column: int, sides: str) -> Floats:
        cells = slab.columns[column]
        with self._table.reading(slab, cells, self._table.headings[column]):
            return np.array(list(map(partial(degrees, hemispheres=sides), cells.distinct)))[cells.codes]

    def _without_marked(self, slab: Slab, cells: Column) -> Column:
        if not (pattern := self._layout.invalid_cells):
            return cells
        marked = [bool(re.fullmatch(pattern, cell.strip())) for cell in cells.distinct]
        self._table.leave_out("values that are marked as invalid", slab.lines[np.array(marked)[cells.codes]])
        return cells._replace(
            distinct=["" if bad else cell for cell, bad in zip(cells.distinct, marked, strict=True)]
        )

    def _long_values(self, slab: Slab, cells: Column, found: list[Described], codes: Ints) -> Floats:
        measures, cells = self._plan.measures, self._without_marked(slab, cells)
        heading = self._table.headings[measures[0].column] if len(measures) == 1 else ""
        words: set[str] = set()
        with self._table.reading(slab, cells, heading):
            values = self._numbers.read(cells.distinct, words=words)[cells.codes]
        if words:  # Rare, so each series is read again with its own unit.
            wordy = np.array([cell in words for cell in cells.distinct])[cells.codes]
            for code in np.unique(codes[wordy]).tolist():
                if (label := found[code].series.label) and not (found[code].skip or found[code].invalid):
                    rows = wordy & (codes == code)
                    part = Column.of(Column(cells.distinct, cells.codes[rows]).cells())
                    values[rows], text = self._read(Slab(slab.lines[rows], []), part, heading, label)
                    self._table.leave_out(f"cells of text for {label.quantity}", text)
        for quantity, marks in self._layout.missing.items():
            applies = np.array([quantity in ("any", *(one.series.label or ())[:1]) for one in found])[codes]
            self._drop_codes(values, marks, slab, applies)
        return values

    def _read(self, slab: Slab, cells: Column, heading: str, label: Label) -> tuple[Floats, Ints]:
        """The values, and the lines that hold text instead. Only a quantity that we do not know may have any."""
        words: set[str] = set()
        texts = cells.distinct
        if label.quantity == "wind_direction":
            texts = [_COMPASS.get(cell.strip().upper(), cell) for cell in texts]
        below = np.zeros(len(texts), np.bool_)
        if unit_for(label.unit) in _CONCENTRATIONS and any(map("".join(texts).__contains__, "<≤")):
            below = np.array([bool(_BELOW_LIMIT.match(cell)) for cell in texts])
            texts = [_BELOW_LIMIT.sub("", cell) for cell in texts]
            self._below_limit += Counter({label.quantity: int(below[cells.codes].sum())})
        with self._table.reading(slab, cells._replace(distinct=texts), heading):
            values = self._numbers.read(
                texts, unit=label.unit, words=None if label.quantity in QUANTITIES else words
            )
        values[below] /= 2  # The usual stand-in for a value below the detection limit.
        text = (
            slab.lines[np.array([cell in words for cell in texts])[cells.codes]] if words else slab.lines[:0]
        )
        return values[cells.codes], text

    def _column(self, slab: Slab, measure: Measure, label: Label) -> Floats | None:
        """A column's values, or None if it has none or is mostly text."""
        column, heading = measure.column, self._table.headings[measure.column]
        if column in self._wordy:
            return None
        values, text = self._read(slab, self._without_marked(slab, slab.columns[column]), heading, label)
        if len(text) and column not in self._used and len(text) >= np.isfinite(values).sum():
            self._wordy.add(column)
            return None
        self._table.leave_out(f"cells of text under {heading!r}", text)
        if column not in self._used and np.isnan(values).all():
            return None
        self._used.add(column)
        for quantity in ("any", label.quantity):
            self._drop_codes(values, self._layout.missing.get(quantity, []), slab)
        return values

    def _drop_codes(self, values: Floats, codes: list[float], slab: Slab, where: Bools | bool = True) -> None:
        for code in codes:
            found = (values == code) & where
            self._table.leave_out(f"cells of {code:g}, which means missing", slab.lines[found])
            values[found] = np.nan

    def notes(self) -> list[str]:
        measured, reasons = {measure.column for measure in self._plan.measures}, defaultdict(list)
        for column in sorted(self._filled - self._used - (set() if self._plan.is_wide else measured)):
            heading = self._table.headings[column]
            why = "with no numbers" if column in measured else "that are not measurements"
            reasons[why].append(repr(heading) if heading else f"number {column + 1}")
        halved = [
            f"took values of {quantity} below the detection limit, such as <2, as half of that limit: {times:,}"
            for quantity, times in self._below_limit.items()
        ]
        left_out = [f"left out columns {why}: {', '.join(names)}" for why, names in reasons.items()]
        return [*self._clock.notes, *halved, *left_out]


def _within(column: Series, row: Series) -> Series:
    """What a column's heading says of its values goes before what their row says."""
    return row._replace(
        station=column.station or row.station,
        channel=row.channel if column.channel == FILE_CHANNEL else column.channel,
        place=row.place if column.place.lat is None else column.place,
        period_ms=row.period_ms or column.period_ms,
        model=column.model or row.model,
    )
