from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from shapely.geometry import mapping

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Cube, NotEnoughData, Sites, joined
from airquilt.analysis.placement import place
from airquilt.analysis.placement.parameters import MAX_PICKS
from airquilt.analysis.placement.reasons import percent
from airquilt.core.areas import Area
from airquilt.core.times import now_ms
from airquilt.intake.files import undo_import
from airquilt.services.placement.decisions import Decide, OneSite, decide, undo
from airquilt.services.placement.follow_up import decision_rows
from airquilt.services.placement.in_force import adopt, advice_in_force, renew
from airquilt.services.placement.installer import AskForInstaller, for_installer
from airquilt.services.placement.plan import Plan, as_places, load_plan
from airquilt.services.placement.planning_input import load_planning_input, recent_input
from airquilt.services.placement.trial import draft_of
from airquilt.store import network, results, weather
from airquilt.store.areas import save_areas
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import Advice, decode, encode
from airquilt_agent.protocol.signing import seal
from airquilt_sim.city import City
from records import START, store_cube

CITY = City(1)
STATIONS, POSTS = (
    Sites(s.ids, s.lat, s.lon) for s in map(CITY.sites(70).select, (slice(12), slice(12, None)))
)


def readings(sites, hours=24, end=START):
    cube = CITY.history(sites, 3600 * end, hours)
    return Cube(cube.times, ["pm25"], sites, cube.series("pm25")[:, None])


def advise(store, **terms):
    return draft_of(store, recent_input(store), Plan(**terms)).finished()


def save(store, **terms):
    adopt(store, Plan(**terms), advice := advise(store, **terms))
    return advice


def names(advice):
    return [site["site"] for site in advice["sites"]]


def spots(places):
    return Sites(
        [each["site"] for each in places], [each["lat"] for each in places], [each["lon"] for each in places]
    )


def posts(**columns):
    return as_places(Sites(POSTS.ids, POSTS.lat, POSTS.lon, columns), "posts")


@pytest.fixture
def town(store):
    store_cube(store, readings(STATIONS))
    return store


def test_advice_is_withdrawn_once_when_its_import_is_undone(town):
    assert renew(town, recent_input(town))["sites"]
    undo_import(town, 1)
    after = []
    for _ in range(2):
        with pytest.raises(NotEnoughData):
            renew(town, recent_input(town))
        after.append(results.latest_advice(town))
    assert after[0] == after[1]
    assert (after[0].body["sites"], after[0].body["moves"]) == ([], [])


def test_a_plan_and_python_give_the_same_advice_by_default(town):
    advised, picks = (
        advise(town, candidates=posts())["sites"],
        place(recent_input(town).cube, "pm25", POSTS, 5),
    )
    assert [site["site"] for site in advised] == [pick.site for pick in picks]
    assert [site["gain"] for site in advised] == pytest.approx([pick.gain for pick in picks], abs=2e-3)


def test_placement_takes_as_many_candidates_and_picks_as_a_plan_does():
    cube, limits = readings(STATIONS, 6), Plan.model_json_schema()["properties"]
    most = limits["candidates"]["maxItems"]
    assert limits["count"]["maximum"] == MAX_PICKS
    lat, lon = np.random.default_rng(0).normal([cube.sites.lat[0], cube.sites.lon[0]], 0.02, (most + 1, 2)).T
    too_many = Sites([f"c{number}" for number in range(most + 1)], lat, lon)
    assert len(place(cube, "pm25", too_many.select(slice(most)), 1, targets=cube.sites)) == 1
    with pytest.raises(InputError, match=f"thin them to {most:,}"):
        place(cube, "pm25", too_many, 1)


def test_columns_are_obeyed_or_left_out_and_the_advice_says_which(town):
    plain = advise(town, candidates=posts())
    idle = advise(town, candidates=posts(pole=np.arange(len(POSTS)) * 37 % 59))
    assert idle["sites"] == plain["sites"]
    assert "Not used, since no station has it: 'pole'." in idle["notes"]
    marks = {"forbidden": np.isin(POSTS.ids, names(plain)), "required": np.arange(len(POSTS)) == 0}
    marked = advise(town, candidates=posts(**marks))
    assert names(marked)[0] == POSTS.ids[0]
    assert [marked["details"][POSTS.ids[0]][key] for key in ("confidence", "alternatives")] == [None, []]
    assert not set(names(marked)) & set(names(plain))
    assert "Used to name the sites that must not be picked: 'forbidden'." in marked["notes"]


