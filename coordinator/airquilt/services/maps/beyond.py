"""The estimate at a place beyond a map's edge, which sensors may still reach."""

from contextlib import suppress
from typing import Self

import numpy as np
from msgspec import Struct

from airquilt.analysis.grid import Grid
from airquilt.analysis.model import NotEnoughData
from airquilt.core.times import HOUR_MS
from airquilt.services.history.answers import Say
from airquilt.services.maps.layers import Layer, load_forecasts
from airquilt.store import Store


class OneCell(Struct, frozen=True):
    """A cell that would be a layer's if that were larger, for its `hours` up to the measured hour `last`."""

    quantity: str
    cell: Grid
    last: int
    hours: int

    @classmethod
    def beside(cls, layer: Layer, lat: float, lon: float) -> Self:
        cell = Grid.around(np.array([lat]), np.array([lon]), cell_m=layer.grid.cell_m, margin=0)
        return cls(layer.name, cell, layer.first + layer.now, layer.now + 1)


def map_one_cell(store: Store, asked: OneCell, say: Say) -> Layer:
    from airquilt.services.analysis_input import load_analysis_input
    from airquilt.services.forecasts import by_quantity
    from airquilt.services.maps.estimation import make_maps

    say("Working out this place, which lies beyond the map's edge.")
    inputs, ahead = load_analysis_input(store, until_ms=(asked.last + 1) * HOUR_MS), None
    with suppress(NotEnoughData):
        found = load_forecasts(store)
        if (found.origin, found.sites) == (inputs.last, [*inputs.cube.sites.ids]):
            ahead = by_quantity(found)
    layers = make_maps(inputs, [asked.quantity], grid=asked.cell, hours=asked.hours, ahead=ahead)
    return next(layer for layer in layers if layer.name == asked.quantity)
