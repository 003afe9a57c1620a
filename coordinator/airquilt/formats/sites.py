"""Stations and candidate sites from CSV or GeoJSON, and areas from GeoJSON."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Sites
from airquilt.formats import geojson
from airquilt.formats.aliases import bare, squashed
from airquilt.formats.cells import BadCell, located
from airquilt.formats.export import unguarded
from airquilt.formats.limits import check_site_count
from airquilt.formats.names import LATITUDES, LONGITUDES, clean_id
from airquilt.formats.numbers import Numbers, is_missing
from airquilt.formats.positions import degrees, first_mistake
from airquilt.formats.sources import FilePath, Sheet, is_text, open_sheets
from airquilt.formats.table import SUMMARIES, Table, tables
from airquilt_agent.protocol.errors import InputError

MAX_CHARACTERS = 100_000_000
TOP_LINES = 10  # GeoJSON starts within these.
WANTED = "'station', 'lat' and 'lon'"

_KINDS_OF_SITE = ("station", "site", "node", "sensor", "device")
STATION_NAMES = (
    *(kind + suffix for kind in _KINDS_OF_SITE for suffix in ("", "id", "code", "name")),
    *("candidate", "locationname", "locationid", "location", "id", "name"),
)
_NO_FEATURES = (*STATION_NAMES, "reference", "fid", "objectid", "index", "unnamed0")
_TRUTH = dict.fromkeys(("yes", "y", "true", "t", "x"), "1") | dict.fromkeys(("no", "n", "false", "f"), "0")


def read_sites(
    path: FilePath, *, decimal: str | None = None, encoding: str | None = None, notes: list[str] | None = None
) -> Sites:
    """Read stations or candidates. Their other columns of numbers become features, named in lower case."""
    notes = [] if notes is None else notes
    with open_sheets(path, encoding) as sheets:
        if is_text(path):
            top = [*islice(sheets[0].lines, TOP_LINES)]
            sheets = [sheets[0]._replace(lines=chain(top, sheets[0].lines))]
            if "".join(top).lstrip().startswith("{"):
                return _from_geojson(_joined(sheets, path), Path(path).name, decimal, notes)
        found = [
            _from_table(table, decimal, notes) for _, table in tables(sheets, _find_headings, WANTED, notes)
        ]
    if len(found) > 1:
        raise InputError(
            f"{Path(path).name} has {len(found)} sheets of sites; save the one you mean as its own file"
        )
    return found[0]


def read_points(path: FilePath, notes: list[str]) -> list[tuple[float, float, dict[str, str]]]:
    """Each different row of a table as its latitude, its longitude and its other cells, by their headings."""
    points = []
    with open_sheets(path) as sheets:
        for _, table in tables(sheets, _find_headings, WANTED, notes):
            (lines, columns), headings = _whole(table), list(map(unguarded, table.headings))
            keys = [at for at in _keys(headings)[1:] if at is not None]
            position = [headings[at] for at in keys], [columns[at] for at in keys]
            sites = _SiteColumns(
                table.name, "line", lines, *position, Numbers(table.separator), notes
            ).sites()
            others = [at for at, heading in enumerate(headings) if heading and at not in keys]
            for cells, row in {cells: row for row, cells in enumerate(zip(*columns, strict=True))}.items():
                fields = {headings[at]: "" if is_missing(cells[at]) else cells[at] for at in others}
                points.append((float(sites.lat[row]), float(sites.lon[row]), fields))
            notes += table.notes()
    return points


def read_area(path: FilePath) -> geojson.Area:
    """Read the polygons of a GeoJSON file as one shape, in longitude and latitude."""
    return geojson.parse_area(read_text(path), Path(path).name)


def read_text(path: FilePath) -> str:
    """The whole of a file that describes places."""
    with open_sheets(path) as sheets:
        return _joined(sheets, path)


def _joined(sheets: list[Sheet], path: FilePath) -> str:
    text = io.StringIO(newline="")
    for line in chain.from_iterable(sheet.lines for sheet in sheets):
        if text.write(line) and text.tell() > MAX_CHARACTERS:
            raise InputError(
                f"{Path(path).name} is over {MAX_CHARACTERS // 10**6} MB; keep only the city's part"
            )
    return text.getvalue()


def _from_geojson(content: str, name: str, decimal: str | None, notes: list[str]) -> Sites:
    points = geojson.point_columns(content, name)
    lines, headings = list(range(1, len(points["lat"]) + 1)), list(points)
    if (station := _keys(headings)[0]) is not None:  # Map data often names only some of its points.
        ids = points[headings[station]]
        ids[:] = [site.strip() or f"site-{number}" for site, number in zip(ids, lines, strict=True)]
    numbers = Numbers(",", decimal or ".")
    return _SiteColumns(name, "feature", lines, headings, list(points.values()), numbers, notes).sites()


def _from_table(table: Table, decimal: str | None, notes: list[str]) -> Sites:
    lines, columns = _whole(table)
    headings, numbers = list(map(unguarded, table.headings)), Numbers(table.separator, decimal)
    sites = _SiteColumns(table.name, "line", lines, headings, columns, numbers, notes).sites()
    notes += table.notes()
    return sites


def _find_column(headings: Iterable[str], names: Iterable[str]) -> int | None:
    """The column that bears the earliest of `names`, whatever its case and spacing."""
    found = list(map(squashed, headings))
    return next((found.index(name) for name in names if name in found), None)


def _keys(headings: list[str]) -> list[int | None]:
    return [_find_column(map(bare, headings), names) for names in (STATION_NAMES, LATITUDES, LONGITUDES)]


def _find_headings(rows: Sequence[list[str]]) -> tuple[int, int]:
    """Rate the likeliest row, and give its place. Headings name a position, above the first row of numbers."""
    best = (0, 0, 0)
    for at, row in enumerate(rows):
        if best[0] and sum(cell[:1].isdigit() for cell in row) > 1:
            break
        station, lat, lon = _keys(row)
        rating = 0 if lat is None or lon is None else 1 + (station is not None)
        best = max(best, (rating, sum(map(bool, row)), -at))
    return best[0], -best[2]


def _is_data(row: list[str]) -> bool:
    """A name alone is a station without a position, but a remark reads like a sentence."""
    filled = [cell for cell in map(str.strip, row) if cell]
    return len(filled) > 1 or not re.search(r"^\W|: |\.$|( \S+){5}", filled[0])


def _whole(table: Table) -> tuple[list[int], list[list[str]]]:
    """All line numbers, and all cells by column."""
    keys = [key for key in _keys(table.headings) if key is not None]
    table.take_units(unless_under=keys[:-2])
    lines: list[int] = []
    columns: list[list[str]] = [[] for _ in table.headings]
    size = 0
    for slab in table.slabs(keys, _is_data):
        check_site_count(table.name, len(lines) + len(slab.lines), len(columns))
        size += sum(len(cell) for column in slab.columns for cell in column.distinct)
        if size > MAX_CHARACTERS:
            raise InputError(f"{table.name} is over {MAX_CHARACTERS // 10**6} MB; keep only the city's part")
        lines += slab.lines.tolist()
        for cells, column in zip(columns, slab.columns, strict=True):
            cells += column.cells()
    # A place may be called Total, but a row so named at the foot of the table is a sum.
    while lines and columns[0][-1].strip() in SUMMARIES:
        table.leave_out("rows of totals", [lines.pop()])
        for cells in columns:
            cells.pop()
    return lines, columns


class _SiteColumns(NamedTuple):
    """Makes sites of columns of text. `row_word` is what the file calls a row."""

    name: str
    row_word: str
    lines: list[int]
    headings: list[str]
    columns: list[list[str]]
    numbers: Numbers
    notes: list[str]

    def _error(self, row: int, problem: object) -> InputError:
        return located(f"{self.name}, {self.row_word} {self.lines[row]}: ", problem)

    def sites(self) -> Sites:
        if not self.lines:
            raise InputError(f"{self.name} lists no sites; add one for each station or candidate")
        named = [heading.casefold() for heading in self.headings if heading]
        if twice := next((heading for heading in named if named.count(heading) > 1), None):
            raise InputError(f"{self.name}: two columns are headed {twice!r}; remove or rename one")
        station, lat_column, lon_column = _keys(self.headings)
        flags = {_find_column(self.headings, (flag, f"is{flag}")): flag for flag in ("reference", "indoor")}
        # A plan must obey these, so words that it cannot read are refused, and never left out.
        rules = {self._column(rule, f"is{rule}"): rule for rule in ("required", "forbidden")}
        cost = self._column("cost")
        ids = [f"site-{number}" for number in range(1, len(self.lines) + 1)]
        position: dict[str, Floats] = {}
        marks: dict[str, Floats] = {}
        features: dict[str, Floats] = {}
        self.numbers.study(cells for column, cells in enumerate(self.columns) if column != station)
        for column, (heading, cells) in enumerate(zip(self.headings, self.columns, strict=True)):
            try:
                if column == station:
                    ids = [clean_id(cell) for cell in cells]
                elif column in (lat_column, lon_column):
                    sides = "NS" if column == lat_column else "EW"
                    position[sides] = np.array([degrees(cell, sides) for cell in cells])
                elif column in flags and not (flags[column] == "reference" and self._holds_codes(cells)):
                    marks[flags[column]] = np.array([_flag(cell) for cell in cells])
                elif column in rules:
                    features[rules[column]] = np.array([_flag(cell) for cell in cells])
                elif column == cost:
                    if (values := self._feature(heading, _without_currency(cells))) is not None:
                        features["cost"] = values
                elif (values := self._feature(heading, cells)) is not None:
                    features[heading.casefold()] = values
            except BadCell as bad:
                raise self._error(cells.index(bad.cell), located(f"under {heading!r}, ", bad)) from None
        lat, lon = position["NS"], position["EW"]
        unswap = "GeoJSON puts longitude first" if self.row_word == "feature" else "swap them"
        if mistake := first_mistake(lat, lon, unswap):
            raise self._error(*mistake)
        lon = np.where(lon > 180, lon - 360, lon)
        keep = self._first_rows(ids, [lat, lon, *marks.values(), *features.values()])
        return Sites(
            [ids[row] for row in keep],
            lat[keep],
            lon[keep],
            {heading: values[keep] for heading, values in features.items()},
            **{flag: values[keep] for flag, values in marks.items()},
        )

    def _column(self, *names: str) -> int | None:
        """The column of this name, or else one that has it before a remark in brackets."""
        exact = _find_column(self.headings, names)
        return _find_column(map(bare, self.headings), names) if exact is None else exact

    @staticmethod
    def _holds_codes(cells: list[str]) -> bool:
        """Lists of street furniture use 'reference' for an asset number."""
        return len(set(cells)) == len(cells) > 2 and all(re.search(r"\d", cell) for cell in cells)

    def _feature(self, heading: str, cells: list[str]) -> Floats | None:
        """A column's numbers, or None if it is no feature."""
        filled = [cell for cell in cells if not is_missing(cell)]
        if not filled:
            return None
        if not heading or squashed(heading) in _NO_FEATURES:
            self.notes.append(
                f"{self.name}: left out the column {heading!r}: it does not describe the place."
            )
            return None
        if all(cell.strip().casefold() in _TRUTH for cell in filled):
            cells = [_TRUTH.get(cell.strip().casefold(), "") for cell in cells]
        words: set[str] = set()
        values = self.numbers.read(cells, unit="%", words=words)
        if 2 * sum(cell in words for cell in cells) >= len(filled):
            self.notes.append(f"{self.name}: left out the column {heading!r}: it holds text.")
            return None
        return self.numbers.read(cells, unit="%") if words else values

    def _first_rows(self, ids: list[str], columns: Iterable[Floats]) -> list[int]:
        """Each id's first row. A later one must say the same."""
        table = np.column_stack(list(columns))
        first: dict[str, int] = {}
        for row, site in enumerate(ids):
            if (earlier := first.setdefault(site, row)) == row:
                continue
            if not np.array_equal(table[row], table[earlier], equal_nan=True):
                where = f"{self.row_word} {self.lines[earlier]}"
                raise self._error(row, f"{site!r} is also the name in {where}; give each site its own")
        if repeats := len(ids) - len(first):
            self.notes.append(f"{self.name}: left out rows that repeat an earlier one: {repeats:,}.")
        return list(first.values())


def _without_currency(cells: list[str]) -> list[str]:
    """Take off a sign such as € or zł, if every sum has the same one."""
    signs = {re.sub(r"[\d\s.,'’+-]", "", cell) for cell in cells if not is_missing(cell)}
    sign = signs.pop() if len(signs) == 1 else ""
    return [
        re.sub(rf"^\s*{re.escape(sign)}(?=\s*\d)|(?<=\d)\s*{re.escape(sign)}\s*$", "", cell) for cell in cells
    ]


def _flag(cell: str) -> float:
    text = "0" if is_missing(cell) else cell.strip().casefold()
    if not re.fullmatch(r"[01]([.,]0*)?", text := _TRUTH.get(text, text)):
        raise BadCell(cell, "is neither yes nor no; write 1 or 0")
    return float(text[0])
