"""A coordinator whose clock is wrong neither dates nor deletes by it, and one whose clock is right goes on."""

import time

import pytest

from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.intake.agents.ingest import Ingest
from airquilt.services.alerts.equipment import wrong_clock
from airquilt.services.alerts.review import BrokerState, review
from airquilt.store import alerts, clock, health, tokens
from airquilt_agent.protocol import machine
from records import deliver, enrol
from rig import cli
from wire import FakeClock

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)

YEAR_MS = 365 * DAY_MS


class World:
    """True time, which the test can skip, and the coordinator's machine, whose clock is `error_ms` ahead."""

    def __init__(self, wire, monkeypatch):
        self.wire, self._real_ns = wire, time.time_ns
        self.skipped_ms = self.error_ms = self.boots = 0
        self.synchronised, self._booted_ms = False, self.true_ms() - HOUR_MS
        monkeypatch.setattr(time, "time_ns", lambda: (self.true_ms() + self.error_ms) * 10**6)
        monkeypatch.setattr(machine, "uptime_ms", lambda: self.true_ms() - self._booted_ms)
        monkeypatch.setattr(machine, "boot_id", lambda: f"boot {self.boots}")
        monkeypatch.setattr(machine, "is_synchronised", lambda: self.synchronised)
        monkeypatch.setattr("wire.now_ms", self.true_ms)

    def true_ms(self):
        return self._real_ns() // 10**6 + self.skipped_ms

    def node(self, name, *, released=False, **options):
        """A `released` agent does not say what its clock shows."""
        node = self.wire.node(name, clock=FakeClock(**options))
        if released:
            send = node.uplink._send

            def send_without_wall_time(message):
                vars(message).pop("wall_ms", None)
                send(message)

            node.uplink._send = send_without_wall_time
        return node

    def reboot(self, *, off_ms, error_ms=0):
        self.skipped_ms += off_ms
        self.boots, self._booted_ms, self.error_ms = self.boots + 1, self.true_ms() - 20_000, error_ms
        self.wire.ingest = Ingest(self.wire.store)

    def run(self, seconds=100):
        for _ in range(seconds // 20):
            self.skipped_ms += 20_000
            for _ in range(3):
                for node in self.wire.nodes:
                    anchor, node.health.clock_set = node.uplink.newest_anchor(), node.clock.is_set()
                    node.health.clock_error_s = (
                        anchor and (node.clock.wall_offset_ms() - anchor.offset_ms) / 1000
                    )
                self.wire.step()

    @property
    def doubt(self):
        return clock.check(self.wire.store).doubt

    def errors_s(self, taken_ms):
        return [round((start_ms - taken_ms) / 10_000) * 10 for _, start_ms, _ in self.wire.stored()]


@pytest.fixture
def world(wire, monkeypatch):
    return World(wire, monkeypatch)


def open_alerts(store):
    review(store, BrokerState("", 0), now_ms=now_ms())
    return [(alert.cause, alert.node) for alert in alerts.open_alerts(store)]


@pytest.mark.parametrize(
    ("off_ms", "error_ms", "released"),
    [
        (None, DAY_MS, True),
        (None, -3 * HOUR_MS, False),
        (60_000, -57 * YEAR_MS, True),
        (60_000, 2 * YEAR_MS, False),
        (60_000, 3 * HOUR_MS, True),
        (3 * HOUR_MS, -3 * HOUR_MS, True),  # A Pi that goes on from the time at which it lost power.
    ],
)
def test_a_backlog_waits_out_a_wrong_clock_and_is_then_dated_rightly(world, wire, off_ms, error_ms, released):
    node = world.node("a", released=released, is_set=False)
    world.run()
    node.measure(1)
    taken_ms = world.true_ms()
    world.error_ms = error_ms
    if off_ms:
        world.reboot(off_ms=off_ms, error_ms=error_ms)
    world.run()
    assert (wire.values(), node.cache.backlog) == ([], 1)
    assert "coordinator's clock" in wrong_clock(wire.store).message
    world.error_ms = 0
    world.run()
    assert (world.errors_s(taken_ms), world.doubt) == ([0], "")


def test_after_a_power_cut_a_node_with_a_time_service_outweighs_one_that_is_as_wrong_as_the_coordinator(
    world, wire
):
    nodes = [world.node(name) for name in "ab"]
    world.run()
    world.reboot(off_ms=3 * HOUR_MS, error_ms=-3 * HOUR_MS)
    nodes[0].crash(FakeClock("next", error_ms=-3 * HOUR_MS, is_set=False))
    nodes[1].crash(FakeClock("next"))
    nodes[0].measure(1)
    wire.nodes = nodes[:1]
    world.run(20)
    wire.nodes = nodes
    world.run()
    assert (wire.values(), world.doubt) == ([], "it is 3 hours behind a node with a time service")


@pytest.mark.parametrize("released", [False, True])
def test_two_nodes_with_a_time_service_outweigh_a_clock_with_no_past(world, released):
    world.error_ms = -DAY_MS
    assert world.doubt == ""
    for name in "ab":
        world.node(name, released=released)
    world.run()
    assert world.doubt == "it is 24 hours behind nodes with a time service"
    world.error_ms, world.synchronised = 0, True
    world.run()
    assert world.doubt == ""


@pytest.mark.parametrize("evidence", ["time service", "running node", "node's clock", "operator"])
def test_a_coordinator_that_was_off_for_a_month_goes_on_once_anything_confirms_it(world, wire, evidence):
    node = world.node("a", is_set=False, error_ms=-YEAR_MS, released=True)
    world.run()
    world.reboot(off_ms=30 * DAY_MS)
    assert "30 days later" in world.doubt
    if evidence != "running node":
        node.crash(FakeClock("next", is_set=False, error_ms=-YEAR_MS * (evidence != "node's clock")))
    node.measure(1)
    taken_ms, world.synchronised = world.true_ms(), evidence == "time service"
    if evidence == "operator":
        world.run()
        assert wire.values() == []
        assert "yes" in cli("clock", "--accept", "--data", wire.store.folder)
    world.run()
    assert (world.errors_s(taken_ms), world.doubt) == ([0], "")


def test_a_network_with_no_time_source_goes_on_after_a_power_cut(world, wire):
    nodes = [world.node(name, is_set=False, error_ms=-at * YEAR_MS) for at, name in enumerate("abc", 1)]
    world.run()
    world.reboot(off_ms=HOUR_MS)
    wire.nodes.pop()  # It does not come back.
    for at, node in enumerate(nodes):
        node.crash(FakeClock("next", is_set=False, error_ms=-YEAR_MS))
        node.measure(at)
    world.run()
    assert (wire.values(), world.doubt) == ([0, 1], "")


@pytest.mark.parametrize("others", [0, 3])
def test_nodes_with_a_wrong_clock_are_blamed_themselves(world, wire, others):
    wrong = [world.node(f"wrong {at}", error_ms=DAY_MS) for at in range(2 if others else 1)]
    for at in range(others):
        world.node(f"right {at}", released=True)
    world.synchronised = bool(others)
    world.run()
    world.reboot(off_ms=HOUR_MS)
    world.synchronised = False
    wrong[0].measure(1)
    taken_ms = world.true_ms()
    world.run()
    assert world.errors_s(taken_ms) == [0]
    assert sorted(open_alerts(wire.store)) == [("clock", node.record.name) for node in wrong]


def test_a_time_service_that_contradicts_itself_must_stand_by_its_new_time(world):
    world.synchronised = True
    assert world.doubt == ""
    world.error_ms = DAY_MS
    assert world.doubt == "it has jumped 24 hours ahead"
    world.skipped_ms += 11 * 60_000
    assert world.doubt == ""


def test_nothing_is_deleted_by_a_leap_until_it_has_stood_for_a_day(world, wire):
    def lag_days():
        return round((now_ms() - clock.check(wire.store).proven_ms) / DAY_MS)

    assert lag_days() == 0
    world.reboot(off_ms=60_000, error_ms=2 * YEAR_MS)
    world.synchronised = True
    for _ in range(24 * 7):
        assert lag_days() == 730
        world.skipped_ms += HOUR_MS // 7
    world.skipped_ms += 60_000
    assert lag_days() == 0


def test_a_store_with_no_record_of_its_clock_still_has_a_past(world, wire):
    world.node("a")
    world.reboot(off_ms=0, error_ms=-3 * HOUR_MS)
    assert world.doubt == "it is 3 hours earlier than when the coordinator last ran"


def test_a_wrong_spell_ends_no_session_and_prolongs_none(world, wire):
    store = wire.store
    assert world.doubt == ""
    earlier = tokens.issue(store, "session", now_ms=now_ms())
    world.error_ms = 2 * YEAR_MS
    later, lasting = (tokens.issue(store, kind, now_ms=now_ms()) for kind in ("session", "api"))
    assert world.doubt
    world.error_ms = 0
    assert world.doubt == ""
    for days, expected in ((29, [True, True, True]), (31, [False, False, True])):
        at_ms = now_ms() + days * DAY_MS
        assert [
            bool(tokens.check(store, secret, now_ms=at_ms)) for secret in (earlier, later, lasting)
        ] == expected


def test_what_a_believed_wrong_clock_stored_comes_back_with_it(world, wire):
    store, nodes = wire.store, [world.node(name, is_set=False, error_ms=-YEAR_MS) for name in "ab"]
    world.run()
    world.error_ms = 2 * YEAR_MS
    clock.accept(store)
    for node in nodes:
        node.measure(1)
    world.run()
    assert open_alerts(store)
    for alert in alerts.open_alerts(store):
        alerts.snooze(store, alert.id, until_ms=now_ms() + HOUR_MS)
    world.error_ms, world.synchronised = 0, True
    wire.nodes.pop()
    world.run()
    nodes[0].measure(2)
    world.run(400)
    assert [channels[0].values for _, channels in sorted(health.latest(store).items())] == [
        {"pm25 (ug/m3)": 2},
        {"pm25 (ug/m3)": 1},
    ]
    assert ("silent", "b") in open_alerts(store)
    for alert in alerts.open_alerts(store):
        assert alert.opened_ms <= now_ms()
        assert alert.snoozed_ms <= now_ms() + HOUR_MS


def test_an_import_is_not_undated_by_a_clock_that_is_behind(world, wire):
    (file := wire.folder / "old.csv").write_text(
        "time,station,pm25\n2022-03-01T00:00Z,s,1\n2022-03-01T01:00Z,s,2\n"
    )
    assert world.doubt == ""
    world.reboot(off_ms=0, error_ms=-50 * YEAR_MS)
    assert "Set the clock" in cli("import", file, "--data", wire.store.folder, fails=True)


def test_each_machine_of_a_cluster_answers_for_its_own_clock(world, wire, monkeypatch):
    def on(name, error_ms):
        monkeypatch.setattr("socket.gethostname", lambda: name)
        world.error_ms = error_ms
        return bool(world.doubt)

    assert [on("x", 0), on("y", 0), on("y", -DAY_MS), on("x", 0)] == [False, False, True, False]
    assert open_alerts(wire.store) == [("time", "")] * wire.store.writes_in_parallel
    clock.accept(wire.store)
    assert open_alerts(wire.store) == []


def test_a_latest_value_in_the_future_blocks_no_later_one(store):
    enrol(store, "a")
    for value, hours_on in ((1, 24), (2, -2), (3, -1), (4, -3)):
        deliver(store, "a", {"pm25": [value]}, start=now_ms() // HOUR_MS + hours_on)
    ((channel,),) = health.latest(store).values()
    assert channel.values == {"pm25 (ug/m3)": 3}


def test_with_no_agents_a_virtual_machine_that_was_paused_goes_on(world, wire):
    assert world.doubt == ""
    world.error_ms = 3 * DAY_MS  # Its uptime stood still.
    assert world.doubt == ""
    assert round((now_ms() - clock.check(wire.store).proven_ms) / DAY_MS) == 3
    world.error_ms = 0
    assert world.doubt == "it has jumped 3 days back"


def test_a_machine_that_only_issues_logins_is_not_doubted_for_the_days_between_them(world, wire, monkeypatch):
    def on(name):
        monkeypatch.setattr("socket.gethostname", lambda: name)

    world.node("a", is_set=False)
    for _ in range(2):
        on("worker")
        world.run()
        on("page")
        tokens.issue(wire.store, "session", now_ms=now_ms())
        assert clock.look(wire.store).doubt == ""
        world.skipped_ms += 2 * DAY_MS
    on("worker")
    world.run()
    assert clock.other_doubts(wire.store) == {}


def test_the_doubt_of_a_machine_that_has_gone_ends_and_hides_no_silent_node(world, wire):
    for name in "ab":
        world.node(name)
    world.run()
    world.error_ms = 2 * YEAR_MS
    assert world.doubt
    with wire.store.writing() as sql:  # As after a move of the store, or in a container with a new name.
        sql.execute("UPDATE settings SET name = 'clock of gone' WHERE name LIKE 'clock of %'")
    world.error_ms = 0
    assert open_alerts(wire.store) == [("time", "")]
    wire.nodes.pop()
    for _ in range(2):
        world.skipped_ms += 3 * HOUR_MS
        world.run()
        found = open_alerts(wire.store)
    assert found == [("silent", "b")]


@pytest.mark.parametrize("command", [["add", "b"], ["move", "a"]])
def test_a_start_or_move_by_a_clock_in_doubt_is_asked_about(world, wire, command):
    world.node("a")
    world.run()
    arguments = "node", *command, "--lat", 50, "--lon", 20.01, "--data", wire.store.folder
    world.error_ms = 2 * YEAR_MS
    assert "clock is in doubt" in cli(*arguments, fails=True)
    cli(*arguments, "--since", "2022-01-01")
