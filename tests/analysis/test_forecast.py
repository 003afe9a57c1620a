import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import airquilt
from airquilt import Cube, NotEnoughData, Sites, backtest, forecast
from airquilt.analysis.forecasting import METHODS
from airquilt_agent.protocol.errors import InputError

HORIZONS = [1, 6, 24]
START, HOUR = np.datetime64("2026-03-01T00", "h"), np.timedelta64(1, "h")


def air(days=24, sites=12, seed=0):
    """A daily cycle, weather that all sites share, and each site's own level and noise, as (time, site)."""
    rng = np.random.default_rng(seed)
    wander = rng.normal(size=(days * 24, sites + 1))
    for hour in range(1, len(wander)):
        wander[hour] += 0.9 * wander[hour - 1]
    cycle = 10 * np.sin(2 * np.pi * np.arange(days * 24)[:, None] / 24)
    return 50 + rng.uniform(-5, 5, sites) + cycle + 2 * wander[:, :1] + wander[:, 1:]


def cube_of(values, quantity="no2", *, located=True, **marks):
    """Sites stand in a row, a kilometre apart."""
    count = values.shape[1]
    lat = 50 + 0.009 * np.arange(count) if located else np.full(count, np.nan)
    sites = Sites([f"s{site}" for site in range(count)], lat, np.full(count, 8.0), **marks)
    return Cube(START + HOUR * np.arange(len(values)), [quantity], sites, values[:, None])


def rmse(made, values, sites=slice(None)):
    """Over all HORIZONS, for a forecast whose origins run to the end of `values`."""
    values = values[-len(made.mean) :]
    errors = [made.mean[:-24, column] - values[h:][: len(values) - 24] for column, h in enumerate(HORIZONS)]
    return np.sqrt(np.nanmean(np.array(errors)[..., sites] ** 2))


def last_days(values, days=5, **options):
    return forecast(
        cube_of(values), "no2", HORIZONS, since=START + HOUR * (len(values) - 24 * days), **options
    )


def assert_sound(made):
    assert np.isfinite([made.mean, made.low, made.high]).all()
    assert (made.low <= made.mean).all()
    assert (made.mean <= made.high).all()


@pytest.mark.parametrize(("method", "most"), [("pooled", 0.7), ("entity-knn", 0.85)])
def test_beats_the_naive_rule_with_honest_intervals(method, most):
    result = backtest(cube_of(air(days=40)), "no2", HORIZONS, hours=14 * 24, method=method)
    assert np.mean(result.by_horizon.rmse / result.by_horizon.naive_rmse) < most
    assert result.by_horizon.coverage == pytest.approx(0.9, abs=0.06)


def test_without_since_only_the_last_hour_is_an_origin():
    cube = cube_of(air(days=5))
    made = forecast(cube, "no2", range(1, 25))
    assert made.mean.shape == made.low.shape == made.high.shape == (1, 24, 12)
    assert list(made.origins) == [cube.times[-1]]
    assert_sound(made)


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 999), sites=st.integers(1, 7), cut=st.integers(97, 143))
@settings(max_examples=10)
def test_no_origin_sees_a_later_hour(method, seed, sites, cut):
    rng = np.random.default_rng(seed)
    values = np.stack([air(6, sites, seed), air(6, sites, seed + 1)], axis=1)
    values[rng.random(values.shape) < 0.2] = np.nan
    late = np.arange(144)[:, None, None] < rng.integers(60, 144, (2, sites))
    late[:, 0, 0] = False
    values[late] = np.nan
    cube = Cube(START + HOUR * np.arange(144), ["no2", "o3"], cube_of(values[:, 0]).sites, values)
    whole, early = (
        forecast(part, "no2", [1, 5, 24, 30], since=START + HOUR * 96, method=method)
        for part in (cube, cube.select(hours=slice(cut)))
    )
    np.testing.assert_allclose(np.array(whole[:3])[:, : cut - 96], early[:3], rtol=1e-7)
    assert np.isfinite(early.mean[..., 0]).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "cube",
    [
        cube_of(air(days=2)),
        cube_of(air(days=2, sites=1)),
        cube_of(air(days=9), located=False),
        cube_of(np.zeros((100, 3))),
        cube_of(np.tile(np.arange(24.0), 5)[:, None]),
        cube_of(np.where(np.arange(120)[:, None] % 2, air(days=5), np.nan)),
        cube_of(np.vstack([air(days=1), np.full((23, 12), np.nan), air(days=1)[:1]])),
    ],
    ids=["two days", "one site", "no positions", "constant", "exact cycle", "every other hour", "long gap"],
)
def test_awkward_networks_get_forecasts(cube, method):
    made = forecast(cube, "no2", [1, 24, 168], method=method)
    assert_sound(made)
    assert made.mean[:, :2].max() <= 1.5 * np.nanmax(cube.values)


def test_waits_for_two_days():
    with pytest.raises(NotEnoughData, match=r"^waiting for two days of no2"):
        forecast(cube_of(air(days=2)[1:]), "no2", HORIZONS)
    with pytest.raises(NotEnoughData, match=r"^waiting for two days"):
        forecast(cube_of(air(days=5)), "no2", HORIZONS, since=START + HOUR * 30)
    with pytest.raises(NotEnoughData, match=r"^waiting for more than two days"):
        backtest(cube_of(air(days=2)), "no2", HORIZONS)


@pytest.mark.parametrize(
    ("quantity", "horizons", "method", "message"),
    [
        ("no2", [1], "arima", "choose from pooled"),
        ("wind_direction", [1], "pooled", "cannot be forecast"),
        ("pm25", [1], "pooled", "waiting for readings of pm25"),
        *(("no2", horizons, "pooled", "whole hours") for horizons in ([], [0], [1.5], [169], 6)),
    ],
)
def test_bad_requests_are_explained(quantity, horizons, method, message):
    with pytest.raises(InputError, match=message):
        forecast(cube_of(air(days=3)), quantity, horizons, method=method)


