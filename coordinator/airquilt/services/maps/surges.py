"""Sudden bad air, as it is stored and laid over the newest map until the hourly analysis has caught up."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from airquilt.analysis.local import USUAL_HALF_KM, Surroundings
from airquilt.analysis.model import Sites
from airquilt.core.times import now_ms
from airquilt.services.maps.layers import AQI, Layer
from airquilt.store import Store, results

GONE_MS = 15 * 60_000  # An older reading is no news, and a surge with no newer high one is over.


class Surge(Struct):
    """`value` is that of the last few readings, in µg/m³, and `aqi` what it would give if it lasted."""

    node: str
    site: str
    lat: float | None
    lon: float | None
    quantity: str
    value: float
    before: float
    aqi: int
    uncorrected: bool
    start_ms: int
    last_ms: int


class Surges(results.Result):
    kind = "surges"
    standard: str
    found: list[Surge]


class Shown(NamedTuple):
    surge: Surge
    value: float  # In the layer's unit.


def current_surges(store: Store, standard_name: str) -> list[Surge]:
    """Mildest first."""
    stored = results.load(store, Surges)
    found = stored.found if stored and stored.standard == standard_name else []
    return sorted((each for each in found if now_ms() - each.last_ms < GONE_MS), key=lambda each: each.aqi)


def surges_on(store: Store, layer: Layer) -> list[Shown]:
    """Those that bear on this layer, mildest first."""
    return [
        Shown(each, each.aqi if layer.name == AQI else each.value)
        for each in current_surges(store, layer.standard_name)
        if layer.name in (AQI, each.quantity)
    ]


def raise_cells(layer: Layer, surges: list[Shown]) -> None:
    """In the layer's newest measured hour, as unconfirmed. Each interval keeps its low end."""
    if not surges:
        return
    mean, high, cells = layer.mean[layer.now], layer.high[layer.now], layer.grid.cells()
    usual = mean.copy()
    for surge, value in surges:
        if (
            surge.lat is None
            or surge.lon is None
            or (cell := layer.grid.cell_at(surge.lat, surge.lon)) is None
        ):
            continue
        near = Surroundings(Sites([surge.site], [surge.lat], [surge.lon]), cells, USUAL_HALF_KM)
        share = np.zeros(len(cells))
        share[near.places] = near.spread(np.ones((1, len(near.stations))))[0]
        raised = usual + share * (value - usual)
        raised[cell], share[cell] = value, 1
        raised = raised.round() if layer.name == AQI else raised
        worse = (share >= 0.1) & np.isfinite(raised) & ~(raised <= mean)
        mean[worse], high[worse] = raised[worse], np.fmax(high, raised)[worse]
        layer.unconfirmed[layer.now, worse] = True
        if layer.extra:
            layer.extra["dominant"] = np.where(worse, surge.quantity, layer.extra["dominant"])
            layer.extra["probability"][worse] = np.nan
        if surge.quantity in (pollutants := list(layer.extra.get("pollutants", ()))):
            layer.extra["leading"][layer.now, worse] = pollutants.index(surge.quantity)
