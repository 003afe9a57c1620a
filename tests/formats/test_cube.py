import numpy as np
import pytest

from airquilt.formats import table
from airquilt.formats.cube import read_cube
from airquilt_agent.protocol.errors import InputError

READINGS = """time,station,no2 (ppb),temperature_f
2024-01-01T00:00Z,b,10,32
2024-01-01T00:30Z,b,30,50
2024-01-01T02:00Z,b,,212
2024-01-01T02:30Z,new,1,
"""


@pytest.fixture
def cube_of(tmp_path):
    def build(readings, stations="station,lat,lon,height\nidle,1,2,3\nb,4,5,6\n", **options):
        (tmp_path / "readings.csv").write_text(readings)
        (tmp_path / "stations.csv").write_text(stations)
        return read_cube(tmp_path / "readings.csv", tmp_path / "stations.csv", **options)

    return build


def test_a_cube_has_every_hour_and_site_in_analysis_units(cube_of):
    cube = cube_of(READINGS)
    assert cube.sites.ids == ["idle", "b", "new"]
    np.testing.assert_equal(cube.sites.features["height"], [3, 6, np.nan])
    assert cube.times.astype(str).tolist() == [f"2024-01-01T0{hour}:00:00" for hour in range(3)]
    np.testing.assert_allclose(cube.series("temperature")[:, 1], [5, np.nan, 100])
    assert cube.series("no2")[0, 1] == pytest.approx(20 * 1.88, rel=1e-3)
    assert cube_of(READINGS, reference_c=20).series("no2")[0, 1] == pytest.approx(20 * 1.9125, rel=1e-3)
    assert np.isfinite(cube.values).sum() == 4


def test_an_hour_that_straddles_slabs_is_averaged_whole(cube_of, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_CELLS", 21)
    monkeypatch.setattr(table, "SLAB_BLOCKS", 1)
    rows = "".join(f"2024-01-01T00:{minute:02}Z,b,{minute}\n" for minute in range(60))
    assert cube_of("time,station,pm25\n" + rows).series("pm25")[0, 1] == 29.5


def test_a_mistyped_year_is_refused_before_memory_is_taken(cube_of):
    rows = "".join(f"2024-01-01T0{hour}:00Z,{site},1\n" for hour in range(3) for site in ["b", *range(99)])
    with pytest.raises(InputError, match=r"2024-01-01 to 2124-01-01.*mistyped year"):
        cube_of("time,station,pm25\n" + rows + "2124-01-01T00:00Z,b,1\n")


def test_daily_means_never_pose_as_an_hour(cube_of):
    with pytest.raises(InputError, match="longer than an hour"):
        cube_of("time,station,pm25\n2024-01-01,b,1\n2024-01-02,b,2\n", timezone="UTC")


def test_ids_that_match_no_station_are_refused(cube_of):
    with pytest.raises(InputError, match="spell them alike"):
        cube_of(READINGS, "station,lat,lon\nB,1,2\n")


def test_a_real_network(shared):
    folder = shared / "data/networks/beijing2018"
    cube = read_cube(folder / "readings.csv.gz", folder / "stations.csv")
    assert np.isfinite(cube.values).sum(axis=(0, 2)).tolist() == [45784, 38502, 46314, 46407, 46127, 46294]
    assert np.nanmedian(cube.series("co")) == 600
    assert cube.sites.located.all()
