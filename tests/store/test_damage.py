"""A flipped bit or a restored backup neither loses readings nor doubles them."""

import numpy as np
import pytest

from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, DAY_MS, HOUR_MS, now_ms
from airquilt.quality.query import query
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.analysis_input import catch_up
from airquilt.store import alerts, network
from airquilt.store.backup import back_up
from airquilt.store.compaction import compact, rebuild_hours
from airquilt.store.imports import history, undo
from airquilt.store.retention import delete_before
from airquilt.store.scrub import scrub
from airquilt_agent.uplink import ANCHORS
from records import START, deliver, enrol, hourly
from rig import cli, csv_rows
from wire import FakeClock

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def flip(store, table, column, where="TRUE"):
    """One bit, in the table's first row."""
    key = "day" if table == "hours" else "id"
    query = f"SELECT {key}, {column} FROM {table} WHERE {where} ORDER BY 1 LIMIT 1"
    number, value = store.sql.execute(query).fetchone()
    if isinstance(value, int):
        value = 1 if column == "channel" else value ^ 1  # Only a channel that exists can be written.
    else:
        spoilt = bytearray(value.encode() if isinstance(value, str) else value)
        spoilt[3 if column == "labels" else -2] ^= 1
        value = spoilt.decode() if isinstance(value, str) else bytes(spoilt)
    with store.writing() as sql:
        sql.execute(f"UPDATE {table} SET {column} = ? WHERE {key} = ? AND {where}", (value, number))


def damage_alerts(store):
    review(store, BrokerState("", 0), now_ms=now_ms())
    return {alert.node: alert.message for alert in alerts.open_alerts(store) if alert.cause == "damage"}


def measure_minutes(node, values, days_ago):
    """One a minute, from noon."""
    noon_ago_ms = now_ms() % DAY_MS + days_ago * DAY_MS - 12 * HOUR_MS
    for minute, value in enumerate(values):
        node.measure(value, ago_ms=noon_ago_ms - 60_000 * minute)


def drift(node, ms):
    """As when a crystal has drifted: the node now dates the same readings a little differently."""
    name = ANCHORS + node.clock.boot
    node.cache.note(name, [(uptime_ms, offset_ms + ms) for uptime_ms, offset_ms in node.cache.notes[name]])


def reconnect(wire):
    for node in wire.nodes:
        node.uplink.connected()
    wire.drain()


@pytest.mark.parametrize("column", ["packed", "labels", "count", "channel", "dated"])
def test_a_damaged_block_is_set_aside_named_and_fetched_again(wire, column):
    b, a = wire.node("b"), wire.node("a")
    b.measure(40)
    wire.drain()
    b.measure(41, channel="second")
    measure_minutes(a, range(20), days_ago=3)
    measure_minutes(a, range(20, 30), days_ago=2)
    measure_minutes(b, range(30, 40), days_ago=3)
    wire.drain()
    before = wire.stored()
    flip(wire.store, "blocks", column, where="count = 20")
    rebuild_hours(wire.store)
    assert wire.values() == list(range(20, 42))
    assert "a" in damage_alerts(wire.store)
    reconnect(wire)
    assert wire.stored() == before
    assert "fetched 20 readings" in damage_alerts(wire.store)["a"]


@pytest.mark.parametrize("command", [["export", "readings"], ["export", "readings", "--as-is"], ["rebuild"]])
def test_commands_go_on_past_a_damaged_block(store, command):
    for name in "ab":
        enrol(store, name)
        deliver(store, name, {"pm25": [1, 2]})
    compact(store)
    flip(store, "blocks", "packed")
    printed = cli(*command, "--data", store.folder)
    assert [row["station"] for row in csv_rows(printed)] == ["b", "b"] * (command[0] == "export")
    assert "2022-01-08" in damage_alerts(store)["a"]


