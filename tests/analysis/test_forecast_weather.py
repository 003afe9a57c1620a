import numpy as np
import pytest
from scipy.signal import lfilter

from airquilt import Cube, NotEnoughData, Sites, forecast
from airquilt.analysis.forecasting import Forecaster, learn_weather
from airquilt.analysis.forecasting.exceedance import sampled
from airquilt_agent.protocol.errors import InputError
from windy_city import windy_city

SPLIT = 24 * 45


def error(cube, made):
    came = cube.series("pm25")[SPLIT + 24 :]
    return np.sqrt(np.mean((made.mean[: len(came), -1] - came) ** 2))


@pytest.fixture(scope="module")
def city():
    cube, issued = windy_city(70)
    return cube, issued, forecast(cube, "pm25", [24], since=cube.times[SPLIT])


def test_a_wind_forecast_foretells_clean_air_with_honest_intervals(city):
    cube, issued, plain = city
    made = forecast(cube, "pm25", [24], since=cube.times[SPLIT], weather=issued)
    assert error(cube, made) < 0.6 * error(cube, plain)
    came = cube.series("pm25")[SPLIT + 24 :]
    assert 0.82 < ((made.low[:-24, 0] <= came) & (came <= made.high[:-24, 0])).mean() < 0.98


@pytest.mark.parametrize("seed", range(4))
def test_weather_that_tells_nothing_changes_nothing(city, seed):
    cube, _, plain = city
    noise = lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=(len(cube.times), 1)), axis=0)
    made = forecast(cube, "pm25", [24], since=cube.times[SPLIT], weather={"pressure": noise.repeat(24, 1)})
    np.testing.assert_allclose(made.mean, plain.mean)


def test_hours_without_a_forecast_and_horizons_past_it_are_as_without(city):
    cube, issued, _ = city
    silent = {
        name: np.where(np.arange(len(table))[:, None] < SPLIT + 48, table, np.nan)
        for name, table in issued.items()
    }
    plain, made = (
        forecast(cube, "pm25", [24, 60], since=cube.times[SPLIT], weather=w) for w in (None, silent)
    )
    assert np.isfinite(made.mean).all()
    assert np.abs(made.mean - plain.mean)[:48, 0].mean() > 1
    np.testing.assert_allclose(made.mean[:, 1], plain.mean[:, 1], rtol=0.05)
    assert np.abs(made.mean - plain.mean)[48:, 0].mean() < 0.02 * plain.mean.mean()


def test_no_origin_sees_later_readings_or_later_weather_forecasts(city):
    cube, issued, _ = city
    whole, early = (
        forecast(
            cube.select(hours=hours),
            "pm25",
            [6],
            since=cube.times[SPLIT],
            weather={n: t[hours] for n, t in issued.items()},
        ).mean
        for hours in (slice(None), slice(SPLIT + 30))
    )
    np.testing.assert_allclose(early, whole[:30])


def test_a_model_from_the_whole_record_serves_a_short_cube(city):
    cube, issued, plain = city
    model = learn_weather(
        cube.select(hours=slice(SPLIT)), "pm25", [24], {n: t[:SPLIT] for n, t in issued.items()}
    )
    recent = slice(SPLIT - 24 * 12, None)
    weather = {name: table[recent] for name, table in issued.items()}
    made = forecast(
        cube.select(hours=recent), "pm25", [24], since=cube.times[SPLIT], weather=weather, weather_model=model
    )
    assert error(cube, made) < 0.6 * error(cube, plain)


@pytest.mark.parametrize("table", [np.zeros(24 * 70), np.zeros((5, 24)), np.zeros((24 * 70, 0))])
def test_weather_of_the_wrong_shape_is_refused(city, table):
    with pytest.raises(InputError, match=r"\(time, lead - 1\)"):
        forecast(city[0], "pm25", [1], weather={"temperature": table})


def test_chances_come_true_about_as_often_as_they_say(city):
    cube, issued, _ = city
    day, values = range(12, 36), cube.series("pm25")
    came = np.array(
        [values[origin + np.array(day)].mean(axis=0) for origin in range(SPLIT, len(values) - 36)]
    )
    fit = Forecaster(cube, "pm25", sampled(day), cube.times[SPLIT], weather=issued)
    chance, over = fit.chance_over(np.median(came), day).chance[: len(came)], came > np.median(came)
    assert abs(chance.mean() - 0.5) < 0.1
    assert over[chance > 0.8].mean() > 0.85
    assert over[chance < 0.2].mean() < 0.15


def test_chances_wait_for_a_week_of_readings():
    times = np.datetime64("2026-01-01T00") + np.arange(96)
    cube = Cube(times, ["pm25"], Sites(["a"], [50], [20]), np.arange(96.0).reshape(-1, 1, 1))
    with pytest.raises(NotEnoughData, match="a week of pm25"):
        Forecaster(cube, "pm25", sampled(range(1, 25))).chance_over(25, range(1, 25))
