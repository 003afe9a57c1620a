"""Clusters of stations that lie far apart are mapped apart."""

import numpy as np
import pytest
import tifffile

from airquilt.analysis.clusters import clusters
from airquilt.analysis.grid import Grid
from airquilt.analysis.inference import infer
from airquilt.analysis.model import Cube, Sites, joined
from airquilt.formats import binary
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.exports.maps import map_table
from airquilt.services.maps.estimation import make_maps
from airquilt.services.maps.view import map_point
from airquilt_sim.city import City
from records import START, store_cube


def scattered(count, lat, lon, degrees, seed=0):
    lat, lon = np.random.default_rng(seed).uniform(-degrees, degrees, (2, count)) + np.array([[lat], [lon]])
    return Sites(list(map(str, range(count))), lat, (lon + 180) % 360 - 180)


@pytest.mark.parametrize(
    ("groups", "sizes"),
    [
        ([(30, 50, 20, 0.1), (40, 52.2, 21, 0.1)], [40, 30]),
        ([(30, 50, 20, 0.1), (2, 52.2, 21, 0.1)], [32]),
        ([(30, 50, 20, 0.1), (5, 50.3, 20, 0.05)], [35]),
        ([(60, 40, -100, 10)], [60]),
        ([(20, -17, 180, 0.1), (3, -18, 178, 0.01)], [20, 3]),
    ],
)
def test_each_cluster_gets_a_part_of_the_grid(groups, sizes):
    sites = joined([scattered(*group) for group in groups])
    assert list(map(len, clusters(sites))) == sizes
    grid = Grid.around_stations(sites)
    cells = grid.cells()
    assert len(grid.others) == len(sizes) - 1
    assert grid.cells_at(cells.lat, cells.lon).tolist() == list(range(len(grid)))
    assert len(set(grid.whole().cells_at(cells.lat, cells.lon)) - {-1}) == len(grid)


def test_two_towns_keep_their_own_air_on_fine_cells(store, tmp_path):
    city = City(1)
    here = city.history(
        Sites((s := city.sites(10)).ids, s.lat, s.lon, reference=np.arange(10) < 2), 3600 * START, 24
    )
    series = here.series("pm25")[:, None]
    there = Sites([f"north {site}" for site in s.ids], s.lat + 2.3, s.lon + 1)
    for sites, values in (here.sites, series), (there, 3 * series):
        store_cube(store, Cube(here.times, ["pm25"], sites, values))
    inputs = load_analysis_input(store)
    index, layer = make_maps(inputs, ["pm25"], hours=1)
    assert layer.grid.cell_m <= 250
    first, second = (map_point(layer, each.lat.mean(), each.lon.mean())["mean"][0] for each in (s, there))
    assert second == pytest.approx(3 * first, rel=0.25)

    binary.write(map_table([layer], index, [inputs.last]), "geotiff", tmp_path / "map.tif", "UTC")
    assert np.isfinite(tifffile.imread(tmp_path / "map.tif")[0]).sum() == np.isfinite(layer.mean).sum()

    north = inputs.cube.sites.lat > 43
    inputs.cube.values[-1, :, north] = np.nan
    for method in ("kriging", "idw"):
        both, alone = (
            infer(cube, "pm25", there, method=method, smooth=True).mean
            for cube in (inputs.cube, inputs.cube.select(sites=north))
        )
        np.testing.assert_allclose(both, alone)
        assert np.isnan(both[-1]).all()
