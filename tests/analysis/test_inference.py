import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airquilt.analysis.evaluation import evaluate
from airquilt.analysis.inference import METHODS, infer, within_reach
from airquilt.analysis.kriging import solving
from airquilt.analysis.model import Cube, Estimate, NotEnoughData, Sites
from airquilt.analysis.stations import mappable
from airquilt_agent.protocol.errors import InputError

OURS = ("kriging", "idw")


def sites_at(km, *, origin=(50.0, 20.0), features=None, **marks):
    east, north = np.reshape(km, (-1, 2)).T
    lat = origin[0] + north / 111.2
    lon = (origin[1] + east / 111.2 / np.cos(np.radians(origin[0])) + 180) % 360 - 180
    return Sites([f"s{number}" for number in range(len(lat))], lat, lon, features, **marks)


def cube_of(sites, series, quantity="pm25"):
    series = np.asarray(series, dtype=float)
    return Cube(np.arange(len(series)).astype("datetime64[h]"), [quantity], sites, series[:, None])


def town(count, hours=96, seed=0):
    """Positions in km, and smooth positive air with a little noise."""
    rng = np.random.default_rng(seed)
    km = rng.uniform(-5, 5, (count, 2))
    phases = rng.uniform(0, 7, 20) + np.outer(np.arange(hours), rng.normal(0, 0.3, 20))
    field = np.cos(phases[..., None] + rng.normal(0, 0.4, (20, 2)) @ km.T).sum(axis=1) / 12
    level = 0.4 * np.sin(np.arange(hours) / 5)[:, None]
    return km, 30 * np.exp(level + field + 0.03 * rng.normal(size=field.shape))


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("count", [30, 260])
def test_kriging_beats_idw_and_its_intervals_hold(count):
    km, air = town(count + 150)
    seen = np.where(np.random.default_rng(1).random((96, count)) < 0.15, np.nan, air[:, :count])
    cube, at, truth = cube_of(sites_at(km[:count]), seen), sites_at(km[count:]), air[:, count:]
    got = infer(cube, "pm25", at)
    assert rms(got.mean - truth) < 0.8 * rms(infer(cube, "pm25", at, method="idw").mean - truth)
    assert np.mean((got.low <= truth) & (truth <= got.high)) == pytest.approx(0.9, abs=0.05)


@settings(max_examples=80)
@given(
    count=st.integers(1, 6),
    hours=st.sampled_from([1, 2, 30, 60]),
    quantity=st.sampled_from(["pm25", "temperature", "humidity"]),
    spread_km=st.sampled_from([0, 0.001, 5, 900]),
    air=st.sampled_from(["zero", "constant", "level", "noisy", "wild"]),
    gaps=st.sampled_from([0, 0.3, 0.9]),
    method=st.sampled_from(OURS),
    seed=st.integers(0, 1000),
)
def test_any_small_network_gives_ordered_finite_values(
    count, hours, quantity, spread_km, air, gaps, method, seed
):
    rng = np.random.default_rng(seed)
    series = (
        np.ones((hours, count))
        * {
            "zero": 0,
            "constant": 7.1,
            "level": rng.uniform(0, 90, (hours, 1)),
            "noisy": rng.normal(3, 5, (hours, count)),
            "wild": 100 * rng.standard_cauchy((hours, count)),
        }[air]
    )
    series.ravel()[1:][rng.random(series.size - 1) < gaps] = np.nan
    features = {"roads": rng.choice([0, 3, np.nan], count), "height": rng.normal(size=count)}
    sites = sites_at(
        rng.normal(size=(count, 2)) * spread_km, features=features, reference=rng.random(count) < 0.3
    )
    at = Sites(
        list("abcd"),
        [sites.lat[0], 50.1, -33, np.nan],
        [sites.lon[0], 20, 151, 0],
        {"roads": [1, 1e9, np.nan, -4]},
    )
    mean, low, high = infer(cube_of(sites, series, quantity), quantity, at, method=method)
    read = np.isfinite(series).any(axis=1)
    assert np.isnan(mean[~read]).all()
    assert np.isfinite([mean[read], low[read], high[read]]).all()
    assert ((low <= mean) & (mean <= high))[read].all()
    assert quantity == "temperature" or (low[read] >= 0).all()
    assert quantity != "humidity" or (high[read] <= 100).all()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_ignores_indoor_unlocated_dead_and_stuck_sites(method):
    km, air = town(12, hours=50)
    at, clean = sites_at([[0, 0], [3, 1]]), cube_of(sites_at(km[:8]), air[:, :8])
    air[:, 8:] = 900 + air[:, 8:] * [1, 1, np.nan, 0]
    km[9] = np.nan
    dirty = cube_of(sites_at(km, indoor=np.arange(12) == 8), air)
    got = infer(dirty, "pm25", at, method=method, since=dirty.times[-3])
    assert got.mean.shape == (3, 2)
    np.testing.assert_allclose(got, infer(clean, "pm25", at, method=method, since=clean.times[-3]))


