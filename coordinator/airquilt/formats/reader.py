"""Reads one table by its layout, and says how it was read."""

from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from hashlib import sha256
from typing import TypedDict

import numpy as np

from airquilt.core.questions import Guess, Question, Refusal
from airquilt.formats.aliases import is_unanalysed, words
from airquilt.formats.cells import Slab
from airquilt.formats.chunks import Chunk
from airquilt.formats.dates import ZONE, Dates, fixed_offset, has_zone, parse_zone, zone_in
from airquilt.formats.grouping import Rows, chunks
from airquilt.formats.headings import Head
from airquilt.formats.layout import Layout, from_options, publisher_of
from airquilt.formats.parsing import Parser
from airquilt.formats.plan import make_plan, stated_for
from airquilt.formats.plausibility import likelier_unit, sizes_out_of_order
from airquilt.formats.series import IGNORE, Describer
from airquilt.formats.station_index import StationIndex
from airquilt.formats.table import Table
from airquilt.formats.timeline import Clock, Periods
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, Label, conversion

MAX_QUESTIONS, LISTED_NAMES = 12, 40
SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CHARACTERS = 5, 100, 40


class ShownColumn(TypedDict):
    """`key` names it in a layout's `columns`, and `role` is what such an entry would say."""

    key: str
    heading: str
    role: str
    cells: list[str]


class ShownTable(TypedDict):
    """How a table is read. Tables with the same headings have the same `fingerprint`."""

    name: str
    heading_line: int
    publisher: str
    fingerprint: str
    columns: list[ShownColumn]
    more_columns: int


def fingerprint(head: Head) -> str:
    return sha256(",".join(map(words, head.headings)).rstrip(",").encode()).hexdigest()[:16]


def in_words(table: ShownTable) -> str:
    """The heading row and each column's role."""
    roles = [
        f"{one['heading'] or one['key']!r} is {one['role'].replace(IGNORE, 'left out')}"
        for one in table["columns"]
    ]
    kind = f" of {table['publisher']}" if table["publisher"] else ""
    more = ", and so on" * (len(roles) > LISTED_NAMES)
    return f"Line {table['heading_line']} was taken as the headings{kind}: {', '.join(roles[:LISTED_NAMES])}{more}."


