"""Undoing an import takes nothing that another file, or the operator, brought."""

import pytest

from airquilt.core.times import HOUR_MS
from airquilt.intake.files import import_file, undo_import
from airquilt.quality.verdicts import pass_verdict
from airquilt.store import flags, jobs, network, overlays
from airquilt.store.network import Site
from airquilt_agent.protocol.errors import InputError
from records import START, deliver, enrol, hourly


@pytest.fixture
def bring(tmp_path, store):
    def run(hours, **options):
        rows = [f"2022-01-08T0{hour}:00Z,a,{hour + 1}" for hour in range(hours)]
        (path := tmp_path / f"{hours}.csv").write_text("\n".join(["time,station,pm25", *rows]))
        return import_file(store, path, **options)

    return run


def test_values_that_a_later_import_repeats_are_not_taken_from_it(store, bring):
    first, second = bring(2)["number"], bring(3)["number"]
    with pytest.raises(InputError, match="undo that one first"):
        undo_import(store, first)
    assert hourly(store, "pm25", 3) == {"a": [1, 2, 3]}
    undo_import(store, second)
    assert undo_import(store, first)["removed_stations"] == ["a"]


def test_an_exclusion_outlasts_an_undo_and_a_new_import(store, bring):
    number = bring(2)["number"]
    pass_verdict(store, "a", [], START * HOUR_MS, (START + 1) * HOUR_MS, good=False)
    assert undo_import(store, number)["removed_stations"] == []
    bring(3)
    assert hourly(store, "pm25", 3) == {"a": [None, 2, 3]}


def test_a_mark_that_a_stored_site_lacks_is_not_passed_over_in_silence(bring):
    bring(2, stations=[Site("a", 50, 20)])
    assert "site set --indoor" in " ".join(bring(2, stations=[Site("a", 50, 20, indoor=True)])["notes"])


def test_undoing_a_chosen_channel_has_the_other_one_examined(store, bring):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [7]}, start=START + 48, channel="board")
    number = bring(2)["number"]
    (channel,) = store.sql.execute("SELECT name FROM channels WHERE name <> 'board'").fetchone()
    network.choose_channel(store, "a", "pm25", channel)
    flags.mark_examined(store, flags.unexamined(store), 0)
    undo_import(store, number)
    assert START // 24 + 2 in flags.unexamined(store)


@pytest.mark.parametrize("source", ["device", "feed"])
def test_a_node_that_waits_for_readings_of_its_own_outlasts_an_undo(store, bring, source):
    network.deploy(store, network.add_station(store, "a", now_ms=0, source=source), Site("a"), at_ms=0)
    assert undo_import(store, bring(2)["number"])["removed_stations"] == []
    assert [node.name for node in network.nodes(store)] == ["a"]


def test_a_calibrated_station_and_the_evaluation_of_its_readings_go_with_them(store, bring):
    number = bring(2)["number"]
    overlays.add_calibration(store, "a", "pm25", "{}", "", start_ms=0, fitted_ms=None, now_ms=0)
    jobs.end(store, jobs.add(store, "evaluate", now_ms=0), "done", "Done.", "{}", now_ms=0)
    assert undo_import(store, number)["removed_stations"] == ["a"]
    assert [*network.nodes(store), *overlays.calibrations(store), *jobs.listing(store, now_ms=0)] == []
