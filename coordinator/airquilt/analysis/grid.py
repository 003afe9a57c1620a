"""The square cells that maps are drawn on. They lie on a fixed lattice, so a cell keeps its name."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from airquilt.analysis.clusters import clusters
from airquilt.analysis.geometry import EARTH_RADIUS_KM
from airquilt.analysis.model import Floats, Ints, Sites
from airquilt_agent.protocol.errors import InputError

METRES_PER_DEGREE = 1000 * EARTH_RADIUS_KM * math.pi / 180
CELL_SIZES_M = tuple(step * 10**power for power in range(1, 6) for step in (5, 7.5, 10, 15, 20, 25, 30, 40))
USUAL_CELLS = 4000
USUAL_CELLS_IN_ALL = 20_000  # Of all the parts of a grid.
MAX_CELLS = 250_000
STRAY_KM = 50.0


@dataclass(frozen=True)
class Grid:
    """Cells run west to east, then south to north. Across the date line, edges go on past 180.

    A network of several clusters has a part for each, on one lattice. The cells of the `others` follow its own.
    """

    cell_m: float
    south: float
    west: float
    lat_step: float
    lon_step: float
    rows: int
    columns: int
    others: tuple["Grid", ...] = ()

    @classmethod
    def around(cls, lat: Floats, lon: Floats, *, cell_m: float | None = None, margin: float = 0.08) -> Self:
        """Cover these points, with a `margin` as a share of their extent, and half a kilometre at least."""
        return cls.around_each([(lat, lon)], cell_m=cell_m, margin=margin)

    @classmethod
    def around_each(
        cls, groups: Sequence[tuple[Floats, Floats]], *, cell_m: float | None = None, margin: float = 0.08
    ) -> Self:
        """Cover each group of (lat, lon) with a part of its own. Cells are square in the first."""
        narrowing = max(math.cos(math.radians(round(float(np.median(groups[0][0]))))), 0.01)
        for size_m in CELL_SIZES_M if cell_m is None else (cell_m,):
            parts = [cls._part(lat, lon, size_m, narrowing, margin) for lat, lon in groups]
            if max(map(len, parts)) <= USUAL_CELLS and sum(map(len, parts)) <= USUAL_CELLS_IN_ALL:
                break
        if (count := sum(map(len, parts))) > MAX_CELLS:
            raise InputError(
                f"cells of {size_m:g} m make {count:,}; choose larger ones, for {MAX_CELLS:,} at most"
            )
        grid = replace(parts[0], others=tuple(parts[1:]))
        # One cluster may lie in the crook of another. No cell may come twice, so they then share a part.
        if grid.others and (grid.cells_at(*grid._centres()) != np.arange(len(grid))).any():
            lat, lon = (np.concatenate(each) for each in zip(*groups, strict=True))
            return cls.around(lat, lon, cell_m=cell_m, margin=margin)
        return grid

    @classmethod
    def around_stations(cls, sites: Sites, cell_m: float | None = None) -> Self:
        """Cover each cluster of the located, outdoor sites."""
        sites = sites.select(sites.on_map)
        bodies = [main_body(sites.select(cluster)) for cluster in clusters(sites)]
        return cls.around_each([(body.lat, body.lon) for body in bodies], cell_m=cell_m)

    @classmethod
    def _part(cls, lat: Floats, lon: Floats, cell_m: float, narrowing: float, margin: float) -> Self:
        middle = math.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
        lon = lon + 360 * np.round((middle - lon) / 360)
        extent = max(np.ptp(lat), np.ptp(lon) * narrowing)
        pad = max(margin * extent, 500 / METRES_PER_DEGREE) if margin else 0
        lat_step = cell_m / METRES_PER_DEGREE
        lon_step = lat_step / narrowing
        row, rows = _cover(max(lat.min() - pad, lat_step - 90), min(lat.max() + pad, 90 - lat_step), lat_step)
        column, columns = _cover(lon.min() - pad / narrowing, lon.max() + pad / narrowing, lon_step)
        return cls(cell_m, row * lat_step, column * lon_step, lat_step, lon_step, rows, columns)

    def __len__(self) -> int:
        return self.rows * self.columns + sum(map(len, self.others))

    def parts(self) -> Iterator[tuple["Grid", slice]]:
        """Each rectangle by itself, with its place among the cells."""
        start = 0
        for part in replace(self, others=()), *self.others:
            yield part, slice(start, start := start + len(part))

    def whole(self) -> "Grid":
        """The one rectangle that holds all parts, for a raster."""
        parts = [part for part, _ in self.parts()]
        south, west = min(part.south for part in parts), min(part.west for part in parts)
        rows = max(round((part.south - south) / self.lat_step) + part.rows for part in parts)
        columns = max(round((part.west - west) / self.lon_step) + part.columns for part in parts)
        return Grid(self.cell_m, south, west, self.lat_step, self.lon_step, rows, columns)

    def corners(self) -> tuple[Floats, Floats]:
        """Each cell's south and west edge."""
        south, west = np.empty((2, len(self)))
        for part, cells in self.parts():
            row, column = np.divmod(np.arange(len(part)), part.columns)
            south[cells], west[cells] = part.south + row * self.lat_step, part.west + column * self.lon_step
        return south, west

    def _centres(self) -> tuple[Floats, Floats]:
        south, west = self.corners()
        return (south + self.lat_step / 2).round(5), ((west + self.lon_step / 2 + 180) % 360 - 180).round(5)

    def cells(self) -> Sites:
        """The centres, each named by its position."""
        lat, lon = self._centres()
        names = [
            f"{abs(y):.5f}{'NS'[y < 0]} {abs(x):.5f}{'EW'[x < 0]}"
            for y, x in zip(lat.tolist(), lon.tolist(), strict=True)
        ]
        return Sites(names, lat, lon)

    def cell_at(self, lat: float, lon: float) -> int | None:
        cell = int(self.cells_at(np.array(lat), np.array(lon)))
        return cell if cell >= 0 else None

    def cells_at(self, lat: Floats, lon: Floats) -> Ints:
        """The cell that holds each point; -1 for one that is off the grid, or has no position."""
        found = np.full(np.broadcast(lat, lon).shape, -1, np.int64)
        for part, cells in self.parts():
            row = np.floor((lat - part.south) / self.lat_step)
            column = np.floor((lon - part.west) % 360 / self.lon_step)
            inside = (row >= 0) & (row < part.rows) & (column < part.columns)
            found = np.where(inside, cells.start + row * part.columns + column, found).astype(np.int64)
        return found


