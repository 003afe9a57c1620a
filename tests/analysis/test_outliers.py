from datetime import timedelta, timezone
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from airquilt import read_cube
from airquilt.analysis.detection import detect
from airquilt.analysis.gaps import quantiles
from airquilt.analysis.model import HOUR, Cube, NotEnoughData, Sites
from airquilt.analysis.outliers import METHODS, NO_CLUSTER, daily_patterns, unusual_events, unusual_hours
from airquilt.analysis.outliers.factors import hosvd, mpca
from airquilt.analysis.outliers.growth import since_growth
from airquilt_agent.protocol.errors import InputError

QUANTITIES = ["temperature", "humidity", "light", "noise", "pm25", "pm10", "no2", "co", "o3"]
each_method = pytest.mark.parametrize("method", METHODS)


def cube_of(values, quantities=QUANTITIES):
    hours, _, count = values.shape
    sites = Sites([f"s{site}" for site in range(count)], np.full(count, np.nan), np.full(count, np.nan))
    return Cube(np.datetime64("2026-06-01T00", "s") + np.arange(hours) * HOUR, quantities, sites, values)


def city(seed=0, hours=336, sites=30):
    """Fault-free readings: daily cycles, slow weather, local air, dark nights and log-normal pollution."""
    rng = np.random.default_rng(seed)

    def drift(memory, width=1):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(hours + 99, width)), axis=0)[
            99:
        ]

    def local(size):
        return size * (
            rng.normal(size=sites) + drift(0.7, sites) + drift(0.9, 2) @ rng.normal(size=(2, sites)) / 2
        )

    hour = np.arange(hours)[:, None] % 24
    sun = np.maximum(np.sin((hour - 6) * np.pi / 12), 0).round(9)
    traffic = (np.exp(-((hour - 8) ** 2) / 6) + np.exp(-((hour - 18) ** 2) / 8)) * rng.uniform(0.4, 1, sites)
    warmth = 4 * np.sin((hour - 9) * np.pi / 12) + 2.5 * drift(0.98)
    haze = 0.6 * drift(0.96)
    pm25 = 20 * np.exp(haze + 0.3 * traffic + local(0.12))
    columns = [
        18 + warmth + local(0.4),
        60 - 3 * warmth + 5 * drift(0.95) + local(2),
        60_000 * sun * np.exp(0.4 * drift(0.8) + local(0.2)),
        50 + 12 * traffic + 6 * sun + local(1.2),
        pm25,
        1.7 * pm25 * np.exp(local(0.1)),
        25 * np.exp(0.6 * haze + 0.9 * traffic + local(0.15)),
        300 * np.exp(0.7 * haze + 0.6 * traffic + local(0.1)),
        45 * np.exp(0.8 * sun - 0.4 * traffic + 0.2 * drift(0.9) + local(0.1)),
    ]
    return np.stack(columns, axis=1)


def with_gaps(values, seed=0):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(values.shape) < 0.1, np.nan, values)
    values[:260, :, 0] = np.nan  # Joined late.
    values[100:, :, 1] = np.nan  # Left.
    values[:, 4, 2] = np.nan  # Dead.
    values[:, 0, 3] = 21.5  # Constant.
    values[40:50] = np.nan
    values[60:80, :, :-2] = np.nan
    values[120:150, 2:] = np.nan
    return values


def test_hosvd_recovers_a_planted_low_rank_tensor():
    rng = np.random.default_rng(0)
    time, quantity, site = (np.linalg.qr(rng.normal(size=shape))[0] for shape in [(400, 4), (6, 2), (320, 3)])
    core = np.linalg.qr(rng.normal(size=(6, 4)))[0].T.reshape(4, 2, 3)
    planted = np.einsum("abc,ta,qb,sc->tqs", core, time, quantity, site, optimize=True)
    noisy = np.float32(planted + 0.1 * planted.std() * rng.normal(size=planted.shape))
    errors = {}
    for decompose, ranks in (hosvd, {"time": 4, "quantity": 2, "site": 3}), (mpca, {"time": 4}):
        basis, found = decompose(noisy)
        assert found == ranks
        assert_allclose(basis.T @ basis, np.eye(4), atol=1e-4)
        flat = planted.reshape(400, -1)
        errors[decompose] = np.linalg.norm(flat - flat @ basis @ basis.T) / np.linalg.norm(flat)
    assert errors[hosvd] < 0.005 < errors[mpca] < 0.02


@given(st.lists(st.floats(-99, 99, width=32), min_size=1), st.integers(0, 5), st.floats(0, 1))
def test_quantiles_agree_with_numpy(values, gaps, level):
    assert_allclose(
        quantiles(np.float32([np.nan] * gaps + values), level)[0], np.quantile(values, level), atol=1e-4
    )


