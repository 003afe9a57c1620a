"""Hours of each driver beside its simulator, on a made-up clock: sleep, fans, and what must never be asked."""

from collections import Counter

import pytest

from airquilt_agent import link
from airquilt_agent.boards import load_driver
from airquilt_agent.config import BoardConfig
from airquilt_agent.protocol.messages import BROKEN_STATES
from airquilt_agent.protocol.quantities import parse_label
from airquilt_agent.sampler import Sampler
from airquilt_sim.boards import DEVICES

AIR = {
    "pm1": 7,
    "pm25": 12,
    "pm10": 20,
    "temperature": 15,
    "humidity": 60,
    "light": 9,
    "noise": 50,
    "pressure": 990,
}
HOURS_A_YEAR = 8766
SLEEPERS = [("sds011", {}), ("pms5003", {"cycle_s": 300}), ("pms5003t", {"cycle_s": 300})]


class Node:
    """The agent's real link, with this as its port and its clock."""

    in_waiting = 0

    def __init__(self, name, options):
        self.device = DEVICES[name](lambda: AIR, 1.0)
        self.samples, self.states, self.problems = [], {}, {}
        self.now_s = self.awake_s = 0.0
        self.hears, self.speaks = True, True
        self._pending = b""
        board = BoardConfig(name, load_driver(name), "port", 9600, options)
        self.link = link.Link(board, lambda _, sample: self.samples.append((self.now_s, sample.values)))

    def run(self, seconds, at=None):
        """`at` maps a second to what happens then."""
        self._end_s, self._at = seconds, dict(at or {})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(link, "time", self)
            while not self.link.stopping.is_set():
                self.link._converse(self)
        return self

    def monotonic(self):
        return self.now_s

    def write(self, data):
        if self.hears:
            self._pending += b"".join(self.device.receive(data))

    def read(self, _):
        self.now_s += 0.25
        self._at.pop(self.now_s, lambda: None)()
        self.awake_s += 0.25 * (not getattr(self.device, "asleep", False))
        self.states[self.now_s], self.problems[self.now_s] = self.link.health.state, self.link.health.problem
        if self.now_s >= self._end_s:
            self.link.stopping.set()
        heard, self._pending = self._pending + b"".join(self.device.advance(self.now_s)), b""
        return heard if self.speaks else b""

    def broken_s(self):
        return [second for second, state in self.states.items() if state in BROKEN_STATES]

    def values(self, quantity):
        return {v for _, values in self.samples for label, v in values.items() if label.quantity == quantity}


