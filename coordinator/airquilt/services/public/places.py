"""The air of each cell, district and public sensor, and the one figure that stands for the town."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from airquilt.analysis.aqi import Standard, live_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.aqi.coverage import completed
from airquilt.analysis.grid import Grid
from airquilt.analysis.heat import heat_index
from airquilt.analysis.inference import within_reach
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Estimate, Floats, NotEnoughData
from airquilt.core.executors import Mapper
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.maps.estimation import LARGE_NETWORK, grid_for, make_maps
from airquilt.services.maps.layers import AQI, Layer
from airquilt.services.public.air import (
    HEAT_INDEX,
    NOW,
    PAST_HOURS,
    PUBLIC_CELL_M,
    Headline,
    Places,
)
from airquilt.services.public.districts import LEAST_MAPPED
from airquilt.services.public.forecasts import hours_ahead

SURROUNDINGS = ("temperature", "humidity", "noise")
REMAPPED_HOURS = 24  # A fault is often known only some hours after it began.
OUTSKIRTS_M = 2000.0  # People live beyond the outermost sensors too.
NOISE_REACH_KM = 1.0


def public_grid(cube: Cube) -> Grid:
    grid = grid_for(cube, max(PUBLIC_CELL_M, grid_for(cube).cell_m))
    more = math.ceil(OUTSKIRTS_M / grid.cell_m)
    first, *others = (
        replace(
            part,
            south=part.south - more * part.lat_step,
            west=part.west - more * part.lon_step,
            rows=part.rows + 2 * more,
            columns=part.columns + 2 * more,
        )
        for part, _ in grid.parts()
    )
    wider = replace(first, others=tuple(others))
    cells = wider.cells()
    towns_overlap = (wider.cells_at(cells.lat, cells.lon) != np.arange(len(wider))).any()
    return grid if towns_overlap else wider


def _blank(inputs: AnalysisInput, places: int) -> Places:
    shape = PAST_HOURS + hours_ahead(inputs), places
    return Places(
        np.full(shape, np.nan, np.float16), np.zeros(shape, np.bool_), np.full(places, "", "U32"), {}
    )


def _fill_in(places: Places, index: Floats, unconfirmed: Bools, now: int) -> None:
    """Row `now` of the arrays is the newest measured hour."""
    given = slice(max(now - NOW, 0), None)
    rows = slice(max(NOW - now, 0), NOW - now + len(index))
    places.index[rows] = np.minimum(index[given], np.finfo(np.float16).max)
    places.unconfirmed[rows] = unconfirmed[given]


def _add_heat_index(values: dict[str, Floats]) -> None:
    if "temperature" in values and "humidity" in values:
        values[HEAT_INDEX] = heat_index(values["temperature"], values["humidity"])
    values.pop("humidity", None)


def of_cells(
    inputs: AnalysisInput,
    grid: Grid,
    ahead: dict[str, Estimate],
    earlier: tuple[int, Places] | None,
    learned: Learned,
    map_tasks: Mapper = map,
) -> Places:
    """`earlier` are an earlier cycle's last hour and places. Hours that it has settled are not mapped again."""

    def maps(
        quantities: Collection[str], hours: int, ahead: dict[str, Estimate] | None = None
    ) -> list[Layer]:
        with suppress(NotEnoughData):
            return make_maps(
                inputs.only(quantities),
                grid=grid,
                hours=hours,
                ahead=ahead,
                snapped_m=PUBLIC_CELL_M,
                map_tasks=map_tasks,
                learned=learned.part(hours if len(inputs.cube.sites) <= LARGE_NETWORK else "all hours"),
            )
        return []

    found, pollutants = _blank(inputs, len(grid)), inputs.settings.aqi.pollutants
    if earlier and 0 <= (since := inputs.last - earlier[0]) <= REMAPPED_HOURS:
        measured = slice(PAST_HOURS), slice(len(grid))
        _fill_in(
            found, earlier[1].index[measured].astype(float), earlier[1].unconfirmed[measured], NOW + since
        )
    else:
        for layer in maps(pollutants, PAST_HOURS)[:1]:
            _fill_in(found, layer.mean, layer.unconfirmed, layer.now)
    for layer in (*maps(pollutants, REMAPPED_HOURS, ahead), *maps(SURROUNDINGS, 1)):
        if layer.name == AQI:
            _fill_in(found, layer.mean, layer.unconfirmed, layer.now)
            found.dominant[:] = layer.extra["dominant"]
        else:
            found.values[layer.name] = layer.mean[layer.now]
    if "noise" in found.values:  # Unlike air, it says little of places far from the sensor.
        near = within_reach(
            inputs.cube, "noise", grid.cells(), reach_km=max(NOISE_REACH_KM, grid.cell_m / 1000)
        )
        found.values["noise"][~near] = np.nan
    _add_heat_index(found.values)
    return found


