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
from airquilt.analysis.model import Cube, NotEnoughData, Sites, joined
from airquilt.analysis.placement import METHODS, confidence, moves, place
from airquilt.analysis.placement.design import error_left
from airquilt.analysis.placement.domain import Targets
from airquilt.analysis.placement.parameters import PARAMETERS, SOURCE_SILLS
from airquilt.analysis.placement.posterior import Assumptions, TilePosterior
from airquilt.analysis.placement.realised import realised_gain
from airquilt.analysis.placement.selection import Selection
from airquilt.analysis.placement.terms import PrevailingWind, Terms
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


def relocations(cube, quantity, candidates, count, *, spacing_m=0, **others):
    return moves.relocations(
        cube, quantity, candidates, count, candidates, Terms(spacing_m=spacing_m), **others
    )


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


def test_gem_aqinf_starts_from_the_published_ranking_but_spreads_its_picks():
    fine = sites_at(np.mgrid[-5:5:21j, -5:5:21j].reshape(2, -1).T, "c")
    first = fine.select(aqinf.rank(WEST, "pm25", fine).order[:5])
    assert ids(place(WEST, "pm25", fine, 1, method="gem-aqinf")) == first.ids[:1]
    picks = chosen(place(WEST, "pm25", fine, 5, method="gem-aqinf"))
    ranked_km, picked_km = (distances_km(each, each)[np.triu_indices(5, 1)].min() for each in (first, picks))
    assert ranked_km < 0.8 < 1.4 < picked_km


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
    assert "with less main road nearby than at any sensor" in reason_for("road_primary", 3, 0)
    assert "with a higher value for 'tree cover' than" in reason_for("tree_cover", 0, 3)
    named = [name for name in FEATURES if re.search(r"with more [a-z ]+ nearby", reason_for(name, 0, 3))]
    assert named == list(SOURCE_SILLS)


def test_a_pick_leaves_least_error_around_itself():
    left = error_left(WEST, "pm25", GRID.select([76]), GRID, Terms())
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
    spots, weights = joined([WEST.sites, GRID]), np.arange(len(GRID))
    unread, everywhere = np.empty((0, 10)), np.arange(len(spots))
    updated = TilePosterior("pm25", spots, np.arange(10), unread, everywhere, GRID, Assumptions())
    updated.weigh(weights)
    error, gain = updated.squared_errors() @ weights, updated.gains()[70]
    updated.add(70)
    assert error - updated.squared_errors() @ weights == pytest.approx(gain)
    assert updated.losses()[-1] == pytest.approx(gain)
    updated.remove(0)
    afresh = TilePosterior(
        "pm25", spots, np.array([*range(1, 10), 70]), unread, everywhere, GRID, Assumptions()
    )
    afresh.weigh(weights)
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
        (1, {"goal": "fame"}, "choose from map"),
        (1, {"goal": "exposure"}, "where people live"),
        (1, {"goal": "districts"}, "needs districts"),
        (1, {"goal": "districts", "districts": ["a"]}, "each of the 81 targets"),
        (1, {"goal": "limit"}, "no limit for the long-term mean of pm25"),
        (1, {"goal": "limit", "limits": {"pm25": 9}, "method": "gem-aqinf"}, "choose gem-kriging"),
        (1, {"budget": 5}, "'c0' has no cost"),
        (1, {"budget": 5, "costs": [-1] * 81}, "cost of 'c0' is negative"),
        (1, {"budget": 5, "costs": [6] * 81, "required": ["c1"]}, "over the budget"),
        (1, {"method": "magic"}, "choose from gem-kriging"),
    ],
)
def test_errors_name_the_remedy(k, terms, message):
    with pytest.raises(InputError, match=message):
        place(WEST, "pm25", GRID, k, **terms)


def test_one_of_two_twins_moves_unless_the_other_is_a_reference():
    km = [[-4, -4], [-4, 4], [-3, 0], [-3, 0.02], [0, -4], [0, 4]]
    picks = place(cube := network(km, hours=6), "pm25", GRID, 1)
    terms = {"picks": ids(picks), "spacing_m": 2000}
    found = relocations(cube, "pm25", GRID, 3, **terms)
    assert ids(found)[0] in ("s2", "s3")
    assert "20 m from the nearest sensor" in found[0].reason
    assert distances_km(chosen(found), chosen(picks)).min() >= 2
    assert relocations(cube, "pm25", GRID, 3, previous=dict(move[:2] for move in found), **terms) == found
    for reference in 2, 3:
        cube = network(km, hours=6, reference=np.arange(6) == reference)
        assert not {"s2", "s3"} & set(ids(relocations(cube, "pm25", GRID, 3, **terms)))


