"""Finds the row of headings in a table of readings, and what the rows around it state."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NamedTuple

from airquilt.formats.aliases import bare, recognise, squashed, words
from airquilt.formats.dates import ZONE, is_date
from airquilt.formats.layout import Facts, declared
from airquilt.formats.numbers import is_missing
from airquilt.formats.table import LONGEST_CELL, Table

SAMPLE_ROWS = 100
MAX_ROWS_UNDER = 8
TIME_ROLES = ("time", "end", "year", "month", "day", "hour", "minute", "second")

_NUMBER = re.compile(r"[+\-−]?\d[\d.,]*(?:[eE][+-]?\d+)?")
_EPOCH = re.compile(r"[12]\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?")
_DIGITS = re.compile(r"20[0-4]\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:\d\d){0,3}")
_IN_TENTHS = re.compile(r"(?i)^pm[\W_]*(100?)(?![\W_]?\d)")
# These stand above the first of a site's columns, and hold for the rest.
_OF_THE_SITE = ("station", "lat", "lon")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_moment(cell: str) -> bool:
    """Whether a cell is a date or a time by its look alone, whatever its heading."""
    return bool(_EPOCH.fullmatch(cell) or _DIGITS.fullmatch(cell)) or (
        (not is_number(cell) or cell.count(".") == 2) and is_date(cell)
    )


@lru_cache(maxsize=8192)
def spellings(heading: str) -> tuple[str, str]:
    """A heading as roles are matched with it: whole, and without its zone or its remark in brackets."""
    short = re.sub(r"local|\bls?t\b", "", words(bare(ZONE.sub("", heading))))
    return squashed(heading), short.replace(" ", "") or ("time" if ZONE.search(heading) else "")


@lru_cache(maxsize=256)
def names_in(listed: str) -> list[str]:
    """The headings that a layout lists for a role. `*` stands for anything."""
    return ["*".join(map(squashed, name.split("*"))) for name in listed.split(",")] if listed else []


def columns_named(headings: Sequence[str], listed: str) -> list[int]:
    """The columns under any of the listed headings, in the order of that list."""
    found: dict[str, list[int]] = {}
    for column, heading in enumerate(headings):
        for spelt in filter(None, spellings(heading)):
            found.setdefault(spelt, []).append(column)
    spelt_alike = (
        [spelt for spelt in found if fnmatchcase(spelt, name)] if "*" in name else [name]
        for name in names_in(listed)
    )
    return list(dict.fromkeys(at for some in spelt_alike for spelt in some for at in found.get(spelt, ())))


@cache
def _role_of() -> dict[str, str]:
    return {name: role for role, listed in declared()["any"].roles.items() for name in names_in(listed)}


def find_headings(rows: Sequence[list[str]]) -> tuple[int, int]:
    """How much the likeliest row looks like the headings, or 0 if none can be, and its place.

    Headings name a time, or stand above cells that are times. The more of them are known, the likelier the row.
    """
    best, timed, untimed = (0, 0, 0), False, (0, 0, 0)
    for at, row in enumerate(rows):
        if len(filled := list(filter(None, row))) < 2:
            continue
        numbers, dated = sum(map(is_number, filled)), any(map(is_moment, filled[:40]))
        if dated and numbers:
            best = max(best, untimed)
        if best[0] and ((numbers and dated) or (timed and numbers > 2) or "ISO 8601" in row):
            break
        if dated:
            continue
        roles = [_role_of().get(spellings(cell)[1]) for cell in filled if not is_number(cell)]
        roles = [role for role in roles if role != "timezone"]  # As likely in a title as in the headings.
        known = sum(map(bool, roles)) + sum(bool(recognise(cell)) for cell in filled[:100])
        if any(role in TIME_ROLES for role in roles):
            best, timed = max(best, (3 + known, len(filled), -at)), True
        elif 2 * numbers < len(filled) or numbers == 24:
            untimed = max(untimed, (1 + known, len(filled), -at))
    rating, _, at = best if best[0] else untimed if any(any(map(is_number, row)) for row in rows) else best
    return rating, -at


class Head(NamedTuple):
    """The top of a table. `under` are the rows between its headings and its data, of which `sample` is the start."""

    file: str
    headings: list[str]
    titles: list[list[str]]
    under: list[list[str]]
    sample: list[list[str]]

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.sample]

    def filled(self, column: int) -> list[str]:
        return [cell for cell in self.cells(column) if not is_missing(cell)]

    def is_numeric(self, column: int) -> bool:
        """Whether half of a column's cells start like numbers. One that is empty so far counts."""
        cells = self.filled(column)
        return 2 * sum(bool(re.match(r"(?:[+\-−]|[<≤]=? ?)?[.,]?\d", cell)) for cell in cells) >= len(cells)

    def stated(self, titles: Mapping[str, str], under: Sequence[str]) -> list[Facts]:
        """What the rows around the headings say of each column. `under` names the rows below that have no title."""
        fact_of = {name: fact for fact, listed in titles.items() for name in names_in(listed)}
        found: dict[str, list[str]] = {}
        timed = is_moment(self.sample[0][0] if self.sample else "")
        rows, untitled = [*self.titles, *[self.headings] * timed, *self.under], iter(under)
        # Where the headings are one of a stack of titled rows, each row says what it holds.
        stacked = timed and any(spellings(row[0])[0] in fact_of for row in rows[len(self.titles) :])
        for at, row in enumerate(rows):
            keys = [fact_of.get(spellings(cell)[0]) if cell else None for cell in row]
            if at + 1 < len(self.titles) and any(keys[1:]):
                further = rows[at + 2] if at + 2 < len(self.titles) else []
                if not any(map(is_number, further)):  # Or else this is a table of several places.
                    _add_from_below(found, keys, rows[at + 1])
            elif at > len(self.titles) - 1 and not keys[0]:
                if row is not self.headings and not stacked and any(cell.strip("-= ") for cell in row):
                    found[next(untitled, "")] = [cell.strip(" ()[]") for cell in row]
            elif (fact := fact_of.get(spellings(row[0])[0])) and any(row[1:]):
                found[fact] = _spread(["", *row[1:]], onward=fact in _OF_THE_SITE)
        return [
            {fact: cells[column] for fact, cells in found.items() if fact and cells[column]}
            for column in range(len(self.headings))
        ]


