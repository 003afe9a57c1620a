"""NetCDF by the CF conventions: maps as (time, lat, lon), and hourly values as (time, station)."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import netcdf_file

from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Times
from airquilt.formats.binary.layers import Layers, laid_out, map_layers
from airquilt.formats.binary.wide import MAX_CELLS, widen
from airquilt.formats.export import Table
from airquilt_agent.protocol.errors import InputError

TIME = {"standard_name": "time", "units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}
LAT = {"standard_name": "latitude", "units": "degrees_north"}
LON = {"standard_name": "longitude", "units": "degrees_east"}
WGS_84 = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": np.float64(6378137),
    "inverse_flattening": np.float64(298.257223563),
    "longitude_of_prime_meridian": np.float64(0),
}
UDUNITS = {"ug/m3": "ug m-3", "°C": "degC", "m/s": "m s-1", "degrees": "degree"}


def write(table: Table, path: Path, zone: str) -> None:
    if table.grid is None and "corrected" not in table.columns:
        raise InputError("only maps and hourly values can be NetCDF; choose another format")
    with netcdf_file(path, "w", version=2) as file:
        _describe(file, Conventions="CF-1.8", source="airquilt", timezone=zone)
        if table.attribution:
            _describe(file, attribution=table.attribution)
        layers, place = _cells(file, table, table.grid.whole()) if table.grid else _stations(file, table)
        _add(file, "time", ("time",), _seconds(layers.times), **TIME)
        if layers.ends is not None:
            bounds = np.stack([layers.times, layers.ends], axis=1)
            _add(file, "time_bounds", ("time", "ends"), _seconds(bounds))
            _describe(file.variables["time"], bounds="time_bounds")
        shape = len(layers.times), *(file.dimensions[name] or 0 for name in place)
        for field, values in layers.arrays.items():
            name = re.sub(r"\W", "_", field.name, flags=re.ASCII)
            while name in file.variables:
                name += "_"
            about: dict[str, Any] = {"long_name": field.name} | (
                {"grid_mapping": "crs"} if table.grid else {"coordinates": "lat lon node"}
            )
            if words := layers.words.get(field):
                meanings = " ".join(re.sub(r"\W", "_", word) or "none" for word in words)
                about |= {"flag_values": np.arange(len(words), dtype=np.int8), "flag_meanings": meanings}
                values = np.nan_to_num(values).astype(np.int8)
            else:
                unit = UDUNITS.get(field.own_unit, field.own_unit) or "1"
                about |= {"units": unit, "_FillValue": np.float64("nan")}
            _add(file, name, ("time", *place), values.reshape(shape), **about)


def _cells(file: netcdf_file, table: Table, grid: Grid) -> tuple[Layers, tuple[str, ...]]:
    _add(file, "lat", ("lat",), grid.south + (np.arange(grid.rows) + 0.5) * grid.lat_step, **LAT)
    _add(file, "lon", ("lon",), grid.west + (np.arange(grid.columns) + 0.5) * grid.lon_step, **LON)
    _add(file, "crs", ("crs",), np.array([4326], np.int32), **WGS_84)
    return map_layers(table, grid), ("lat", "lon")


def _stations(file: netcdf_file, table: Table) -> tuple[Layers, tuple[str, ...]]:
    """A site that has had several nodes comes once for each, as `site/node`."""
    wide = widen(table, most_rows=MAX_CELLS)
    pairs = list(zip(wide.keys["station"], wide.keys["node"], strict=True))
    column_of = {pair: column for column, pair in enumerate(sorted({*pairs}))}
    sites, nodes = zip(*column_of, strict=True)
    nodes_at = Counter(sites)
    names = [site if nodes_at[site] == 1 else f"{site}/{node}" for site, node in column_of]
    points = [table.place and table.place({"station": site}) for site in sites]
    lon, lat = np.array([point["coordinates"] if point else (np.nan, np.nan) for point in points], float).T
    _describe(file, featureType="timeSeries")
    _add_names(file, "station", names, cf_role="timeseries_id")
    _add_names(file, "node", nodes)
    _add(file, "lat", ("station",), lat, **LAT)
    _add(file, "lon", ("station",), lon, **LON)
    return laid_out(wide, np.array([*map(column_of.__getitem__, pairs)]), len(names)), ("station",)


def _seconds(times: Times) -> np.ndarray:
    return times.astype("datetime64[s]").astype(np.float64)


def _add_names(file: netcdf_file, name: str, names: Sequence[str], **about: str) -> None:
    letters = np.array([each.encode() for each in names])[:, None].view("S1")
    _add(file, name, ("station", f"{name}_length"), letters, _Encoding="utf-8", **about)


def _add(file: netcdf_file, name: str, dimensions: tuple[str, ...], values: np.ndarray, **about: Any) -> None:
    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.createDimension(dimension, size)
    variable = file.createVariable(name, values.dtype, dimensions)
    variable[:] = values
    _describe(variable, **about)


def _describe(target: object, **about: Any) -> None:
    for name, value in about.items():
        setattr(target, name, value.encode() if isinstance(value, str) else value)