def test_a_plan_for_the_centre_moves_no_distant_station(town):
    centre = CITY.area.centroid.buffer(0.012)
    inner = POSTS.select(shapely.contains_xy(centre, POSTS.lon, POSTS.lat))
    assert advise(town, area=mapping(centre), count=2)["moves"] == []
    assert advise(town, candidates=as_places(inner, "posts"), count=2)["moves"] == []


def test_of_two_pairs_of_twins_those_at_the_worst_site_stay(store):
    cube = readings(STATIONS)
    ends = cube.values.mean(axis=(0, 1)).argsort()[[-1, 3]]
    twins = Sites(["worst twin", "twin"], STATIONS.lat[ends] + 1e-4, STATIONS.lon[ends])
    store_cube(store, cube)
    store_cube(store, Cube(cube.times, ["pm25"], twins, 0.97 * cube.values[..., ends]))
    moved = {move["from"] for move in advise(store)["moves"]}
    assert len(moved & {"twin", STATIONS.ids[ends[1]]}) == 1
    assert not moved & {"worst twin", STATIONS.ids[ends[0]]}


def as_feeds(store, *nodes):
    with store.writing() as sql:
        for node in nodes:
            sql.execute("UPDATE nodes SET source = 'feed' WHERE name = ?", (node,))


def test_a_move_can_be_rejected_and_is_never_asked_of_a_feed(town):
    twins = STATIONS.ids[at := readings(STATIONS).values.mean(axis=(0, 1)).argsort()[3]], "twin"
    store_cube(town, readings(Sites(["twin"], STATIONS.lat[[at]] + 1e-4, STATIONS.lon[[at]])))
    move = next(move for move in save(town)["moves"] if move["node"] in twins)
    with pytest.raises(InputError, match=f"moving the node {move['node']} there"):
        decide(town, Decide(site=move["site"], state="installed"), now_ms=now_ms())
    decide(town, Decide(site=move["site"], state="rejected"), now_ms=now_ms())
    assert move not in advice_in_force(town)["moves"]
    assert move["node"] not in [each["node"] for each in renew(town, recent_input(town))["moves"]]
    undo(town, OneSite(site=move["site"]))
    assert {each["node"] for each in advise(town)["moves"]} & set(twins)
    as_feeds(town, *twins)
    assert not {each["node"] for each in advise(town)["moves"]} & set(twins)


def test_someone_elses_sensor_on_an_advised_site_spends_none_of_the_budget(town):
    first = save(town, count=MAX_PICKS, budget=250, site_cost=100)["sites"][0]
    store_cube(town, readings(Sites(["theirs"], [first["lat"]], [first["lon"]])))
    as_feeds(town, "theirs")
    again = names(renew(town, recent_input(town)))
    assert (len(again), first["site"] in again, decision_rows(town)) == (2, False, [])
    decide(town, Decide(site=again[0], state="installed"), now_ms=now_ms())
    assert (load_plan(town).count, load_plan(town).budget) == (MAX_PICKS, 150)
    assert advice_in_force(town)["notes"] == []
    assert "These sites cost 100 of the budget of 150." in renew(town, recent_input(town))["notes"]
    assert renew(town, recent_input(town)) is None


@pytest.mark.parametrize(
    ("share", "words"), [(0.123, "12.3%"), (0.001, "0.1%"), (0.0004, "0.04%"), (0.00003, "0.003%")]
)
def test_a_small_gain_is_not_shown_as_none(share, words):
    assert percent(share) == words


def test_two_towns_are_planned_apart(town):
    other = Sites([f"north {site}" for site in STATIONS.ids], STATIONS.lat + 2.3, STATIONS.lon + 1)
    store_cube(town, Cube(readings(STATIONS).times, ["pm25"], other, 2 * readings(STATIONS).values))
    advice = advise(town, count=6)
    sites = spots(advice["sites"])
    assert distances_km(sites, joined([STATIONS, other])).min(axis=1).max() < 4
    assert 2 <= (sites.lat > 43).sum() <= 4
    assert any("2 separate clusters" in note for note in advice["notes"])


