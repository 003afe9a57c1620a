"""AQInf and GEM as their callers see them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from airquilt.analysis import aqinf
from airquilt.analysis.aqinf import gem, infer, places
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import HOUR, Cube, NotEnoughData, Sites
from airquilt_agent.protocol.errors import InputError

FITS = ["entropy", "cross-validation"]


def sites(lat, lon, **features):
    return Sites([str(index) for index in range(len(lat))], lat, lon, features)


def scatter(count, seed=0):
    rng = np.random.default_rng(seed)
    return sites(50 + rng.random(count) / 5, 20 + rng.random(count) / 3, road_main=rng.integers(0, 2, count))


def cube_of(stations, **series):
    values = np.stack(list(series.values()), axis=1)
    return Cube(np.datetime64("2024-01-01") + np.arange(len(values)) * HOUR, list(series), stations, values)


def town(where, hours=96, seed=0):
    """Noisy readings of a drifting field, which is higher beside roads."""
    hour = np.arange(hours)[:, None]
    field = (
        40 + 15 * np.sin(hour / 5) + 8 * np.sin(20 * where.lat + hour / 9) + 15 * where.features["road_main"]
    )
    return field + np.random.default_rng(seed).normal(0, 2, field.shape)


def test_cross_validation_learns_a_site_column_and_beats_inverse_distance():
    stations, at = scatter(40), scatter(60, seed=1)
    values, truth = town(stations), town(at, seed=1)
    got = aqinf.estimate(cube_of(stations, no2=values), "no2", at, fit="cross-validation")
    weights = distances_km(stations, at) ** -2
    assert np.std(got.mean - truth) < 0.6 * np.std(values @ weights / weights.sum(axis=0) - truth)


@pytest.mark.parametrize("fit", FITS)
def test_intervals_hold_about_nine_in_ten(fit):
    stations, at = scatter(60), scatter(100, seed=1)
    got, truth = aqinf.estimate(cube_of(stations, no2=town(stations)), "no2", at, fit=fit), town(at, seed=1)
    assert 0.83 < np.mean((got.low <= truth) & (truth <= got.high)) < 0.97


@st.composite
def awkward_networks(draw):
    """Gaps, constant hours, shared positions, and columns that are unknown or on one side only."""
    positions = st.sampled_from([0, 0.00001, 0.01, 0.03, 0.2, 3])
    columns = st.sampled_from([np.nan, -4, 0, 1, 1e9])

    def some_sites(count):
        names = draw(st.lists(st.sampled_from(["poi_food", "height"]), unique=True))
        lat, lon = (draw(arrays(float, count, elements=positions)) for _ in range(2))
        return sites(
            50 + lat, 179 + lon, **{name: draw(arrays(float, count, elements=columns)) for name in names}
        )

    stations, at = some_sites(draw(st.integers(1, 6))), some_sites(draw(st.integers(1, 6)))
    shape = draw(st.integers(1, 8)), len(stations)
    readings = st.one_of(st.just(np.nan), st.integers(-400, 400).map(lambda n: n / 10), st.just(1e6))
    values, wind = (draw(arrays(float, shape, elements=readings)) for _ in range(2))
    values[draw(st.integers(0, shape[0] - 1)), 0] = -3.0
    return cube_of(stations, temperature=values, wind_direction=wind), at


@settings(max_examples=80)
@given(awkward_networks(), st.sampled_from(FITS))
def test_estimates_are_finite_ordered_and_within_the_readings(network, fit):
    cube, at = network
    values = cube.series("temperature")
    got, measured = aqinf.estimate(cube, "temperature", at, fit=fit), np.isfinite(values).any(axis=1)
    assert np.isnan(np.array(got)[:, ~measured]).all()
    mean, low, high = np.array(got)[:, measured]
    assert np.isfinite([mean, low, high]).all()
    assert ((low <= mean) & (mean <= high)).all()
    assert np.nanmin(values) - 1e-6 <= mean.min() <= mean.max() <= np.nanmax(values) + 1e-6


@settings(max_examples=30)
@given(awkward_networks())
def test_every_candidate_is_ranked_once(network):
    cube, at = network
    ranking = aqinf.rank(cube, "temperature", at, targets=cube.sites, hours=3)
    assert sorted(ranking.order) == list(range(len(at)))
    assert (ranking.entropy >= 0).all()


@pytest.mark.parametrize("fit", FITS)
def test_results_repeat_and_follow_a_change_of_unit(fit):
    stations, at = scatter(8), scatter(5, seed=1)
    values = town(stations, hours=30)
    first, again, shifted = (
        aqinf.estimate(cube_of(stations, temperature=series), "temperature", at, fit=fit)
        for series in (values, values, 1.8 * values - 200)
    )
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(shifted.mean, 1.8 * first.mean - 200, atol=1e-3)


@pytest.mark.parametrize("fit", FITS)
def test_a_place_on_a_station_takes_its_reading_and_is_inferred_in_its_gaps(fit):
    stations = scatter(10)
    values = town(stations, hours=30)
    values[20, 3] = np.nan
    cube, known = cube_of(stations, no2=values), np.isfinite(values)
    mean, bits = (
        aqinf.estimate(cube, "no2", stations, fit=fit).mean,
        aqinf.entropy(cube, "no2", stations, fit=fit),
    )
    np.testing.assert_allclose(mean[known], values[known])
    assert bits[known].max() < 1e-9 < bits[20, 3]


def test_a_lone_station_that_never_changes_gives_its_value_everywhere():
    got = aqinf.estimate(cube_of(scatter(1), pm25=np.full((5, 1), 7.0)), "pm25", scatter(60, seed=1))
    np.testing.assert_allclose(got, 7.0)


def test_two_stations_each_dominate_their_own_side():
    cube = cube_of(sites([50, 50.1], [20, 20]), pm25=np.tile([10.0, 30.0], (5, 1)))
    for fit in FITS:
        mean = aqinf.estimate(cube, "pm25", sites([50.01, 50.09], [20, 20]), fit=fit).mean
        assert mean[-1, 0] < 16
        assert mean[-1, 1] > 24


def test_only_concentrations_are_kept_from_going_negative():
    stations, at = scatter(6), scatter(20, seed=1)
    values = np.random.default_rng(0).exponential(1, (30, 6)) ** 2
    cube = cube_of(stations, pm25=values, temperature=values)
    assert aqinf.estimate(cube, "pm25", at).low.min() == 0
    assert aqinf.estimate(cube, "temperature", at).low.min() < 0


def test_late_starts_and_short_windows_barely_change_the_map(monkeypatch):
    stations, at = scatter(12), scatter(9, seed=1)
    cube = cube_of(stations, no2=town(stations))
    whole = aqinf.estimate(cube, "no2", at, fit="cross-validation").mean
    monkeypatch.setattr(infer, "WINDOW_NODES", 12 * 5)
    late = aqinf.estimate(cube, "no2", at, first_hour=70, fit="cross-validation").mean
    np.testing.assert_allclose(late, whole[70:], rtol=0.02)


def test_a_thousand_stations():
    stations, at = scatter(1000), scatter(60, seed=1)
    cube = cube_of(stations, no2=town(stations, hours=6))
    got = aqinf.estimate(cube, "no2", at, first_hour=5, fit="cross-validation")
    assert np.abs(got.mean - town(at, hours=6, seed=1)[5]).mean() < 2.5


def test_gem_prefers_the_gap_between_stations_that_disagree():
    cube = cube_of(sites([50, 50.1], [20, 20]), pm25=np.tile([10.0, 30.0], (5, 1)))
    line = sites(np.linspace(50, 50.1, 21), np.full(21, 20))
    ranking = aqinf.rank(cube, "pm25", line)
    assert abs(ranking.order[0] - 10) <= 1
    assert set(ranking.order[-2:]) == {0, 20}
    assert ranking.entropy.argmax() == 10


def test_gem_prefers_the_farthest_place_when_all_are_equally_certain():
    cube = cube_of(sites([50], [20]), pm25=np.full((3, 1), 5.0))
    assert list(aqinf.rank(cube, "pm25", sites([50.1, 50.3, 50.2], [20] * 3)).order) == [1, 2, 0]


def test_targets_join_the_graph_unless_they_are_candidates_already():
    stations, at = scatter(8), scatter(20, seed=1)
    cube = cube_of(stations, no2=town(stations, hours=20))
    alone, same, more = (aqinf.rank(cube, "no2", at, targets=t, hours=2) for t in (None, at, scatter(60, 2)))
    np.testing.assert_array_equal(alone, same)
    assert not np.allclose(alone.entropy, more.entropy)


def test_nothing_asked_gives_empty_results():
    cube = cube_of(scatter(3), no2=np.ones((4, 3)))
    assert aqinf.estimate(cube, "no2", scatter(0)).mean.shape == (4, 0)
    assert aqinf.entropy(cube, "no2", scatter(2), first_hour=4).shape == (0, 2)
    assert aqinf.rank(cube, "no2", scatter(0)).order.shape == (0,)


def test_bad_requests_name_their_remedy():
    cube, at = cube_of(scatter(3), no2=np.ones((4, 3)), o3=np.full((4, 3), np.nan)), scatter(2)
    with pytest.raises(NotEnoughData, match="waiting for readings of o3"):
        aqinf.estimate(cube, "o3", at)
    with pytest.raises(InputError, match="use entropy or cross-validation"):
        aqinf.estimate(cube, "no2", at, fit="best")
    with pytest.raises(InputError, match="from 0 to 4"):
        aqinf.estimate(cube, "no2", at, first_hour=-1)
    with pytest.raises(InputError, match="at least 1"):
        aqinf.rank(cube, "no2", at, hours=0)
    with pytest.raises(InputError, match="at most 5,000 candidates"):
        aqinf.rank(cube, "no2", scatter(gem.MAX_CANDIDATES + 1))
    with pytest.raises(InputError, match="coarser grid"):
        aqinf.estimate(cube, "no2", scatter(places.MAX_PLACES + 1))
