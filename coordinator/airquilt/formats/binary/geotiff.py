"""GeoTIFF: a map in WGS 84, with a named band for each hour, quantity and figure."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import tifffile

from airquilt.formats.binary.layers import map_layers
from airquilt.formats.export import Table
from airquilt_agent.protocol.errors import InputError

PIXEL_SCALE, TIE_POINT, GEO_KEYS, GDAL_METADATA, GDAL_NO_DATA = 33550, 33922, 34735, 42112, 42113
# Version 1.1.0 with three keys: a geographic model, pixels that are areas, and EPSG:4326.
WGS_84 = (1, 1, 0, 3, *(1024, 0, 1, 2), *(1025, 0, 1, 1), *(2048, 0, 1, 4326))


def write(table: Table, path: Path, _zone: str) -> None:
    if table.grid is None:
        raise InputError("only a map can be a GeoTIFF; choose another format")
    grid = table.grid.whole()
    layers, about = map_layers(table, grid), Element("GDALMetadata")
    if table.attribution:
        _note(about, "attribution", table.attribution)
    bands: list[np.ndarray] = []
    for step, time in enumerate(np.datetime_as_string(layers.times, "m", "UTC").tolist()):
        for field, values in layers.arrays.items():
            note = partial(_note, about, sample=str(len(bands)))
            name = field.name if len(layers.times) == 1 else f"{field.name} {time}"
            note("DESCRIPTION", name, role="description")
            note("time", time)
            if layers.ends is not None:
                note("end", f"{layers.ends[step].astype('datetime64[m]')}Z")
            if words := layers.words.get(field):
                note("values", ", ".join(f"{code}: {word or 'none'}" for code, word in enumerate(words)))
            elif field.own_unit:
                note("UNITTYPE", field.own_unit.replace("°", "deg"), role="unittype")
            bands.append(values[step].reshape(grid.rows, grid.columns)[::-1])
    tifffile.imwrite(
        path,
        np.array(bands, np.float32),
        photometric="minisblack",
        planarconfig="separate" if len(bands) > 1 else None,
        compression="zlib",
        metadata=None,
        extratags=[
            (PIXEL_SCALE, "d", 3, (grid.lon_step, grid.lat_step, 0), True),
            (TIE_POINT, "d", 6, (0, 0, 0, grid.west, grid.south + grid.rows * grid.lat_step, 0), True),
            (GEO_KEYS, "H", len(WGS_84), WGS_84, True),
            (GDAL_METADATA, "s", 0, tostring(about), True),
            (GDAL_NO_DATA, "s", 0, "nan", True),
        ],
    )


def _note(about: Element, name: str, text: str, **attributes: str) -> None:
    SubElement(about, "Item", attributes, name=name).text = text