def test_places_far_from_the_network_are_refused_or_left_out(town):
    with pytest.raises(InputError, match=r"km from the area; latitude and longitude seem to be swapped"):
        advise(town, area=mapping(shapely.transform(CITY.area, lambda points: points[:, ::-1])))
    with pytest.raises(InputError, match="km from the candidates; check the positions"):
        advise(town, candidates=as_places(Sites(POSTS.ids, POSTS.lat + 9, POSTS.lon), "posts"))
    advice = advise(town, candidates=[*posts(), {"name": "typo", "lat": 24, "lon": -15}])
    assert advice["sites"] == advise(town, candidates=posts())["sites"]
    assert any("'typo'" in note for note in advice["notes"])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"spacing_m": 50_000}, "50,000 m leaves no room"),
        ({"budget": 90, "site_cost": 100}, "the cheapest costs 100"),
        ({"budget": 90}, "has no cost"),
        ({"goal": "exposure"}, "where people live"),
        ({"goal": "districts"}, "needs districts"),
        ({"goal": "limit", "limit": 20, "quantities": ["pm25", "no2"]}, "suits one quantity"),
    ],
)
def test_terms_that_leave_nothing_are_refused(town, terms, message):
    with pytest.raises(InputError, match=message):
        advise(town, **terms)


def test_each_goal_takes_what_it_needs_from_the_store(town):
    west, south, east, north = CITY.area.bounds
    halves = shapely.box([west, -15], south, [-15, east], north) & CITY.area
    save_areas(town, [Area("West", "district", halves[0], 90_000), Area("East", "district", halves[1], 10)])
    assert (spots(advise(town, goal="exposure", count=3)["sites"]).lon < -15).all()
    reasons = " ".join(site["reason"] for site in advise(town, goal="districts", count=4)["sites"])
    assert "in West by" in reasons
    assert "in East by" in reasons
    over = advise(town, goal="limit", limit="eu-2030", count=2)
    assert over["limits"] == {"pm25": 10}
    assert all(0 < each["chance"] < 1 for each in over["details"].values())
    assert advise(town, goal="limit", count=1)["limits"]["pm25"] > 5  # Every station is over the WHO's.


def test_a_plan_reads_every_season_and_the_wind(store):
    ends = [START - 24 * days for days in (270, 180, 90, 0)]
    for end in ends:
        store_cube(store, readings(STATIONS.select(slice(5)), 48, end))
    weather.save(store, [weather.WeatherValue(START - 9, None, {"wind_east": 3, "wind_north": 0.1})])
    inputs = load_planning_input(store, recent_input(store), Plan())
    assert np.isfinite(inputs.cube.values).any(axis=(1, 2)).sum() == 4 * 48
    assert inputs.wind.bearing == pytest.approx(88, abs=1)
    notes = " ".join(advise(store, count=1)["notes"])
    assert "days of readings, spread from" in notes
    assert "between east and west" in notes


def test_a_sensor_beside_a_reference_is_advised_until_there_is_one(store):
    sites = Sites(STATIONS.ids, STATIONS.lat, STATIONS.lon, reference=np.arange(12) == 0)
    store_cube(store, readings(sites))
    advice = save(store, count=8, candidates=posts())
    assert "rough" in advice["colocation"]["reason"]
    assert advice["colocation"]["site"] == sites.ids[0]
    assert advice["colocation"]["gain"] > advice["sites"][-1]["gain"]
    store_cube(store, readings(Sites(["beside"], sites.lat[:1], sites.lon[:1])))
    assert renew(store, recent_input(store))["colocation"] is None


