"""Turns a table with a row for each quantity into one with a column for each."""

from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Ints
from airquilt.formats.binary.columns import MEASURES, REMARKS
from airquilt.formats.export import Table
from airquilt_agent.protocol.errors import InputError

MAX_CELLS = 30_000_000  # Rows times quantities. All are held at once, at some 50 bytes each.
TOO_LARGE = "that is more than this format holds; choose a shorter period or fewer sites, or Parquet"


class Field(NamedTuple):
    """One of the long table's columns, for one quantity in one unit."""

    quantity: str
    unit: str
    column: str

    @property
    def is_main(self) -> bool:
        return self.column in ("value", "corrected")

    @property
    def name(self) -> str:
        return self.quantity if self.is_main else f"{self.quantity}_{self.column}"

    @property
    def own_unit(self) -> str:
        return "days" if self.column.startswith("days_") else "1" if self.column == "measured" else self.unit


class Wide(NamedTuple):
    """`keys` are the columns that say where and when. Each array has an item a row; empty fields are left out."""

    keys: dict[str, list[Any]]
    measures: dict[Field, NDArray[np.float64]]
    remarks: dict[Field, NDArray[np.object_]]


def widen(table: Table, *, most_rows: int) -> Wide:
    """A table with no `quantity` is all keys."""
    long = "quantity" in table.columns
    fields = [name for name in (*MEASURES, *REMARKS) if long and name in table.columns]
    keys = [name for name in table.columns if name not in (*fields, "quantity", "unit")]
    row_of: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)
    label_of: defaultdict[tuple[str, str], int] = defaultdict(count().__next__)
    parts: defaultdict[tuple[int, str], list[tuple[Ints, NDArray[Any]]]] = defaultdict(list)
    for piece in table.pieces:
        cells = dict(zip(table.columns, piece, strict=True))
        rows = np.fromiter(map(row_of.__getitem__, zip(*map(cells.__getitem__, keys), strict=True)), np.int64)
        if long:
            labels = np.fromiter(
                map(label_of.__getitem__, zip(cells["quantity"], cells["unit"], strict=True)), np.int64
            )
            for name in fields:
                values = np.array(cells[name], float if name in MEASURES else object)
                filled = ~np.isnan(values) if name in MEASURES else values.astype(bool)
                for label in np.unique(labels[filled]).tolist():
                    own = filled & (labels == label)
                    parts[label, name].append((rows[own], values[own]))
        if len(row_of) > most_rows or len(row_of) * len(label_of) > MAX_CELLS:
            raise InputError(TOO_LARGE)
    wide = Wide(dict(zip(keys, map(list, zip(*row_of, strict=True)), strict=False)), {}, {})
    for (quantity, unit), label in label_of.items():
        for name in fields:
            field = Field(quantity, unit, name)
            if (label, name) in parts or field.is_main:
                column = (
                    np.full(len(row_of), np.nan) if name in MEASURES else np.full(len(row_of), "", object)
                )
                for rows, values in parts.pop((label, name), ()):
                    column[rows] = values
                (wide.measures if name in MEASURES else wide.remarks)[field] = column
    return wide
