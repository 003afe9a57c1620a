"""Nothing downstream takes in hours that have not been examined for faults."""

import numpy as np
import pytest

from airquilt.analysis.calibration import PlantowerHumidity
from airquilt.core.times import ALWAYS_MS, FOREVER_MS
from airquilt.quality.examination import examine_older
from airquilt.quality.verdicts import pass_verdict
from airquilt.services import analysis_input, cycle
from airquilt.services.analysis_input import catch_up, load_analysis_input
from airquilt.services.calibration.by_hand import apply_correction
from airquilt.services.calibration.requests import Chosen
from airquilt.services.results import Trends
from airquilt.services.trends import daily_series
from airquilt.store import flags, network, results
from airquilt.store.compaction import compact
from airquilt.store.settings import load_settings
from records import START, deliver, enrol, hourly

DAYS = 45
STUCK_DAY = 5  # Before the recent weeks.


def pm25(hours, seed=0):
    return 20 + 5 * np.sin(np.arange(hours) * np.pi / 12) + np.random.default_rng(seed).normal(0, 1, hours)


@pytest.fixture
def stuck():
    values = pm25(24 * DAYS)
    values[24 * STUCK_DAY : 24 * (STUCK_DAY + 2)] = 500
    return values


def highest_day(store):
    return max(series.values.max() for series in daily_series(store)["pm25"][0])


def test_trends_wait_until_older_days_have_been_examined(store, stuck):
    enrol(store, "a")
    deliver(store, "a", {"pm25": stuck})
    cycle.cycle_if_due(store)
    assert highest_day(store) < 25
    assert results.load(store, Trends) is None
    assert "older days" in results.waiting_for(store, "trends")
    assert not cycle.is_due(store)

    while examine_older(store, load_settings(store), START + 24 * DAYS - 1):
        pass
    cycle.cycle_if_due(store)
    (trend,) = results.load(store, Trends).rows
    assert trend["years"] == pytest.approx(DAYS / 365, abs=0.005)
    assert highest_day(store) < 25
    assert not cycle.is_due(store)


def test_choosing_another_channel_has_its_whole_past_examined(store, stuck):
    enrol(store, "a")
    deliver(store, "a", {"pm25": pm25(24 * DAYS)}, channel="first")
    deliver(store, "a", {"pm25": stuck}, channel="second")
    catch_up(store)
    network.choose_channel(store, "a", "pm25", "second")
    catch_up(store)
    assert highest_day(store) < 25


def test_hours_after_the_last_analysed_one_are_examined_once_it_has_moved_on(store):
    for seed, name in enumerate("abc"):
        enrol(store, name)
        deliver(store, name, {"pm25": pm25(24 * 5 + 2, seed)})
    deliver(store, "a", {"pm25": [500] * 22}, start=START + 24 * 5 + 2)
    catch_up(store)
    assert flags.examined_hour(store) == START + 24 * 5 + 1
    assert highest_day(store) < 25

    for name in "abc":
        deliver(store, name, {"pm25": pm25(24)}, start=START + 24 * 100)
    catch_up(store)
    assert flags.unexamined(store) == {}
    assert hourly(store, "pm25", 24 * 6)["a"][-20:] == [None] * 20


def test_readings_that_arrive_during_an_examination_wait_for_the_next(store, monkeypatch):
    def examine_while_more_arrives(*arguments):
        examined = examine_recent(*arguments)
        deliver(store, "b", {"pm25": [500] * 72})
        compact(store)
        return examined

    for name in "ab":
        enrol(store, name)
    deliver(store, "a", {"pm25": pm25(72)})
    examine_recent = analysis_input.examine_recent
    monkeypatch.setattr(analysis_input, "examine_recent", examine_while_more_arrives)
    assert np.nanmax(load_analysis_input(store).cube.values) < 40


def test_the_analysis_input_is_the_same_whether_or_not_it_had_to_examine(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": np.r_[pm25(200), [500] * 48], "humidity": np.r_[250, 30 + pm25(247)]})
    apply_correction(store, Chosen(node="a"), PlantowerHumidity())
    first, second = (load_analysis_input(store).cube.series("pm25") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert np.isnan(first[-40:]).all()
    assert 190 < np.isfinite(first).sum() < 205


def test_a_channel_can_be_chosen_by_any_spelling_of_its_quantity(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [10]}, channel="first")
    deliver(store, "a", {"pm25": [20]}, channel="second")
    network.choose_channel(store, "a", "PM2.5", "second")
    assert hourly(store, "pm25") == {"a": [20]}


def test_a_cycle_with_every_value_excluded_waits_and_does_not_fail(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": pm25(72)})
    pass_verdict(store, "a", [], ALWAYS_MS, FOREVER_MS, good=False)
    cycle.cycle_if_due(store)
    assert results.load(store, results.CycleReport).error == ""
