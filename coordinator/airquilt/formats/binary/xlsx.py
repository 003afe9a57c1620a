"""A workbook: local times as dates, names as text, and a column for each quantity."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xlsxwriter import Workbook

from airquilt.analysis.history.local_time import wall_clock
from airquilt.formats.binary.columns import Kind, as_times, kind_of
from airquilt.formats.binary.wide import Field, Wide, widen
from airquilt.formats.export import Table
from airquilt_agent.protocol.errors import InputError

MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384  # Those of a sheet, below its headings.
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
    # Rows go to the disk as they are finished.
    with Workbook(path, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet("airquilt"), book.add_format({"bold": True})
        sheet.freeze_panes(1, 1)
        if table.attribution:  # A sheet of its own would be taken for readings by an import.
            sheet.write_comment(0, 0, table.attribution, {"x_scale": 3, "y_scale": 2})
        writers = []
        for at, (heading, kind, cells) in enumerate(columns):
            timed = kind == "time" and any(round(86_400 * (cell or 0)) % 60 for cell in {*cells})
            pattern = {"time": f"yyyy-mm-dd hh:mm{':ss' * timed}", "text": "@"}.get(kind)
            look = pattern and book.add_format({"num_format": pattern})
            longest = max(map(len, filter(None, {*cells})), default=0) if kind == "text" else 0
            sheet.set_column(at, at, min(max(len(heading), longest, len(pattern or "")) + 2, WIDEST))
            sheet.write_string(0, at, heading, bold)
            # As a string, no name can be taken for a number or a formula.
            writers.append((at, sheet.write_string if kind == "text" else sheet.write_number, look))
        for row, cells_of_row in enumerate(zip(*(column.cells for column in columns), strict=True), 1):
            for (at, put, look), cell in zip(writers, cells_of_row, strict=True):
                if cell is not None and cell == cell and cell != "":
                    put(row, at, cell, look)


def _key(name: str, cells: list[Any], zone: str) -> _Column:
    if (kind := kind_of(name)) != "time":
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
