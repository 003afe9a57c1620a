"""A table of maps or of hourly values as dense arrays, for the formats that hold those."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Floats, Ints, Times
from airquilt.formats.binary.columns import as_times
from airquilt.formats.binary.wide import MAX_CELLS, TOO_LARGE, Field, Wide, widen
from airquilt.formats.export import Table
from airquilt_agent.protocol.errors import InputError


class Layers(NamedTuple):
    """Each array is (time, place), and NaN for nothing. A remark is a place in its list of `words`."""

    times: Times
    ends: Times | None  # Of periods that are longer than an hour.
    arrays: dict[Field, Floats]
    words: dict[Field, list[str]]


def map_layers(table: Table, grid: Grid) -> Layers:
    wide = widen(table, most_rows=MAX_CELLS)
    return laid_out(wide, grid.cells_at(np.array(wide.keys["lat"]), np.array(wide.keys["lon"])), len(grid))


def laid_out(wide: Wide, places: Ints, count: int) -> Layers:
    """`places` has each row's place, of `count`."""
    times, steps = np.unique(as_times(wide.keys.get("time") or wide.keys["from"]), return_inverse=True)
    if len(times) * count * len({field.quantity for field in wide.measures}) > MAX_CELLS:
        raise InputError(TOO_LARGE)
    words = {field: sorted({"", *cells.tolist()}) for field, cells in wide.remarks.items()}
    codes = {
        field: np.array([*map(words[field].index, cells)], float) for field, cells in wide.remarks.items()
    }
    arrays = {}
    for field, values in (wide.measures | codes).items():
        arrays[field] = np.full((len(times), count), np.nan)
        arrays[field][steps, places] = values
    return Layers(times, np.unique(as_times(wide.keys["to"])) if "to" in wide.keys else None, arrays, words)
