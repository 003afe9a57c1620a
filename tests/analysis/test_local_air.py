"""Bad air at one place is kept and mapped, and a sensor that hides bad air is not."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from airquilt import Cube, Sites, detect, infer
from airquilt.analysis.faults import KINDS, episodes, examine, twins
from airquilt.analysis.faults.clues import clues
from airquilt.analysis.faults.sun import sun_height
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.local import half_distance_km
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from records import without_plumes

HOURS, SITE = 744, 11
HOUR = np.arange(HOURS)
PM = ("pm25", "pm10")
METRE = 1 / 111_195


@cache
def _city(end):
    city = City(0)
    return without_plumes(city.history(city.sites(20), np.datetime64(end), HOURS))


def city(end="2026-11-20T12", **marks):
    cube = _city(end)
    sites = Sites(cube.sites.ids, cube.sites.lat, cube.sites.lon, **marks)
    return Cube(cube.times, cube.quantities, sites, cube.values.copy())


def plume(hours, size, seed=0):
    return hours * size * np.random.default_rng(seed).lognormal(0, 0.25, HOURS)


def with_event(hours, size=150, quantities=PM, **marks):
    cube = city(**marks)
    for quantity in quantities:
        cube.series(quantity)[:, SITE] += plume(hours, size) * (1.2 if quantity == "pm10" else 1)
    return cube


EVENTS = {
    "a bonfire": (HOUR >= 735) & (HOUR < 738),
    "ten hours of fire": HOUR >= 734,
    "fourteen hours of fire": HOUR >= 730,
    "three weeks of fire": HOUR >= 240,
    "a building site": (HOUR >= 500) & (HOUR % 24 >= 20) & (HOUR // 24 % 7 < 5),
}


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("name", EVENTS)
def test_a_local_event_is_one_unconfirmed_episode_and_nothing_is_left_out(name, reference):
    cube = with_event(EVENTS[name], reference=(np.arange(20) == SITE) & reference)
    found = examine(cube)
    assert not found.flagged.any()
    assert found.unconfirmed[EVENTS[name], cube.quantities.index("pm25"), SITE].mean() > 0.85
    (episode,) = episodes(cube, found)
    assert (episode.kind, episode.site, episode.quantities) == ("unconfirmed", cube.sites.ids[SITE], PM)


def test_a_nightly_stove_and_a_fire_at_a_new_sensor_are_marked_too():
    evenings = HOUR % 24 < 4
    found = detect(with_event(evenings, 200))
    assert found.unconfirmed[evenings, -2, SITE].mean() > 0.95
    cube = with_event(HOUR >= 738, 200)
    cube.values[:-20, :, SITE] = np.nan
    assert detect(cube).unconfirmed[-6:, -2, SITE].all()


def test_roadworks_beside_a_microphone_are_kept():
    cube = city()
    cube.series("noise")[-40:, SITE] += 20
    found = detect(cube)
    assert not found.flagged.any()
    assert found.unconfirmed[-40:, cube.quantities.index("noise"), SITE].all()


@pytest.mark.parametrize(("hours", "kind"), [(14, "unconfirmed"), (60, "saturated")])
def test_smoke_may_pin_a_sensor_for_hours_but_not_for_days(hours, kind):
    cube = city()
    cube.series("pm25")[-hours:, SITE] = 999.9
    assert {KINDS[code] for code in examine(cube).kind[-hours:, cube.quantities.index("pm25"), SITE]} == {
        kind
    }


def test_a_reference_station_is_faulty_only_when_impossible_or_stuck():
    cube = city(reference=np.arange(20) == SITE)
    cube.series("no2")[300:400, SITE] *= 0.1
    cube.series("temperature")[300:400, SITE] += 8
    cube.series("pm25")[500:560, SITE] = 17.0
    cube.series("humidity")[600:603, SITE] = 250
    assert [episode.kind for episode in episodes(cube, examine(cube))] == ["stuck", "impossible"]


@pytest.mark.parametrize("first", [0, 24, 400])
@pytest.mark.parametrize("began", [0, 40, 200, 500, 650])
def test_a_low_sensor_is_found_whenever_it_began_and_wherever_the_window_starts(began, first):
    cube = city()
    for quantity in PM:
        cube.series(quantity)[began:, SITE] *= 0.25
    flagged = detect(cube.select(hours=slice(first, None))).flagged
    assert flagged[max(began - first, 0) :, cube.quantities.index("pm25"), SITE].mean() > 0.9
    assert not np.delete(flagged, SITE, axis=2).any()


def test_a_fire_is_kept_even_at_a_sensor_that_reads_low():
    cube = city()
    cube.series("pm25")[:, SITE] = 0.1 * cube.series("pm25")[:, SITE] + plume(HOUR >= 736, 200)
    found, row = detect(cube), cube.quantities.index("pm25")
    assert found.flagged[:700, row, SITE].mean() > 0.9
    assert found.unconfirmed[736:, row, SITE].all()


@pytest.mark.parametrize("began", [0, 400])
def test_a_sensor_that_no_longer_follows_its_neighbours_is_found(began):
    smog = np.exp(1 + 0.6 * np.sin(HOUR / 5) + 0.5 * np.sin(HOUR / 13))  # That the whole region shares.
    cube = Cube(city().times, ["pm25"], city().sites, (city().series("pm25") * smog[:, None])[:, None])
    series = cube.series("pm25")[:, SITE]
    series[began:] = np.median(series) * np.random.default_rng(0).lognormal(0, 0.25, HOURS - began)
    assert detect(cube).flagged[began:, cube.quantities.index("pm25"), SITE].mean() > 0.8


def test_the_sun_on_a_housing_is_one_fault_however_many_mornings():
    cube = city("2026-07-20T12")
    height = sun_height(cube.times, cube.sites)[:, SITE]
    mornings = (height > 0.3) & (np.gradient(height) > 0.05)
    cube.series("temperature")[mornings, SITE] += 14
    found, row = examine(cube), cube.quantities.index("temperature")
    assert (found.flagged[:, row, SITE] == mornings).all()
    assert [(episode.kind, episode.ongoing) for episode in episodes(cube, found)] == [("sun", True)]


def test_the_sun_is_up_at_the_right_times():
    krakow_and_sydney = Sites(["a", "b"], [50.06, -33.87], [19.94, 151.21])
    noon = sun_height(np.array(["2017-06-21T10:40", "2017-06-21T01:55"], "datetime64[s]"), krakow_and_sydney)
    assert_allclose(np.degrees(np.arcsin(noon.diagonal())), [63.4, 32.7], atol=1)


def said(cube, twin=None):
    found = examine(cube)
    (episode,) = [each for each in episodes(cube, found) if "pm25" in each.quantities]
    return {
        clue.sentence.split(" ", 3)[2]: clue.points_to for clue in clues(cube, found, episode, SITE, twin)
    }


def test_the_clues_tell_a_plume_from_an_offset():
    fire, offset = with_event(HOUR >= 730), city()
    offset.series("pm25")[730:, SITE] += 150
    assert said(fire, np.ones((2, HOURS))) == {"the": "event", "swings": "event"}
    assert said(offset) == {"less": "fault", "stays": "fault"}


def test_a_steady_wind_says_where_to_look():
    fire = with_event(HOUR >= 730)
    wind = np.broadcast_to((225 + 10 * np.sin(HOUR))[:, None, None], (HOURS, 1, 20))
    cube = Cube(
        fire.times,
        [*fire.quantities, "wind_direction"],
        fire.sites,
        np.concatenate([fire.values, wind], axis=1),
    )
    found = examine(cube)
    assert "from the south-west" in clues(cube, found, episodes(cube, found)[0], SITE)[-1].sentence


@pytest.mark.parametrize("method", ["kriging", "idw", "aqinf-cv"])
def test_an_unconfirmed_excess_shows_at_its_sensor_fades_and_moves_nothing_far_away(method):
    hours = slice(-100, None)
    calm, fire = city().select(hours=hours), with_event(HOUR >= 730).select(hours=hours)
    unconfirmed = fire.values != calm.values
    away = np.array([0, 20, 300, 1500])
    at = Sites(list(map(str, away)), calm.sites.lat[SITE] + away * METRE, np.full(4, calm.sites.lon[SITE]))
    before = infer(calm, "pm25", at, method=method)
    after = infer(fire, "pm25", at, method=method, unconfirmed=unconfirmed)
    reading, excess = fire.series("pm25")[-14:, SITE], (fire.values - calm.values)[-14:, -2, SITE]
    assert_allclose(after.mean[-14:, 0], reading, rtol=1e-3)
    shown = (after.mean - before.mean)[-14:].mean(axis=0) / excess.mean()
    assert shown[1] > 0.9
    assert 0.05 < shown[2] < 0.8
    assert abs(shown[3]) < 0.02
    assert (after.low[-14:, 1] < 0.3 * reading).all()
    assert (after.high[-14:, 1] >= reading).all()
    with pytest.raises(InputError, match="give the whole cube's"):
        infer(fire, "pm25", at, unconfirmed=unconfirmed[1:])


def test_the_default_map_meets_every_sound_sensor():
    cube = with_event(HOUR >= 730)
    assert distances_km(cube.sites, cube.sites)[~np.eye(20, dtype=bool)].min() > 0.1
    for quantity in ("pm25", "temperature"):
        assert_allclose(infer(cube, quantity, cube.sites).mean, cube.series(quantity), atol=1e-3)


def test_close_pairs_decide_how_far_an_excess_reaches():
    rng = np.random.default_rng(0)
    lat, lon = 50 + np.repeat(rng.uniform(0, 0.2, 30), 2), 20 + np.repeat(rng.uniform(0, 0.2, 30), 2)
    sites = Sites(list(map(str, range(60))), lat + np.arange(60) % 2 * 200 * METRE, lon)
    puffs = 100 * (rng.random((500, 30, 1)) < 0.03)
    apart, shared = (
        half_distance_km(20 + rng.normal(0, 1, (500, 60)) + (puffs * [1, share]).reshape(500, 60), sites)
        for share in (0, 0.8)
    )
    assert apart < 0.11
    assert shared > 0.3


def lasers():
    truth = _city("2026-11-20T12").series("pm25")[:, SITE]
    return truth * np.random.default_rng(0).normal(1, 0.03, (2, HOURS))


def resolved(pair, *, neighbours):
    values = city().series("pm25")[:, None, slice(None) if neighbours else [SITE]]
    column = SITE if neighbours else 0
    found = [twins.Twins(0, column, (1, 2), pair)]
    neither = twins.blend(
        found, twins.failures(found, values, ["pm25"], np.ones(values.shape[2], bool)), values
    )
    return np.where(neither, np.nan, values)[:, 0, column]


FAILURES = {
    "dead": lambda x: 0 * x,
    "stuck": lambda x: 0 * x + 300,
    "impossible": lambda x: x + 3000,
    "noisy": lambda x: x + np.random.default_rng(1).uniform(0, 150, len(x)),
}


@pytest.mark.parametrize("neighbours", [False, True])
@pytest.mark.parametrize("failed", [0, 1])
@pytest.mark.parametrize("name", FAILURES)
def test_the_sound_laser_is_used_when_it_is_clear_which_failed(name, failed, neighbours):
    pair = lasers()
    pair[failed, -48:] = FAILURES[name](pair[failed, -48:])
    values = resolved(pair, neighbours=neighbours)
    assert_allclose(values[:-48], pair[:, :-48].mean(axis=0))
    assert_allclose(values[-46:], pair[1 - failed, -46:])


def test_neighbours_settle_what_two_lasers_alone_cannot():
    pair = lasers()
    pair[0] *= 8
    assert np.isnan(resolved(pair, neighbours=False)).mean() > 0.95
    assert_allclose(resolved(pair, neighbours=True)[2:], pair[1, 2:])


def test_two_makes_that_both_see_a_fire_give_the_lower_reading():
    pair = lasers() + plume(HOUR >= 734, 200) * np.array([[1], [0.35]])
    for neighbours in (False, True):
        assert_allclose(resolved(pair, neighbours=neighbours)[-10:], pair[1, -10:])


def test_a_second_thermometer_that_is_always_warmer_blanks_nothing():
    first = city().series("temperature")[:, SITE]
    found, values = [twins.Twins(0, 0, (1, 2), np.array([first, first + 5]))], first[:, None, None].copy()
    assert not twins.blend(
        found, twins.failures(found, values, ["temperature"], np.ones(1, bool)), values
    ).any()
    assert_allclose(values[:, 0, 0], first)


def test_a_dead_laser_does_not_hide_a_fire():
    pair = lasers() + plume(HOUR >= 734, 200)
    pair[0, 400:] = 0
    assert_allclose(resolved(pair, neighbours=True)[-10:], pair[1, -10:])


@given(
    st.lists(
        st.tuples(*[st.sampled_from([np.nan, 0, 1, 12, 13, 90, 5000, -20])] * 2), min_size=1, max_size=40
    )
)
def test_twins_give_one_of_their_values_or_their_mean_or_nothing(hours):
    pair = np.array(hours, dtype=float).T
    values = np.where(np.isnan(pair[0]), pair[1], pair[0])[:, None, None].copy()
    found = [twins.Twins(0, 0, (1, 2), pair)]
    neither = twins.blend(found, twins.failures(found, values, ["pm25"], np.ones(1, bool)), values)[:, 0, 0]
    value, apart = values[:, 0, 0], twins.disagree("pm25", pair)
    assert (
        neither
        | np.isnan(pair).all(axis=0)
        | (value == pair).any(axis=0)
        | (~apart & (value == pair.mean(axis=0)))
    ).all()
