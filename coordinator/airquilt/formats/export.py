"""Writes tables as CSV, JSON or GeoJSON, a piece at a time."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from airquilt_agent.protocol.errors import InputError

Row = dict[str, Any]
Geometry = dict[str, Any] | None

# A spreadsheet runs a cell that starts with one of these, and shows it as text behind an apostrophe.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass
class Table:
    """Each of `pieces` has one list for each column. `place` gives a row's GeoJSON geometry."""

    columns: Sequence[str]
    pieces: Iterable[Sequence[Sequence[Any]]]
    place: Callable[[Row], Geometry] | None = None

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


def as_csv(table: Table) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(guarded, table.columns))
    for piece in table.pieces:
        writer.writerows(zip(*map(_guarded_column, piece), strict=True))
        yield text.getvalue()
        text.seek(0)
        text.truncate()
    yield text.getvalue()


def _guarded_column(cells: Sequence[Any]) -> Sequence[Any]:
    if not isinstance(next((cell for cell in cells if cell is not None), None), str):
        return cells
    risky = {cell: safe for cell in set(cells) if isinstance(cell, str) and (safe := guarded(cell)) != cell}
    return [risky.get(cell, cell) for cell in cells] if risky else cells


def as_json(table: Table) -> Iterator[str]:
    return _listed("[", table.rows(), "]")


def as_geojson(table: Table) -> Iterator[str]:
    if (place := table.place) is None:
        raise InputError("these rows have no place on the map; ask for csv or json")
    features = ({"type": "Feature", "geometry": place(row), "properties": row} for row in table.rows())
    return _listed('{"type": "FeatureCollection", "features": [', features, "]}")


def _listed(opening: str, items: Iterator[Row], closing: str) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    lines = [opening]
    for count, item in enumerate(items):
        lines.append((",\n" if count else "\n") + encode(item))
        if len(lines) >= 1000:
            yield "".join(lines)
            lines.clear()
    yield "".join(lines) + f"\n{closing}\n"


WRITERS = {"csv": as_csv, "json": as_json, "geojson": as_geojson}
