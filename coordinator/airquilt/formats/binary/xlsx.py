"""A workbook: local times as dates, names as text, and a column for each quantity."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from rustpy_xlsxwriter import Format, write_worksheet

from airquilt.analysis.history.local_time import wall_clock
from airquilt.formats.binary.columns import Kind, as_times, kind_of
from airquilt.formats.binary.wide import Field, Wide, widen
from airquilt.formats.export import Table
from airquilt_agent.protocol.errors import InputError

MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384  # Those of a sheet, below its headings.
MAX_CHARACTERS = 32_767  # Those of a cell.
DAY_ZERO = np.datetime64("1899-12-30")
WIDEST = 40


class _Column(NamedTuple):
    heading: str
    kind: Kind
    cells: list[Any]


def write(table: Table, path: Path, zone: str) -> None:
    wide = widen(table, most_rows=MAX_ROWS)
    columns = [
        *(_key(name, cells, zone) for name, cells in wide.keys.items()),
        *_measures(wide),
        *_remarks(wide),
    ]
    if len(columns) > MAX_COLUMNS:
        raise InputError("that is more quantities than a sheet has columns; choose some")
    headings, patterns = [column.heading for column in columns], list(map(_pattern, columns))
    # In a column of text, no name can be taken for a number or a formula. NaN and "" leave a cell empty.
    arrays = [pa.array(cells, pa.string() if kind == "text" else pa.float64()) for _, kind, cells in columns]
    # A sheet of its own for the credits would be taken for readings by an import.
    credit = {"text": table.attribution, "author": "airquilt", "width": 384, "height": 148}
    write_worksheet(
        pa.table(arrays, headings),
        str(path),
        "airquilt",
        freeze_row=1,
        freeze_col=1,
        bold_headers=True,
        column_widths=list(map(_width, columns, patterns)),
        column_formats=[Format().set_num_format(pattern) for pattern in patterns],
        notes={headings[0]: credit} if table.attribution else None,
    )


def _pattern(column: _Column) -> str:
    if column.kind != "time":
        return "@" if column.kind == "text" else "General"
    return "yyyy-mm-dd hh:mm" + ":ss" * any(round(86_400 * (cell or 0)) % 60 for cell in {*column.cells})


def _width(column: _Column, pattern: str) -> float:
    texts = filter(None, {*column.cells}) if column.kind == "text" else ()
    return min(max(map(len, (column.heading, pattern, *texts))) + 2, WIDEST)


def _key(name: str, cells: list[Any], zone: str) -> _Column:
    if (kind := kind_of(name)) == "text":
        return _Column(name, kind, [cell and cell[:MAX_CHARACTERS] for cell in cells])
    if kind != "time":
        return _Column(name, kind, cells)
    times, place = np.unique(as_times(cells), return_inverse=True)
    known = ~np.isnat(times)
    times[known] = wall_clock(times[known], zone)
    days = ((times - DAY_ZERO) / np.timedelta64(1, "D"))[place].tolist()
    return _Column(f"{name} ({zone})", kind, [day if day == day else None for day in days])


def _measures(wide: Wide) -> list[_Column]:
    """Values come first. A column that tells nothing more, as raw values that need no correction, is left out."""

    def tells(field: Field) -> bool:
        values = wide.measures[field]
        if field.column == "raw":
            return not np.array_equal(
                values, wide.measures[field._replace(column="corrected")], equal_nan=True
            )
        return field.column != "measured" or bool((values < 1).any())

    def heading(field: Field) -> str:
        unit = field.own_unit.replace("ug/", "µg/").replace("/m3", "/m³")
        name = field.quantity if field.is_main else f"{field.quantity} {field.column.replace('_', ' ')}"
        return name if unit in ("", "1") else f"{name} ({unit})"

    fields = sorted(filter(tells, wide.measures), key=lambda field: not field.is_main)
    return [_Column(heading(field), "number", wide.measures[field].tolist()) for field in fields]


def _remarks(wide: Wide) -> list[_Column]:
    return [
        _Column(f"{field.quantity} {field.column.replace('_', ' ')}", "text", cells.tolist())
        for field, cells in wide.remarks.items()
    ]