def test_the_plan_is_made_again_around_what_is_installed_or_rejected(town):
    first = save(town, candidates=posts(), count=4, budget=450, site_cost=100)
    built, refused = names(first)[:2]
    for _ in range(2):
        decide(town, Decide(site=built, state="installed"), now_ms=now_ms())
    decide(town, Decide(site=refused, state="rejected", note="No power."), now_ms=now_ms())
    assert [(site["rank"], site["site"]) for site in advice_in_force(town)["sites"]] == [
        *enumerate(names(first)[2:], 1)
    ]
    assert (load_plan(town).count, load_plan(town).budget) == (3, 350)
    again = renew(town, recent_input(town))
    assert len(again["sites"]) == 3
    assert not {built, refused} & set(names(again))
    assert any("installed or holding a sensor: 2 of the candidates" in note for note in again["notes"])
    assert distances_km(spots(again["sites"]), spots(first["sites"][:1])).min() > 1
    with pytest.raises(InputError, match="since this plan was tried"):
        adopt(town, Plan(), first)
    with pytest.raises(InputError, match="undo that first"):
        decide(town, Decide(site=built, state="rejected"), now_ms=now_ms())
    with pytest.raises(InputError, match="not in the advice"):
        decide(town, Decide(site="nowhere", state="rejected"), now_ms=now_ms())
    undo(town, OneSite(site=built))
    assert (load_plan(town).count, load_plan(town).budget) == (4, 450)
    assert [row["site"] for row in decision_rows(town)] == [refused]


def test_a_site_that_a_node_stands_on_is_installed_and_its_gain_is_measured(town):
    first = renew(town, recent_input(town))["sites"][0]
    network.enrol(
        town,
        "new",
        site=network.Site("new", first["lat"] + 3e-4, first["lon"]),
        since_ms=now_ms(),
        now_ms=now_ms(),
    )
    again = renew(town, recent_input(town))
    assert len(again["sites"]) == 5  # With no saved plan, the next five are always shown.
    assert distances_km(spots(again["sites"]), spots([first])).min() > 1
    (row,) = decision_rows(town)
    assert (row["site"], row["state"], row["promised"], row["came"]) == (
        first["site"],
        "installed",
        first["gain"],
        None,
    )
    for sites in STATIONS, Sites(["post"], [first["lat"]], [first["lon"]]):
        store_cube(town, readings(sites, 96, START + 96))
    renew(town, recent_input(town))
    (row,) = decision_rows(town)
    assert row["promised"] / 5 < row["came"] < 5 * row["promised"]
    assert (
        f"about {row['came']:.1%}, where {row['promised']:.1%} was promised. This is a rough"
        in row["outcome"]
    )


def test_the_installer_gets_every_site_as_text(town):
    with pytest.raises(NotEnoughData):
        for_installer(town, AskForInstaller())
    marked_up = Sites([f"<b>&{n}" for n in range(len(POSTS))], POSTS.lat, POSTS.lon)
    sites = save(town, candidates=as_places(marked_up, "posts"))["sites"]
    sheet, gpx = (for_installer(town, AskForInstaller(format=style)) for style in ("html", "gpx"))
    assert "<b>" not in sheet
    assert all(f"{site['lat']:.5f}, {site['lon']:.5f}" in sheet for site in sites)
    points = {
        point.findtext("{*}name"): point.attrib for point in ElementTree.fromstring(gpx).findall("{*}wpt")
    }
    assert [float(points[f"{site['rank']} {site['site']}"]["lat"]) for site in sites] == [
        s["lat"] for s in sites
    ]


def test_released_agents_read_the_longest_advice_and_released_advice_is_still_used(town):
    advice = advise(town, count=2)
    sites = [
        advice["sites"][0] | {"rank": n, "site": f"{n**5:x} " * 9, "lat": 42 + n**3 / 1e9}
        for n in range(MAX_PICKS)
    ]
    message = Advice(1, sites, None)
    assert decode(Advice, body := encode(message)) == message
    assert seal(bytes(32), "airquilt/down/node/advice", body)
    released = {key: advice[key] for key in ("method", "quantities", "sites", "moves")}
    results.add_advice(town, released, now_ms=now_ms())
    assert names(advice)[0] in for_installer(town, AskForInstaller())
    decide(town, Decide(site=names(advice)[0], state="rejected"), now_ms=now_ms())
    assert renew(town, recent_input(town))["details"]
