import numpy as np
import pytest
import shapely
from scipy.special import ndtri

from airquilt.analysis.exposure import Drawn, cell_shares, exposure, people_per_cell
from airquilt.analysis.grid import Grid
from airquilt.analysis.kriging.simulation import error_draws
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
    together = np.tile(ndtri((np.arange(390)[:, None] + 0.5) / 390), 4)
    found = exposure(shares, Estimate(mean, mean - 6, mean + 6), 25, together)
    assert found.mapped == pytest.approx([1, 0.5, 0])
    assert found.mean.value == pytest.approx([50 / 3, 20, np.nan], nan_ok=True)
    assert found.mean.estimate.low[:2] == pytest.approx(found.mean.value[:2] - 6, abs=0.01)
    assert np.array(found.above.estimate)[:, :2] == pytest.approx(
        np.array([[1 / 3, 0], [0, 0], [1 / 3, 0.5]])
    )


def test_ranks_are_only_as_sure_as_the_intervals():
    mean = np.array([20.0, 40, 21, 5])
    own, shared = np.random.default_rng(0).normal(size=(2, 390, 4))
    found = Drawn(mean, mean + own + 30 * shared[:, :1]).ranks(np.ones(4, bool))
    assert np.array(found).T.tolist() == [[3, 2, 3], [1, 1, 1], [2, 2, 3], [4, 4, 4]]


def test_errors_average_out_over_a_district_as_far_as_they_are_each_sensor_s_own():
    chance, cells = np.random.default_rng(0), Grid(500, 50, 19, 0.005, 0.007, rows=30, columns=30).cells()
    measured, corner = chance.choice(900, 40, replace=False), (cells.lat < 50.05) & (cells.lon < 19.07)
    smooth = np.sin(60 * cells.lat) + np.sin(45 * cells.lon)
    own, shared = (error_draws(cells, values, measured) for values in (chance.normal(size=900), smooth))
    assert own.std(axis=0) == pytest.approx(1, abs=0.01)
    assert 0.1 < own[:, corner].mean(axis=1).std() < 0.45
    assert np.corrcoef(shared[:, :2].T)[0, 1] > np.corrcoef(own[:, :2].T)[0, 1] + 0.2
