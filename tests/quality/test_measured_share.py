"""How much of each hour was measured, from the readings to the export."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.analysis.rollup import hourly_means, measured_percent
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS
from airquilt.quality.query import query
from airquilt.services import exports
from airquilt.services.analysis_input import catch_up
from airquilt.store import Store
from airquilt.store.compaction import compact
from airquilt.store.readings import Selection
from airquilt_agent.protocol.quantities import parse_label
from records import START, deliver, enrol

LABELS = [parse_label("pm25 (ug/m3)")]
THREE_HOURS = Period.of_hours(START, START + 2)


@pytest.mark.parametrize(
    ("starts_s", "period_s", "percent"),
    [
        (range(0, 2700, 60), 60, 75),
        (range(0, 2640, 60), 60, 73),
        ([0], 900, 25),
        ([0], 3600, 100),
        (range(3600), 0, 100),
        ([*range(900), *range(2700, 3600)], 0, 50),
        (range(0, 3600, 900), 0, 75),
        ([0, 3500], 0, 25),
        ([100], 0, 1),
    ],
)
def test_timed_readings_count_for_their_period_and_instant_ones_for_their_steps(starts_s, period_s, percent):
    start_ms = 1000 * np.array(starts_s)[::-1]
    values = np.full((len(start_ms), 1), 7.0)
    assert measured_percent(start_ms, np.full(len(start_ms), 1000 * period_s), values, LABELS) == percent


def test_an_error_code_is_not_a_measurement():
    values = np.array([[5.0], [-999], [-999], [6]])
    assert measured_percent(900_000 * np.arange(4), np.full(4, 900_000), values, LABELS) == 50


@given(st.lists(st.tuples(st.integers(0, 5 * HOUR_MS), st.sampled_from([0, 60_000, HOUR_MS, 2 * HOUR_MS]))))
def test_every_hourly_mean_has_a_share(readings):
    start_ms, period_ms = np.array(readings, np.int64).reshape(-1, 2).T
    given = start_ms, period_ms, np.ones((len(start_ms), 1)), LABELS
    percent = measured_percent(*given)
    assert percent.shape == hourly_means(*given)[1].shape
    assert ((percent >= 1) & (percent <= 100)).all()


def patchy(store):
    """An hour and a half of minutes, in which the thermometer stops after a quarter."""
    enrol(store, "a")
    deliver(
        store,
        "a",
        {"pm25 (ug/m3)": np.arange(90) % 7, "temperature (°C)": [20] * 15 + [np.nan] * 75},
        period_s=60,
    )
    compact(store)


def shares(store, sites=None):
    return query(store, THREE_HOURS, sites, ["pm25", "temperature"]).measured[..., 0].T.tolist()


def test_shares_reach_the_query_and_the_export_and_outlast_later_hours(store):
    patchy(store)
    assert shares(store) == [[1, 0.5, 0], [0.25, 0, 0]]
    deliver(store, "a", {"pm25 (ug/m3)": [3, 4, 5]}, start=START + 2, period_s=900)
    catch_up(store)  # The day is packed now, so the two ways of reading it differ.
    assert shares(store) == shares(store, ["a"]) == [[1, 0.5, 0.75], [0.25, 0, 0]]
    rows = exports.export(store, "hourly", Selection(quantities=["pm25"])).rows()
    assert [row["measured"] for row in rows] == [1, 0.5, 0.75]


def test_an_hour_has_the_share_of_the_channel_that_gave_it(store):
    patchy(store)
    deliver(store, "a", {"temperature (°C)": [21, 22]}, start=START + 1, period_s=1200, channel="other")
    compact(store)
    assert shares(store)[1] == pytest.approx([0.25, 0.67, 0])


def test_an_older_store_learns_its_shares(store):
    patchy(store)
    with store.writing() as sql:
        sql.execute("ALTER TABLE hours DROP COLUMN measured")
        sql.execute("UPDATE hours SET checksum = 0")
        store.backend.set_version(3)
    with Store(store.folder) as upgraded:
        compact(upgraded)
        assert shares(upgraded) == [[1, 0.5, 0], [0.25, 0, 0]]
