"""Writes tables as CSV, JSON or GeoJSON, a piece at a time."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.analysis.grid import Grid

Row = dict[str, Any]
Geometry = dict[str, Any] | None

# A spreadsheet runs a cell that starts with one of these, and shows it as text behind an apostrophe.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

# A spreadsheet that splits at semicolons or tabs could find a formula behind one.
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@dataclass
class Table:
    """Each of `pieces` has one list for each column. `place` gives a row's GeoJSON geometry. A map has a `grid`.

    `attribution` credits the sources. CSV and JSON have it in the first row of a last column, `credit`.
    """

    columns: Sequence[str]
    pieces: Iterable[Sequence[Sequence[Any]]]
    place: Callable[[Row], Geometry] | None = None
    grid: "Grid | None" = None
    attribution: str = ""

    @classmethod
    def of(
        cls,
        columns: Sequence[str],
        rows: Sequence[Mapping[str, Any]],
        place: Callable[[Row], Geometry] | None = None,
    ) -> "Table":
        return cls(columns, [[[row.get(column) for row in rows] for column in columns]], place)

    def rows(self) -> Iterator[Row]:
        for piece in self.pieces:
            for cells in zip(*piece, strict=True):
                yield dict(zip(self.columns, cells, strict=True))


def point(row: Mapping[str, Any]) -> Geometry:
    return None if row.get("lat") is None else {"type": "Point", "coordinates": [row["lon"], row["lat"]]}


def guarded(text: str) -> str:
    """Text that a spreadsheet will not run. `unguarded` undoes it, whatever the text was."""
    return "'" + text if text.lstrip("'").startswith(FORMULA_STARTS) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS) else text


def _with_credit(table: Table) -> Table:
    def pieces() -> Iterator[Sequence[Sequence[Any]]]:
        credit = iter([table.attribution])
        for piece in filter(None, table.pieces):
            yield [*piece, [next(credit, None) for _ in piece[0]]]

    return Table([*table.columns, "credit"], pieces()) if table.attribution else table


def as_csv(table: Table) -> Iterator[str]:
    table = _with_credit(table)
    yield ",".join(map(_csv_cell, table.columns)) + "\n"
    for piece in table.pieces:
        if lines := "\n".join(
            map(",".join, zip(*(_written(cells, _csv_cell) for cells in piece), strict=True))
        ):
            yield lines + "\n"


def _csv_cell(cell: Any) -> str:
    if cell is None or isinstance(cell, int | float):
        return "" if cell is None else str(cell)
    text = guarded(str(cell))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _written(cells: Sequence[Any], write: Callable[[Any], str]) -> Iterable[str]:
    """Most columns repeat a few cells, and each of those is written only once."""
    try:
        texts = {cell: write(cell) for cell in set(cells)}
    except TypeError:  # Cells that are lists or mappings.
        return map(write, cells)
    return map(texts.__getitem__, cells)


def as_json(table: Table) -> Iterator[str]:
    table = _with_credit(table)
    return _listed("[", (_objects(table.columns, piece) for piece in table.pieces), "]")


def _objects(columns: Sequence[str], piece: Sequence[Sequence[Any]]) -> Iterator[str]:
    members = (
        _written(cells, partial(_member, _json(name))) for name, cells in zip(columns, piece, strict=True)
    )
    return map("{{{}}}".format, map(", ".join, zip(*members, strict=True)))


def _member(key: str, cell: Any) -> str:
    return f"{key}: {cell!r}" if type(cell) is float and math.isfinite(cell) else f"{key}: {_json(cell)}"


def as_geojson(table: Table) -> Iterator[str]:
    if (place := table.place) is None:
        raise InputError("these rows have no place on the map; ask for csv or json")

    def features(piece: Sequence[Sequence[Any]]) -> Iterator[str]:
        last, shape = None, "null"
        for row, text in zip(
            Table(table.columns, [piece]).rows(), _objects(table.columns, piece), strict=True
        ):
            if (geometry := place(row)) is not last:
                last, shape = geometry, _json(geometry)
            yield f'{{"type": "Feature", "geometry": {shape}, "properties": {text}}}'

    credit = table.attribution and f'"attribution": {_json(table.attribution)}, '
    return _listed(f'{{"type": "FeatureCollection", {credit}"features": [', map(features, table.pieces), "]}")


def _listed(opening: str, pieces: Iterable[Iterator[str]], closing: str) -> Iterator[str]:
    yield opening
    gap = "\n"
    for items in pieces:
        while text := ",\n".join(islice(items, 10_000)):
            yield gap + text
            gap = ",\n"
    yield f"\n{closing}\n"


WRITERS = {"csv": as_csv, "json": as_json, "geojson": as_geojson}
