"""A period's mean map as a table."""

from collections.abc import Iterator, Sequence
from typing import Any

from airquilt.analysis.faults.findings import UNCONFIRMED
from airquilt.core.times import iso
from airquilt.formats.export import Table
from airquilt.services.exports.results import cell_outlines
from airquilt.services.history.mean_map import MeanMap

COLUMNS = (
    *("from", "to", "lat", "lon", "quantity", "value", "low", "high", "unit"),
    *("limit", "days_over", "days_over_low", "days_over_high", "flag", "basis"),
)


def mean_map_table(maps: Sequence[MeanMap]) -> Table:
    """A row for each quantity and cell. The maps share one grid."""
    grid = maps[0].grid
    cells = grid.cells()

    def same(cell: Any) -> list[Any]:
        return [cell] * len(grid)

    def pieces() -> Iterator[list[list[Any]]]:
        for each in maps:
            mean, over, marked = each.mean, each.days_over, {*each.unconfirmed_cells}
            yield [
                *(same(iso(each.start_ms)), same(iso(each.end_ms)), cells.lat.tolist(), cells.lon.tolist()),
                *(same(each.quantity), mean.value, mean.low, mean.high, same(each.unit)),
                *((same(over.limit), over.value, over.low, over.high) if over else [same(None)] * 4),
                [UNCONFIRMED * (cell in marked) for cell in range(len(grid))],
                same(each.basis),
            ]

    return Table(COLUMNS, pieces(), cell_outlines(grid), grid)
