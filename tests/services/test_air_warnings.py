import numpy as np
import pytest

from airquilt.core.times import DAY_MS, HOUR_MS, now_ms, parse_time
from airquilt.quality.verdicts import pass_verdict
from airquilt.services import air_warnings
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.forecast_weather import load_weather
from airquilt.services.forecasts import make_forecasts, tomorrow
from airquilt.services.settings import change_settings
from airquilt.store import weather
from airquilt.store.air_warnings import DayForecast, save
from airquilt.store.settings import load_settings
from records import store_cube
from windy_city import windy_city

NOON_MS = parse_time("2026-03-01T12:00", "UTC")


def issue(store, cube, issued):
    hours = cube.times.astype("datetime64[h]").astype(int).tolist()
    weather.save(
        store,
        (
            weather.WeatherValue(hour + lead, hour, {"wind_north": value})
            for hour, row in zip(hours, issued["wind_north"].tolist(), strict=True)
            for lead, value in enumerate(row, 1)
        ),
    )


def run(store, at_ms):
    inputs = load_analysis_input(store, until_ms=at_ms)
    made = make_forecasts(inputs, weather=load_weather(store, inputs))
    air_warnings.keep_record(store, inputs, made, now_ms=at_ms)
    return made


def alerts(store, at_ms):
    return [each.message for each in air_warnings.bad_air_tomorrow(store, load_settings(store), at_ms)]


@pytest.mark.parametrize(("then", "outcome"), [(40, "hit"), (5, "false alarm")])
def test_a_calm_tomorrow_is_warned_of_and_the_record_says_what_came(store, then, outcome):
    cube, issued = windy_city(40, calm_hours=50)
    store_cube(store, cube)
    issue(store, cube, issued)
    assert run(store, NOON_MS).with_weather == ("pm25",)
    (message,) = alerts(store, NOON_MS)
    assert "on 2026-03-02" in message
    assert message.endswith("90% that PM2.5 is over 25 µg/m³. That rests on uncorrected sensors of PM2.5.")
    assert alerts(store, NOON_MS + 12 * HOUR_MS) == []

    later = cube.select(hours=slice(-36, None))
    later.times, later.values = (
        later.times + np.timedelta64(36, "h"),
        then * later.values / later.values.mean(),
    )
    store_cube(store, later)
    assert run(store, NOON_MS + 36 * HOUR_MS).tomorrow
    (day,) = [day for day in air_warnings.warning_record(store)["days"] if day["day"] == "2026-03-02"]
    assert (day["warned"], day["uncorrected"], day["outcome"]) == (True, True, outcome)
    assert day["measured"] == pytest.approx(1.2 * then, rel=0.3)


def test_a_day_that_is_long_past_is_not_warned_of_and_warnings_can_be_turned_off(store):
    cube, _ = windy_city(10)
    cube.values *= 10
    store_cube(store, cube)
    assert run(store, now_ms()).tomorrow[0].chance.min() > 0.5
    assert air_warnings.warning_record(store)["days"] == []
    run(store, NOON_MS)
    assert alerts(store, NOON_MS)
    with pytest.raises(ValueError, match=r"^warning_limits: .*'us-2024' or 'off'"):
        change_settings(store, {"warning_limits": "eu2030"})
    change_settings(store, {"warning_limits": "off"})
    assert (alerts(store, NOON_MS), run(store, NOON_MS).tomorrow) == ([], ())


def test_a_warning_from_reference_stations_is_not_called_uncorrected(store):
    cube, _ = windy_city(10)
    cube.values *= 10
    cube.sites.reference[:] = True
    store_cube(store, cube)
    run(store, NOON_MS)
    (message,) = alerts(store, NOON_MS)
    assert message.endswith("µg/m³.")


def test_a_warning_follows_a_change_of_limits_or_time_zone(store):
    cube, _ = windy_city(10)
    cube.values *= 10
    store_cube(store, cube)
    run(store, NOON_MS)
    change_settings(store, {"timezone": "Europe/Warsaw"})
    run(store, NOON_MS)
    assert alerts(store, NOON_MS)[0].count("PM2.5 is over") == 1
    assert len(air_warnings.warning_record(store)["days"]) == 1
    change_settings(store, {"warning_limits": "eu-2008"})  # It has no daily limit of PM2.5.
    run(store, NOON_MS)
    assert alerts(store, NOON_MS) == []


@pytest.mark.parametrize(
    ("limits", "limit", "measured", "outcome"),
    [("EU 2030", 25, 25.4, "quiet"), ("EU 2030", 25, 25.5, "missed"), ("WHO 2021", 15, 15.1, "missed")],
)
def test_the_record_rounds_a_day_as_its_limits_do(store, limits, limit, measured, outcome):
    save(store, DayForecast(0, "pm25", DAY_MS, 0, limits, limit, 20, 0.1, False, measured))
    assert air_warnings.warning_record(store)["outcomes"] == {outcome: 1}


def test_what_the_weather_does_is_learned_again_when_its_record_changes(store):
    def helps():
        return load_weather(store, load_analysis_input(store, until_ms=NOON_MS)).helps("pm25")

    cube, issued = windy_city(40)
    store_cube(store, cube)
    issue(store, cube.select(hours=slice(-1, None)), {"wind_north": issued["wind_north"][-1:]})
    assert not helps()
    revision = store.revision
    issue(store, cube, issued)  # A new feed brings its past after its first forecast.
    assert store.revision > revision
    assert helps()
    for node in cube.sites.ids:
        pass_verdict(store, node, [], NOON_MS - 29 * DAY_MS + 2 * HOUR_MS, NOON_MS - 2 * DAY_MS, good=False)
    assert not helps()


@pytest.mark.parametrize(
    ("origin", "start", "hours"),
    [
        ("10-24T21:00Z", "10-25T23:00Z", 24),
        ("10-24T20:00Z", "10-24T22:00Z", 25),
        ("03-28T10:00Z", "03-28T23:00Z", 23),
    ],
)
def test_tomorrow_is_the_local_day(origin, start, hours):
    day = tomorrow(parse_time(f"2026-{origin}", "UTC") // HOUR_MS, "Europe/Warsaw")
    assert (day.start_ms, len(day.hours)) == (parse_time(f"2026-{start}", "UTC"), hours)
