"""Each district's air, from that of its cells."""

from collections.abc import Sequence

import numpy as np
import shapely

from airquilt.analysis.exposure import cell_shares
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Floats
from airquilt.core.areas import Area
from airquilt.services.public.air import NOW, District, Places

LEAST_MAPPED = 0.5  # Of a district's land, or of the town's people, for a figure to stand for them.


def of_districts(areas: Sequence[Area], grid: Grid, cells: Places) -> tuple[list[District], Places]:
    """Each has the mean of its cells, and is unconfirmed when a cell of it is."""
    if not areas:
        return [], cells.select(np.arange(0))
    shares = cell_shares(areas, grid)

    def mean(values: Floats) -> Floats:
        mapped = shares @ np.isfinite(values).T.astype(float)
        return np.asarray(
            shares @ np.nan_to_num(values).T / np.where(mapped >= LEAST_MAPPED, mapped, np.nan)
        ).T

    names, which = np.unique(cells.dominant, return_inverse=True)
    led = shares @ (np.eye(len(names))[which] * (names != ""))
    now, districts = np.nan_to_num(cells.index[NOW], nan=-1), []
    for row, area in enumerate(areas):
        own = shares.indices[shares.indptr[row] : shares.indptr[row + 1]]
        worst = int(own[now[own].argmax()]) if (now[own] >= 0).any() else None
        west, south, east, north = shapely.bounds(area.geometry).tolist()
        lon, lat = shapely.get_coordinates(shapely.point_on_surface(area.geometry))[0].tolist()
        districts.append(District(area.name, lat, lon, (south, west, north, east), worst))
    return districts, Places(
        np.floor(mean(cells.index.astype(float)) + 0.5).astype(np.float16),
        (shares @ cells.unconfirmed.T.astype(float)).T > 0,
        names[led.argmax(axis=1)],
        {quantity: mean(values) for quantity, values in cells.values.items()},
    )