def test_silence_widens_the_interval_and_a_day_of_it_ends_the_forecast():
    values = air()
    fresh = forecast(cube_of(values), "no2", HORIZONS)
    values[-1], values[-10:, 1], values[-24:, 2], values[:, 3] = np.nan, np.nan, np.nan, np.nan
    made = forecast(cube_of(values), "no2", HORIZONS)
    assert np.isnan(made.mean).all(axis=(0, 1)).nonzero()[0].tolist() == [2, 3]
    assert np.nanmax(np.abs(made.mean - fresh.mean)) < 8
    width, fresh_width = (each.high[0, 0] - each.low[0, 0] for each in (made, fresh))
    assert width[1] > width[0] > fresh_width[0]
    assert not {"s2", "s3"} & {lender for lenders in made.borrowed for lender in lenders}


def test_temperature_may_be_negative_and_zero_is_nothing_special():
    values = air(days=10)
    warm, cold = (
        forecast(cube_of(each, "temperature"), "temperature", HORIZONS) for each in (values, values - 90)
    )
    np.testing.assert_allclose(cold[:3], np.array(warm[:3]) - 90, rtol=1e-6)


def test_humidity_stays_within_its_bounds():
    made = forecast(cube_of((air() + 45).clip(max=100), "humidity"), "humidity", range(1, 25))
    assert_sound(made)
    assert made.high.max() == 100


def test_light_is_dark_and_certain_at_night():
    sun = np.maximum(-np.cos(2 * np.pi * np.arange(24 * 24)[:, None] / 24), 0)
    values = (20 * sun * air())[:-12]
    made = forecast(cube_of(values, "light"), "light", [14, 24])
    (night, noon), (night_width, noon_width) = made.mean[0], (made.high - made.low)[0]
    assert made.low.min() == 0
    assert night.max() < 0.03 * noon.min()
    assert night_width.mean() < 0.3 * noon_width.mean()


def test_a_node_with_one_day_borrows_whatever_its_level():
    values = air()
    values[:, 5] += 300
    young = values.copy()
    young[: -6 * 24, 5] = np.nan
    made, established = last_days(young), last_days(values)
    assert rmse(made, values, 5) < 1.15 * rmse(established, values, 5)
    assert rmse(made, values, slice(5)) < 1.05 * rmse(established, values, slice(5))
    assert {"s4", "s6"} <= set(made.borrowed[5])


def test_a_wild_sensor_spoils_no_other():
    values = air()
    wild = values.copy()
    wild[np.random.default_rng(1).random(len(wild)) < 0.05, 0] = 1e9
    others = slice(1, None)
    assert rmse(last_days(wild), values, others) < 1.15 * rmse(last_days(values), values, others)


@given(seed=st.integers(0, 999))
@settings(max_examples=10)
def test_stuck_and_sporadic_sensors_spoil_no_other(seed):
    rng, values = np.random.default_rng(seed), air(days=12)
    faulty = values.copy()
    faulty[: rng.integers(24, 200), 0] = 50
    faulty[:, 1] = np.repeat(rng.uniform(20, 80, 4), 72)
    faulty[rng.random(len(values)) < 0.9, 2] = np.nan
    others = slice(3, None)
    assert rmse(last_days(faulty, 3), values, others) < 1.2 * rmse(last_days(values, 3), values, others)


def test_a_site_that_reports_every_other_hour_gets_honest_intervals():
    values = air()
    values[::2] = np.nan
    skill = backtest(cube_of(values), "no2", [2, 6], hours=7 * 24).by_horizon
    assert skill.coverage == pytest.approx(0.9, abs=0.08)


def test_signals_of_unlike_scale_are_each_forecast_in_their_own():
    values = air() * np.logspace(-2, 3, 12)
    result = backtest(cube_of(values, "co_raw"), "co_raw", HORIZONS, hours=7 * 24)
    assert (result.by_site.rmse < 0.8 * result.by_site.naive_rmse).all()
    assert (result.by_site.coverage > 0.75).all()


def test_indoor_and_outdoor_sites_do_not_borrow_from_each_other():
    made = forecast(cube_of(air(days=3, sites=4), indoor=[1, 0, 1, 0]), "no2", [1])
    assert made.borrowed == [["s2"], ["s3"], ["s0"], ["s1"]]


def test_backtest_counts_only_forecasts_that_can_be_checked():
    values = np.arange(100.0)[:, None] * [1, 2, np.nan]
    result = backtest(cube_of(values), "no2", [1, 6, 48], hours=20, method="naive")
    assert result.since == START + HOUR * 80
    assert result.by_horizon.cases.tolist() == [38, 28, 0]
    assert result.by_site.cases.tolist() == [33, 33, 0]
    np.testing.assert_allclose(result.by_horizon_and_site.naive_rmse[:2], [[1, 2, np.nan], [6, 12, np.nan]])
    np.testing.assert_allclose(result.by_site.rmse, result.by_site.naive_rmse)


def test_a_real_network(shared):
    folder = shared / "data/networks/sanfrancisco"
    cube = airquilt.read_cube(folder / "readings.csv.gz", folder / "stations.csv")
    for quantity in cube.quantities:
        skill = backtest(cube, quantity, HORIZONS, hours=30 * 24).by_horizon
        assert (skill.rmse < 0.95 * skill.naive_rmse).all()
        assert skill.coverage.mean() == pytest.approx(0.9, abs=0.055)