@pytest.mark.parametrize("method", OURS)
def test_since_and_other_places_change_nothing(method):
    km, air = town(10, hours=1600)
    cube, at = cube_of(sites_at(km), air), sites_at(km[:5] + 1)
    part = infer(cube, "pm25", at.select([3]), method=method, since=cube.times[790])
    np.testing.assert_allclose(part, np.array(infer(cube, "pm25", at, method=method))[:, 790:, 3:4])


@pytest.mark.parametrize(
    ("quantity", "gain", "offset"), [("co", 1e3, 0), ("co", 1e-4, 0), ("temperature", 0.01, -1013)]
)
def test_the_unit_does_not_matter(quantity, gain, offset):
    km, air = town(15)
    plain, scaled = (
        np.array(infer(cube_of(sites_at(km), series, quantity), quantity, sites_at(km + 1)))
        for series in (air, gain * air + offset)
    )
    np.testing.assert_allclose((scaled - offset) / gain, plain, rtol=1e-6)


@pytest.mark.parametrize("origin", [(0, 180), (78, 15), (-78, -180)])
def test_the_place_on_the_globe_does_not_matter(origin):
    km, air = town(15)
    there, here = (
        infer(cube_of(sites_at(km, origin=spot), air), "pm25", sites_at(km + 1, origin=spot)).mean
        for spot in (origin, (50, 20))
    )
    np.testing.assert_allclose(there, here, rtol=0.01)


@pytest.mark.parametrize("method", OURS)
def test_a_reference_station_outweighs_a_low_cost_one_beside_it(method):
    km, air = town(12)
    km[1], air[:, 1] = km[0], 0.6 * air[:, 0]
    for reference in (0, 1):
        cube = cube_of(sites_at(km, reference=np.arange(12) == reference), air)
        mean = infer(cube, "pm25", sites_at(km[0]), method=method).mean[:, 0]
        assert rms(mean - air[:, reference]) < 0.5 * rms(mean - air[:, 1 - reference])


def test_a_feature_is_learned_and_a_place_without_it_is_average():
    km, air = town(30)
    kerb = np.arange(30) % 3 == 0
    cube = cube_of(sites_at(km, features={"kerb": kerb}), air * (1 + kerb))
    at = sites_at(np.zeros((3, 2)), features={"kerb": [0, np.nan, 1], "unrelated": [1, 2, 3]})
    back, unknown, front = infer(cube, "pm25", at).mean.mean(axis=0)
    assert back < unknown < front
    assert front / back == pytest.approx(2, rel=0.15)


