"""Retention asks first, and spares hourly values through all that works them out again."""

import numpy as np
import pytest

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.times import HOUR_MS, iso, now_ms
from airquilt.formats.readings import Chunk
from airquilt.intake.files import import_file
from airquilt.services.settings import change_settings
from airquilt.store import Store, network
from airquilt.store.compaction import rebuild_hours
from airquilt.store.imports import import_readings, undo
from airquilt.store.readings import Selection, runs
from airquilt.store.retention_policy import apply_retention
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.quantities import parse_label
from records import START, deliver, enrol, hourly
from terminal import typed

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def retain(store, **settings):
    change_settings(store, {"retention_days": 3} | settings, confirmed=True)
    apply_retention(store, now_ms=now_ms())


def count(store):
    return sum(len(run.readings.table) for run in runs(store, Selection()))


def move(store, hour):
    network.deploy(
        store, network.get_node(store, "a"), network.Site("b", 51, 20), at_ms=round(hour * HOUR_MS)
    )


def test_old_readings_go_and_every_kind_of_mean_survives_a_rebuild(store):
    enrol(store, "a")
    random = np.random.default_rng(0)
    ranges = {"pm25": (5, 50), "noise": (40, 90), "wind_direction": (0, 360), "wind_speed": (0, 9)}
    columns = {name: random.uniform(*ends, 30 * 60) for name, ends in ranges.items()}
    columns["pm25"][random.random(30 * 60) < 0.1] = -999
    deliver(store, "a", columns, period_s=60)
    deliver(store, "a", {"pm25": [70, 80], "pm10": [1, 2]}, start=START + 0.501, period_s=10)
    deliver(store, "a", {"pm25": [1, 2, 3]}, start=now_ms() // HOUR_MS - 2, period_s=60)
    before = {name: hourly(store, name, 30)["a"] for name in (*ranges, "pm10")}

    retain(store)
    assert count(store) == 30 + 3
    rebuild_hours(store)
    for name, means in before.items():
        assert hourly(store, name, 30)["a"] == pytest.approx(means, abs=1e-9)


def test_spared_hours_follow_a_backdated_move_and_keep_to_each_side_of_an_earlier_one(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1, 3, 10, 20, 30, 50, 7, 9]}, period_s=1800)
    move(store, START + 1.5)
    retain(store)
    network.deploy(
        store, network.get_node(store, "a"), network.Site("c", 52, 20), at_ms=(START + 3) * HOUR_MS
    )
    assert hourly(store, "pm25", 4) == {
        "a": [2, 10, None, None],
        "b": [None, 20, 40, None],
        "c": [None, None, None, 8],
    }


@pytest.mark.parametrize("period_s", [60, 0])
def test_a_late_reading_joins_its_hour_with_the_weight_that_it_would_have_had(store, period_s):
    enrol(store, "a")
    for minute in range(9):
        deliver(store, "a", {"pm25": [10]}, start=START + minute / 64, period_s=period_s)
    deliver(store, "a", {"pm25": [4, 6]}, start=START + 1, period_s=60)
    retain(store)
    deliver(store, "a", {"pm25": [110]}, start=START + 0.5, period_s=period_s)
    if period_s:
        assert hourly(store, "pm25", 2) == {"a": [20, 5]}
    retain(store)
    assert (hourly(store, "pm25", 2), count(store)) == ({"a": [pytest.approx(20, rel=1e-4), 5]}, 2)


def test_a_thinned_import_can_be_undone_and_daily_means_stay(store):
    enrol(store, "a")
    deliver(store, "a", {"pm10": [1, 3]}, period_s=60, channel="file")
    start_ms = START * HOUR_MS + np.array([0, 60_000, 120_000])
    chunk = Chunk(
        "a", (parse_label("pm25"),), start_ms, np.array([60_000, 60_000, 24 * HOUR_MS]), np.c_[[4.0, 6, 9]]
    )
    number = import_readings(store, "test", [chunk], now_ms=now_ms()).number
    with Store(store.folder) as other, other.lock("import"):
        retain(store)
    assert count(store) == 5
    retain(store)
    assert (hourly(store, "pm25"), count(store)) == ({"a": [5]}, 3)
    undo(store, number)
    assert (hourly(store, "pm10"), count(store)) == ({"a": [2]}, 1)


def test_it_says_how_much_and_asks_only_when_something_would_go(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1] * 48})
    change_settings(store, {"retention_days": 30})
    deliver(store, "a", {"pm25": [1] * 1500}, period_s=60, channel="fast")
    with pytest.raises(
        NeedsConfirmation, match=r"1,500 readings of 1 node, from 2022-01-08 to 2022-01-09 \(UTC\), and keeps"
    ):
        change_settings(store, {"retention_days": 3})
    with pytest.raises(NeedsConfirmation, match=r"1,548 readings .* and their hourly values too"):
        change_settings(store, {"keep_hourly_values": False})
    assert (load_settings(store).retention_days, load_settings(store).keep_hourly_values) == (30, True)
    change_settings(store, {"retention_days": 60, "timezone": "Europe/Warsaw"})

    retain(store, keep_hourly_values=False)
    assert count(store) == store.sql.execute("SELECT count(*) FROM hours").fetchone()[0] == 0


def test_the_command_asks_a_person_and_a_script_must_say_yes(store, rig):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1, 2]}, period_s=60)
    assert "--yes" in rig.cli("config", "retention_days", 3, fails=True)
    status, shown, _ = typed("", "config", "retention_days", 3, "--data", rig.data)
    assert (status, "deletes 2 readings" in shown, load_settings(store).retention_days) == (1, True, 0)
    rig.cli("config", "retention_days", 3, "--yes")
    assert load_settings(store).retention_days == 3


def minutes_file(folder, minutes):
    rows = [f"{iso(START * HOUR_MS + minute * 60_000)},a,{minute % 7 + 1}.5\n" for minute in minutes]
    (path := folder / "minutes.csv").write_text("time,station,pm25\n" + "".join(rows))
    return path


def test_a_thinned_file_that_has_grown_adds_only_what_is_new(store, tmp_path):
    minutes = [minute for minute in range(180) if not 10 <= minute < 25]
    import_file(store, minutes_file(tmp_path, minutes[:75]))
    retain(store)
    report = import_file(store, minutes_file(tmp_path, minutes[:135]))
    assert (report["added"], report["known"]) == (60, 75)
    assert sum("retention" in note for note in report["notes"]) == 2
    retain(store)
    assert import_file(store, minutes_file(tmp_path, minutes[135:]))["added"] == 30  # Half an hour's rest.
    retain(store)
    assert import_file(store, minutes_file(tmp_path, minutes))["added"] == 0
    means = [np.mean([m % 7 + 1.5 for m in minutes if m // 60 == hour]) for hour in range(3)]
    assert hourly(store, "pm25", 3) == {"a": pytest.approx(means)}


def test_an_export_of_spared_hours_doubles_nothing_in_an_older_backup(rig, store, tmp_path):
    import_file(store, minutes_file(tmp_path, range(150)))
    retain(store)
    (export := tmp_path / "export.csv").write_text(rig.cli("export", "readings", "--as-is"))
    assert import_file(store, export)["added"] == 0
    undo(store, 1)
    import_file(store, minutes_file(tmp_path, range(120)))
    report = import_file(store, export)
    assert (report["added"], report["known"]) == (1, 2)
