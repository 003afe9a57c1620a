"""Gives each column of a table its role, by a layout, the table's headings and its first rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from airquilt.core.questions import Question
from airquilt.formats.aliases import bare, is_housekeeping, is_unanalysed, recognise, unit_for, words
from airquilt.formats.companions import COMPANIONS, by_cells, is_coded, named_after
from airquilt.formats.headings import (
    TIME_ROLES,
    Head,
    columns_named,
    is_number,
    names_in_tenths,
    spellings,
)
from airquilt.formats.layout import Facts, Layout
from airquilt.formats.marks import YES
from airquilt.formats.numbers import unit_after
from airquilt.formats.series import IGNORE, period_ms_of
from airquilt.formats.time_columns import Stamp, Times, find_times, holds_times, side_of_period
from airquilt_agent.protocol.errors import InputError

ROLES = (
    *TIME_ROLES,
    *(
        "offset",
        "timezone",
        "period",
        "station",
        "channel",
        "model",
        "lat",
        "lon",
        "indoor",
        "quantity",
        "value",
    ),
    *COMPANIONS,
    IGNORE,
)
_NAMING_ROLES = {"quantity", "code", "entity"}  # Under these, each row names its quantity.

_HOUR = re.compile(r"(?i)(?:h|hr|hour|hora)?[ _]?(\d\d?)(?::00){0,2}(?: ?[h时時])?")
_DAY = re.compile(r"(?i)(?:d|day|d[ií]a|tag|jour)?[ _]?(\d\d?)[.日]?")
MOST_TITLE_TEXT = 2000  # Characters, since rules search them for each series.
_STATISTIC = re.compile(r"(?i)aqi|index|min|max|mean|median|average|avg|std|count|sum|\bsd\b|\bvalue")


class Measure(NamedTuple):
    """A column of values. Where time runs across, `when` is its hour, `7:00`, or its day, `-07`."""

    column: int
    facts: Facts
    companions: dict[str, int]
    when: str = ""
    numeric: bool = True


@dataclass
class Plan:
    """`roles` are the columns that say what a row is about. `questions` must be settled before any row is read."""

    times: Times
    roles: dict[str, int] = field(default_factory=dict)
    measures: list[Measure] = field(default_factory=list)
    position: tuple[int, int] | None = None
    hours_from: int | None = None  # The number of the first hour, if hours run across.
    zone: str = ""  # As the headings of its times abbreviate it.
    facts: Facts = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def names_are_headings(self) -> bool:
        """Whether no row names a quantity."""
        return _NAMING_ROLES.isdisjoint(self.roles)

    @property
    def is_wide(self) -> bool:
        """Whether each column holds one quantity in one unit, so that the table can be taken as it stands."""
        by_row = not self.names_are_headings or "unit" in self.roles
        return not by_row and not any(measure.companions or measure.when for measure in self.measures)


def stated_for(head: Head, columns: dict[str, str]) -> dict[int, str]:
    """What a layout's `columns` says of each column. `#3` is the third, whatever its heading."""
    by_name = {words(name): said.strip() for name, said in reversed(columns.items()) if name[:1] != "#"}
    said = (
        columns.get(f"#{at + 1}") or by_name.get(words(heading)) for at, heading in enumerate(head.headings)
    )
    return {at: text for at, text in enumerate(said) if text}


def make_plan(head: Head, layout: Layout) -> Plan:
    return _Planner(head, layout).plan


