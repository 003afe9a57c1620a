"""Sudden bad air is told and mapped between cycles."""

import time

import numpy as np
import pytest
import shapely

from airquilt.core.areas import Area
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.intake.writer import Reading, write
from airquilt.quality.verdicts import pass_verdict
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.alerts.surges import Lookout
from airquilt.services.cycle import cycle_if_due
from airquilt.services.maps.view import map_hour, map_point, stored_layer
from airquilt.services.public.choices import Showing, show_sensor
from airquilt.services.settings import change_settings
from airquilt.store import alerts, network
from airquilt.store.areas import save_areas
from airquilt.web.app import create_app
from airquilt.web.public import cache
from airquilt_agent.protocol.quantities import make_label
from records import deliver, enrol

NAMES = "abcdef"


class Town:
    """Six nodes in clean air. The clock stands still between its minutes."""

    def __init__(self, store, monkeypatch):
        self.store, self.lookout, self.hour = store, Lookout(store), now_ms() // HOUR_MS
        self.now_ms = self.hour * HOUR_MS + 60_000
        monkeypatch.setattr(time, "time_ns", lambda: self.now_ms * 10**6)
        for at, name in enumerate(NAMES):
            enrol(store, name, 50 + at / 100, 20 + at % 2 / 100)
            deliver(store, name, {"pm25 (ug/m3)": 8 + at + np.sin(np.arange(6))}, start=self.hour - 6)
        cycle_if_due(store)

    def minutes(self, *values, nodes="c"):
        """Return the open alerts of sudden bad air after them, by node. None is a minute with no reading."""
        for value in values:
            self.now_ms += 60_000
            for name in nodes if value is not None else ():
                node, said = network.get_node(self.store, name).id, {make_label("pm25", "ug/m3"): value}
                write(self.store, [Reading(node, "json", self.now_ms - 60_000, 60_000, said)])
            self.lookout.look(self.now_ms)
            review(self.store, BrokerState("", 0), now_ms=self.now_ms)
        return {alert.node: alert for alert in alerts.open_alerts(self.store) if alert.cause == "surge"}

    def map(self, quantity, time_ms=None):
        return map_hour(self.store, stored_layer(self.store, quantity, time_ms), time_ms)


@pytest.fixture
def town(store, monkeypatch):
    return Town(store, monkeypatch)


def test_a_fire_is_told_and_mapped_after_three_readings_and_is_over_a_quarter_of_an_hour_after_it(town):
    before = town.map("pm25")
    assert not town.minutes(10, 280, 320)
    alert = town.minutes(300)["c"]
    assert alert.told
    assert "PM2.5 at c has jumped from 9 to 300 µg/m³" in alert.message
    assert "(Hazardous)" in alert.message

    now, cell = town.map("pm25"), before["grid"].cell_at(50.02, 20)
    assert (now["mean"][cell], now["nodes"]["c"], now["surging_nodes"]) == (300, 300, ["c"])
    assert cell in now["unconfirmed_cells"]
    assert now["mean"][far := before["grid"].cell_at(50, 20)] == before["mean"][far]
    assert town.map("aqi")["mean"][cell] > 300
    assert map_point(stored_layer(town.store, "aqi", None), 50.02, 20)["unconfirmed"][-1]
    assert town.map("pm25", (town.hour - 1) * HOUR_MS) == before  # That hour itself was clean.

    town.lookout = Lookout(town.store)  # As after a restart.
    assert town.minutes(10, 10, 400, *[10] * 10)["c"].id == alert.id
    assert not town.minutes(10)
    assert town.map("pm25") == before


def test_residents_see_a_fire_as_soon_as_the_operator_does(town, monkeypatch):
    monkeypatch.setattr(cache, "RECHECK_S", 0)
    change_settings(town.store, {"public_view": True})
    save_areas(town.store, [Area("Centre", "district", shapely.Point(20, 50.02).buffer(0.015), 900)])
    for node in "ac":
        show_sensor(town.store, Showing(node=node, name=f"School {node}"))
    cycle_if_due(town.store)
    resident = create_app(town.store.folder).test_client()
    before, hours = resident.get("/public/map.json").json, resident.get("/public/hours.csv").text

    town.minutes(280, 320, 300)
    now = resident.get("/public/map.json").json
    district, far, near = now["named"]
    assert (near["values"]["pm25"], near["unconfirmed"], far) == (300, True, before["named"][1])
    assert near["index"] == now["index"][district["worst"]] > 300
    assert district["unconfirmed"]
    changed = [at for at, index in enumerate(now["index"]) if index != before["index"][at]]
    assert changed == now["unconfirmed"]
    assert len(changed) <= 6  # Four cells at most, the district and the sensor.
    assert resident.get("/public/hours.csv").text == hours

    town.minutes(*[10] * 16)
    assert resident.get("/public/map.json").json == before


@pytest.mark.parametrize(
    "values",
    [(900, 10, 900, 10, 900), (900, 900, 10), (900, None, None, None), (45, 50, 48, 47), (1e6,) * 4],
    ids=["spikes", "two", "one and silence", "not bad enough", "impossible"],
)
def test_odd_readings_raise_nothing(town, values):
    assert not any(map(town.minutes, values))


def test_smoke_at_many_nodes_is_one_alert_without_those_that_are_excluded(town):
    pass_verdict(town.store, "a", [], town.hour * HOUR_MS, (town.hour + 1) * HOUR_MS, good=False)
    found = town.minutes(200, 200, 200, nodes=NAMES)
    assert list(found) == [""]
    assert "bad at 5 sites" in found[""].message


def test_it_follows_the_setting_for_bad_air(town):
    change_settings(town.store, {"aqi_alert": "off"})
    assert not town.minutes(300, 300, 300)
