import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.grid import USUAL_CELLS, Grid, main_body, snapped
from airquilt.analysis.model import Sites
from airquilt_agent.protocol.errors import InputError


@given(
    st.floats(-85, 85), st.sampled_from([-180, -179.99, 0, 20, 179.99]), st.floats(0, 2), st.integers(0, 99)
)
def test_a_grid_covers_its_points_with_square_cells_anywhere(lat, lon, spread, seed):
    offsets = np.random.default_rng(seed).uniform(-spread, spread, (2, 6))
    lat, lon = lat + offsets[0], (lon + offsets[1] + 180) % 360 - 180
    grid = Grid.around(lat, lon)
    cells = grid.cells()
    assert len(cells) <= USUAL_CELLS
    homes = cells.select([grid.cell_at(y, x) for y, x in zip(lat, lon, strict=True)][:1])
    assert distances_km(homes, Sites(["a"], lat[:1], lon[:1]))[0, 0] < 1.1 * grid.cell_m / 1000
    assert all(grid.cell_at(y, x) is not None for y, x in zip(lat, lon, strict=True))


def test_cells_keep_their_names_when_the_network_grows_a_little():
    lat, lon = np.array([50.0, 50.1]), np.array([19.9, 20.0])
    before, after = Grid.around(lat, lon), Grid.around(np.r_[lat, 50.103], np.r_[lon, 20.003])
    assert set(before.cells().ids) <= set(after.cells().ids)


def test_too_fine_a_grid_is_refused():
    with pytest.raises(InputError, match="choose larger"):
        Grid.around(np.array([50.0, 51.0]), np.array([19.0, 20.0]), cell_m=10)


def test_a_site_on_another_continent_does_not_stretch_the_map():
    sites = Sites(list("abcde"), [50, 50.1, 50.05, 50.02, 0], [20, 20.1, 20.02, 20.07, 0])
    assert main_body(sites).ids == list("abcd")


@given(st.floats(-85, 85), st.floats(-179, 179))
def test_a_snapped_position_is_near_and_snaps_to_itself(lat, lon):
    once = snapped(np.array([lat]), np.array([lon]), 500)
    np.testing.assert_allclose(snapped(*once, 500), once)
    assert distances_km(Sites(["a"], *once), Sites(["b"], [lat], [lon]))[0, 0] < 0.36
