"""Feeds against their stand-ins, on a clock that the tests move."""

import logging
from contextlib import ExitStack

import numpy as np
import pytest

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.intake.feeds import client as feed_client
from airquilt.intake.feeds import purpleair, stations
from airquilt.intake.feeds.client import Clock, FeedError
from airquilt.intake.feeds.kinds import FEEDS
from airquilt.intake.feeds.polling import Poller, Superseded
from airquilt.quality.query import query
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.feeds import adding
from airquilt.services.feeds.listing import credits, feed_rows
from airquilt.services.feeds.requests import FeedRemoval, FeedRequest
from airquilt.services.nodes.members import members
from airquilt.services.nodes.removing import remove_node
from airquilt.services.nodes.requests import Removal
from airquilt.store import alerts, feeds, health, network, weather
from airquilt.store.compaction import compact
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.feeds import replies
from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import REVISION, World

MINUTE_MS = 60_000
TOWN = {"lat": 42.0, "lon": -15.0}


@pytest.fixture(scope="module")
def world():
    return World(sensors=6)


class Bench:
    """It starts at 11:20 UTC, five days ago, so that no test reaches the true future."""

    def __init__(self, store, stand_in, stack):
        self.store, self.stand_in, self.world, self._stack = store, stand_in, stand_in.world, stack
        self.now = (now_ms() // DAY_MS - 5) * DAY_MS + 11 * HOUR_MS + 20 * MINUTE_MS
        self.clock, self.pollers = Clock(lambda: self.now, self.sleep), {}
        self.world.now_s = lambda: self.now / 1000

    def sleep(self, seconds):
        self.now += round(1000 * seconds)

    def add(self, kind, url="", **given):
        request = FeedRequest.model_construct(kind=kind, **{**TOWN, "key": KEY, "days": 1, **given})
        offer = adding.add_feed(self.store, request, url=url or self.stand_in.url, clock=self.clock)
        self.restart(kind)
        return offer

    def restart(self, kind):
        added = feeds.subscriptions(self.store)[kind]
        client = stations.client_for(FEEDS[kind], added.key, added.settings.url, self.clock)
        self.pollers[kind] = Poller(self.store, FEEDS[kind], added, self._stack.enter_context(client))

    def run(self, minutes=0):
        end_ms = self.now + minutes * MINUTE_MS
        while (due_ms := min(poller.step() for poller in self.pollers.values())) <= max(end_ms, self.now):
            self.now = max(self.now, due_ms)
        self.now = max(self.now, end_ms)

    def row(self, kind):
        return next(row for row in feed_rows(self.store, self.now) if row.kind == kind)

    def asked(self, part=""):
        return [each for each in self.stand_in.asked if part in each.path]

    def hours(self, back):
        return Period.of_hours(self.now // HOUR_MS - back, self.now // HOUR_MS - 1)

    def stored(self, period, quantity="pm25"):
        compact(self.store)
        return query(self.store, period, quantities=[quantity]).raw

    def alerts(self):
        review(self.store, BrokerState("", 0), now_ms=self.now)
        return [
            alert for alert in alerts.open_alerts(self.store) if alert.cause in ("feed", "silent", "outage")
        ]


@pytest.fixture
def bench(store, world):
    with StandIn(world) as stand_in, ExitStack() as stack:
        yield Bench(store, stand_in, stack)


def true_hours(bench, cube, period):
    by_position = {each.lat: each for each in bench.world.instruments["openaq"]}
    starts_s = 3600 * np.array(period.hours)
    return np.array(
        [bench.world.hourly_truth(by_position[lat], starts_s)["pm25"] for lat in cube.sites.lat]
    ).T


def test_openaq_pages_its_history_dates_hours_by_their_start_and_takes_revisions(bench):
    assert len(bench.add("openaq", days=45, radius_km=25).stations) == 4
    bench.run()
    assert {each.query["page"] for each in bench.asked("hours")} == {"1", "2"}
    cube = bench.stored(period := bench.hours(45 * 24))
    assert cube.sites.reference.all()
    truth = true_hours(bench, cube, period)
    np.testing.assert_allclose(cube.series("pm25")[:-1], truth[:-1], rtol=0.006)
    assert np.isnan(cube.series("pm25")[-1]).all()  # It is published an hour late.

    bench.stand_in.faults["openaq"] = {"revised"}
    bench.run(minutes=45)
    expected = np.where((np.array(period.hours) % 24 == 0)[:, None], np.nan, REVISION * truth)
    np.testing.assert_allclose(bench.stored(period).series("pm25")[-46:], expected[-46:], rtol=0.006)
    np.testing.assert_allclose(bench.stored(period).series("pm25")[:-50], truth[:-50], rtol=0.006)
    bench.now += DAY_MS
    bench.run()
    np.testing.assert_allclose(
        bench.stored(period).series("pm25")[-28 * 24 :], expected[-28 * 24 :], rtol=0.006
    )
    assert "Simulated agency (CC BY 4.0)" in bench.row("openaq").credit


def test_an_empty_reply_deletes_nothing_and_an_unchanged_one_calls_for_no_analysis(bench):
    bench.add("openaq")
    bench.run()
    before, revision = bench.stored(bench.hours(24)).values, bench.store.revision
    bench.run(minutes=20)
    bench.stand_in.faults["openaq"] = {"empty"}
    bench.run(minutes=19)
    bench.pollers["openaq"].poll()
    bench.run()
    np.testing.assert_array_equal(bench.stored(bench.hours(24)).values, before)
    assert bench.store.revision == revision


def test_sensor_community_loses_and_doubles_nothing_over_an_outage_and_a_restart(bench):
    bench.add("sensor-community", days=0)
    bench.run(minutes=6)
    bench.stand_in.faults["sensor-community"] = {"error"}
    bench.run(minutes=10)
    assert (bench.row("sensor-community").state, bench.alerts()) == ("retrying", [])
    bench.run(minutes=10)
    (alert,) = bench.alerts()
    assert "503" in alert.message
    bench.run(minutes=10)
    assert bench.alerts() == [alert]
    bench.stand_in.faults["sensor-community"] = set()
    bench.run(minutes=3)
    assert bench.alerts() == []

    day = bench.now // DAY_MS
    bench.now += DAY_MS
    bench.restart("sensor-community")
    bench.run()
    assert len(bench.asked(".csv")) == 4 * 2
    expected = 0
    for each in bench.world.instruments["sensor-community"]:
        times_s = range(each.number, bench.now // 1000, replies.COMMUNITY_EVERY_S)[-2000:]
        expected += 2 * sum(
            s // 86400 == day or s >= bench.pollers["sensor-community"].status.tried_ms / 1000 - 300
            for s in times_s
        )
    assert health.counters(bench.store)["readings"] == expected
    assert np.isfinite(bench.stored(Period.of_days(day, day)).values).all()
    bench.run(minutes=5)
    assert len(bench.asked(".csv")) == 4 * 2


def test_an_archive_file_that_is_late_is_asked_for_again_but_not_for_ever(bench):
    bench.add("sensor-community", days=5)
    bench.stand_in.faults["sensor-community"] = {"empty"}
    bench.run(minutes=5)
    day = bench.now // DAY_MS
    bench.stand_in.faults["sensor-community"] = set()
    bench.stand_in.asked.clear()
    bench.run(minutes=5)
    assert not bench.asked(".csv")
    bench.now += 6 * HOUR_MS
    bench.run()
    assert len(bench.asked(".csv")) == 3 * 4 * 2
    assert np.isfinite(bench.stored(Period.of_days(day - 3, day - 1)).values).all()


def test_history_begins_with_the_sensors_nearest_to_a_reference(bench, monkeypatch):
    monkeypatch.setattr(stations, "FIRST_FILLED", 1)
    near = bench.world.instruments["sensor-community"][2]
    node = network.add_station(bench.store, "reference", now_ms=bench.now, reference=True)
    network.deploy(bench.store, node, network.Site("reference", near.lat, near.lon), at_ms=0)
    bench.add("sensor-community", days=2)
    for _ in range(1 + 2 * 2):
        bench.pollers["sensor-community"].step()
    assert [f"_{replies.FIRST_ID + near.number}" in each.path for each in bench.asked(".csv")] == [True] * 4


def test_purpleair_buys_only_the_hours_that_it_missed(bench):
    bench.add("purpleair")
    bench.run(minutes=75)
    bought = len(bench.asked("history"))
    bench.now += 4 * HOUR_MS
    bench.run()
    gaps = [each.query for each in bench.asked("history")[bought:]]
    assert [int(gap["end_timestamp"]) - int(gap["start_timestamp"]) for gap in gaps] == [3 * 3600] * 2
    assert np.isfinite(bench.stored(bench.hours(28)).values).all()
    assert min(np.diff([each.at_s for each in bench.asked()[1:]])) >= 1


def test_purpleair_follows_what_its_points_allow_and_stops_when_they_are_spent(bench):
    offer = bench.add("purpleair", points=31_000, days=1100)
    assert (len(offer.stations), offer.available) == (1, 2)
    feeds.spend_points(bench.store, "purpleair", 30_990 - bench.row("purpleair").points_spent, bench.now)
    bench.run(minutes=60)
    assert bench.row("purpleair").points_spent == 30_990 + purpleair.POINTS_PER_CALL + 8
    assert not bench.asked("history")
    assert "31,000 points" in bench.alerts()[0].message
    assert len(bench.add("purpleair", points=100_000, days=1).stations) == 2
    bench.run()
    assert bench.alerts() == []


def test_previews_count_against_the_points_and_removing_the_feed_does_not_reset_them(bench):
    def look():
        request = FeedRequest.model_construct(kind="purpleair", key=KEY, points=31_000, **TOWN)
        adding.look_around(bench.store, request, url=bench.stand_in.url, clock=bench.clock)

    look()
    bench.add("purpleair")
    feeds.unsubscribe(bench.store, "purpleair")
    bench.add("purpleair")
    look()
    assert bench.row("purpleair").points_spent == 4 * (purpleair.POINTS_PER_CALL + 2 * 4)
    feeds.spend_points(bench.store, "purpleair", 31_000, bench.now)
    with pytest.raises(InputError, match="31,000 points"):
        look()
    assert len(bench.asked()) == 4
    bench.now += 31 * DAY_MS
    assert bench.row("purpleair").points_spent == 0


def test_weather_takes_revisions_and_forecasts_stay_as_they_were_issued(bench):
    bench.add("open-meteo", days=40)
    bench.run()
    assert bench.asked("archive")
    assert not network.nodes(bench.store)
    hour, period = bench.now // HOUR_MS, bench.hours(40 * 24)
    hours = np.arange(period.hours.start, hour + 30)
    instants = bench.world.truth(bench.world.instruments["openaq"][0], 3600 * hours)["temperature"]
    truth = (instants[:-1] + instants[1:]) / 2
    np.testing.assert_allclose(weather.hourly(bench.store, period)["temperature"], truth[:960], atol=0.06)
    wind, middle = weather.wind(bench.store, period), hours[:960] + 0.5
    np.testing.assert_allclose(wind.speed, (12 + 8 * np.sin(middle / 7)) / 3.6, atol=0.03)
    np.testing.assert_allclose(wind.direction, 250 + 70 * np.sin(middle / 19), atol=0.5)

    bench.stand_in.faults["open-meteo"] = {"revised"}
    bench.run(minutes=30)
    assert weather.hourly(bench.store, period)["temperature"][-2] == pytest.approx(truth[958] + 1, abs=0.06)
    issued = weather.as_issued(bench.store, Period.of_hours(hour - 48, hour + 1))["temperature"]
    leads = np.arange(1, 25)
    np.testing.assert_allclose(issued[48], truth[960 + leads] + 0.05 * (leads + 0.5), atol=0.06)
    np.testing.assert_allclose(issued[49, :-1], issued[48, 1:])  # Not polled yet, so the last one stands.
    np.testing.assert_allclose(issued[0, :23], truth[912 + leads[:23]] + 0.05 * 24, atol=0.06)  # A day old.


@pytest.mark.parametrize("kind", FEEDS)
def test_every_failure_is_named_retried_slowly_and_never_shows_the_key(bench, kind, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    bench.add(kind, days=0 if FEEDS[kind].latest else 1)
    bench.run()
    refused = "403" if kind == "sensor-community" else "refuses the key"
    words = {
        "refuse": refused,
        "limit": "30 s",
        "error": "503",
        "drop": "reached",
        "garbage": "cannot be read",
    }
    for fault, said in {**words, "hang": "in time"}.items():
        bench.stand_in.faults[kind] = {fault}
        bench.stand_in.asked.clear()
        with monkeypatch.context() as patch:
            if fault == "hang":
                patch.setattr(feed_client, "PATIENCE_S", 0.01)
            bench.now += 31 * MINUTE_MS
            bench.run(minutes=1)
        assert said in bench.row(kind).problem
        assert len(bench.asked()) <= (3 if fault == "limit" else 6)
        assert (
            KEY not in f"{bench.row(kind)} {bench.alerts()} {feeds.subscriptions(bench.store)} {caplog.text}"
        )
    assert [alert.cause for alert in bench.alerts()] == ["feed"]
    bench.stand_in.faults[kind] = set()
    bench.now += 31 * MINUTE_MS
    bench.run()
    assert (bench.row(kind).state, bench.alerts()) == ("following", [])


def test_a_feed_that_answers_with_nothing_is_down_too(bench):
    bench.add("sensor-community", days=0)
    assert {member.state for member in members(bench.store, now_ms=bench.now)} == {"waiting"}
    bench.run()
    assert {member.state for member in members(bench.store, now_ms=bench.now)} == {"online"}
    bench.stand_in.faults["sensor-community"] = {"empty"}
    bench.run(minutes=63)
    (alert,) = bench.alerts()
    assert "no new values" in alert.message
    assert {(m.kind, m.state) for m in members(bench.store, now_ms=bench.now)} == {
        ("sensor-community", "silent")
    }


def test_requests_keep_within_the_services_limits(bench):
    with stations.client_for(FEEDS["openaq"], KEY, bench.stand_in.url, bench.clock) as client:
        for _ in range(130):
            client.get("host", "/v1/search", {"name": "x"})
    times_s = np.array([each.at_s for each in bench.asked()])
    assert (times_s[55:] - times_s[:-55] >= 60).all()
    assert times_s[-1] - times_s[0] < 130


def test_a_feed_that_cannot_be_added_leaves_nothing(bench):
    for given, said in [
        ({"key": "wrong"}, "refuses the key"),
        ({"key": ""}, "needs a key"),
        ({"key": "two\nlines"}, "not a key"),
        ({"radius_km": 0}, "radius"),
        ({"lat": None, "lon": None}, "no place yet"),
        ({"lat": 95.0}, "off the globe"),
        ({"days": -1}, "days"),
        ({"url": "http://user:secret@127.0.0.1"}, "no login"),
    ]:
        with pytest.raises(InputError, match=said):
            bench.add("openaq", **given)
    assert not feeds.subscriptions(bench.store)
    assert not network.nodes(bench.store)


def test_the_operators_changes_last_and_a_removed_feed_stores_nothing_more(bench):
    store = bench.store
    first, second, *_ = (place.name for place in bench.add("sensor-community", days=0).stations)
    remove_node(store, Removal(node=first, confirm=True), now_ms=bench.now)
    bench.run()
    assert len(bench.add("sensor-community").stations) == len(network.nodes(store)) == 3
    with pytest.raises(NeedsConfirmation, match="km from"):
        bench.add("openaq", lat=45.0)

    assert adding.remove_feed(store, FeedRemoval(kind="sensor-community"), now_ms=bench.now) == 3
    readings = health.counters(store)["readings"]
    with pytest.raises(Superseded):
        bench.run(minutes=5)
    assert health.counters(store)["readings"] == readings
    assert not feeds.subscriptions(store)
    assert [credit["link"] for credit in credits(store)] == ["https://sensor.community"]
    node = network.get_node(store, second)
    assert len(bench.add("sensor-community").stations) == 4
    assert network.get_node(store, second) == node

    with pytest.raises(NeedsConfirmation, match="4 nodes"):
        adding.remove_feed(store, FeedRemoval(kind="sensor-community", delete=True), now_ms=bench.now)
    adding.remove_feed(
        store, FeedRemoval(kind="sensor-community", delete=True, confirm=True), now_ms=bench.now
    )
    assert network.nodes(store) == credits(store) == []


def test_an_imported_station_is_the_same_one_and_a_namesake_is_not(bench):
    store, request = bench.store, FeedRequest(kind="openaq", **TOWN, key=KEY)
    same, other, *_ = adding.look_around(store, request, url=bench.stand_in.url, clock=bench.clock).stations
    assert not network.nodes(store)
    for place, lat in ((same, same.lat), (other, other.lat + 0.05)):
        node = network.add_station(store, place.name, now_ms=bench.now)
        network.deploy(store, node, network.Site(place.name, lat, place.lon), at_ms=0)
    bench.add("openaq")
    nodes = {node.name: (node.source, node.reference) for node in network.nodes(store)}
    assert (len(nodes), nodes[same.name], nodes[other.name]) == (5, ("feed", True), ("file", False))


def test_a_station_that_moves_leaves_its_readings_behind(bench, monkeypatch):
    name = bench.add("purpleair").stations[0].name
    moved = [each._replace(lat=each.lat + 0.01) for each in bench.world.instruments["purpleair"]]
    monkeypatch.setitem(bench.world.instruments, "purpleair", moved)
    bench.now += DAY_MS
    bench.run()
    before, after = network.deployments(bench.store, network.get_node(bench.store, name).id)
    assert after.site.lat == pytest.approx(before.site.lat + 0.01)


def test_a_town_is_found_by_name_and_region(bench):
    url = bench.stand_in.url
    assert adding.the_town("quilton", url).lat == 42
    assert adding.the_town("Quilton, northern", url).lat == 45
    with pytest.raises(InputError, match="no town"):
        adding.the_town("Quilton, Poland", url)
    bench.stand_in.faults["towns"] = {"error"}
    with pytest.raises(FeedError, match="503"):
        adding.the_town("Quilton", url)