@each_method
@pytest.mark.parametrize("spoil", [np.asarray, with_gaps])
def test_clean_weeks_raise_few_alarms(method, spoil):
    found = [unusual_hours(cube_of(spoil(city(seed))), method=method).unusual for seed in range(6)]
    assert np.mean(found) <= 0.01


@each_method
@pytest.mark.parametrize("spoil", [np.asarray, with_gaps])
@pytest.mark.parametrize(
    ("quantity", "gain", "offset"), [("temperature", 1, 8), ("pm25", 6, 0), ("no2", 0, 65535)]
)
def test_a_six_hour_fault_is_found_and_attributed(method, spoil, quantity, gain, offset):
    values = spoil(city())
    row = QUANTITIES.index(quantity)
    values[200:206, row, 7] = city()[200:206, row, 7] * gain + offset
    cube = cube_of(values)
    monitoring = unusual_hours(cube, method=method)
    event = max(unusual_events(monitoring), key=lambda event: event.severity)
    assert (event.start, event.end) == (cube.times[200], cube.times[206])
    assert (list(event.sites), next(iter(event.quantities))) == (["s7"], quantity)
    found = detect(cube, method=method)
    could_be_air = quantity == "pm25" and gain > 1
    assert (found.unconfirmed if could_be_air else found.flagged)[200:206, row, 7].all()
    assert (found.flagged | found.unconfirmed).sum() <= 6 + 20


@each_method
def test_a_long_fault_is_not_absorbed(method):
    values = city()
    values[200:248, 0, 7] += 12
    assert unusual_hours(cube_of(values), method=method).unusual[200:248].mean() > 0.9


@each_method
def test_fireworks_get_no_cluster_and_blame_no_sensor(method):
    values = city()
    values[210:230, 4:6] *= 30
    monitoring = unusual_hours(cube_of(values), method=method)
    assert monitoring.unusual[210:230].all()
    event = max(unusual_events(monitoring), key=lambda event: event.hours)
    assert set(event.quantities) == {"pm25", "pm10"}
    assert detect(cube_of(values), method=method).flagged[210:230].mean() < 0.01


@each_method
@pytest.mark.parametrize(("quantity", "scatter"), [("temperature", 6), ("noise", 15)])
def test_sites_that_disagree_at_every_dawn_and_dusk_are_usual(method, quantity, scatter):
    values, row = city(), QUANTITIES.index(quantity)
    twilight = np.isin(np.arange(336) % 24, (6, 18))
    values[twilight, row] += np.random.default_rng(0).normal(0, scatter, (28, 30))
    values[204, row] += np.random.default_rng(1).normal(0, scatter, 30)  # The same, but once, at noon.
    values[246, row, 7] += 30 * scatter  # One sensor, at one dawn.
    unusual = unusual_hours(cube_of(values), method=method).unusual
    assert unusual[[204, 246]].all()
    assert unusual[twilight].sum() <= 3


def test_a_site_that_joins_in_a_smog_is_not_unusual():
    values = city(hours=720)
    values[500:, 4:8] *= 4
    values[:470, :, :5] = np.nan
    monitoring = unusual_hours(cube_of(values))
    by_site = monitoring.q.by_site[470:500].mean(axis=0)
    assert by_site[:5].mean() < 1.5 * by_site[5:].mean()
    assert monitoring.unusual[470:].mean() <= 0.02


def test_a_fault_shows_in_hours_when_few_sites_report():
    values = city()
    values[200:206, :, 8:] = np.nan
    values[200:206, 0, 7] += 6
    assert unusual_hours(cube_of(values)).unusual[200:206].all()


def test_a_network_that_has_just_grown_is_not_unusual_for_that():
    values = city(hours=720, sites=24)
    values[:-120, :, 4:] = values[:, :4, :4] = np.nan
    grown = since_growth(cube_of(values))
    assert len(grown.times) == 120
    assert unusual_hours(grown).unusual.sum() <= 2
    values = city()
    values[100:200] = np.nan
    assert len(since_growth(cube_of(values)).times) == len(values)


def test_a_real_network_has_a_handful_of_events(shared):
    folder = shared / "data/networks/beijing2018"
    monitoring = unusual_hours(read_cube(folder / "readings.csv.gz", folder / "stations.csv"))
    assert 2 <= len(unusual_events(monitoring)) <= 15
    assert monitoring.unusual.mean() < 0.03


def test_contributions_add_up_and_empty_hours_say_nothing():
    cube = cube_of(with_gaps(city()))
    monitoring = unusual_hours(cube)
    empty = np.isnan(cube.values).all(axis=(1, 2))
    assert_array_equal(monitoring.cluster == NO_CLUSTER, empty)
    assert not monitoring.unusual[empty].any()
    for chart in monitoring.t2, monitoring.q:
        assert_array_equal(np.isnan(chart.value), empty)
        for parts in chart.by_site, chart.by_quantity:
            assert_allclose(parts.sum(axis=1), np.nan_to_num(chart.value))
        assert not chart.by_site[:260, 0].any()
    assert 0.7 < monitoring.explained < 1
    assert_array_equal(unusual_hours(cube).t2.value, monitoring.t2.value)