@pytest.mark.parametrize(("name", "options"), SLEEPERS)
def test_a_sleeping_sensor_lasts_years_and_fills_every_hour(name, options):
    node = Node(name, options).run(2 * 3600)
    assert 8000 / (HOURS_A_YEAR * node.awake_s / node.now_s) > 5.5
    assert node.values("pm25") == {12}  # A cold one gives 0.
    assert (node.broken_s(), node.link.health.errors) == ([], 0)
    sampler = Sampler(60_000, 0, 0)
    means = [mean for at_s, values in node.samples for mean in sampler.add(name, values, int(1000 * at_s), 0)]
    means += sampler.finish(7_200_000)
    assert Counter(mean.start_ms // 3_600_000 for mean in means) == {0: 12, 1: 12}
    assert len(node.samples) >= 24 * 15


@pytest.mark.parametrize(
    ("name", "options"),
    [("sds011", {"cycle_s": 0}), ("sds011", {"cycle_s": 40}), ("pms5003", {}), ("pms3003", {})],
)
def test_without_a_cycle_a_sensor_never_sleeps(name, options):
    node = Node(name, options).run(400)
    assert len(node.samples) >= 369
    assert not node.device.asleep


@pytest.mark.parametrize(("name", "options"), SLEEPERS)
def test_a_stopped_agent_leaves_the_sensor_asleep(name, options):
    assert Node(name, options).run(20).device.asleep


@pytest.mark.parametrize("warm_up_s", [0, 30])
def test_a_sensor_that_dies_in_its_sleep_is_silent_from_its_next_cycle(warm_up_s):
    node = Node("sds011", {"warm_up_s": warm_up_s})
    broken_s = node.run(900, {100: lambda: setattr(node, "speaks", False)}).broken_s()
    assert 300 < broken_s[0] < 340
    assert len(broken_s) == 4 * (900 - broken_s[0]) + 1


def test_a_sensor_that_a_power_dip_wakes_gives_no_cold_value_and_sleeps_again():
    node = Node("sds011", {})

    def dip():
        node.device.asleep = False
        node.device.start_warming()

    node.run(590, {100: dip})
    assert node.values("pm25") == {12}
    assert node.awake_s < 100
    assert not node.link.health.errors


def test_a_sensor_that_cannot_hear_is_still_read_and_its_wear_is_reported():
    node = Node("sds011", {})
    node.hears = False
    node.run(700)
    assert len(node.samples) > 450
    assert not node.broken_s()
    assert "does not go to sleep" in node.link.health.problem


@pytest.mark.parametrize("blocked_s", [3, 200])
def test_an_sps30_is_read_again_once_its_fan_turns(blocked_s):
    node = Node("sps30", {})
    node.device.faults = faults = set()
    node.run(400, {60: lambda: faults.add("fan"), 60 + blocked_s: faults.clear})
    assert [at_s for at_s, _ in node.samples if 63 < at_s < 60 + blocked_s + 16] == []
    assert {values[parse_label("pm25")] for at_s, values in node.samples if at_s > 63} == {12}
    assert node.states[60 + blocked_s + 35] == "reading"
    if blocked_s > 60:
        assert {node.states[second] for second in range(100, 260)} == {"unreadable"}
        assert all("fan is blocked" in node.problems[second] for second in range(100, 260))
    else:
        assert not node.broken_s()


ADD_ONS = {
    "Ext PM_A 2.5": "30 ug/m3",
    "Ext PM_B 2.5": "31 ug/m3",
    "Ext PN_A 0.3": "900 #/0.1l",
    "Gases Board 1W": "251.50 mV",
    "ADS1x15 ADC 0x4A Ch2": "0.312500 V",
    "SCD30 CO2": "421.00 ppm",
    "SCD30 Temperature": "16.20 C",
}


@pytest.mark.parametrize("mode", ["poll", "listen"])
def test_a_kits_add_ons_are_stored_and_its_wifi_is_left_alone(mode):
    node = Node("sck2", {"mode": mode})
    node.device.add_ons = ADD_ONS
    node.run(60)
    assert (node.device.flash_writes, node.link.health.errors) == (0, 0)
    found = {
        str(label): value for at_s, values in node.samples if at_s > 30 for label, value in values.items()
    }
    assert all(str(parse_label(text)) == text for text in found)
    assert {text: value for text, value in found.items() if text.split()[0] not in AIR} == {
        "sck_ext_pm_a_2_5 (ug/m3)": 30,
        "sck_ext_pm_b_2_5 (ug/m3)": 31,
        "gases_board_1w_raw (mV)": 251.5,
        "adc_4a_2_raw (V)": 0.3125,
        "co2 (ppm)": 421,
        "sck_scd30_temperature (°C)": 16.2,
    }
    assert (found["pm25 (ug/m3)"], found["temperature (°C)"]) == (12, 15)


def test_a_kit_gives_whatever_it_lists_and_counts_when_asked():
    node = Node("sck2", {"extras": True})
    node.device.add_ons = ADD_ONS | {"SEN5X Vocs Index": "101 "}
    node.run(30)
    assert (node.values("sck_sen5x_vocs_index"), node.values("sck_ext_pn_a_0_3")) == ({101}, {900})
    assert node.values("pm25") == {12}


def test_an_add_on_is_the_particle_sensor_of_a_kit_that_has_no_other():
    asked, overheard = load_driver("sck2")({}), load_driver("sck2")({"mode": "listen"})
    asked.feed(b"Ext PM_A 2.5 -> every 1 int (60 sec) \r\n")
    overheard.tick(1000)
    for kit in (asked, overheard):
        (sample,) = kit.feed(b"Ext PM_A 2.5: 30 ug/m3\r\n")
        assert sample.values == {parse_label("pm25"): 30}


def test_a_silent_modbus_meter_is_told_of_parity():
    node = Node("modbus-noise", {})
    node.speaks = False
    assert 'parity = "even"' in node.run(60).link.health.problem
    assert node.link.health.state == "silent"
