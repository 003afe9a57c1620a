"""Maps as tables, with a row for each cell."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from airquilt.analysis.faults.findings import UNCONFIRMED
from airquilt.analysis.grid import Grid
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, HOUR_MS, iso
from airquilt.formats.export import Geometry, Row, Table
from airquilt.formats.values import plain_list
from airquilt.services.maps.layers import AQI, Layer, load_layer
from airquilt.store import Store, results
from airquilt.store.readings import Selection
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.services.history.mean_map import MeanMap

ESTIMATE = ("quantity", "value", "low", "high", "unit")
DAYS_OVER = ("limit", "days_over", "days_over_low", "days_over_high")

Cells = list[Any] | str | float | None  # A column, or what every cell has in it.


def map_table(layers: Sequence[Layer], index: Layer | None, hours: Sequence[int]) -> Table:
    """Make a row for each hour (counted from 1970), layer and cell, with the AQI there. Unknown cells are empty."""
    grid, standard = layers[0].grid, layers[0].standard
    chances = [f"p_{re.sub(r'[^a-z0-9]+', '_', category.name.lower())}" for category in standard.categories]
    columns = ["time", "lat", "lon", *ESTIMATE, "aqi", "category", "dominant", *chances, "flag", "basis"]

    def pieces() -> Iterator[dict[str, Cells]]:
        for hour in hours:
            air = _air_columns(index, hour, chances) if index else {}
            for layer in layers:
                at = hour - layer.first
                bands = [plain_list(band[at].tolist()) for band in (layer.mean, layer.low, layer.high)]
                estimate: list[Cells] = [layer.name, *bands, layer.unit]
                flags = np.where(layer.unconfirmed[at], UNCONFIRMED, "").tolist()
                yield (
                    dict(
                        zip(ESTIMATE, estimate, strict=True),
                        time=iso(hour * HOUR_MS),
                        flag=flags,
                        basis=layer.basis,
                    )
                    | air
                )

    return _on_grid(grid, columns, pieces())


def _air_columns(index: Layer, hour: int, chances: list[str]) -> dict[str, Cells]:
    """The dominant pollutant and the chance of each category are known for the newest measured hour."""
    values, standard = index.mean[hour - index.first], index.standard
    names = {at: category.name for at, category in enumerate(standard.categories)}
    columns: dict[str, Cells] = {
        "aqi": [int(value) if value == value else None for value in values.tolist()],
        "category": [names.get(at) for at in standard.category(values).tolist()],
    }
    if hour == index.first + index.now and "dominant" in index.extra:
        columns["dominant"] = [name or None for name in index.extra["dominant"].tolist()]
        shares = index.extra["probability"].astype(np.float64).round(3).T.tolist()
        columns |= zip(chances, map(plain_list, shares), strict=True)
    return columns


def mean_map_table(maps: "Sequence[MeanMap]") -> Table:
    """Make a row for each quantity and cell. The maps share one grid."""

    def piece(each: "MeanMap") -> dict[str, Cells]:
        mean, marked = each.mean, {*each.unconfirmed_cells}
        columns: dict[str, Cells] = {"from": iso(each.start_ms), "to": iso(each.end_ms), "basis": each.basis}
        columns["flag"] = [UNCONFIRMED * (cell in marked) for cell in range(len(each.grid))]
        columns |= zip(ESTIMATE, (each.quantity, mean.value, mean.low, mean.high, each.unit), strict=True)
        if over := each.days_over:
            columns |= zip(DAYS_OVER, (over.limit, over.value, over.low, over.high), strict=True)
        return columns

    return _on_grid(
        maps[0].grid, ["from", "to", "lat", "lon", *ESTIMATE, *DAYS_OVER, "flag", "basis"], map(piece, maps)
    )


def _on_grid(grid: Grid, columns: list[str], pieces: Iterator[dict[str, Cells]]) -> Table:
    """A column that a piece lacks is empty."""
    cells = grid.cells()

    def whole(piece: dict[str, Cells]) -> list[list[Any]]:
        piece |= {"lat": cells.lat.tolist(), "lon": cells.lon.tolist()}
        return [each if isinstance(each, list) else [each] * len(grid) for each in map(piece.get, columns)]

    def outline(row: Row) -> Geometry:
        south, north = (round(row["lat"] + side * grid.lat_step / 2, 5) for side in (-1, 1))
        west, east = (round(row["lon"] + side * grid.lon_step / 2, 5) for side in (-1, 1))
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        return {"type": "Polygon", "coordinates": [ring]}

    return Table(columns, map(whole, pieces), outline, grid)


def maps_table(store: Store, selection: Selection) -> Table:
    """Export the stored maps of the newest hour, or of the hours selected."""
    if selection.sites:
        raise InputError("a map has cells, not sites; leave out the site")
    with store.snapshot():
        stored = results.variants(store, Layer)
        names = selection.quantities or [name for name in stored if name != AQI] or [AQI]
        layers = [load_layer(store, name) for name in names]
        index = load_layer(store, AQI) if AQI in stored else None
    first, hours = layers[0].first, [layers[0].first + layers[0].now]
    if (selection.from_ms, selection.to_ms) != (ALWAYS_MS, FOREVER_MS):
        held = range(first, first + len(layers[0].mean))
        if not (hours := [hour for hour in held if selection.from_ms <= hour * HOUR_MS < selection.to_ms]):
            raise InputError(
                f"the stored maps run from {iso(held[0] * HOUR_MS)} to {iso(held[-1] * HOUR_MS)}; "
                "for an earlier hour or a period's mean, use `airquilt map`"
            )
    return map_table(layers, index, hours)