def test_patterns_tell_day_from_night_in_local_time():
    monitoring = unusual_hours(cube_of(city()[:, :4], QUANTITIES[:4]))
    patterns = daily_patterns(monitoring)
    night = max(patterns, key=lambda pattern: pattern.by_hour[2])
    assert night.by_hour[2] > 0.8
    assert night.by_hour[13] == 0
    assert "low noise" in night.description
    assert (
        monitoring.profiles[
            np.argmax([pattern.by_hour[2] for pattern in patterns]), QUANTITIES.index("light")
        ]
        < 0
    )
    assert_allclose(sum(pattern.by_weekday for pattern in patterns), 1)
    eastern = daily_patterns(monitoring, timezone(timedelta(hours=8)))
    assert_array_equal(eastern[0].by_hour, np.roll(patterns[0].by_hour, 8))
    assert_array_equal(daily_patterns(monitoring, "Asia/Shanghai")[0].by_hour, eastern[0].by_hour)
    with pytest.raises(ValueError, match="not a time zone"):
        daily_patterns(monitoring, "Shanghai")


def test_wind_that_crosses_north_is_not_unusual():
    rng = np.random.default_rng(0)
    values = city(sites=8)[:, :2]
    values[:, 1] = (310 + 25 * np.sin(np.arange(336) / 9)[:, None] + rng.normal(0, 12, (336, 8))) % 360
    crossed = values[:, 1] < 90
    assert crossed.any()
    assert not detect(cube_of(values, ["temperature", "wind_direction"])).flagged[:, 1][crossed].any()


@pytest.mark.parametrize(("quantities", "sites"), [(1, 1), (9, 1), (1, 12), (2, 2)])
def test_the_smallest_networks_find_a_gross_fault(quantities, sites):
    values = city(sites=sites)[:, :quantities]
    values[200:206, 0, 0] = 85
    unusual = unusual_hours(cube_of(values, QUANTITIES[:quantities])).unusual
    assert unusual[200:206].all()
    assert unusual.sum() <= 12


@settings(max_examples=30)
@given(
    st.sampled_from(list(METHODS)),
    st.tuples(st.integers(48, 90), st.integers(1, 4), st.integers(1, 5)),
    st.lists(st.sampled_from([0, 0, 1, -5, 1e-30, 1e300, 400, np.nan]), min_size=1, max_size=6),
    st.booleans(),
)
def test_any_cube_is_scored_or_waited_for(method, shape, levels, live):
    values = np.random.default_rng(0).choice(np.array(levels, dtype=float), shape)
    cube = cube_of(values, ["light", "no2_raw", "pm25", "wind_direction"][: shape[1]])
    try:
        found = detect(cube, live=live, method=method)
        monitoring = unusual_hours(cube, method=method)
    except NotEnoughData:
        return
    assert_array_equal(np.isfinite(found.score), np.isfinite(values))
    assert_array_equal(
        np.isfinite(monitoring.t2.ratio + monitoring.q.ratio), monitoring.cluster != NO_CLUSTER
    )
    assert sum(pattern.share for pattern in daily_patterns(monitoring)) == pytest.approx(1)
    assert sum(event.hours for event in unusual_events(monitoring)) == monitoring.unusual.sum()


@pytest.mark.parametrize("first", [0, 150])
def test_live_scores_never_look_ahead(first):
    values = with_gaps(city(sites=10))
    values[200:206, 0, 7] = 60
    cube = cube_of(values)
    whole = detect(cube, since=cube.times[first], live=True)
    early = detect(cube.select(hours=slice(203)), since=cube.times[first], live=True)
    assert_array_equal(np.isfinite(whole.score), np.isfinite(values[first:]))
    assert_allclose(early.score, whole.score[: 203 - first], atol=1e-4)
    assert whole.flagged[200 - first : 206 - first, 0, 7].all()


@pytest.mark.parametrize("analyse", [unusual_hours, partial(detect, method="hosvd")])
def test_says_what_it_waits_for(analyse):
    values = city()
    values[47:] = np.nan
    for cube in cube_of(values), cube_of(values[:0]), cube_of(values[..., :0]), cube_of(np.ones_like(values)):
        with pytest.raises(NotEnoughData, match=r"^waiting for 48 hours"):
            analyse(cube)
    with pytest.raises(InputError, match="use hosvd or mpca"):
        analyse(cube_of(city()), method="pca")
