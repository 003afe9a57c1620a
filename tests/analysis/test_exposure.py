import numpy as np
import pytest
import shapely

from airquilt.analysis.exposure import cell_shares, exposure, people_per_cell, ranks
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Estimate
from airquilt.core.areas import Area

GRID = Grid(1000, south=50, west=19, lat_step=0.01, lon_step=0.01, rows=1, columns=4)


def district(west, east, population=None):
    return Area(f"{west}", "district", shapely.box(19 + west / 100, 50, 19 + east / 100, 50.01), population)


def test_residents_are_spread_evenly_and_counted_once():
    borough, ward, half_off_the_map = district(0, 2.5, 250), district(0, 1, 180), district(3, 5, 80)
    school = Area("school", "place", shapely.Point(19.005, 50.005), 400)
    found = people_per_cell([ward, borough, half_off_the_map, school], GRID)
    assert found == pytest.approx([100, 100, 50, 40])
    assert not people_per_cell([district(0, 1)], GRID).any()


def test_a_district_is_judged_by_its_mapped_part():
    mean = np.array([10, 30, 20, np.nan])
    shares = cell_shares([district(0, 1.5), district(2, 4), district(7, 8)], GRID)
    found = exposure(shares, Estimate(mean, mean - 6, mean + 6), threshold=25)
    assert found.mapped == pytest.approx([1, 0.5, 0])
    assert found.mean.mean == pytest.approx([50 / 3, 20, np.nan], nan_ok=True)
    assert np.array(found.above)[:, :2] == pytest.approx(np.array([[1 / 3, 0], [0, 0], [1 / 3, 0.5]]))


def test_ranks_are_only_as_sure_as_the_intervals():
    mean = np.array([20.0, 40, 21, 5])
    assert np.array(ranks(Estimate(mean, mean - 2, mean + 2))).T.tolist() == [
        [3, 2, 3],
        [1, 1, 1],
        [2, 2, 3],
        [4, 4, 4],
    ]
