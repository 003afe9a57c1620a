"""A node's name is in many places. Renaming and removal reach them all, and nothing else."""

import json

import numpy as np
import pytest

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.intake.files import import_file, import_rows, undo_import
from airquilt.quality.verdicts import pass_verdict
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.cycle import cycle_if_due
from airquilt.services.nodes import deploying
from airquilt.services.nodes.requests import Move
from airquilt.services.publishing.publisher import Publisher
from airquilt.services.settings import change_settings
from airquilt.store import alerts, arrivals, changes, health, network, removal, results, schema
from airquilt.store.compaction import compact
from airquilt.store.renaming import rename
from records import START, deliver, enrol, hourly
from terminal import typed

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def look(store):
    cycle_if_due(store)
    review(store, BrokerState("", 0), now_ms=now_ms())
    return {(alert.id, alert.cause, alert.node) for alert in alerts.open_alerts(store)}


@pytest.fixture
def troubled(store):
    """The node `scool` has a fault, a refusal, a verdict and a move to its name. `other` has none."""
    for name, last in (("other", 62), ("scool", 130)):
        enrol(store, name)
        deliver(store, name, {"humidity": [60, 61, 63, *last + np.arange(5)]}, start=now_ms() // HOUR_MS - 8)
    with store.writing():
        arrivals.count_refusals(store, {("scool", "bad signature"): 3}, now_ms=now_ms())
    pass_verdict(store, "scool", [], 0, HOUR_MS, good=False)
    deploying.move(store, Move(node="scool", site="yard", lat=50.1, lon=20, at="1970-01-01T01:00"), now_ms=0)
    assert {alert[1:] for alert in look(store)} == {("fault", "scool"), ("refused", "scool")}


def test_alerts_results_and_changes_follow_a_new_name(rig, store, troubled):
    before, notices = look(store), alerts.notices(store, "mqtt", 99)
    results.add_advice(store, {"sites": [], "moves": [{"node": "scool"}]}, now_ms=now_ms())
    assert "already" in rig.cli("node", "rename", "scool", "other", fails=True)
    rig.cli("node", "rename", "scool", "school")
    review(store, BrokerState("", 0), now_ms=now_ms())  # Before any new cycle.
    assert {(a.id, a.cause, "scool") for a in alerts.open_alerts(store) if a.node == "school"} == before
    assert alerts.notices(store, "mqtt", 99) == notices
    assert results.latest_advice(store).body["moves"] == [{"node": "school"}]
    assert [trouble.node for trouble in health.refusals(store)] == ["school"]
    changes.undo(store, changes.listing(store, "school")[0].number)
    assert rig.node("school")["site"] == "school"


def test_a_renamed_node_goes_on_delivering_with_its_file(wire):
    node = wire.node("a")
    for value, name in ((1, "b"), (2, "c")):
        node.measure(value)
        wire.drain()
        rename(wire.store, network.nodes(wire.store)[0].name, name)
    assert wire.values() == [1, 2]
    assert network.former_names(wire.store) == {"a": "c", "b": "c"}


@pytest.mark.parametrize("shared", [False, True])
def test_files_and_exports_with_the_former_name_double_nothing(rig, store, tmp_path, shared):
    (file := tmp_path / "mine.csv").write_text(
        "time,station,pm25\n2022-01-08T00:00Z,a,1\n2022-01-08T01:00Z,a,2\n"
    )
    rig.cli("import", file)
    if shared:
        rig.cli("node", "add", "guest", "--site", "a", "--since", "2022-01-08T01:00Z")
        deliver(store, "guest", {"pm25": [7, 8]})
    (export := tmp_path / "export.csv").write_text(rig.cli("export", "readings", "--as-is"))
    for node in network.nodes(store):
        rig.cli("node", "rename", node.name, f"new {node.name}")
    assert [site.name for site in network.sites(store)] == ["a" if shared else "new a"]
    for again in (file, export):
        report = import_file(store, again)
        assert (report["added"], report["new_stations"]) == (0, [])


def test_the_topic_and_entities_of_a_name_that_is_gone_are_withdrawn(rig, store, troubled):
    change_settings(store, {"home_assistant": True})
    retained = {}

    def names():
        Publisher(store, retained.__setitem__).update(now_ms())  # Anew, as if `serve` had been stopped.
        held = [json.loads(body) for topic, body in retained.items() if body and topic.count("/") > 1]
        return sorted(each.get("node") or each["device"]["name"] for each in held)

    assert names() == ["other", "other", "scool", "scool"]
    rig.cli("node", "rename", "scool", "school")
    rig.cli("node", "remove", "other", "--yes")
    assert names() == ["school", "school"]
    rig.cli("node", "rename", "school", "other")
    assert names() == ["other", "other"]


def test_removal_says_how_much_goes_and_asks(rig, store, troubled):
    assert "scool with its 8 readings" in rig.cli("node", "remove", "scool", fails=True)
    status, shown, _ = typed("n", "node", "remove", "scool", "--data", store.folder)
    assert (status, "8 readings" in shown, rig.node("scool")["state"]) == (1, True, "online")
    status, shown, _ = typed("y", "node", "remove", "scool", "--data", store.folder)
    assert (status, "Removed scool and 8 readings" in shown) == (0, True)


def test_nothing_of_a_removed_node_is_left_for_the_next_to_inherit(rig, store, troubled):
    kept = rig.readings("--site", "other")
    deliver(store, "scool", {"humidity": [50]})  # Still in the inbox.
    rig.cli("node", "remove", "scool", "--yes")
    assert not look(store)
    for table in {table.name for table in schema.tables()} - {"settings", "notices"}:
        named = "scool" in str(store.sql.execute(f"SELECT * FROM {table}").fetchall())
        assert named == (table == "activity"), table  # The history says who removed it.
    enrol(store, "scool")  # On SQLite, with the same ids.
    assert (rig.readings(), rig.rows("verdicts"), rig.rows("changes")) == (kept, [], [])
    assert [site.name for site in network.sites(store)] == ["other", "scool"]


def test_a_batch_that_arrives_during_a_removal_goes_too(wire, monkeypatch):
    wire.node("b").measure(5)
    (node := wire.node("a")).measure(1)
    wire.drain()
    node.measure(2)
    node.uplink.pump()

    def compact_then_receive(store):
        compact(store)
        late, wire.up = wire.up, []
        wire.ingest.handle(late)  # With the keys that it had before the removal began.

    monkeypatch.setattr(removal, "compact", compact_then_receive)
    assert removal.remove(wire.store, "a").readings == 2
    node.measure(3)
    wire.step()
    assert wire.values() == [5]


def test_an_import_still_says_truly_what_its_undo_removes(rig, store, tmp_path):
    rows = "".join(f"2022-01-08T0{hour}:00Z,{name},{hour},4\n" for name in "abc" for hour in (0, 1))
    (file := tmp_path / "mine.csv").write_text(f"time,station,pm25,pm10\n{rows}")
    rig.cli("import", file)
    rig.cli("node", "remove", "c", "--yes")
    assert [(row["values"], row["stations"]) for row in import_rows(store)] == [(8, 2)]
    enrol(store, "d")
    deliver(store, "d", {"pm25": [9]}, start=START)
    assert undo_import(store, 1)["removed_stations"] == ["a", "b"]
    assert hourly(store, "pm25") == {"d": [9]}
    rig.cli("import", file)
    for name in "abc":
        rig.cli("node", "remove", name, "--yes")
    assert import_rows(store) == []


def test_whoever_was_told_of_a_removed_nodes_alerts_is_told_that_they_closed(rig, store, troubled):
    rig.cli("node", "remove", "scool", "--yes")
    told = [notice.body for notice in alerts.notices(store, "mqtt", 99)]
    opened, closed = ({body["id"] for body in told if body["change"] == c} for c in ("opened", "closed"))
    assert opened == closed != set()
