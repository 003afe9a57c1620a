"""Sudden bad air on the public map, until the hourly analysis has caught up."""

import numpy as np
from msgspec.structs import replace

from airquilt.analysis.grid import holding, snapped
from airquilt.analysis.model import Sites
from airquilt.services.maps.surges import Surge, current_surges
from airquilt.services.public.air import NOW, PUBLIC_CELL_M, Places, PublicAir, joined
from airquilt.store import Store
from airquilt.store.areas import load_areas


def with_surges(store: Store, air: PublicAir) -> PublicAir:
    """Each shows as an unconfirmed hour would: in the cells that overlap its snapped one, and at a public sensor."""
    if not (surges := current_surges(store, air.standard_name)):
        return air
    from airquilt.services.public.districts import of_districts  # It brings in shapely.

    cells = air.places.select(np.arange(len(air.grid)))
    sensors = air.places.select(len(air.grid) + len(air.districts) + np.arange(len(air.sensors)))
    for surge in surges:
        if surge.lat is not None and surge.lon is not None:
            site = Sites([""], *snapped(np.array([surge.lat]), np.array([surge.lon]), PUBLIC_CELL_M))
            _show(surge, cells, holding(air.grid, site, PUBLIC_CELL_M)[1].tolist())
            there = [
                at for at, each in enumerate(air.sensors) if (each.lat, each.lon) == (surge.lat, surge.lon)
            ]
            _show(surge, sensors, there)
    named = {district.name for district in air.districts}  # A new one waits for the cycle.
    areas = [area for area in load_areas(store) if area.kind == "district" and area.name in named]
    districts, in_districts = of_districts(areas, air.grid, cells)
    return replace(air, districts=districts, places=joined(cells, in_districts, sensors))


def _show(surge: Surge, places: Places, which: list[int]) -> None:
    for at in which:
        if surge.quantity in places.values:
            places.values[surge.quantity][at] = np.fmax(places.values[surge.quantity][at], surge.value)
        if not places.index[NOW, at] >= surge.aqi:
            places.index[NOW, at] = np.minimum(surge.aqi, np.finfo(np.float16).max)
            places.unconfirmed[NOW, at], places.dominant[at] = True, surge.quantity