@pytest.mark.parametrize("later", ["grown", "joined"])
def test_compaction_goes_on_past_a_damaged_slice(store, later):
    for name in "ab":
        enrol(store, name)
        deliver(store, name, {"pm25": [1]}, period_s=60)
    compact(store, today=START // 24)
    flip(store, "blocks", "packed")
    for name in "ab" * (later == "grown"):
        deliver(store, name, {"pm25": [3]}, start=START + 0.5, period_s=60)
    compact(store, today=START // 24 + (later == "joined"))
    assert hourly(store, "pm25") == ({"a": [3], "b": [2]} if later == "grown" else {"a": [1], "b": [1]})
    assert [*damage_alerts(store)] == ["a"]


@pytest.mark.parametrize(("values", "drift_ms"), [(range(30), 0), ([7] * 30, 1100)])
def test_what_is_fetched_again_doubles_no_sound_reading_and_brings_back_none_that_was_deleted(
    wire, values, drift_ms
):
    node = wire.node()
    node.measure(-1, ago_ms=9 * DAY_MS)
    for first in (0, 10, 20):
        for minute in range(first, first + 10):
            ago_ms = now_ms() % DAY_MS + DAY_MS // 2 - 60_000 * minute
            node.measure(values[minute], ago_ms=ago_ms, label="pm10" if first == 10 else "pm25")
    wire.drain()
    delete_before(wire.store, now_ms() // DAY_MS - 5)
    flip(wire.store, "blocks", "packed", where="count = 10")
    assert len(wire.values()) == 20
    drift(node, drift_ms)
    node.measure(99)
    reconnect(wire)
    assert wire.values() == [*values, 99]


@pytest.mark.parametrize("column", ["numbers", "offsets", "labels", "channel", "dated"])
def test_damage_in_the_inbox_is_fetched_again(wire, column):
    nodes = [wire.node(name) for name in "ab"]
    measure_minutes(nodes[0], [0], days_ago=2)
    wire.drain()
    wire.stored()
    measure_minutes(nodes[0], range(1, 5), days_ago=2)
    nodes[1].measure(5)
    wire.drain()
    flip(wire.store, "inbox", column)
    assert wire.values() == [0]
    assert [*sorted(damage_alerts(wire.store))] == ["a", "b"]
    reconnect(wire)
    assert [(value, flag) for value, _, flag in wire.stored()] == [(value, "") for value in range(6)]


@pytest.mark.parametrize("column", ["means", "labels", "present"])
@pytest.mark.parametrize("found_by", ["compaction", "reading"])
def test_damaged_hourly_values_are_worked_out_again(store, column, found_by):
    enrol(store, "a")
    deliver(store, "a", {"pm25": range(23)})
    compact(store, today=START // 24)
    flip(store, "hours", column)
    if found_by == "compaction":
        deliver(store, "a", {"pm25": [23]}, start=START + 23)
        compact(store, today=START // 24)
    else:
        assert not query(store, Period.of_hours(START, START + 22)).raw.values.size
        catch_up(store)
    cube = query(store, Period.of_hours(START, START + 22)).raw
    np.testing.assert_array_equal(cube.series("pm25")[:, 0], range(23))
    assert "worked out again" in damage_alerts(store)["a"]


def test_damage_is_found_though_nobody_asks_for_that_day(store):
    for name in "ab":
        enrol(store, name)
        deliver(store, name, {"pm25": [1]})
    compact(store)
    flip(store, "blocks", "packed", where="channel = 1")
    flip(store, "hours", "means", where="channel = 2")
    list(scrub(store))
    assert sorted(damage_alerts(store)) == ["a", "b"]


def test_undated_readings_change_no_hour_and_leave_nothing_to_examine(wire):
    node = wire.node()
    node.measure(1)
    wire.drain()
    wire.stored()
    before = [
        wire.store.sql.execute(f"SELECT * FROM {table}").fetchall() for table in ("hours", "unexamined")
    ]
    node.crash(FakeClock("unconnected boot", is_set=False))
    node.measure(2)
    node.measure(3, ago_ms=-9 * DAY_MS)
    node.crash(FakeClock("next boot"))
    wire.drain()
    assert wire.values() == [1, 2, 3]
    assert [
        wire.store.sql.execute(f"SELECT * FROM {t}").fetchall() for t in ("hours", "unexamined")
    ] == before


def test_a_damaged_block_of_an_import_names_its_file_which_then_fills_the_gap(store, tmp_path):
    file = tmp_path / "march.csv"
    file.write_text(
        "time,station,pm25\n2022-03-01T00:00Z,s,1\n2022-03-01T01:00Z,s,2\n2022-03-02T00:00Z,s,3\n"
    )
    cli("import", file, "--data", store.folder)
    flip(store, "blocks", "packed")
    cli("import", file, "--data", store.folder)
    assert [row["value"] for row in csv_rows(cli("export", "readings", "--data", store.folder))] == [
        "1.0",
        "2.0",
        "3.0",
    ]
    assert "march.csv" in damage_alerts(store)["s"]


@pytest.mark.parametrize(("heard", "drift_ms"), [(True, 0), (False, 1100)])
@pytest.mark.parametrize("order", ["import, reconnect", "reconnect, import"])
def test_a_restore_filled_by_both_an_export_and_the_node_doubles_nothing(
    wire, request, order, heard, drift_ms
):
    network.enrol(wire.store, "a", network.Site("kerb", 50, 20), since_ms=ALWAYS_MS, now_ms=now_ms())
    node = wire.node(clock=FakeClock("unconnected boot", is_set=False))
    node.measure(-1)
    node.crash(FakeClock())
    node.measure(0, ago_ms=HOUR_MS)
    if heard:
        wire.drain()
    back_up(wire.store, wire.folder / "backup")
    measure_minutes(node, [*range(1, 30), 30, 30, 30], days_ago=1)
    wire.drain()
    (export := wire.folder / "last.csv").write_text(cli("export", "readings", "--data", wire.store.folder))
    node.measure(31)
    expected = [-1, *range(30), 30, 30, 30, 31]

    restored = wire.folder / "backup"
    if wire.store.writes_in_parallel:
        cli("move-store", "--data", restored, "--database", request.getfixturevalue("postgres").empty())
    wire.open(restored)
    drift(node, drift_ms)
    for step in order.split(", "):
        reconnect(wire) if step == "reconnect" else cli("import", export, "--data", restored)
    assert wire.values() == expected
    for entry in history(wire.store):
        undo(wire.store, entry.number)
    assert wire.values() == expected
    assert [node.name for node in network.nodes(wire.store)] == ["a"]


@pytest.mark.parametrize("column", ["held", "held_copy"])
@pytest.mark.parametrize("spoilt", ["[[0,7]]", "[[0,1]]", "Z[0,3]]"])
def test_a_flipped_bit_in_the_ranges_held_neither_loses_nor_doubles(wire, column, spoilt):
    node = wire.node()
    measure_minutes(node, range(3), days_ago=2)
    wire.drain()
    with wire.store.writing() as sql:
        assert sql.execute(f"UPDATE streams SET {column} = ? WHERE held = '[[0,3]]'", (spoilt,)).rowcount
    measure_minutes(node, range(3, 9), days_ago=1)
    reconnect(wire)
    assert wire.values() == list(range(9))


@pytest.mark.parametrize("spoilt", ["Z}", '{"backlof":0}'])
def test_a_damaged_record_of_a_heartbeat_stops_no_delivery(wire, spoilt):
    node = wire.node()
    wire.drain()
    with wire.store.writing() as sql:
        assert sql.execute("UPDATE heartbeats SET health = ?", (spoilt,)).rowcount
    node.measure(1)
    reconnect(wire)
    assert (wire.values(), damage_alerts(wire.store)) == ([1], {})


def test_a_lone_reading_whose_time_is_damaged_in_the_inbox_is_fetched_again(wire):
    wire.node().measure(1)
    wire.drain()
    with wire.store.writing() as sql:
        numbers = bytearray(sql.execute("SELECT numbers FROM inbox").fetchone()[0])
        numbers[5] ^= 0x10  # 199 days.
        sql.execute("UPDATE inbox SET numbers = ?", (bytes(numbers),))
    assert wire.values() == []
    reconnect(wire)
    assert wire.values() == [1]
