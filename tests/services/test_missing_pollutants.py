"""An index that lacks the bad pollutant must not tell anyone that the air is good."""

import numpy as np
import pytest

from airquilt.analysis.aqi.coverage import falsely_reassuring
from airquilt.analysis.aqi.standards import DEFAULT_STANDARD, standard_named
from airquilt.analysis.model import HOUR, Cube, Sites
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.maps.estimation import make_maps
from airquilt.services.public.air import NOW, load_air
from airquilt.services.public.making import publish
from airquilt.services.settings import change_settings
from records import store_cube

UNHEALTHY = range(151, 201)


def smoggy_town(store, ring=0.055, new=False):
    """Six particle sensors in the centre read 80 µg/m³. Eight NO2 sensors on a ring around them read little."""
    angles = np.r_[np.linspace(0, 6, 6), np.linspace(0, 5.5, 8)]
    radius = np.r_[[0.008] * 6, [ring] * 8]
    sites = Sites([f"s{n}" for n in range(14)], 10 + radius * np.sin(angles), 10 + radius * np.cos(angles))
    times = np.datetime64(now_ms() // HOUR_MS, "h") - HOUR * np.arange(30, 0, -1)
    values = np.random.default_rng(1).normal([[80], [15]], 1, (30, 2, 14))
    values[:, 0, 6:] = values[:, 1, :6] = np.nan
    if new:
        values[:-1, 0, 1:] = np.nan
    store_cube(store, Cube(times, ["pm25", "no2"], sites, values))
    change_settings(store, {"public_view": True})
    return load_analysis_input(store)


def test_cells_that_only_a_clean_pollutant_reaches_have_no_index(store):
    index, *layers = make_maps(smoggy_town(store), hours=2)
    particles, gas = (
        np.isfinite(layer.mean) for layer in sorted(layers, key=lambda each: each.name != "pm25")
    )
    assert (gas & ~particles).any()
    np.testing.assert_array_equal(np.isfinite(index.mean), particles)
    assert np.nanmin(index.mean) in UNHEALTHY
    assert set(index.extra["dominant"][~particles[-1]]) == {""}


def test_a_pollutant_that_is_late_everywhere_takes_no_cell_off_the_map():
    """As the NO2 of reference stations is, in the newest hours."""
    index = np.array([[30.0, 80, 120]])
    parts = {"pm25": index, "no2": np.full_like(index, np.nan)}
    assert not falsely_reassuring(index, parts, standard_named(DEFAULT_STANDARD)).any()


@pytest.mark.parametrize(("ring", "new", "counted"), [(0.02, False, 14), (0.02, True, 14), (0.055, False, 6)])
def test_the_public_headline_follows_the_bad_pollutant(store, ring, new, counted):
    """Also where most sensors do not measure it, or those that do are too new to have an index."""
    publish(store, smoggy_town(store, ring, new), store.revision)
    air = load_air(store)
    assert air.headline.index in UNHEALTHY
    assert air.headline.counts == [0, 0, 0, counted, 0, 0]
    assert np.nanmin(air.places.index[NOW]) in UNHEALTHY
