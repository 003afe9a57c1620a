"""Faults planted in the simulated city, and air that must not be taken for one."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from airquilt import Cube, Sites, detect
from airquilt.analysis.faults import KINDS, episodes, examine, groups
from airquilt.analysis.geometry import distances_km
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from records import without_plumes

HOURS, SITE = 480, 11
PM = ["pm25", "pm10"]
POLLUTANTS = ["co", "no2", *PM]
EVERYTHING = ["temperature", "humidity", "light", "noise", *POLLUTANTS]


@cache
def healthy():
    city = City(0)
    return without_plumes(city.history(city.sites(16), np.datetime64("2026-11-20T12"), HOURS))


def altered(quantities, hours, alter, sites=(SITE,), cube=None):
    """The cube with some of its values changed, and a mask of those. `alter` gets (time, quantity, site)."""
    cube = cube or healthy()
    values, mask = cube.values.copy(), np.zeros(cube.values.shape, bool)
    cells = np.ix_(np.arange(len(values))[hours], [cube.quantities.index(each) for each in quantities], sites)
    values[cells], mask[cells] = alter(values[cells]), True
    return Cube(cube.times, cube.quantities, cube.sites, values), mask


def with_sites(cube, *, located=True, **marks):
    unknown = np.full(len(cube.sites), np.nan)
    lat, lon = (cube.sites.lat, cube.sites.lon) if located else (unknown, unknown)
    return Cube(cube.times, cube.quantities, Sites(cube.sites.ids, lat, lon, **marks), cube.values)


def noise(x, size):
    return np.random.default_rng(0).normal(0, size, x.shape)


def ramp(x):
    return np.linspace(0, 1, len(x))[:, None, None]


def room(x):
    return np.array([21, 42, 150])[:, None] + noise(x, 1) * np.array([0.15, 0.7, 20])[:, None]


def assert_found(cube, mask, kind, share=0.85):
    found = examine(cube)
    marked, other = (
        (found.unconfirmed, found.flagged) if kind == "unconfirmed" else (found.flagged, found.unconfirmed)
    )
    assert marked[mask].mean() >= share
    assert not other.any()
    assert not np.delete(marked, SITE, axis=2).any()
    (episode,) = episodes(cube, found)
    assert (episode.site, episode.kind) == (cube.sites.ids[SITE], kind)
    assert episode.ongoing == mask[-1].any()
    return episode


FAULTS = {
    "a step in the last hours": (["no2"], slice(-30, None), lambda x: x + 60, "unconfirmed"),
    "a step that fills most of the cube": (["temperature"], slice(170, None), lambda x: x + 5, "offset"),
    "wrong from the first day": (["temperature"], slice(None), lambda x: x + 7, "offset"),
    "dirty from the first day": (PM, slice(None), lambda x: x + 60, "unconfirmed"),
    "a spike in the newest hour": (["pm25"], slice(-1, None), lambda x: x + 150, "unconfirmed"),
    "a humidity spike": (["humidity"], slice(-1, None), lambda x: x - 45, "spike"),
    "a stopped fan": (PM, slice(-30, None), lambda x: x[:1], "stuck"),
    "a dead particle sensor": (PM, slice(300, 360), lambda x: 0, "stuck"),
    "a covered light sensor": (["light"], slice(-70, None), lambda x: 0, "stuck"),
    "only jitter": (["temperature"], slice(300, 380), lambda x: x[:1] + noise(x, 0.05), "stuck"),
    "a dirty inlet": (PM, slice(300, 360), lambda x: 999.9, "saturated"),
    "a wet humidity sensor": (["humidity"], slice(200, None), lambda x: 99.9, "saturated"),
    "a slow slide": (["temperature"], slice(-120, None), lambda x: x + 2 + 10 * ramp(x), "drift"),
    "both particle sizes too high": (PM, slice(300, 360), lambda x: 4 * x, "unconfirmed"),
    "the wrong unit": (["co"], slice(-70, None), lambda x: x / 1000, "gain"),
    "a loose wire": (["humidity"], slice(300, 330), lambda x: (x + noise(x, 15)).clip(0, 100), "noise"),
    "an unsigned temperature": (["temperature"], slice(300, 305), lambda x: 6553.5 - x, "impossible"),
    "a hung node": (EVERYTHING, slice(-20, None), lambda x: x[:1], "frozen"),
    "taken indoors": (EVERYTHING[:3], slice(-70, None), room, "indoors"),
    "always indoors": (EVERYTHING[:3], slice(None), room, "indoors"),
    "a clock ahead": (EVERYTHING, slice(-120, None), lambda x: np.r_[x[:6] * np.nan, x[:-6]], "clock"),
    "a clock always behind": (EVERYTHING, slice(None), lambda x: np.roll(x, -8, axis=0), "clock"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_named_and_said_once(name):
    *change, kind = FAULTS[name]
    assert_found(*altered(*change), kind)


def plume(x):
    return x + 3 * x.mean(axis=0) * np.sin(np.pi * (0.1 + 0.8 * ramp(x)))


def test_healthy_sensors_are_left_alone():
    found = examine(healthy())
    assert not found.flagged.any()
    assert not episodes(healthy(), found)
    assert np.median(np.abs(found.expected - healthy().values)[:, 0]) < 0.3


EVERYWHERE = range(16)
AIR = {
    "fireworks": (PM, slice(300, 306), lambda x: x + 300 * np.exp(noise(x[:, :1], 0.6)), EVERYWHERE),
    "smog to the newest hour": (POLLUTANTS, slice(-72, None), lambda x: x * (2 + 6 * ramp(x)), EVERYWHERE),
    "clean air": (PM, slice(300, 380), lambda x: np.round(x / 40), EVERYWHERE),
    "a long darkness": (["light"], slice(None), lambda x: np.where(x < 3000, 0, x), EVERYWHERE),
    "fog": (["humidity"], slice(300, 340), lambda x: 100, EVERYWHERE),
    "a dirty street": (POLLUTANTS, slice(None), lambda x: 2.5 * x, [SITE]),
    "a fire next door": (POLLUTANTS, slice(300, 320), plume, [SITE]),
    "a barbecue": (PM, slice(300, 304), lambda x: x + 120, [SITE]),
}


@pytest.mark.parametrize("name", AIR)
def test_the_air_blames_no_sensor(name):
    cube, _ = altered(*AIR[name])
    assert not examine(cube).flagged.any()


def test_neighbours_confirm_a_plume_that_alone_would_be_unconfirmed():
    near = distances_km(healthy().sites, healthy().sites)[SITE].argsort()[:3]
    shared, _ = altered(["no2"], slice(300, 310), lambda x: x + 90, near)
    assert not examine(shared).kind.any()
    assert_found(*altered(["no2"], slice(300, 310), lambda x: x + 90), "unconfirmed")


def test_the_evidence_is_a_sentence():
    def name(hour):
        return f"{hour.item():%A %H:%M}"

    def said(fault):
        return assert_found(*altered(*FAULTS[fault][:3]), FAULTS[fault][3]).evidence(name)

    amount, rest = said("a step in the last hours").split("µg/m³, ")[1].split(" ", 1)
    assert float(amount) == pytest.approx(60, abs=8)
    assert rest == "µg/m³ above its neighbours, since Thursday 06:00"
    assert said("a dirty inlet") == "PM2.5 was pinned at 999.9 µg/m³ from Friday 00:00 to Sunday 11:00"
    assert said("a hung node") == "Every reading has stayed exactly the same since Thursday 17:00"


def test_an_episode_keeps_its_start_through_cycles_and_gaps_until_it_recovers():
    cube, _ = altered(["temperature"], slice(400, 440), lambda x: x - 8)
    cube, _ = altered(["temperature"], slice(415, 427), lambda x: np.nan, cube=cube)
    for end in (403, 410, 425, 440, 443, 450):
        so_far = cube.select(hours=slice(end - 380, end))
        (episode,) = episodes(so_far, examine(so_far, since=cube.times[350]))
        assert (episode.first, episode.ongoing) == (cube.times[400], end < 446)


def test_live_results_depend_on_no_later_hour():
    cube, mask = altered(["no2"], slice(400, 440), lambda x: x + 60)
    cube, _ = altered(EVERYTHING, slice(380, None), lambda x: np.roll(x, -5, axis=0), [2], cube)
    cube, _ = altered(PM, slice(390, None), lambda x: x[:1], [4], cube)
    whole = examine(cube, since=cube.times[370], live=True)
    for end in (392, 401, 425):
        early = examine(cube.select(hours=slice(end)), since=cube.times[370], live=True)
        assert_allclose(early.score, whole.score[: end - 370], atol=1e-4)
        assert_array_equal(early.kind, whole.kind[: end - 370])
    assert whole.unconfirmed[mask[370:]].mean() > 0.9
    assert {KINDS[whole.kind[-1, -1, column]] for column in (2, 4)} == {"clock", "stuck"}


def test_the_operator_overrides_us():
    cube, mask = altered(["no2", "temperature"], slice(-30, None), lambda x: x + 80)
    assert not examine(cube, trusted=mask).kind.any()
    with pytest.raises(InputError, match="give the whole cube's"):
        examine(cube, trusted=mask[1:])


def test_a_site_known_to_be_indoors_is_neither_blamed_nor_believed():
    cube, _ = altered(EVERYTHING[:3], slice(None), room)
    found = examine(with_sites(cube, indoor=np.arange(16) == SITE))
    without = examine(cube.select(sites=np.arange(16) != SITE))
    assert not found.flagged.any()
    assert_allclose(np.delete(found.expected, SITE, axis=2), without.expected, rtol=0.02, atol=0.3)


def test_sites_need_no_coordinates():
    cube, mask = altered(["no2"], slice(-30, None), lambda x: x + 60)
    found = examine(with_sites(cube, located=False))
    assert found.unconfirmed[mask].all()
    assert not found.flagged.any()


def test_a_lone_node_is_judged_on_what_there_is():
    cube, _ = altered(["humidity"], slice(300, 340), lambda x: x[:1])
    cube, _ = altered(["temperature"], slice(400, 401), lambda x: x + 30, cube=cube)
    cube, _ = altered(POLLUTANTS, slice(100, 220), plume, cube=cube)
    lone = cube.select(sites=[SITE])
    stuck, spike = episodes(lone, examine(lone))
    assert (stuck.quantities, stuck.kind, spike.kind) == (("humidity",), "stuck", "spike")
    assert "above its usual level" in spike.evidence()


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("quantity", ["pm25", "no2", "temperature"])
def test_a_lone_sensor_cannot_make_its_own_flat_line_look_usual(quantity, live):
    cube, mask = altered([quantity], slice(300, 316), lambda x: x[:1])
    flagged = detect(cube.select(sites=[SITE]), live=live).flagged
    assert flagged[mask[..., [SITE]]][10 if live else 1 :].all()


def test_raw_signals_and_vanes_are_checked_but_a_battery_is_not():
    cube, mask = altered(["no2"], slice(-30, None), lambda x: x + 60)
    north = (20 * np.sin(np.arange(HOURS) / 9)[:, None] + noise(cube.series("no2"), 10)) % 360
    north[300:400, 3] = (north[300:400, 3] + 150) % 360
    values = np.stack([0.01 * cube.series("no2") + np.arange(16), north, np.full_like(north, 100)], axis=1)
    cube = Cube(cube.times, ["no2_raw", "wind_direction", "battery"], cube.sites, values)
    vane, raw = (episode for episode in episodes(cube, examine(cube)) if episode.hours > 3)
    assert (vane.site, vane.first, vane.last) == (cube.sites.ids[3], cube.times[300], cube.times[399])
    assert "degrees away from its neighbours" in vane.evidence()
    assert (raw.quantities, raw.first) == (("no2_raw",), cube.times[mask.any(axis=(1, 2))][0])


def test_a_new_node_and_a_dead_one_trouble_nobody():
    cube, _ = altered(EVERYTHING, slice(-60), lambda x: np.nan)
    cube, _ = altered(EVERYTHING, slice(100, None), lambda x: np.nan, [2], cube)
    cube, _ = altered(EVERYTHING, slice(-5), lambda x: np.nan, [5], cube)
    assert not examine(cube).flagged.any()


def test_three_hours_show_only_what_is_impossible():
    cube, mask = altered(["humidity"], slice(1, 2), lambda x: 250)
    cube, _ = altered(["no2"], slice(1, 2), lambda x: 900, cube=cube)
    found = examine(cube.select(hours=slice(3), sites=[SITE]))
    assert_array_equal(found.flagged, mask[:3, :, [SITE]])
    assert np.isnan(found.expected).all()


def test_groups_travel_as_pickles_and_agree_with_one_whole(monkeypatch):
    cube, _ = altered(["no2"], slice(-30, None), lambda x: x + 60)
    sent = []

    def elsewhere(function, *columns):
        sent.extend(pickle.dumps((function, task)) for task in zip(*columns, strict=True))
        return [run(*task) for run, task in map(pickle.loads, sent)]

    whole = detect(cube)
    monkeypatch.setattr(groups, "GROUP_SITES", 8)
    assert_array_equal(examine(cube, map_tasks=elsewhere).unconfirmed, whole.unconfirmed)
    assert len(sent) == 2
    assert whole.unconfirmed.any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.tuples(st.sampled_from([0, 1, 47, 49, 100]), st.integers(0, 6), st.integers(0, 5)),
    st.lists(st.sampled_from([0, 0, 1, 20, -5, 1e-30, 1e300, 400, np.nan]), min_size=1, max_size=6),
    st.booleans(),
    st.sampled_from([0, 60]),
)
def test_any_cube_is_scored(shape, levels, live, first):
    hours, count, sites = shape
    values = np.random.default_rng(0).choice(np.array(levels, dtype=float), shape)
    quantities = ["no2_raw", "temperature", "pm25", "wind_direction", "light", "co2"][:count]
    cube = Cube(healthy().times[:hours], quantities, healthy().sites.select(slice(sites)), values)
    found = examine(cube, since=healthy().times[first], live=live)
    assert_array_equal(np.isfinite(found.score), np.isfinite(values[first:]))
    assert_array_equal(found.flagged ^ found.unconfirmed, found.score > 0.5)
    assert all("nan" not in episode.evidence() for episode in episodes(cube, found))


def moved_north(cube, sites, km):
    lat = cube.sites.lat.copy()
    lat[sites] += km / 111
    return Cube(cube.times, cube.quantities, Sites(cube.sites.ids, lat, cube.sites.lon), cube.values)


@pytest.mark.parametrize(("count", "km", "factor"), [(3, 250, 3), (5, 60, 3), (5, 250, 0.25)])
def test_a_distant_town_is_judged_by_its_own_sensors(count, km, factor):
    town = np.argsort(distances_km(healthy().sites, healthy().sites)[SITE])[:count]
    cube = moved_north(altered(PM, slice(None), lambda x: factor * x, town)[0], town, km)
    assert not examine(cube).kind.any()
    assert_found(*altered(["temperature"], slice(-60, None), lambda x: x + 7, cube=cube), "offset")


def test_only_a_site_outside_the_town_may_have_a_quarter_of_its_traffic_fumes():
    cube, mask = altered(["no2"], slice(None), lambda x: x / 4)
    assert examine(cube).flagged[mask].all()
    assert not examine(moved_north(cube, [SITE], 20)).kind.any()
    cube, mask = altered(["no2"], slice(None), lambda x: x / 12)
    assert examine(moved_north(cube, [SITE], 20)).flagged[mask].all()
