"""A period's mean map, cycles, episodes, roses, changes and kinds of day, on arrays whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from airquilt import Cube, NotEnoughData, Sites
from airquilt.analysis.history.before_after import before_after
from airquilt.analysis.history.cycles import cycles, daily_means
from airquilt.analysis.history.episodes import worst_episodes
from airquilt.analysis.history.local_time import LocalHours
from airquilt.analysis.history.period_map import period_map
from airquilt.analysis.history.roses import SECTORS, network_wind, rose
from airquilt.analysis.inference import infer
from airquilt.analysis.outliers.days import kinds_of_day
from airquilt.analysis.outliers.levels import level_events, level_ratios, typical_site


def hours(count, start="2025-03-01T00"):
    return np.datetime64(start, "s") + np.timedelta64(3600, "s") * np.arange(count)


def town(days=90, count=40, seed=0):
    """The air clears over the period, the west is worse, and each site has a lasting excess of its own."""
    chance = np.random.default_rng(seed)
    lat, lon = 50 + 0.1 * chance.random(count), 20 + 0.15 * chance.random(count)
    weather = (np.linspace(60, 15, days) * chance.lognormal(0, 0.3, days)).repeat(24)
    own = (1.2 - 2 * (lon - 20)) * chance.lognormal(0, 0.1, count)
    values = weather[:, None] * own * chance.lognormal(0, 0.15, (days, count)).repeat(24, axis=0)
    return Cube(hours(24 * days), ["pm25"], Sites(list(map(str, range(count))), lat, lon), values[:, None])


def test_intervals_hold_at_hidden_stations_and_are_no_wider_than_they_need_be():
    cube = town(count=140)
    found = period_map(
        cube.select(sites=slice(40)), "pm25", cube.sites.select(slice(40, None)), daily_limit=35
    )
    daily = cube.values[::24, 0, 40:]
    for (value, low, high), truth in (
        (found.mean, daily.mean(axis=0)),
        (found.days_over, (daily > 35).sum(axis=0)),
    ):
        assert 0.82 <= ((low <= truth) & (truth <= high)).mean() <= 0.99
        assert (high - low).mean() < 6 * np.abs(value - truth).mean()
    assert (found.hours, found.days) == (90 * 24, 90)


def test_a_station_that_worked_only_in_the_bad_season_does_not_darken_its_place():
    cube = town(count=8)
    truth = cube.values[:, 0, 0].mean()
    cube.values[24 * 20 :, 0, 0] = np.nan
    assert np.nanmean(cube.values[:, 0, 0]) > 1.3 * truth
    assert period_map(cube, "pm25", cube.sites.select([0])).mean.mean == pytest.approx([truth], rel=0.1)


def test_a_few_hours_have_a_mean_but_no_day_to_count_and_noise_averages_as_energy():
    sites = Sites(["a", "b"], [50, 50.01], [20, 20.01])
    cube = Cube(hours(4, "2025-03-01T22"), ["noise"], sites, np.tile([[[50.0]], [[70]], [[70]], [[50]]], 2))
    found = period_map(cube, "noise", sites, daily_limit=55)
    assert found.mean.mean == pytest.approx([67.03] * 2, abs=0.01)
    assert (found.hours, found.days) == (4, 0)


def test_cycles_and_days_follow_the_local_clock_across_its_change():
    local = LocalHours.of(hours(24 * 40 - 1, "2025-02-28T23"), "Europe/Warsaw")
    values = 10.0 + 20 * (local.hour == 8) + 5 * (local.weekday == 6)
    found = cycles(values, local, "no2")
    assert (
        found.by_hour.mean.argmax(),
        found.by_weekday.mean.argmax(),
        found.by_week_hour.mean.argmax(),
    ) == (8, 6, 152)
    assert np.flatnonzero(np.isfinite(found.by_month.mean)).tolist() == [2, 3]
    values[:7] = np.nan
    days, means = daily_means(values, local, "no2")
    assert (str(days[0]), str(days[29])) == ("2025-03-01", "2025-03-30")
    assert_allclose(means[[0, 2, 29]], [np.nan, 10 + 20 / 24, 15 + 20 / 23])


def test_the_interval_of_a_cycle_allows_for_weather_that_lasts():
    local, chance, held = LocalHours.of(hours(24 * 120), "UTC"), np.random.default_rng(0), []
    for _ in range(100):
        found = cycles(30 + 5 * chance.normal(size=60).repeat(48), local, "pm25").by_hour
        held.append(found.low[0] <= 30 <= found.high[0])
    assert 0.82 <= np.mean(held) <= 0.97


def test_episodes_rank_by_height_and_length_and_name_their_peak_and_site():
    series = 10 + np.random.default_rng(0).random((24 * 100, 3))
    series[300:372] += [60, 90, 60]
    series[330] += 40
    series[1000:1003] += 300
    series[1001, 0] += 1
    long, short, *_ = worst_episodes(series, "pm25")
    assert (long.peak, long.worst_site, short.peak) == (330, 1, 1001)
    assert long.first <= 300 < 372 <= long.stop
    assert (
        worst_episodes(np.full((100, 2), 5.0), "pm25")
        == worst_episodes(np.full((5, 2), np.nan), "pm25")
        == []
    )


def test_a_rose_points_to_where_the_bad_air_comes_from():
    direction, speed = np.tile([355.0, 5, 90, 270, 90], 20), np.tile([3.0, 3, 3, np.nan, 0.2], 20)
    found = rose(np.tile([10.0, 20, 80, 30, 50], 20), speed, direction, "pm25")
    blowing = {SECTORS[at]: (found.share[at], found.mean[at]) for at in np.flatnonzero(found.share)}
    assert blowing == {"N": (0.4, 15), "E": (0.2, 80), "W": (0.2, 30)}
    assert (found.calm_share, found.calm_mean) == (0.2, 50)
    assert np.cos(np.radians(network_wind(np.ones((1, 2)), np.array([[350.0, 10]]))[1])) == pytest.approx(1)


def test_a_change_is_told_from_the_weather_and_from_gaps():
    cube, after, treated = town(), np.arange(90) >= 45, np.arange(40) < 3
    daily = cube.values[::24, 0].copy()
    daily[60:, np.argsort(daily.mean(axis=0))[-12:]] = np.nan  # The worst places stop reporting.
    same = before_after(daily, cube.sites, treated, after, "pm25")
    assert same.after < 0.7 * same.before
    assert same.low < 0 < same.high
    cut = before_after(daily * (1 - 0.2 * np.outer(after, treated)), cube.sites, treated, after, "pm25")
    assert cut.high < 0
    assert cut.effect / cut.expected == pytest.approx(-0.2, abs=0.04)
    assert before_after(daily - 8.0 * np.outer(after, treated), cube.sites, treated, after, "noise").high < 0
    with pytest.raises(NotEnoughData, match="3 other outdoor sites"):
        before_after(daily, cube.sites, np.arange(40) > 1, after, "pm25")


def test_smog_everywhere_is_an_event_and_a_kind_of_day():
    cube = town(count=5)
    local = LocalHours.of(cube.times, "UTC")
    cube.values[:] = 20 + np.random.default_rng(0).normal(0, 3, cube.values.shape)
    smog = np.isin(np.arange(90), [10, 11, 50]).repeat(24)
    cube.values[smog] += 150
    cube.values[smog & (local.hour == 21)] += 60
    typical = typical_site(cube)
    first, second = level_events(cube, level_ratios(typical, cube.quantities))
    assert (first.hours, second.hours, str(second.peak)) == (48, 24, "2025-04-20T21:00:00")
    assert first.severity > second.severity
    worst = max(kinds_of_day(typical, cube.quantities, local), key=lambda kind: kind.marks.get("pm25", 0))
    assert (worst.days - local.day[0]).tolist() == [10, 11, 50]
    assert worst.course["pm25"].argmax() == 21


def test_a_feature_that_only_the_stations_have_does_not_narrow_the_intervals_elsewhere():
    cube, kerb = town(days=20, count=120), np.arange(120) % 2
    cube.values *= 1 + kerb
    stations, hidden = cube.select(sites=slice(30)), cube.select(sites=slice(30, None))
    stations.sites.features["kerb"] = kerb[:30].astype(float)
    hourly, period = infer(stations, "pm25", hidden.sites), period_map(stations, "pm25", hidden.sites).mean
    for (_, low, high), truth in (hourly, hidden.values[:, 0]), (period, hidden.values[:, 0].mean(axis=0)):
        assert ((low <= truth) & (truth <= high)).mean() > 0.85
