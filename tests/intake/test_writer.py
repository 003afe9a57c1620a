"""The writer for devices and feeds stores each value once, wherever its first copy lies by then."""

import math
import random

import pytest

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.intake.writer import Reading, write
from airquilt.store import channels, flags, readings
from airquilt.store.compaction import compact
from airquilt_agent.protocol.quantities import Label
from records import START, enrol, hourly

PM25, PM10 = Label("pm25", "ug/m3"), Label("pm10", "ug/m3")
pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def stored(store):
    compact(store)
    return sorted(
        (run.channel, start_ms, label.quantity, value)
        for run in readings.runs(store, readings.Selection())
        for start_ms, row in zip(run.readings.start_ms.tolist(), run.readings.values.tolist(), strict=True)
        for label, value in zip(run.readings.labels, row, strict=True)
        if not math.isnan(value)
    )


@pytest.mark.parametrize("revise", [False, True])
def test_any_order_of_repeats_revisions_and_compactions_leaves_one_value(store, revise):
    node, draw, expected = enrol(store, "a").id, random.Random(1), {}
    times = [START * HOUR_MS + 7 * HOUR_MS * at for at in range(8)] + [
        now_ms() + ms for ms in (0, 60_000, 10**9)
    ]
    for _ in range(40):
        sent = [
            Reading(node, draw.choice("xy"), draw.choice(times), HOUR_MS, {draw.choice([PM25, PM10]): value})
            for value in draw.choices([1.5, 2.5, math.nan], k=3)
        ]
        write(store, sent, revise=revise)
        for reading in sent:
            ((label, value),) = reading.values.items()
            key = reading.channel, reading.start_ms, label.quantity
            if revise or math.isnan(expected.get(key, math.nan)):
                expected[key] = value
        if draw.random() < 0.2:
            compact(store)
    assert stored(store) == sorted((*key, value) for key, value in expected.items() if not math.isnan(value))


def test_a_revision_reaches_the_hourly_and_the_latest_values(store):
    node = enrol(store, "a").id

    def hours(*pm25):
        return [
            Reading(node, "feed", (START + at) * HOUR_MS, HOUR_MS, {PM25: value, PM10: 50}, "bam")
            for at, value in enumerate(pm25)
        ]

    assert write(store, hours(10, 20, 30), revise=True) == (6, 0, 0)
    assert hourly(store, "pm25", 3) == {"a": [10, 20, 30]}
    assert write(store, hours(10, math.nan, 31), revise=True) == (0, 4, 2)
    assert hourly(store, "pm25", 3) == {"a": [10, None, 31]}
    assert channels.of_nodes(store)[node][0].values == {"pm25 (ug/m3)": 31, "pm10 (ug/m3)": 50}
    assert store.sql.execute("SELECT model FROM channels").fetchall() == [("bam",)]


def test_a_model_that_is_stated_later_has_the_stored_days_examined_again(store):
    reading = Reading(enrol(store, "a").id, "pm", START * HOUR_MS, HOUR_MS, {PM25: 5})
    write(store, [reading])
    compact(store)
    flags.mark_examined(store, flags.unexamined(store), START + 23)
    write(store, [reading._replace(model="sds011")])
    assert list(flags.unexamined(store)) == [START // 24]
