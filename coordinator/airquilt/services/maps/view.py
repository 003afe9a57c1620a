"""The stored maps as the page draws them: one hour of every cell, or every hour of one cell."""

from contextlib import suppress
from typing import NotRequired, TypedDict

import numpy as np

from airquilt.analysis.aqi import Standard
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import NotEnoughData
from airquilt.core.rows import Numbers
from airquilt.core.times import HOUR_MS, iso
from airquilt.formats.values import rounded
from airquilt.services.maps.layers import Layer, load_forecasts, load_layer
from airquilt.services.maps.recent import NO_VALUES, NodeValues, load_recent
from airquilt.services.maps.surges import raise_cells, surges_on
from airquilt.store import Store, results


class CategoryRow(TypedDict):
    name: str
    colour: str
    upper: int


class Scale(TypedDict):
    """An AQI standard, as a legend needs it."""

    name: str
    title: str
    categories: list[CategoryRow]


class _Estimates(TypedDict):
    quantity: str
    unit: str
    now: str
    mean: Numbers
    low: Numbers
    high: Numbers


class MapHour(_Estimates):
    """An hour before the last day has the `places` where its nodes then stood, as latitude and longitude."""

    time: str
    standard: Scale
    grid: Grid
    unconfirmed_cells: list[int]
    basis: str
    places: NotRequired[dict[str, tuple[float | None, float | None]]]
    first: str
    last: str
    nodes: dict[str, float]
    unconfirmed_nodes: list[str]
    surging_nodes: NotRequired[list[str]]
    stations: dict[str, int]


class MapPoint(_Estimates):
    """The AQI has the `chances` of each category and the `dominant` pollutant now, and each hour's `leading` one."""

    times: list[str]
    unconfirmed: list[bool]
    chances: NotRequired[dict[str, float | None]]
    dominant: NotRequired[str]
    leading: NotRequired[list[str]]


def stored_layer(store: Store, quantity: str, time_ms: int | None) -> Layer | None:
    """The cycle's layer, if it has this time. It has the newest hour, which None stands for.

    Asked for in that way, it also shows the sudden bad air that has come since.
    """
    if time_ms is None:
        raise_cells(newest := load_layer(store, quantity), surges_on(store, newest))
        return newest
    layer = results.load(store, Layer, quantity)
    return layer if layer and 0 <= time_ms // HOUR_MS - layer.first < len(layer.mean) else None


def map_hour(store: Store, layer: Layer, time_ms: int | None = None) -> MapHour:
    """An hour of the cycle's layer: by default, the newest measured one."""
    hour = layer.first + layer.now if time_ms is None else time_ms // HOUR_MS
    ahead = hour > layer.first + layer.now
    found = hour_of(layer, hour, (_forecast if ahead else load_recent)(store, layer.name, hour))
    if time_ms is None and (surges := surges_on(store, layer)):
        found["nodes"] |= {surge.node: round(value, 1) for surge, value in surges}
        found["surging_nodes"] = sorted({surge.node for surge, _ in surges})
        found["unconfirmed_nodes"] = sorted({*found["unconfirmed_nodes"], *found["surging_nodes"]})
    return found


def hour_of(layer: Layer, hour: int, of_nodes: NodeValues) -> MapHour:
    if not 0 <= (row := hour - layer.first) < len(layer.mean):
        raise NotEnoughData(f"too few sites have readings at {iso(hour * HOUR_MS)} to map that hour")
    nodes, values, unconfirmed = of_nodes
    return {
        "quantity": layer.name,
        "unit": layer.unit,
        "time": iso(hour * HOUR_MS),
        "first": iso(layer.first * HOUR_MS),
        "now": iso((layer.first + layer.now) * HOUR_MS),
        "last": iso((layer.first + len(layer.mean) - 1) * HOUR_MS),
        "standard": describe_standard(layer.standard),
        "grid": layer.grid,
        "unconfirmed_cells": np.flatnonzero(layer.unconfirmed[row]).tolist(),
        "unconfirmed_nodes": unconfirmed,
        "basis": layer.basis,
        "stations": layer.stations,
        "mean": rounded(layer.mean[row]),
        "low": rounded(layer.low[row]),
        "high": rounded(layer.high[row]),
        "nodes": {
            node: value for node, value in zip(nodes, rounded(values), strict=True) if value is not None
        },
    }


def _forecast(store: Store, quantity: str, hour: int) -> NodeValues:
    with suppress(NotEnoughData):
        found = load_forecasts(store)
        if quantity in found.quantities and 0 < hour - found.origin <= len(found.mean):
            values = found.mean[hour - found.origin - 1, found.quantities.index(quantity)]
            known = np.flatnonzero(np.isfinite(values))
            return [found.nodes[at] for at in known], values[known], []
    return NO_VALUES


def map_point(layer: Layer, lat: float, lon: float) -> MapPoint:
    """The cell that holds a place. Off the map, or too far from any station, its values are None."""
    cell, hours = layer.grid.cell_at(lat, lon), len(layer.mean)
    unknown: Numbers = [None] * hours
    mean, low, high = (
        unknown if cell is None else rounded(band[:, cell]) for band in (layer.mean, layer.low, layer.high)
    )
    found: MapPoint = {
        "quantity": layer.name,
        "unit": layer.unit,
        "times": [iso((layer.first + row) * HOUR_MS) for row in range(hours)],
        "now": iso((layer.first + layer.now) * HOUR_MS),
        "mean": mean,
        "low": low,
        "high": high,
        "unconfirmed": [False] * hours if cell is None else layer.unconfirmed[:, cell].tolist(),
    }
    if cell is not None and layer.extra and np.isfinite(layer.mean[layer.now, cell]):
        names = [category.name for category in layer.standard.categories]
        found["chances"] = dict(zip(names, rounded(layer.extra["probability"][cell]), strict=True))
        found["dominant"] = str(layer.extra["dominant"][cell])
    if cell is not None and "leading" in layer.extra:
        names = layer.extra["pollutants"][layer.extra["leading"][:, cell]]
        found["leading"] = np.where(np.isfinite(layer.mean[:, cell]), names, "").tolist()
    return found


def describe_standard(standard: Standard) -> Scale:
    return {
        "name": standard.name,
        "title": standard.title,
        "categories": [
            CategoryRow(name=name, colour=colour, upper=upper) for name, colour, upper in standard.categories
        ],
    }