def _cover(low: float, high: float, step: float) -> tuple[int, int]:
    first = math.floor(low / step)
    return first, max(math.floor(high / step) - first + 1, 1)


def main_body(sites: Sites) -> Sites:
    """The located, outdoor sites, less any so far from the rest that a map of all would show nothing."""
    sites = sites.select(sites.on_map)
    if len(sites) < 3:
        return sites
    away_km = np.linalg.norm(sites.km - np.median(sites.km, axis=0), axis=1)
    return sites.select(away_km <= max(STRAY_KM, 6 * np.quantile(away_km, 0.75, method="lower")))


def snapped(lat: Floats, lon: Floats, cell_m: float) -> tuple[Floats, Floats]:
    """The centres of the cells that hold these points, on a lattice that depends on nothing else."""
    lat_step = cell_m / METRES_PER_DEGREE
    centre_lat = np.clip((np.floor(lat / lat_step) + 0.5) * lat_step, -90, 90)
    lon_step = _lon_step(centre_lat, lat_step)
    return centre_lat, (np.floor(lon / lon_step) + 0.5) * lon_step


def _lon_step(centre_lat: Floats, lat_step: float) -> Floats:
    return np.asarray(lat_step / np.maximum(np.cos(np.radians(np.abs(centre_lat) + lat_step)), 0.01))


def holding(grid: Grid, sites: Sites, snapped_m: float = 0) -> tuple[Ints, Ints]:
    """Pairs of a site and a cell that holds it, or that may if its position was `snapped` to cells of this size."""
    lat_step = snapped_m / METRES_PER_DEGREE
    north, east = 0.499 * np.array(list(product((-1, 0, 1), repeat=2))).T[..., None]
    cells = grid.cells_at(sites.lat + north * lat_step, sites.lon + east * _lon_step(sites.lat, lat_step))
    pairs = np.unique((np.arange(len(sites)) * len(grid) + cells)[cells >= 0])
    return np.divmod(pairs, len(grid))