def test_a_move_keeps_its_twin_and_an_even_network_stays_put():
    even = np.mgrid[-3.75:3.75:3j, -3.75:3.75:3j].reshape(2, -1).T
    assert relocations(network(even), "pm25", GRID, 3) == []
    cube = network([*even[:6], even[0]])
    for twin in ("s0", "s6"):
        assert ids(relocations(cube, "pm25", GRID, 3, previous={twin: "c76"})) == [twin]


def test_columns_named_required_and_forbidden_are_obeyed():
    best = GRID.ids.index(place(WEST, "pm25", GRID, 1)[0].site)
    marks = {"forbidden": np.where(np.arange(81) == best, 1, np.nan), "required": np.arange(81) == 4}
    picks = place(WEST, "pm25", sites_at(GRID_KM, "c", features=marks), 3)
    assert picks == place(WEST, "pm25", GRID, 3, required=["c4"], forbidden=[f"c{best}"])


@pytest.mark.parametrize("method", METHODS)
def test_an_idle_column_changes_nothing(method):
    numbers = np.random.default_rng(0).permutation(91)
    idle = sites_at(GRID_KM, "c", features={"height": numbers[:81] % 7, "pole_no": numbers[:81]})
    numbered = network(WEST_KM, features={"pole_no": numbers[81:]} if method == "gem-kriging" else {})
    assert place(numbered, "no2", idle, 5, method=method) == place(WEST, "no2", GRID, 5, method=method)


def test_gains_stay_below_the_whole_error_where_tiles_meet_in_a_hole():
    km = np.random.default_rng(1).uniform(-15, 15, (420, 2))
    cube = network(km[np.hypot(*km.T) > 6], hours=6)
    inside = sites_at(np.mgrid[-5:5:11j, -5:5:11j].reshape(2, -1).T, "c")
    for spot in [0, 0], [-1, 0.3], [2, 0]:
        picks = place(cube, "pm25", inside, 12, targets=sites_at(spot, "t"))
        assert 0.3 < sum(pick.gain for pick in picks) < 0.7
        assert distances_km(chosen(picks[:1]), sites_at(spot)) < 1.5


def test_a_distant_town_changes_neither_the_map_nor_the_picks():
    away = network(np.random.default_rng(5).uniform((246, -4), (254, 4), (8, 2)), seed=3)
    both = Cube(
        WEST.times,
        WEST.quantities,
        joined([WEST.sites, away.sites]),
        np.dstack([WEST.values, 3 * away.values]),
    )
    np.testing.assert_allclose(*(infer(cube, "pm25", GRID, smooth=True).mean for cube in (both, WEST)))
    alone, beside = (chosen(place(cube, "pm25", GRID, 3, targets=GRID)) for cube in (WEST, both))
    assert distances_km(alone, beside).min(axis=0).max() < 1.3


def test_exposure_goes_where_people_live_and_says_how_many():
    people = np.where(GRID_KM[:, 1] < -3, 1000, 1)
    (pick,) = place(WEST, "pm25", sites_at(GRID_KM, "c", features={"population": people}), 1, goal="exposure")
    assert pick.lat * 111.2 < -3
    served = int(re.search(r"nearest sensor for about ([\d,]+) people", pick.reason)[1].replace(",", ""))
    assert 6000 <= served <= 12_000
    assert f"exposure by {pick.gain:.1%}" in pick.reason


def test_fair_cover_serves_a_small_district_that_the_map_passes_over():
    names = np.where((GRID_KM[:, 0] == 5) & (GRID_KM[:, 1] == 5), "Corner", "Rest")
    assert "c80" not in ids(place(WEST, "pm25", GRID, 1, targets=GRID))
    (pick,) = place(WEST, "pm25", GRID, 1, targets=GRID, goal="districts", districts=names)
    assert pick.site == "c80"
    assert re.match(
        r"Cuts the error in Corner by \d+\.\d%, which was the worst served of 2 districts", pick.reason
    )


