"""One alert for each node and cause, told once."""

import http.server
import json
import threading
from dataclasses import asdict

import pytest

from airquilt.core.times import DAY_MS, FOREVER_MS, HOUR_MS, now_ms
from airquilt.quality.verdicts import Faults, pass_verdict
from airquilt.services.alerts import notify
from airquilt.services.alerts.destinations import MQTT
from airquilt.services.alerts.handling import AlertQuery, alert_rows
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.analysis_input import catch_up
from airquilt.services.cycle import cycle_if_due
from airquilt.services.results import ControlChart, Patterns, SiteIndex, SiteIndices, UnusualEvent
from airquilt.services.settings import change_settings
from airquilt.store import alerts, health, network, results
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import BoardHealth
from airquilt_sim.city import City
from records import deliver, enrol, store_cube
from rig import wait_for
from wire import FakeClock

UP = BrokerState("", 0)
MINUTE_MS = 60_000


def look(store, after_ms=0, broker=UP):
    review(store, broker, now_ms=now_ms() + after_ms)
    return sorted((alert.cause, alert.node) for alert in alerts.open_alerts(store))


def told(store):
    return [(n.body["change"], n.body["cause"], n.body["node"]) for n in alerts.notices(store, MQTT, 100)]


def age(store, name, minutes):
    query = """UPDATE heartbeats SET heard_ms = heard_ms - ?1, growing_ms = growing_ms - ?1
               WHERE node = (SELECT id FROM nodes WHERE name = ?2)"""
    store.sql.execute(query, (round(minutes * MINUTE_MS), name))


@pytest.fixture
def fleet(wire):
    for name in "abcdef":
        wire.node(name)
    wire.drain()
    return wire


def test_a_silent_node_is_told_once_and_its_recovery_once(fleet):
    assert look(fleet.store) == []
    age(fleet.store, "a", 30)
    for _ in range(3):
        assert look(fleet.store) == [("silent", "a")]
    fleet.skip(61)
    fleet.drain()
    assert look(fleet.store) == []
    assert told(fleet.store) == [("opened", "silent", "a"), ("closed", "silent", "a")]


def test_a_broker_that_is_down_is_one_alert_and_blames_no_node(fleet):
    age(fleet.store, "a", 30)
    look(fleet.store)
    down = BrokerState("nothing listens", now_ms())
    assert look(fleet.store, HOUR_MS, down) == [("broker", ""), ("silent", "a")]
    back = BrokerState("", now_ms() + HOUR_MS)
    assert look(fleet.store, HOUR_MS + MINUTE_MS, back) == [("silent", "a")]
    assert look(fleet.store, 2 * HOUR_MS, back) == [("outage", ""), ("silent", "a")]


def test_an_outage_is_one_alert_though_nodes_turn_silent_and_come_back_one_by_one(fleet):
    for at, name in enumerate("abcdef"):
        age(fleet.store, name, at / 6)
    for seconds in range(240, 320, 5):
        look(fleet.store, 1000 * seconds)
    for name in "abcde":
        age(fleet.store, name, -10)
        look(fleet.store, 10 * MINUTE_MS)
    assert told(fleet.store) == [("opened", "outage", None), ("closed", "outage", None)]
    for name in "abcde":
        age(fleet.store, name, -6)
    assert look(fleet.store, 16 * MINUTE_MS) == [("silent", "f")]


def test_a_snooze_outlasts_a_trouble_that_comes_and_goes(fleet):
    age(fleet.store, "a", 30)
    look(fleet.store)
    alerts.snooze(fleet.store, alerts.open_alerts(fleet.store)[0].id, until_ms=now_ms() + DAY_MS)
    for minutes in (-30, 30):
        age(fleet.store, "a", minutes)
        look(fleet.store)
    assert told(fleet.store) == [("opened", "silent", "a")]
    alerts.snooze(fleet.store, alerts.open_alerts(fleet.store)[0].id, until_ms=0)
    look(fleet.store)
    assert len(told(fleet.store)) == 2


