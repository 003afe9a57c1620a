import numpy as np
import pytest

from airquilt import NotEnoughData
from airquilt.core.times import ALWAYS_MS
from airquilt.services.evaluation import evaluation_rows
from airquilt.store import flags, network
from records import deliver


def test_a_network_with_no_positions_is_compared_on_the_examined_history_of_its_own_pollutant(store):
    random, hours = np.random.default_rng(0), 24 * 40
    for name in "ab":
        network.enrol(store, name, network.Site(name), since_ms=ALWAYS_MS, now_ms=0)
        deliver(store, name, {"no2 (ug/m3)": random.normal(30, 3, hours)})
    deliver(store, "a", {"temperature": random.normal(10, 1, hours)}, channel="weather")
    said = []
    rows = evaluation_rows(store, say=said.append)
    assert {(row["task"], row["quantity"]) for row in rows} == {("trend", "no2")}
    assert "sites with a position" in said[-1]
    assert flags.unexamined(store) == {}


def test_when_nothing_can_be_compared_both_reasons_are_given(store):
    network.enrol(store, "a", network.Site("a"), since_ms=ALWAYS_MS, now_ms=0)
    deliver(store, "a", {"pm25": [1, 2, 3]})
    with pytest.raises(NotEnoughData, match="with a position; and waiting for whole days"):
        evaluation_rows(store)