class Reader:
    """`given` is the operator's layout. With `gaps`, a value that is empty or invalid comes as GAP."""

    def __init__(
        self,
        table: Table,
        head: Head,
        given: Layout,
        stations: StationIndex,
        *,
        in_use_only: bool = False,
        gaps: bool = False,
    ) -> None:
        self._table, self._head, self._given, self._gaps = table, head, given, gaps
        publisher = publisher_of(given, head.headings, table.top)
        self._layout = layout = given.over(publisher)
        with table.at_line(table.heading_line):
            self.plan = plan = make_plan(head, layout)
        stated = plan.measures[0].facts if plan.measures else {}
        self._facts = layout.derive(plan.facts | stated)
        stamps = given.stamps or ("end" if plan.times.ending else publisher.stamps)
        self._ending = stamps == "end" or (stamps == "hour ending" and plan.times.has_clock)
        if plan.times.end or any(measure.when for measure in plan.measures):
            self._ending &= not plan.times.end and plan.hours_from == 0 and given.stamps == "end"
        zone = self._zone()
        dates = Dates(
            given.dates, usual=publisher.dates, allow_24=self._ending or bool(given.stamps), zone=zone
        )
        clock = Clock(zone, dates, any_year=layout.exported, ending=self._ending and not plan.times.has_clock)
        self.describer = Describer(layout, given, in_use_only=in_use_only)
        self._parser = Parser(table, layout, plan, self.describer, stations, clock)
        self._name_stations(stations)
        self._periods = Periods(None if layout.period_s is None else round(layout.period_s * 1000))
        self._labels: dict[Label, None] = {}
        self._sizes_checked = bool(layout.title) or any(said[:2] == "pm" for said in given.columns.values())

    def _zone(self) -> tzinfo | None:
        """What the file states wins over the option, and that over the publisher's habit."""
        plan, facts = self.plan, self._facts
        headings = " ".join(self._head.headings[at] for at in plan.times.stamp.columns)
        written = zone_in(headings)
        if written or "offset" in plan.roles or self._layout.title:
            plan.roles.pop("timezone", None)
        if written:
            plan.roles.pop("offset", None)
            if ZONE.fullmatch(written) or not written.isalpha():
                with suppress(InputError):
                    return fixed_offset(written) or parse_zone(written)
            plan.zone = written  # What it abbreviates may depend on the zone that is given.
        if "offset" in plan.roles:
            return UTC
        if "timezone" in plan.roles and "local" not in headings.casefold():
            self._doubt_zones(plan.roles["timezone"])
        with suppress(ValueError):
            return timezone(timedelta(seconds=int(facts.get("offset_s", ""))))
        with suppress(InputError):
            return parse_zone(facts.get("timezone", ""))
        name = self._layout.timezone or facts.get("usual_timezone")
        if name != "longitude":
            return parse_zone(name) if name else None
        if plan.position is None:
            return None
        plan.roles["longitude"] = plan.position[1]
        plan.notes.append(
            "days start at midnight in the zone nearest each site's longitude, unless a zone is given"
        )
        return UTC

    def _doubt_zones(self, column: int) -> None:
        """A place's zone may stand beside times in UTC, so neither it nor a given UTC can overrule the other."""
        head, stamp = self._head, self.plan.times.stamp
        said = stated_for(head, self._layout.columns)
        if fixed_offset(self._given.timezone or "") != UTC or column in said:
            return
        places = [cell for cell in head.cells(column) if "/" in cell and not ZONE.search(cell)]
        first = [stamp.text([row[at] for at in stamp.columns]) for row in head.sample[:1]]
        if places and not any(map(has_zone, first)):
            name = head.headings[column]
            problem = (
                f"{name!r} says {places[0]}, but UTC was given, so the times may be in either. "
                "Give no zone if they are local"
            )
            hint = f"'{name}=ignore' if they are in UTC"
            self.plan.questions.append(Question(problem, "columns", hint, (name, IGNORE)))

    def _name_stations(self, stations: StationIndex) -> None:
        plan, layout = self.plan, self._layout
        by_row = {"station", "id", "site", "number"} & plan.roles.keys() or (
            "channel" in plan.roles and layout.title
        )
        if by_row or (plan.measures and all(one.series.station for one in self._parser.columns)):
            stations.unnamed = ""
            return
        # A file named by its date alone is one of many, each of which would become a station.
        stem = self._head.file.removesuffix(".gz").rpartition(".")[0]
        from_file = self._facts.get("file_station") or (
            stem if layout.title and sum(map(str.isalpha, stem)) > 2 else ""
        )
        stations.unnamed = layout.station or from_file
        if not stations.unnamed and "entity" not in plan.roles:
            plan.questions.append(
                Question("no column is headed 'station'", "station", "with its name", "station")
            )
        elif not layout.station and "entity" not in plan.roles:
            plan.notes.append("its station is named after the file, unless another name is given")

    def read(self, slab: Slab) -> list[Chunk]:
        table = self._table
        if self._layout.refusal:
            raise table.error(table.heading_line, f"this is {self._layout.title}: {self._layout.refusal}")
        if table.short_row and not self._layout.short_rows:
            hint = (
                "keep if only empty cells at the ends of rows were left off, or skip to leave such rows out"
            )
            raise table.error(table.short_row[0], Question(table.short_row[1], "short_rows", hint, "skip"))
        for question in self.plan.questions:
            raise table.error(table.heading_line, question)
        found: list[Chunk] = []
        for rows in self._parser.parse(slab):
            self._check_units(rows)
            options = {"ending": self._ending, "gaps": self._gaps, "as_stored": self._layout.exported}
            found += chunks(table, rows, self._periods, **options)
        self._labels |= {label: None for chunk in found for label in chunk.labels}
        self._check_sizes(found)
        return found

    def _check_units(self, rows: Rows) -> None:
        """Each label once, with the first values that it has."""
        doubted = self.describer.doubted
        labels = rows.labels or [*{one.label: None for one in rows.series if one.label}]
        for at, label in enumerate(labels):
            if label in self._labels or label not in doubted:
                continue
            if rows.labels:
                values = rows.values[:, at]
            else:
                values = rows.values[np.array([one.label == label for one in rows.series])[rows.code], 0]
            if unit := likelier_unit(label, values):
                (name, stated), quantity, usual = (
                    doubted[label],
                    label.quantity,
                    np.median(values[values > 0]),
                )
                problem = f"{name!r} is near {usual:,.6g}, which fits {unit} but not {label.unit}"
                if stated:
                    said = f"{quantity} ({unit})"
                    raise self._ask(problem, "columns", f"'{name}={said}' if that is its unit", (name, said))
                raise self._ask(problem, "units", f"{quantity}={unit} if that is its unit", (quantity, unit))

    def _ask(self, problem: str, option: str, hint: str, guess: Guess) -> Refusal:
        return self._table.error(self._table.heading_line, Question(problem, option, hint, guess))

    def _check_sizes(self, found: list[Chunk]) -> None:
        if self._sizes_checked:
            return
        self._sizes_checked = True
        for small, large in (("pm25", "pm10"), ("pm1", "pm25")):
            pairs = []
            for chunk in found:
                places = {label.quantity: at for at, label in enumerate(chunk.labels)}
                if small in places and large in places:
                    both = [places[small], places[large]]
                    pairs.append(chunk.values[:, both] * [conversion(chunk.labels[at])[0] for at in both])
            if pairs and sizes_out_of_order(*np.concatenate(pairs).T):
                names = {label.quantity: name for label, (name, _) in self.describer.doubted.items()}
                one, other = names.get(small, small), names.get(large, large)
                problem = (
                    f"{other!r} is below {one!r} in every row, which concentrations cannot be; "
                    "the two may be swapped, misnamed or AQI values"
                )
                hint = f"with what each holds, such as '{other}={small}' and '{one}={large}'"
                raise self._ask(problem, "columns", hint, (one, small))

    def all_questions(self, first: Refusal, slab: Slab) -> Refusal:
        """Guess the answer to each question in turn, and read the slab again to find the next."""
        questions, given = list(first.questions), self._given
        while (last := questions[-1]).guess is not None and len(questions) < MAX_QUESTIONS:
            guess = dict([last.guess]) if isinstance(last.guess, tuple) else last.guess
            given = from_options({last.option: [guess] if last.option == "invalid" else guess}).over(given)
            try:
                Reader(self._table, self._head, given, StationIndex(given.station)).read(slab)
                break
            except Refusal as refusal:
                if refusal.questions[0].guess is None or refusal.questions[0] in questions:
                    break  # It may come from a wrong guess.
                questions += refusal.questions
        return Refusal(*questions, reading=in_words(self.shown()))

    def roles(self) -> list[str]:
        plan, times = self.plan, self.plan.times
        roles = dict.fromkeys(times.end.columns if times.end else (), "end")
        roles |= dict.fromkeys(times.stamp.columns, "end" if times.ending else "time")
        if len(times.stamp.date) > 1:
            roles |= zip(
                times.stamp.columns, ("year", "month", "day", "hour", "minute", "second"), strict=False
            )
        roles |= {at: role for role, at in plan.roles.items()}
        roles |= zip(plan.position or (), ("lat", "lon"), strict=False)
        for measure, one in zip(plan.measures, self._parser.columns, strict=True):
            roles |= {at: role for role, at in measure.companions.items()}
            if "name" not in measure.facts:
                roles[measure.column] = "value"
            elif (label := one.series.label) and (label.quantity in QUANTITIES or measure.numeric):
                roles[measure.column] = label.quantity if one.question else str(label)
        return [roles.get(at, IGNORE) for at in range(len(self._head.headings))]

    def shown(self) -> ShownTable:
        head, spelt = self._head, [*map(words, self._head.headings)]
        filled = [at for at, heading in enumerate(head.headings) if heading or any(head.cells(at))]
        roles = self.roles()
        columns = [
            ShownColumn(
                key=head.headings[at]
                if spelt[at] and spelt.count(spelt[at]) == 1 and head.headings[at][0] != "#"
                else f"#{at + 1}",
                heading=head.headings[at],
                role=roles[at],
                cells=[cell[:SHOWN_CHARACTERS] for cell in head.cells(at)[:SHOWN_ROWS]],
            )
            for at in filled[:SHOWN_COLUMNS]
        ]
        return ShownTable(
            name=self._table.name,
            heading_line=self._table.heading_line,
            publisher=self._layout.title or "",
            fingerprint=fingerprint(head),
            columns=columns,
            more_columns=len(filled) - len(columns),
        )

    def notes(self) -> list[str]:
        title, table = self._layout.title, self._table
        notes = [f"read as {title}"] if title else []
        own = dict.fromkeys(label.quantity for label in self._labels if label.quantity not in QUANTITIES)
        if unknown := [name for name in own if not is_unanalysed(name)]:
            names = ", ".join(map(repr, unknown[:LISTED_NAMES]))
            notes.append(
                f"kept under their own names, which no analysis reads: {names}. "
                "If one is a quantity such as pm25, say so for its column"
            )
        if not title and (marks := self.describer.marks.assumed_valid):
            notes.append(f"took the values whose status is {' or '.join(marks)} as valid")
        notes += [*self.plan.notes, *self.describer.notes, *self._parser.notes()]
        return [f"{table.name}: {note}." for note in notes] + table.notes()