def of_sensors(
    inputs: AnalysisInput, columns: list[int], first_hours: list[int], ahead: dict[str, Estimate]
) -> Places:
    """Their own readings, from the hour in which each came to where it is public."""
    found, standard = _blank(inputs, len(columns)), inputs.settings.aqi
    hours = np.array(inputs.period.hours[-PAST_HOURS - HISTORY_HOURS :])
    there, series = hours[:, None] >= np.array(first_hours), {}
    shown = [q for q in inputs.cube.quantities if columns and q in (*standard.pollutants, *SURROUNDINGS)]
    for quantity in shown:
        measured = np.where(there, inputs.in_use(quantity)[-len(hours) :, columns], np.nan)
        found.values[quantity] = measured[-1]
        if quantity in standard.pollutants:
            unknown = np.full((hours_ahead(inputs), len(columns)), np.nan)
            series[quantity] = np.vstack(
                [measured, ahead[quantity].mean[:, columns] if quantity in ahead else unknown]
            )
    if series:
        air = live_index(series, standard.name)
        unconfirmed = inputs.site_index(PAST_HOURS)[1][-len(hours) :, columns] & there
        _fill_in(found, air.index, np.pad(unconfirmed, ((0, hours_ahead(inputs)), (0, 0))), len(hours) - 1)
        found.dominant[:] = air.dominant[len(hours) - 1]
    _add_heat_index(found.values)
    return found


def at_sensors(inputs: AnalysisInput, grid: Grid, cells: Places) -> Floats:
    """The newest index at each sensor of a pollutant. The map makes up for a pollutant that its own index lacks."""
    own, sites = inputs.site_index(1)[0], inputs.cube.sites
    if not own.index.size:
        return np.empty(0)
    newest = [own.index[-1], *(inputs.in_use(quantity)[-1] for quantity in own.by_pollutant)]
    held = grid.cells_at(sites.lat, sites.lon)
    mapped = np.where(np.isfinite(newest).any(axis=0) & (held >= 0), cells.index[NOW, held], own.index[-1])
    return completed(own, mapped, cells.dominant[held].tolist(), inputs.settings.aqi)


def headline(standard: Standard, cells: Floats, people: Floats, sensors: Floats) -> Headline | None:
    """From the index of each cell and sensor. Most cells are countryside, so they never count alike."""
    weighs: Literal["people", "sensors"] = "people"
    index, weights = cells, people
    if people[np.isfinite(cells)].sum() <= LEAST_MAPPED * people.sum():
        weighs, index, weights = "sensors", sensors, np.ones(len(sensors))
    if not (known := np.isfinite(index)).any():
        return None
    index, weights = index[known], weights[known]
    middle = -np.quantile(-index, 0.5, weights=weights, method="inverted_cdf")  # A tie takes the worse.
    counts = np.bincount(standard.category(index), weights, len(standard.categories))
    return Headline(int(middle), weighs, np.rint(counts).astype(int).tolist())