def _spread(cells: list[str], *, onward: bool) -> list[str]:
    """A value that stands alone beside its title holds for every column."""
    if not any(cells[2:]) and (onward or len(cells) > 1):
        return [cells[1]] * len(cells)
    for at in range(1, len(cells) * onward):
        cells[at] = cells[at] or cells[at - 1]
    return cells


def _add_from_below(found: dict[str, list[str]], keys: list[str | None], below: list[str]) -> None:
    for fact in filter(None, keys):
        first = below[keys.index(fact)]
        found[fact] = [cell if key == fact else first for key, cell in zip(keys, below, strict=True)]


def take_head(table: Table, file: str) -> Head:
    """Take the rows of units and the like from under the headings."""
    titles = {name for listed in declared()["any"].titles.values() for name in names_in(listed)}
    times = [
        at for at, heading in enumerate(table.headings) if _role_of().get(spellings(heading)[1]) == "time"
    ]
    under: list[list[str]] = []
    for row in table.peek(MAX_ROWS_UNDER):
        titled = spellings(row[0])[0] in titles
        ids = len(under) > 1 and bool(times) and not row[times[0]]
        if any(map(is_moment, row)) or not any(row[1:]) or (any(map(is_number, row)) and not (titled or ids)):
            break
        under.append(row)
    table.pass_over(len(under))
    rows = table.peek(len(under) + SAMPLE_ROWS)[len(under) :]
    sample = [
        [cell[:LONGEST_CELL] for cell in row]
        for row in rows
        if sum(map(bool, row)) > 1 and row not in (table.headings, *under)
    ]
    return Head(file, table.headings, table.titles, under, sample)


def names_in_tenths(head: Head, columns: list[int]) -> dict[int, str]:
    """Adafruit's libraries name particles in tenths: beside `pm100`, `pm10` is PM1.0 unless it exceeds PM2.5."""
    sizes = {at: found[1] for at in columns if (found := _IN_TENTHS.match(head.headings[at]))}
    quantities = {alias.quantity: at for at in columns if (alias := recognise(head.headings[at]))}
    if "100" not in sizes.values() or "pm1" in quantities:
        return {}
    if {"pm10", "pm25"} <= quantities.keys():
        pairs = zip(head.cells(quantities["pm10"]), head.cells(quantities["pm25"]), strict=True)
        wholes = ([re.match(r"(\d+)(?:[.,]|$)", cell) for cell in pair] for pair in pairs)
        above = [float(pm10[1]) > float(pm25[1]) for pm10, pm25 in wholes if pm10 and pm25]
        if sum(above) > len(above) / 10:
            return {}
    names = {"100": "pm10", "10": "pm1"}
    return {at: _IN_TENTHS.sub(names[size], head.headings[at]) for at, size in sizes.items()}