def test_intervals_widen_far_away_and_where_stations_fall_silent():
    km, air = town(40)
    air[50:60, km[:, 0] > 0] = np.nan
    _, low, high = infer(cube_of(sites_at(km), air), "pm25", sites_at([[-3, 0], [3, 0], [-15, 0]]))
    west, east, far = (high - low).T
    assert (far > 1.5 * west).all()
    assert np.mean(east[50:60] / west[50:60]) > 1.5 * np.mean(east[:50] / west[:50])


def test_one_station_claims_no_certainty():
    _, low, high = infer(cube_of(sites_at([0, 0]), [[40]]), "pm25", sites_at([2, 0]))
    assert low < 30 < 50 < high


def test_a_large_network_is_mapped_through_a_regional_outage():
    km, air = town(300, hours=6)
    air[3, km[:, 0] > -4.5] = np.nan
    assert np.isfinite(infer(cube_of(sites_at(km), air), "pm25", sites_at(km))).all()


def test_kriging_from_filled_gaps_equals_kriging_from_the_readings_alone():
    rng = np.random.default_rng(0)
    root, values = rng.normal(size=(7, 9)), rng.normal(size=(1, 7))
    covariance, read = root @ root.T, np.array([0, 2, 3, 6])
    values[0, [1, 4, 5]] = np.nan
    filled, _ = solving.fill_gaps(values, solving.solve(covariance).precision)
    system = np.block([[covariance[np.ix_(read, read)], np.ones((4, 1))], [np.ones(4), 0]])
    weights = np.linalg.solve(system, np.vstack([covariance[read], np.ones(7)]))[:4]
    np.testing.assert_allclose(filled, values[:, read] @ weights)


def test_errors_name_the_remedy():
    sites = sites_at([0, 0])
    with pytest.raises(InputError, match="choose from kriging"):
        infer(cube_of(sites, [[1]]), "pm25", sites, method="magic")
    with pytest.raises(InputError, match="cannot be mapped"):
        infer(cube_of(sites, [[1]], "wind_direction"), "wind_direction", sites)
    for waiting in (
        cube_of(sites, [[np.nan]]),
        cube_of(sites, [[1]], "no2"),
        cube_of(sites, np.empty((0, 1))),
    ):
        with pytest.raises(NotEnoughData, match="waiting for readings of pm25"):
            infer(waiting, "pm25", sites)
    assert [mappable(name) for name in ("pressure", "no2_raw", "battery")] == [True, False, False]


def test_reach_follows_the_stations_that_reported_lately():
    series = np.arange(144.0).reshape(48, 3)
    series[20:, 2] = np.nan
    cube, at = (
        cube_of(sites_at([[0, 0], [2, 0], [40, 0]]), series),
        sites_at([[7, 0], [9, 0], [40, 0], [np.nan, 0]]),
    )
    assert within_reach(cube, "pm25", at).tolist() == [True, False, False, False]
    assert within_reach(cube, "pm25", at, recent_hours=48, reach_km=1).tolist() == [False, False, True, False]


def test_evaluate_ranks_methods_on_stations_that_they_never_saw():
    km, air = town(25, hours=72)
    cube = cube_of(sites_at(km), air)

    def spy(seen, quantity, at, *, since):
        assert not set(seen.sites.ids) & set(at.ids)
        truth = air[
            cube.hour(since) : cube.hour(seen.times[-1]) + 1, [cube.sites.ids.index(site) for site in at.ids]
        ]
        return Estimate(truth + 0.5, truth + 0.25, truth + 1)

    spied, best, idw = evaluate(cube, "pm25", methods=OURS, hours=48, peers={"spy": spy})
    assert (spied.rmse, spied.mae, spied.coverage, spied.interval_score) == pytest.approx((0.5, 0.5, 0, 5.75))
    assert (best.method, idw.percent_below_idw) == ("kriging", 0)
    assert best.percent_below_idw == pytest.approx(100 * (1 - best.rmse / idw.rmse))
    with pytest.raises(NotEnoughData, match="waiting for 3"):
        evaluate(cube.select(sites=[0, 1]), "pm25")
