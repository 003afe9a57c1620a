"""The map for anyone to see. Nodes hang on people's homes, so it never learns where they are.

Everything that depends on position, fault detection too, is worked out again from snapped positions.
"""

import numpy as np
from msgspec.structs import asdict

from airquilt.analysis import faults
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.grid import snapped
from airquilt.analysis.model import Cube, Sites
from airquilt.core.executors import Mapper
from airquilt.core.periods import Period
from airquilt.quality.examination import first_day, stuck_beneath
from airquilt.quality.query import query
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.maps.estimation import grid_for, make_maps
from airquilt.services.maps.layers import PublicLayer
from airquilt.store import Store

PUBLIC_CELL_M = 500.0


def public_maps(store: Store, inputs: AnalysisInput, map_tasks: Mapper = map) -> list[PublicLayer]:
    """The newest hour only, with no intervals."""
    hourly = query(store, Period.of_hours(24 * first_day(inputs.last), inputs.last), with_faults=False)
    sites = hourly.clean.sites
    lat, lon = snapped(sites.lat, sites.lon, PUBLIC_CELL_M)
    # A node's deployments within one cell become one site, so that a move there leaves no trace.
    columns: dict[tuple[float, float, int, bool], list[int]] = {}
    for column in np.flatnonzero(sites.located & ~sites.indoor).tolist():
        key = lat[column], lon[column], hourly.deployments[column].node_id, bool(sites.reference[column])
        columns.setdefault(key, []).append(column)
    keys = sorted(columns)
    values = np.full((*hourly.flag.shape[:2], len(keys)), np.nan)
    trusted = np.zeros(values.shape, np.bool_)
    for at, key in enumerate(keys):
        values[..., at] = np.fmax.reduce(hourly.clean.values[..., columns[key]], axis=2)
        trusted[..., at] = hourly.trusted[..., columns[key]].any(axis=2)
    lat, lon, _, reference = np.array(keys, dtype=np.float64).reshape(-1, 4).T
    coarse = Sites([str(at) for at in range(len(keys))], lat, lon, reference=reference)
    cube = Cube(hourly.clean.times, hourly.clean.quantities, coarse, values)
    kind, found = faults.examine(cube, trusted=trusted, map_tasks=map_tasks).kind, np.zeros_like(hourly.flag)
    for at, key in enumerate(keys):
        found[..., columns[key]] = kind[..., at, None]
    found[stuck_beneath(hourly, map_tasks)] = faults.Kind.STUCK
    hourly = hourly.with_faults(found)
    in_use, marks = hourly.in_use.values, np.array([hourly.unconfirmed, hourly.confirmed])
    local = np.zeros((2, *values.shape), np.bool_)
    for at, key in enumerate(keys):
        values[..., at] = np.fmax.reduce(in_use[..., columns[key]], axis=2)
        local[..., at] = marks[..., columns[key]].any(axis=3)
    blurred = AnalysisInput.of(inputs.settings, cube, local[0], local[1], [], inputs.last, inputs.land_use)
    cell_m = max(PUBLIC_CELL_M, grid_for(blurred.cube).cell_m) if keys else PUBLIC_CELL_M
    layers = make_maps(blurred, ["aqi"], cell_m=cell_m, hours=1, snapped_m=PUBLIC_CELL_M, map_tasks=map_tasks)
    layer = PublicLayer(**asdict(layers[0]))
    layer.low = layer.high = np.empty((0, 0))
    layer.extra, layer.stations = {}, inputs.count_bases(inputs.settings.aqi.pollutants, HISTORY_HOURS)
    return [layer]