def test_the_search_for_places_over_a_limit_follows_the_means_and_seeks_new_places():
    km = GRID_KM[::4]
    cube = network(km)
    cube.values[:] = cube.values**0.1 * (20 + 2 * km[:, 1])
    fine = sites_at(np.mgrid[-5:5:41j, -5:5:41j].reshape(2, -1).T, "c")
    found = Selection(cube, "pm25", fine, 4, Terms(goal="limit", limits={"pm25": 36}))
    picks = chosen(found.picks)
    assert (picks.lat * 111.2 > 2.8).all()
    assert distances_km(picks, picks)[np.triu_indices(4, 1)].min() > 1
    assert distances_km(picks, cube.sites).min() > 1
    assert min(found.chances) > 0.8
    assert re.match(
        r"The chance is \d+% that PM2.5 averages over 36 µg/m³ here, where [34]\d", found.picks[0].reason
    )


def test_a_budget_is_kept_and_spent_where_it_buys_most():
    free = ids(place(WEST, "pm25", GRID, 3))
    costs = np.where(np.isin(GRID.ids, free), 300.0, 100.0)
    picks = place(WEST, "pm25", GRID, 10, costs=costs, budget=350)
    assert len(picks) == 3
    assert not set(ids(picks)) & set(free)
    assert ids(place(WEST, "pm25", GRID, 3, costs=costs, budget=900)) == free
    # Cheap sites beside the stations are the best value, but one dear site in the empty east gains more.
    offered = sites_at([*WEST_KM[:3] + 0.3, [3, 0]], "c", features={"cost": [0.1, 0.1, 0.1, 10]})
    assert ids(place(WEST, "pm25", offered, 4, targets=GRID, budget=10)) == ["c3"]
    assert len(place(WEST, "pm25", GRID, 5, costs=[0.1] * 81, budget=0.3)) == 3


def test_sensors_line_up_across_the_wind_unless_the_readings_say_otherwise():
    assert PrevailingWind.of(np.array([3.0, 3, 0]), np.array([80.0, 260, np.nan])) == pytest.approx((80, 1))
    nothing = Cube([], [], sites_at([]), np.empty((0, 0, 0)))
    west_to_east = [f"c{9 * column + 4}" for column in (0, 2, 4, 6, 8)]
    across, along = (
        sum(
            pick.gain
            for pick in place(nothing, "pm25", GRID, 5, required=west_to_east, wind=([4], [bearing]))
        )
        for bearing in (0, 90)
    )
    assert across > along + 0.01
    km = np.random.default_rng(0).uniform(-5, 5, (30, 2))
    streaked = Cube(WEST.times, WEST.quantities, sites_at(km), network(km * [0.3, 2]).values)
    for bearing, follows in (90, True), (0, False):
        design = Selection(streaked, "pm25", GRID, 1, Terms(wind=PrevailingWind(bearing, 1))).design
        assert design.models["pm25"].follows_wind == follows


def test_a_pick_is_sure_if_it_holds_and_has_neighbours_that_do_as_well():
    fine = sites_at(np.mgrid[-5:5:31j, -5:5:31j].reshape(2, -1).T, "c")
    beside_a_station = fine.ids[distances_km(fine, WEST.sites).min(axis=1).argmin()]
    found = Selection(WEST, "pm25", fine, 2, Terms(targets=GRID, required=[beside_a_station]))
    assert confidence.confidence(found)[0] == 0
    assert confidence.confidence(found)[1] >= 0.75
    others = confidence.alternatives(found)[1]
    assert len(others) == 3
    for other in others:
        swapped = place(WEST, "pm25", fine, 2, targets=GRID, required=[beside_a_station, other.site])
        assert sum(pick.gain for pick in swapped) >= 0.95 * sum(pick.gain for pick in found.picks)
        assert 300 < other.distance_m < 1000


def test_a_sensor_that_tells_nothing_new_has_realised_no_gain():
    cube = network([*WEST_KM, WEST_KM[0] + 0.01, [3, 0]], hours=48)
    twin, east = (realised_gain(cube, "pm25", station, Targets.alike(GRID)) for station in (10, 11))
    assert 0 <= twin < 0.02 < 0.1 < east < 1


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


def test_every_pick_holds_in_a_trial_of_the_very_record_that_chose_it(monkeypatch):
    monkeypatch.setattr(confidence, "_trials", lambda cube: [(cube, PARAMETERS.prior)])
    rng = np.random.default_rng(3)
    cube, targets = network(rng.uniform(-15, 15, (60, 2))), sites_at(rng.uniform(-15, 15, (1100, 2)), "t")
    found = Selection(cube, "pm25", sites_at(rng.uniform(-15, 15, (80, 2)), "c"), 30, Terms(targets=targets))
    assert confidence.confidence(found) == [1] * 30
