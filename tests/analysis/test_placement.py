import re

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from airquilt.analysis import aqinf
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.inference import infer
from airquilt.analysis.landuse import FEATURES
from airquilt.analysis.model import Cube, NotEnoughData, Sites
from airquilt.analysis.placement import METHODS, place, relocations
from airquilt.analysis.placement.domain import joined, targets_of
from airquilt.analysis.placement.error_model import error_left
from airquilt.analysis.placement.posterior import TilePosterior
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City


def sites_at(km, prefix="s", *, lon=20.0, **others):
    east, north = np.reshape(km, (-1, 2)).T / 111.2
    return Sites([f"{prefix}{n}" for n in range(len(east))], north, (lon + east + 180) % 360 - 180, **others)


def network(km, *, seed=0, hours=24, **others):
    """Smooth air at these positions, as pm25 and no2."""
    rng, km = np.random.default_rng(seed), np.reshape(km, (-1, 2))
    phases = rng.uniform(0, 7, (hours, 2, 20, 1))
    field = np.cos(phases + rng.normal(0, 0.3, (20, 2)) @ km.T).sum(axis=2) / 12
    values = 30 * np.exp(field + 0.02 * rng.normal(size=field.shape))
    return Cube(np.arange(hours).astype("datetime64[h]"), ["pm25", "no2"], sites_at(km, **others), values)


def ids(advice):
    return [each.site for each in advice]


def chosen(picks):
    return Sites(ids(picks), [pick.lat for pick in picks], [pick.lon for pick in picks])


GRID_KM = np.mgrid[-5:5:9j, -5:5:9j].reshape(2, -1).T
GRID = sites_at(GRID_KM, "c")
WEST_KM = np.random.default_rng(0).uniform((-5, -5), (-1, 5), (10, 2))
WEST = network(WEST_KM)


def test_picks_fill_the_empty_side():
    assert all(pick.lon > 20 for pick in place(WEST, "pm25", GRID, 2))


def test_gem_aqinf_follows_the_published_ranking():
    order = aqinf.rank(WEST, "pm25", GRID).order
    assert ids(place(WEST, "pm25", GRID, 3, method="gem-aqinf")) == GRID.select(order[:3]).ids


@pytest.mark.parametrize("method", METHODS)
def test_picks_keep_every_constraint(method):
    free = place(WEST, "pm25", GRID, 3)
    terms = {"required": ["c4"], "forbidden": ids(free), "spacing_m": 2600}
    picks = place(WEST, ["pm25", "no2"], GRID, 4, method=method, **terms)
    assert ids(picks)[0] == "c4"
    assert picks[0].reason.startswith("Required")
    assert not set(ids(picks)) & set(ids(free))
    assert (distances_km(chosen(picks), chosen(picks))[np.triu_indices(4, 1)] >= 2.6).all()
    assert distances_km(chosen(picks[1:]), WEST.sites).min() >= 2.6
    assert all(pick.gain > 0 and "from the nearest sensor" in pick.reason for pick in picks)
    assert sum(pick.gain for pick in picks) < 1


@pytest.mark.parametrize("method", METHODS)
def test_weights_draw_the_pick(method):
    for side in (1, -1):
        weights = np.where(side * GRID_KM[:, 1] > 2, 100, np.where(GRID_KM[:, 1] == 0, np.nan, 1))
        (pick,) = place(WEST, "pm25", GRID, 1, targets=GRID, weights=weights, method=method)
        assert side * pick.lat * 111.2 > 2


def test_spacing_can_leave_fewer_picks():
    assert len(place(WEST, "pm25", GRID, 20, spacing_m=5500)) in (1, 2)
    assert place(WEST, "pm25", GRID, 2, spacing_m=50_000) == []


@pytest.mark.parametrize("k", [4, 55])
def test_advice_stands_until_the_evidence_changes(k):
    first = ids(place(WEST, "pm25", GRID, k))
    assert ids(place(WEST, "pm25", GRID, k, previous=first)) == first
    assert set(ids(place(network(WEST_KM, seed=1), "pm25", GRID, k, previous=[*first, "gone"]))) == set(first)
    built = network([*WEST_KM, GRID_KM[GRID.ids.index(first[0])]])
    assert first[0] not in ids(place(built, "pm25", GRID, k, previous=first))