def test_what_a_node_says_of_itself_becomes_alerts(wire):
    node = wire.node(clock=FakeClock(error_ms=-14 * DAY_MS))
    node.health.clock_error_s = -14 * 86_400
    node.health.boards = [BoardHealth("json", state="closed", problem="/dev/ttyUSB0 is not there")]
    node.cache.note("dropped", 12)
    for _ in range(3):
        node.measure(*range(20))
        wire.step(lambda messages: [message for message in messages if not message[0].endswith("batch")])
        wire.store.sql.execute("UPDATE heartbeats SET growing_ms = growing_ms - 60000")
        wire.skip(61)
    look(wire.store)
    said = {alert.cause: alert.message for alert in alerts.open_alerts(wire.store)}
    assert said.keys() == {"clock", "board", "storage", "backlog"}
    assert "14 days behind" in said["clock"]
    assert "grown to 60 readings" in said["backlog"]
    assert "dropped 12 readings" in said["storage"]
    network.swap(wire.store, network.nodes(wire.store)[0].name, "new", at_ms=now_ms(), now_ms=now_ms())
    assert look(wire.store) == []


def test_a_clock_that_hovers_at_its_limit_is_told_once(wire):
    wire.node("a")
    wire.drain()
    (pulse,) = health.pulses(wire.store).values()
    for error_s in (119, 121, 119, 121, 1):
        wire.store.sql.execute(
            "UPDATE heartbeats SET health = ?",
            (json.dumps(asdict(pulse.health) | {"clock_error_s": error_s}),),
        )
        look(wire.store)
    assert told(wire.store) == [("opened", "clock", "a"), ("closed", "clock", "a")]


