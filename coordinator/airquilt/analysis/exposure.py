"""Who breathes what: a map's values averaged over districts, whose residents are spread evenly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
import shapely

from airquilt.analysis.gaps import ratio
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Z_90, Bools, Estimate, Floats
from airquilt.core.areas import Area

NESTED_SHARE = 0.5  # A district with more of itself inside a larger one is a part of that one.


class Drawn(NamedTuple):
    """Each district's figure, and what it could be as (draw, district)."""

    value: Floats
    draws: Floats

    @property
    def estimate(self) -> Estimate:
        low, high = np.quantile(self.draws, (0.05, 0.95), axis=0, method="hazen")
        return Estimate(self.value, np.minimum(low, self.value), np.maximum(high, self.value))

    def times(self, factors: Floats) -> "Drawn":
        return Drawn(self.value * factors, self.draws * factors)

    def ranks(self, among: Bools) -> Estimate:
        """Of those `among`, where 1 is the highest. Each draw is ranked by itself, so a shared error moves none."""
        table = -np.vstack([self.value, self.draws])[:, among].round(6)
        found = 1.0 + np.array([np.searchsorted(np.sort(row), row) for row in table])
        return Drawn(found[0], found[1:]).estimate


class Exposure(NamedTuple):
    """`mean` and `above` hold a figure for each district, for the part of it that is `mapped`.

    `above` and `mapped` are shares of the whole district.
    """

    mean: Drawn
    above: Drawn
    mapped: Floats


def cell_shares(districts: Sequence[Area], grid: Grid) -> "scipy.sparse.csr_array[np.float64]":
    """The share of each district's land that lies in each cell, as (district, cell)."""
    south, west = grid.corners()
    west = (west + 180) % 360 - 180
    boxes = shapely.box(west, south, west + grid.lon_step, south + grid.lat_step)
    outlines = np.array([district.geometry for district in districts], dtype=object)
    shapely.prepare(outlines)
    rows, cells = shapely.STRtree(boxes).query(outlines, predicate="intersects")
    land = np.full(len(rows), grid.lon_step * grid.lat_step)
    edge = ~shapely.contains(outlines[rows], boxes[cells])
    land[edge] = shapely.area(shapely.intersection(outlines[rows[edge]], boxes[cells[edge]]))
    shares = land / shapely.area(outlines)[rows]
    return scipy.sparse.csr_array((shares, (rows, cells)), shape=(len(districts), len(grid)))


def residents(districts: Sequence[Area]) -> Floats:
    """Each district's part in the city's total. Wards inside a borough that is counted have none."""
    people = np.array([district.population or 0.0 for district in districts])
    outlines = np.array([district.geometry for district in districts], dtype=object)
    land = shapely.area(outlines)
    order = np.argsort(np.argsort(-land, kind="stable"))
    inner, outer = shapely.STRtree(outlines).query(outlines, predicate="intersects")
    possible = (order[outer] < order[inner]) & (people[outer] > 0)
    inner, outer = inner[possible], outer[possible]
    shared = np.bincount(
        inner, shapely.area(shapely.intersection(outlines[inner], outlines[outer])), len(land)
    )
    return np.where(shared > NESTED_SHARE * land, 0.0, people)


def people_per_cell(areas: Sequence[Area], grid: Grid) -> Floats:
    """The residents of each cell. All are 0 if no district has a population."""
    districts = [area for area in areas if area.kind == "district" and area.population]
    if not districts:
        return np.zeros(len(grid))
    return np.asarray(residents(districts) @ cell_shares(districts, grid))


def exposure(
    shares: "scipy.sparse.csr_array[np.float64]", cells: Estimate, threshold: float, errors: Floats
) -> Exposure:
    """Weigh a map, with one value for each cell, by (district, cell) `shares`.

    `errors` are standard normal draws of how the cells err together, as (draw, cell).
    """
    known = np.isfinite(cells.mean)
    mapped = shares @ known.astype(float)
    reach = np.where(errors < 0, cells.mean - cells.low, cells.high - cells.mean) / Z_90
    maps = np.vstack([cells.mean, cells.mean + reach * errors])
    means = ratio((shares @ np.nan_to_num(maps).T).T, mapped)
    above = (shares @ (maps > threshold).T.astype(float)).T
    return Exposure(Drawn(means[0], means[1:]), Drawn(above[0], above[1:]), mapped)