@pytest.mark.parametrize("lon", [20, 180])
def test_a_network_is_planned_from_the_area_alone(lon):
    grid, nothing = sites_at(GRID_KM, "c", lon=lon), Cube([], [], sites_at([]), np.empty((0, 0, 0)))
    picks = place(nothing, "pm25", grid, 4, targets=grid)
    assert len({tuple(np.sign(GRID_KM[grid.ids.index(site)])) for site in ids(picks)}) == 4
    assert distances_km(chosen(picks), chosen(picks))[np.triu_indices(4, 1)].min() > 4
    with pytest.raises(NotEnoughData):
        place(nothing, "pm25", grid, 4, method="gem-aqinf")


def test_a_kind_of_place_that_no_station_covers_is_sought_out():
    kerb = np.arange(len(GRID)) % 4 == 0
    grid, cube = (
        sites_at(GRID_KM, "c", features={"kerb": kerb}),
        network(GRID_KM[1::4], features={"kerb": [0] * 20}),
    )
    (pick,) = place(cube, "no2", grid, 1, targets=grid)
    assert kerb[grid.ids.index(pick.site)]
    assert "with a higher value for 'kerb' than at any sensor" in pick.reason


def reason_for(feature, at_stations, at_candidates):
    cube = network(WEST_KM, features={feature: [at_stations] * 10})
    candidates = sites_at(GRID_KM[-3:], "c", features={feature: [at_candidates] * 3})
    return place(cube, "no2", candidates, 1)[0].reason


def test_reasons_are_in_plain_words():
    assert "with less side street nearby than at any sensor" in reason_for("road_local", 3, 0)
    assert "with fewer shops nearby than" in reason_for("poi_shop", 3, 0)
    assert "with a higher value for 'tree cover' than" in reason_for("tree_cover", 0, 3)
    assert all(re.search(r"with more [a-z ]+ nearby", reason_for(name, 0, 3)) for name in FEATURES)


def test_a_pick_leaves_least_error_around_itself():
    left = error_left(WEST, "pm25", GRID.select([76]), GRID)
    assert left.argmin() == 76
    assert 0 < left[76] < 0.6 < 0.95 < left[4] <= 1


def test_a_new_site_holds_its_place_but_one_without_the_quantity_does_not():
    (first,) = place(WEST, "pm25", GRID, 1)
    spot = GRID_KM[GRID.ids.index(first.site)]
    cube, indoors = network([*WEST_KM, spot]), network([*WEST_KM, spot], indoor=np.arange(11) == 10)
    assert ids(place(indoors, "pm25", GRID, 1)) == [first.site]
    cube.values[:, 0, -1] = np.nan
    assert distances_km(chosen(place(cube, "pm25", GRID, 1)), chosen([first])) < 1.5
    cube.values[..., -1] = np.nan
    assert distances_km(chosen(place(cube, "pm25", GRID, 1)), chosen([first])) > 2


@settings(max_examples=40)
@given(
    stations=st.integers(0, 5),
    candidates=st.integers(1, 5),
    spread_km=st.sampled_from([0, 0.001, 3, 800]),
    hours=st.sampled_from([0, 1, 20]),
    fill=st.sampled_from([None, 0, 7.1, np.nan]),
    seed=st.integers(0, 1000),
)
def test_any_small_problem_gets_its_picks(stations, candidates, spread_km, hours, fill, seed):
    rng = np.random.default_rng(seed)
    cube = network(rng.normal(size=(stations, 2)) * spread_km, hours=hours)
    cube.values[:] = np.where(
        rng.random(cube.values.shape) < 0.3, np.nan, cube.values if fill is None else fill
    )
    features = {"roads": rng.choice([0, 2, np.nan], candidates)}
    offered = sites_at(rng.normal(size=(candidates, 2)) * spread_km, "c", features=features)
    picks = place(cube, ["pm25", "o3"], offered, candidates)
    assert sorted(ids(picks)) == offered.ids
    assert min(pick.gain for pick in picks) >= 0
    assert sum(pick.gain for pick in picks) < 1
    assert all(0 < move.gain < 1 for move in relocations(cube, "pm25", offered, 3))


def test_updates_match_working_it_out_afresh():
    spots, targets = joined([WEST.sites, GRID]), targets_of(GRID, GRID, np.arange(len(GRID)))
    unread, everywhere = np.empty((0, 10)), np.arange(len(spots))
    updated = TilePosterior("pm25", spots, np.arange(10), unread, everywhere, targets)
    error, gain = updated.squared_errors().sum(), updated.gains()[70]
    updated.add(70)
    assert error - updated.squared_errors().sum() == pytest.approx(gain)
    assert updated.losses()[-1] == pytest.approx(gain)
    updated.remove(0)
    afresh = TilePosterior("pm25", spots, np.array([*range(1, 10), 70]), unread, everywhere, targets)
    np.testing.assert_allclose(updated.gains(), afresh.gains(), rtol=1e-6)