def test_air_that_hovers_at_its_limit_is_told_once(store):
    for hour, aqi in enumerate((151, 149, 149, 152, 149, 149, 149)):
        sites = {1: SiteIndex("a", "a", False, aqi, "Unhealthy", "pm25")}
        results.save(store, SiteIndices((now_ms() // HOUR_MS + hour) * HOUR_MS, "us-epa-2024", sites))
        look(store)
    assert told(store) == [("opened", "aqi", None), ("closed", "aqi", None)]


def faulty_city(store, *, days_ago=0):
    city = City(1)
    cube = city.history(city.sites(14), now_ms() / 1000 - 86_400 * days_ago, 24 * 10)
    cube.series("no2")[-30:, 3] *= 0.1
    store_cube(store, cube)
    change_settings(store, {"aqi_alert": "off", "timezone": "Europe/Warsaw"})
    cycle_if_due(store)
    return cube.sites.ids[3]


def faults(store):
    look(store)
    return [alert for alert in alerts.open_alerts(store) if alert.cause == "fault"]


@pytest.mark.parametrize("good", [False, True])
def test_a_fault_is_one_alert_with_its_evidence_until_the_operator_has_ruled(store, good):
    name = faulty_city(store)
    (alert,) = faults(store)
    assert alert.node == name
    assert "NO2" in alert.message
    assert "as much as its neighbours since" in alert.message
    assert "CET" in alert.message or "CEST" in alert.message
    pass_verdict(store, name, ["no2"], now_ms() - 2 * DAY_MS, now_ms(), good=good)
    cycle_if_due(store)
    assert faults(store) == []
    assert [notice for notice in told(store) if notice[1] == "fault"] == [
        ("opened", "fault", name),
        ("closed", "fault", name),
    ]


def test_a_fault_ends_when_its_sensor_is_moved_excluded_or_long_silent(store):
    start = now_ms() // HOUR_MS - 100
    for name in ("broken", "too", "moved", "excluded", "gone", "resting"):
        enrol(store, name)
        hours = {"gone": 20, "moved": 90, "resting": 60}.get(name, 100)
        deliver(store, name, {"humidity": [250] * hours}, start=start)
    network.move(store, "moved", network.Site("new", 51, 20), at_ms=now_ms() - 9 * HOUR_MS, named=True)
    pass_verdict(store, "excluded", [], now_ms() - 2 * HOUR_MS, FOREVER_MS, good=False)
    catch_up(store)
    episodes = results.load(store, Faults).episodes
    assert {episode.node for episode in episodes if episode.ongoing} == {"broken", "too", "resting"}


def test_impossible_values_that_begin_at_many_nodes_together_are_one_alert(store):
    for name, bad_hours in zip("abcde", (5, 6, 6, 7, 20), strict=True):
        enrol(store, name)
        humidity = [60 + hour % 7 for hour in range(24 - bad_hours)] + [130] * bad_hours
        deliver(store, name, {"humidity": humidity}, start=now_ms() // HOUR_MS - 24)
    catch_up(store)
    assert look(store) == look(store) == [("fault", "e"), ("widespread", "")]


def test_old_data_is_shown_but_sends_nothing(store):
    name = faulty_city(store, days_ago=100)
    change_settings(store, {"aqi_alert": "good"})
    assert {("fault", name), ("aqi", "")} <= set(look(store))
    assert told(store) == []


def test_past_events_are_unlisted_when_analysis_no_longer_finds_them(store):
    event, chart = UnusualEvent(DAY_MS, DAY_MS + HOUR_MS, DAY_MS, 1, "q", 2, {}, {}), ControlChart(*[[]] * 6)

    def listed(events):
        results.forget(store, Patterns)
        if events is not None:
            results.save(store, Patterns("hosvd", 0, 2 * DAY_MS, {}, 0.5, chart, events, []))
        look(store)
        return len(alerts.closed_alerts(store, since_ms=0, limit=9))

    assert [listed(events) for events in ([event], [event], [], [event], None)] == [1, 1, 0, 1, 0]


@pytest.fixture
def webhook():
    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200 if len(server.bodies) > server.failures else 500)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.bodies, server.failures, server.url = [], 0, f"json://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_apprise_is_tried_again_until_it_is_taken(fleet, webhook, monkeypatch):
    monkeypatch.setattr(notify, "FIRST_RETRY_MS", 0)
    webhook.failures = 2
    change_settings(fleet.store, {"notify": [webhook.url]})
    for name in "ab":
        age(fleet.store, name, 30)
    look(fleet.store)
    for _ in range(5):
        notify.send_by_apprise(fleet.store)
    assert [body["title"] for body in webhook.bodies] == ["airquilt: 2 alerts changed"] * 3
    assert [line[:15] for line in webhook.bodies[-1]["message"].splitlines()] == [
        "a: Silent since",
        "b: Silent since",
    ]
    with pytest.raises(InputError, match="URL 1"):
        change_settings(fleet.store, {"notify": ["me@example.org"]})


def test_a_running_coordinator_tells_once_across_a_restart(rig, program, webhook):
    rig.mosquitto(program("mosquitto"))
    listener = rig.subscribe("airquilt/alerts")
    assert "secret" not in rig.cli("config", "notify", webhook.url)
    coordinator = rig.serve("--broker", rig.broker_url)
    rig.agent(rig.enrol("a"), f"json:{rig.folder / 'board'}")
    wait_for(lambda: webhook.bodies and listener.heard and not rig.cli("alerts", "ack", 1))
    wait_for(lambda: rig.rows("alerts")[0]["state"] == "acknowledged")
    coordinator.stop()
    coordinator.start()
    coordinator.await_output("is running")
    rig.board("board")
    wait_for(lambda: len(webhook.bodies) >= 2 and len(listener.heard) >= 2, 100)
    assert [body["title"] for body in webhook.bodies] == [
        "airquilt: board alert opened",
        "airquilt: board alert closed",
    ]
    assert [json.loads(payload)["change"] for _, payload in listener.heard] == ["opened", "closed"]


def test_a_nodes_closed_alerts_are_listed_however_many_others_closed_later(store):
    for at, node in enumerate("abb", 1):
        alerts.update(store, alerts.add(store, "silent", node, "Silent.", {}, 0, 0)._replace(closed_ms=at))
    assert [row["node"] for row in alert_rows(store, AlertQuery(node="a", closed=2), now_ms=9)] == ["a"]