class _Planner:
    def __init__(self, head: Head, layout: Layout) -> None:
        self._head, self._layout, self._headings = head, layout, head.headings
        self._said = stated_for(head, layout.columns)
        self._free = [at for at in range(len(head.headings)) if at not in self._said]
        self._stated = head.stated(layout.titles, layout.under or ["unit"])
        named = {role: self._named(role) for role in TIME_ROLES}
        for at in self._free if not layout.title else ():
            if (side := side_of_period(head.headings[at])) and holds_times(head.filled(at)):
                for role in ("time", "end"):
                    if role != side or at not in named[role]:
                        named[role] = [other for other in named[role] if other != at] + [at] * (role == side)
        if said := {*self._said.values()} & {*TIME_ROLES} - {"end"}:
            # One part of a date still needs the others.
            overruled = [role for role in TIME_ROLES if role != "end"] if "time" in said else ["time"]
            named |= {role: self._given(role) for role in overruled}
        times = find_times(head, named, [at for at in self._free if not self._has_a_name(at)])
        titles = words(" ".join(cell for row in head.titles for cell in row if cell))[:MOST_TITLE_TEXT]
        facts = {"file": head.file, "headings": ",".join(map(words, head.headings)), "titles": titles}
        self.plan = Plan(times or Times(Stamp(), None, False, False, set()), facts=facts)
        if self.plan.times.stamp.hhmm:
            clock = head.headings[self.plan.times.stamp.clock[0]]
            self.plan.notes.append(f"read {clock!r} as hours and minutes, so 930 is 9:30")
        self._take(*self.plan.times.others)
        self._find_roles()
        self._find_measures()
        self._refuse_twice(
            *self.plan.times.stamp.columns, *(self.plan.roles.get(role) for role in ("station", "quantity"))
        )

    def _given(self, role: str) -> list[int]:
        return [at for at, said in self._said.items() if said.casefold() == role]

    def _named(self, role: str) -> list[int]:
        found = columns_named(self._headings, self._layout.roles.get(role, ""))
        return self._given(role) or [at for at in found if at in self._free]

    def _has_a_name(self, column: int) -> bool:
        """Its long numbers are then ids or counters, not Unix times."""
        heading = self._headings[column]
        return bool(
            re.search(r"(?i)id\b|serial|\bsn\b|uptime|code|station|node|device", heading)
            or recognise(heading)
        )

    def _take(self, *columns: int) -> None:
        self._free = [at for at in self._free if at not in columns]

    def _refuse_twice(self, *columns: int | None) -> None:
        spelt = [words(self._headings[at]) for at in range(len(self._headings)) if at not in self._said]
        for heading in (self._headings[at] for at in columns if at is not None):
            if heading and spelt.count(words(heading)) > 1:
                raise InputError(f"two columns are headed {heading!r}; remove or rename one")

    def _fits(self, role: str, column: int) -> bool:
        """Some headings are everyday words, so their cells must bear the role out."""
        cells = self._head.filled(column)
        if column in self._said or self._layout.title:
            return True
        if role == "station" and spellings(self._headings[column])[1] == "id":  # It may count the rows.
            times = {tuple(row[at] for at in self.plan.times.stamp.columns) for row in self._head.sample}
            return not (all(map(str.isdigit, cells)) and len({*cells}) == len(cells) > 1 and len(times) > 1)
        if role == "quantity":
            return not (cells and all(map(is_number, cells))) or bool(
                self._layout.codes or self._layout.columns
            )
        if role == "indoor":  # It may be the temperature there.
            return all(cell.casefold() in (*YES, "0") or cell.isalpha() for cell in cells)
        if role == "model":
            return not self._head.is_numeric(column)
        return role != "period" or all(map(period_ms_of, cells))

    def _find_roles(self) -> None:
        roles = self.plan.roles
        for role in self._layout.roles:
            if role in (*TIME_ROLES, *COMPANIONS, "value"):
                continue
            found = [at for at in self._named(role) if self._fits(role, at)]
            if found:
                roles[role] = found[0]
                # A second name for the station, or a second position, is no measurement either.
                self._take(*(found if role in ("station", "channel", "lat", "lon") else found[:1]))
        if "quantity" not in roles and "entity" not in roles:
            for column in self._free:
                known = [bool(recognise(name)) for name in {*self._head.filled(column)}]
                if not self._head.is_numeric(column) and 2 * sum(known) >= len(known):
                    roles["quantity"] = column
                    self._take(column)
                    break
        lat, lon = roles.pop("lat", None), roles.pop("lon", None)
        if lat is not None and lon is not None:
            self.plan.position = lat, lon

    def _find_measures(self) -> None:
        roles, values = self.plan.roles, self._named("value")[:1]
        by_row = not self.plan.names_are_headings
        beside = self._companions(by_row=by_row)
        others = [at for at in self._free if at not in beside and not is_housekeeping(self._headings[at])]
        others += [at for at, said in self._said.items() if said.casefold() not in ROLES]
        known = any(recognise(self._said.get(at, self._headings[at])) for at in others)
        if timed := self._times_across(others):
            measures = timed
        elif values and (by_row or self._given("value") or (self._quantity(values[0]) and not known)):
            self._refuse_twice(*values)
            columns = self._given("value") or values
            measures = [self._measure(at, across=True, station=len(columns) > 1) for at in columns]
        elif not known and (by_row or any(map(self._quantity, others))):
            measures = self._across([at for at in others if self._head.is_numeric(at)])
        else:
            for role in ("quantity", "code"):
                roles.pop(role, None)
            measures = self._quantities_across(sorted(others))
        self.plan.measures = measures
        self._attach(beside, by_row=by_row)
        if not by_row and not all("quantity" in one.facts or "name" in one.facts for one in measures):
            hint = "with what they measure, such as pm25 or 'no2 (ppb)'"
            self.plan.questions.append(
                Question("nothing says what the numbers are", "quantity", hint, "pm25")
            )

    def _times_across(self, others: list[int]) -> list[Measure]:
        """A measure for each hour of the day, or for each day of the month, if the headings number those."""

        def numbered(pattern: re.Pattern[str]) -> dict[int, int]:
            return {
                at: int(found[1]) for at in self._free if (found := pattern.fullmatch(self._headings[at]))
            }

        times, date = self.plan.times, self.plan.times.stamp.date
        monthly = len(date) == 2 or any(
            re.fullmatch(r"\d{4}-\d\d", cell) for at in date for cell in self._head.filled(at)
        )
        if monthly and len(numbers := numbered(_DAY)) >= 28:
            period, when = "day", {at: f"-{day:02}" for at, day in numbers.items()}
        elif len(numbers := numbered(_HOUR)) >= 23 and max(numbers.values()) <= 24 and not times.has_clock:
            self.plan.hours_from = first = int(0 not in numbers.values())  # From 1 to 24, they name ends.
            period, when = "hour", {at: f"{hour - first}:00" for at, hour in numbers.items()}
        else:
            return []
        measures = [self._measure(at, across=True)._replace(when=text) for at, text in when.items()]
        by_number = {numbers[measure.column]: measure for measure in measures}
        for measure in measures:
            measure.facts["period"] = period
        for at in (at for at in others if at not in numbers):  # As V01 beside H01.
            if (found := re.fullmatch(r"\D+(\d\d?)", self._headings[at])) and int(found[1]) in by_number:
                by_number[int(found[1])].companions["quality"] = at
        return measures

    def _companions(self, *, by_row: bool) -> dict[int, str]:
        """The columns of units and marks, known by their headings or else by their cells."""
        head, layout = self._head, self._layout
        found = {at: role for role in COMPANIONS for at in self._named(role)}
        self._take(*found)
        found |= {at: named[0] for at in self._free if (named := named_after(head, layout, at, self._free))}
        for at in [at for at in self._free if at not in found]:
            if role := by_cells(head, at, found.values(), units=by_row):
                found[at] = role
                self._take(at)
        for at, role in found.items():
            if role == "status" and is_coded(head, at) and at not in self._said and not layout.title:
                found[at] = "quality"  # Some of its codes may well mean a fault, so they are asked about.
        return found

    def _attach(self, beside: dict[int, str], *, by_row: bool) -> None:
        """A unit or a mark belongs to the column that it names, to the one on its left, or to the whole row."""
        measures = {measure.column: measure for measure in self.plan.measures}
        repeats = Counter(words(self._headings[at]) for at in beside)
        for column, role in beside.items():
            _, owner = named_after(self._head, self._layout, column, list(measures)) or (role, None)
            name = words(self._headings[column])
            alone = len(measures) == 1 or (role == "unit" and not by_row and column - 1 in measures)
            if owner is None and (alone or repeats[name] > 1 or re.search(r"\d$", name)):
                owner = max((at for at in measures if at < column), default=min(measures, default=None))
            if owner is not None:
                measures[owner].companions.setdefault(role, column)
            elif column not in self._free:
                self.plan.roles.setdefault(role, column)

    def _quantity(self, column: int) -> str:
        """What an option or a title says that a column measures."""
        return self._layout.quantity or self._stated[column].get("quantity", "")

    def _measure(self, column: int, *, across: bool = False, station: bool = False) -> Measure:
        heading = self._headings[column]
        facts = self._stated[column] | {"heading": heading, "words": words(heading)}
        facts["first"] = next(iter(self._head.filled(column)), "")
        if "station" in self.plan.roles:
            facts = {fact: text for fact, text in facts.items() if fact not in ("station", "lat", "lon")}
        if across:
            facts |= {"quantity": quantity} if (quantity := self._quantity(column)) else {}
            remark = heading.removeprefix(bare(heading))[1:-1].removeprefix("in ")
            if remark and (unit_for(remark) or not station):
                facts["unit"], heading = remark, bare(heading)
            if not station and re.search(r"\b(?:aqi|index)\b", words(heading)):
                facts["unit"] = "AQI"
            if station and len({one.get("station") for one in self._stated[1:]}) < 2:
                facts["station"] = heading
        if not facts.get("unit") and (unit := next(map(unit_after, self._head.filled(column)), "")):
            facts["unit"] = unit if unit_for(unit) and "quantity" not in self.plan.roles else ""
        return Measure(column, facts, {}, numeric=self._head.is_numeric(column))

    def _across(self, columns: list[int]) -> list[Measure]:
        """Each row or title names the quantity, so one column is the value, and several are stations."""
        titled = any("station" in self._stated[at] for at in columns)
        statistics = any(_STATISTIC.search(self._headings[at]) for at in columns)
        if len(columns) > 1 and ("station" in self.plan.roles or (statistics and not titled)):
            first = self._headings[columns[0]]
            names = ", ".join(repr(self._headings[at]) for at in columns[:8])
            hint = f"with the one that does, such as '{first}=value'"
            self.plan.questions.append(
                Question(f"any of {names} may hold the values", "columns", hint, (first, "value"))
            )
            columns = columns[:1]
        station = len(columns) > 1 or not any(_STATISTIC.search(self._headings[at]) for at in columns)
        station = station and "station" not in self.plan.roles and (len(columns) > 1 or not titled)
        return [self._measure(at, across=True, station=station) for at in columns]

    def _quantities_across(self, columns: list[int]) -> list[Measure]:
        """A wide table. Each measure's `name` is what its column is to be read as."""
        measures = [self._measure(at) for at in columns]
        renamed = names_in_tenths(self._head, columns)
        if not renamed.keys().isdisjoint(self._said):
            renamed = {}
        if renamed:
            self.plan.notes.append("beside pm100, pm10 is taken as PM1.0 and pm100 as PM10")
        for column, facts, *_ in measures:
            if not self._layout.under and recognise(facts.get("quantity", "")) != recognise(facts["heading"]):
                facts.pop("quantity", None)
            facts["name"] = renamed.get(column, facts["heading"])
            if column in self._said:
                facts["said"] = self._said[column]
        measures = [
            one for one in measures if not self._layout.derive(self.plan.facts | one.facts).get("skip")
        ]
        numeric = [one for one in measures if one.numeric and self._head.filled(one.column)]
        understood = any(
            "said" in one.facts or recognise(one.facts["name"]) or is_unanalysed(one.facts["name"])
            for one in measures
        )
        named = "station" in self.plan.roles or self._layout.station or self._layout.title
        if numeric and not understood and not named:
            first = self._headings[numeric[0].column]
            problem = f"no heading, such as {first!r}, is a known quantity. If each column is a station"
            hint = "with what they measure, such as pm25; or else name the station and each column's quantity"
            self.plan.questions.append(Question(problem, "quantity", hint, "pm25"))
        return measures
