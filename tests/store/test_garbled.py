"""A board that garbles its key names costs little more than a clean one."""

import tracemalloc

import numpy as np
import pytest

from airquilt.core.times import HOUR_MS
from airquilt.store import arrivals
from airquilt.store.blocks import read_labels
from airquilt.store.compaction import compact
from records import START, enrol

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)

LABELS = ("pm25 (ug/m3)", "wind_direction (°)", "wind_speed (m/s)")


def test_garbled_names_change_no_mean_and_compact_in_little_memory(store):
    node, count = enrol(store, "a"), 36_000
    rows = [
        (START * HOUR_MS + 100 * at, 100, 1, at / 100, 90 * (at % 2), 3 ** (at % 2 / 2))
        for at in range(count)
    ]
    garbled = [
        arrivals.Arrival(node.id, "json", (f"x{at:05}",), True, [(*rows[at][:3], at)])
        for at in range(0, count, 200)
    ]
    with store.writing():
        arrivals.add(store, [arrivals.Arrival(node.id, "json", LABELS, True, rows), *garbled], now_ms=0)
    tracemalloc.start()
    try:
        compact(store)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1200 * count
    ((labels, means),) = store.sql.execute("SELECT labels, means FROM hours").fetchall()
    hour = dict(zip((label.quantity for label in read_labels(labels)), np.frombuffer(means), strict=False))
    assert [hour[name] for name in ("pm25", "wind_direction", "x00200")] == pytest.approx([179.995, 60, 200])