def test_a_large_network_gets_one_pick_in_each_hole():
    km, holes = np.random.default_rng(0).uniform(-15, 15, (450, 2)), np.array([[0, 0], [-9, 8], [9, -8]])
    cube = network(km[np.linalg.norm(km[:, None] - holes, axis=2).min(axis=1) > 4], hours=12)
    grid = sites_at(np.mgrid[-13:13:27j, -13:13:27j].reshape(2, -1).T, "c")
    picks = place(cube, "pm25", grid, 3, targets=grid)
    assert distances_km(chosen(picks), sites_at(holes)).min(axis=0).max() < 2.5


@pytest.mark.parametrize(
    ("k", "terms", "message"),
    [
        (81, {"forbidden": ["c1"]}, "only 80 candidates"),
        (-1, {}, "ask for 0 to"),
        (1, {"required": ["c1", "c2"]}, "2 sites are required"),
        (1, {"required": ["c1"], "forbidden": ["c1"]}, "both required and forbidden"),
        (1, {"forbidden": ["typo"]}, "'typo'"),
        (1, {"weights": [1, 2]}, "each of the 81 targets"),
        (1, {"weights": [0] * 81}, "weight above 0"),
        (1, {"weights": [-1] * 81}, "negative"),
        (1, {"spacing_m": np.nan}, "spacing"),
        (1, {"method": "magic"}, "choose from gem-kriging"),
    ],
)
def test_errors_name_the_remedy(k, terms, message):
    with pytest.raises(InputError, match=message):
        place(WEST, "pm25", GRID, k, **terms)


@pytest.mark.parametrize("method", METHODS)
def test_one_of_two_twins_moves_and_never_the_reference(method):
    km = [[-4, -4], [-4, 4], [-3, 0], [-3, 0.02], [0, -4], [0, 4]]
    for reference, twin in (2, "s3"), (3, "s2"):
        cube = network(km, hours=6, reference=np.arange(6) == reference)
        picks = place(cube, "pm25", GRID, 1, method=method)
        terms = {"method": method, "picks": ids(picks), "spacing_m": 2000}
        moves = relocations(cube, "pm25", GRID, 3, **terms)
        assert ids(moves)[0] == twin
        assert f"s{reference}" not in ids(moves)
        assert "20 m from the nearest sensor" in moves[0].reason
        assert distances_km(chosen(moves), chosen(picks)).min() >= 2
        assert relocations(cube, "pm25", GRID, 3, previous=dict(move[:2] for move in moves), **terms) == moves


def test_a_move_keeps_its_twin_and_an_even_network_stays_put():
    even = np.mgrid[-3.75:3.75:3j, -3.75:3.75:3j].reshape(2, -1).T
    assert relocations(network(even), "pm25", GRID, 3, targets=GRID) == []
    cube = network([*even[:6], even[0]])
    for twin in ("s0", "s6"):
        assert ids(relocations(cube, "pm25", GRID, 3, targets=GRID, previous={twin: "c76"})) == [twin]


@pytest.fixture(scope="module")
def cities():
    return [City(seed) for seed in range(8)]


@pytest.mark.parametrize("quantity", ["pm25", "no2"])
def test_the_stated_gain_is_within_a_third_of_what_follows(cities, quantity):
    stated, real, end = [], [], np.datetime64("2026-06-01")
    for city in cities:
        west, south, east, north = city.area.bounds
        lat, lon = np.mgrid[south:north:20j, west:east:20j].reshape(2, -1)
        inside = shapely.contains_xy(city.area, lon, lat)
        cube, cells = city.history(city.sites(24), end, 96), city.places(lat[inside], lon[inside])
        picks = place(cube, quantity, cells, 10, targets=cells)
        new = city.history(cells.select(np.isin(cells.ids, ids(picks))), end, 96)
        grown = Cube(
            cube.times, cube.quantities, joined([cube.sites, new.sites]), np.dstack([cube.values, new.values])
        )
        truth = city.truth(cube.times + np.timedelta64(30, "m"), cells)[:, cube.quantities.index(quantity)]
        before, after = (np.linalg.norm(infer(each, quantity, cells).mean - truth) for each in (cube, grown))
        stated.append(sum(pick.gain for pick in picks))
        real.append(1 - after / before)
    assert np.mean(stated) == pytest.approx(np.mean(real), rel=1 / 3)
