"""Each driver talks to its simulator: on a made-up clock, then on a terminal through the agent's link."""

import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import pytest

from airquilt_agent.boards import Fault, Sample, Send, WarmingUp, driver_names, load_driver
from airquilt_agent.config import BoardConfig
from airquilt_agent.link import Link
from airquilt_agent.protocol.quantities import Label, analysis_unit, conversion, parse_label
from airquilt_sim.boards import DEVICES, VirtualPort

AIR = {
    "temperature": -6.0,
    "humidity": 64.0,
    "light": 70_000.0,
    "noise": 70.0,
    "pressure": 1004.0,
    "pm1": 40.0,
    "pm25": 66.0,
    "pm10": 90.0,
    "co": 2290.0,
    "no2": 376.0,
    "o3": 196.0,
}
PM, CLIMATE = {"pm1", "pm25", "pm10"}, {"temperature", "humidity"}
GIVES = {
    "json": set(AIR),
    "sck2": {*CLIMATE, *PM, "light", "noise", "pressure"},
    "sck11": {*CLIMATE, "light", "noise"},
    **dict.fromkeys(("pms3003", "pms5003", "sps30"), PM),
    **dict.fromkeys(("pms5003t", "pms5003st"), PM | CLIMATE),
    "sds011": {"pm25", "pm10"},
    **dict.fromkeys(("dgs", "dgs2"), CLIMATE | {"no2"}),
    "ze07-co": {"co"},
    "zphs01b": {*CLIMATE, *PM, "co", "no2", "o3"},
    "modbus": {"noise", "light"},
    "modbus-noise": {"noise"},
    "modbus-light": {"light"},
}
BUS = [
    {"quantity": "noise", "register": 0, "scale": 0.1},
    {"quantity": "light", "address": 2, "register": 7, "type": "u32"},
]


def options_for(name):
    return {"registers": BUS} if name == "modbus" else {}


def by_quantity(events):
    """The values of known quantities, in the units of `AIR`."""
    found = defaultdict(list)
    for sample in (event for event in events if isinstance(event, Sample)):
        for label, value in sample.values.items():
            gain, offset = conversion(label)
            if label.quantity in AIR:
                found[label.quantity].append(value * gain + offset)
    return found


class Bench:
    def __init__(self, name, *, before=b"", warm_up_s=None, **options):
        """`before` is what an earlier program told the board."""
        self.device = DEVICES[name](lambda: AIR, 1.0, warm_up_s)
        self.device.receive(before)
        self.board = load_driver(name)(options_for(name) | options)
        self.now_s = 0.0

    def run(self, seconds, step_s=0.25):
        events = []
        for _ in range(int(seconds / step_s)):
            unasked = b"".join(self.device.advance(self.now_s))
            pending = self.board.tick(self.now_s) + self.board.feed(unasked)
            for event in pending:
                if isinstance(event, Send):
                    pending += self.board.feed(b"".join(self.device.receive(event.data)))
            events += pending
            self.now_s += step_s
        return events


def assert_true_values(events, quantities):
    found = by_quantity(events)
    assert set(found) == quantities
    for quantity, values in found.items():
        assert values == pytest.approx([AIR[quantity]] * len(values), rel=0.005), quantity


def faults(events):
    return [event.reason for event in events if isinstance(event, Fault)]


def test_every_driver_has_a_simulator():
    assert set(driver_names()) - {"iio"} == set(DEVICES) == set(GIVES)


@pytest.mark.parametrize("name", DEVICES)
def test_from_power_up_only_true_values_come(name):
    bench = Bench(name)
    warm_up_s = bench.device.warm_up_s
    events = bench.run(warm_up_s + 40, step_s=max(0.25, warm_up_s / 1000))
    assert_true_values(events, GIVES[name])
    assert not faults(events)
    assert (WarmingUp() in events) == (warm_up_s > 0)
    labels = {label for event in events if isinstance(event, Sample) for label in event.values}
    assert {parse_label(str(label)) for label in labels} == labels


@pytest.mark.parametrize("name", ["pms5003st", "sps30"])
def test_extra_values_have_names_that_read_back(name):
    sample = [event for event in Bench(name, extras=True).run(35) if isinstance(event, Sample)][-1]
    assert len(sample.values) >= 10
    assert [parse_label(str(label)) for label in sample.values] == list(sample.values)


def sds011(*commands):
    return b"".join(bytes.fromhex(f"aab4 {data} {'00' * 10} ffff {total} ab") for data, total in commands)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("pms5003", bytes.fromhex("424de100000170 424de400000173")),
        ("sds011", sds011(("020101", "02"), ("08011e", "25"), ("060100", "05"))),
        ("sps30", bytes.fromhex("7e001000ef7e")),
        ("ze07-co", bytes.fromhex("ff0178410000000046")),
        ("sck11", b"###\r"),
        ("sck2", b"outlevel 0\r"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_board_left_silent_is_woken(name, before):
    bench = Bench(name, before=before)
    assert bench.device.stream() == []
    assert_true_values(bench.run(bench.device.warm_up_s + 40), GIVES[name])


@pytest.mark.parametrize(
    ("name", "before"),
    [("sps30", bytes.fromhex("7e0000020103f97e")), ("sck2", b"monitor light\r"), ("dgs2", b"C")],
    ids=["sps30", "sck2", "dgs2"],
)
def test_a_board_left_running_is_no_fault(name, before):
    events = Bench(name, before=before, warm_up_s=0).run(3700 if name == "dgs2" else 40, step_s=1)
    assert_true_values(events, GIVES[name])
    assert not faults(events)


def test_an_sps30_that_lost_power_is_started_and_warmed_again():
    bench = Bench("sps30")
    bench.run(40)
    bench.device.state = "idle"
    assert not by_quantity(bench.run(20))
    assert_true_values(bench.run(20), PM)


def test_a_kit_whose_particles_are_never_ready_gives_the_rest():
    bench = Bench("sck2", warm_up_s=1e6)
    early, late = bench.run(100), bench.run(60)
    assert_true_values(early, GIVES["sck2"] - PM)
    assert len(by_quantity(early)["noise"]) >= 10
    assert not faults(early)
    assert "PM 1.0 never becomes ready" in faults(late)[0]


@pytest.mark.parametrize("mode", ["monitor", "listen"])
def test_a_kits_other_modes(mode):
    bench = Bench("sck2", mode=mode)
    events = bench.run(30)
    assert_true_values(events, GIVES["sck2"])
    assert not faults(events)
    assert any(isinstance(event, Send) for event in events) == bench.device.shell == (mode == "monitor")


@pytest.mark.parametrize("name", ["dgs", "dgs2"])
def test_a_gas_modules_calibration_is_safe(name):
    bench = Bench(name)
    assert {event.data for event in bench.run(60) if isinstance(event, Send)} == {b"e", b"\r"}
    assert bench.device.calibrated
    bench.device.receive(bytes.fromhex("424de400010174"))  # What probing for a Plantower would do.
    assert not bench.device.calibrated


def test_a_missing_meter_and_a_wrong_register_leave_the_bus_working():
    wrong = [{"quantity": "a", "register": 40008}, {"quantity": "b", "address": 9, "register": 0}]
    events = Bench("modbus", registers=wrong + BUS).run(10)
    assert_true_values(events, GIVES["modbus"])
    assert "exception 2" in faults(events)[0]
    assert "address 9 does not answer" in faults(events)[1]


@pytest.mark.parametrize("name", DEVICES)
def test_a_flipped_bit_is_never_a_wrong_value(name):
    bench = Bench(name, warm_up_s=0)
    bench.run(300)  # Until a sensor that sleeps is woken again.
    device, stream, receive = bench.device, bench.device.stream, bench.device.receive
    device.stream = lambda: list(map(device.spoil, stream()))
    device.receive = lambda data: list(map(device.spoil, receive(data)))
    events = bench.run(20)
    assert faults(events)
    assert not by_quantity(events)


def test_every_simulator_feeds_the_agents_link_through_garbage_and_unplugging(tmp_path: Path):
    truth = {Label(quantity, analysis_unit(Label(quantity, ""))): value for quantity, value in AIR.items()}
    samples = defaultdict(list)

    def wait_for_all():
        samples.clear()
        deadline_s = time.monotonic() + 60
        while late := [
            name for name in DEVICES if any(len(by_quantity(samples[name])[q]) < 3 for q in GIVES[name])
        ]:
            assert time.monotonic() < deadline_s, [
                link.health for link in links if link.health.channel in late
            ]
            time.sleep(0.2)
        for name in DEVICES:
            medians = {quantity: median(values) for quantity, values in by_quantity(samples[name]).items()}
            assert medians == pytest.approx({q: AIR[q] for q in GIVES[name]}, rel=0.15), name

    ports, links = [], []
    with ExitStack() as stack:
        for name in DEVICES:
            port = VirtualPort(name, lambda: truth, link=tmp_path / name, every_s=0.2, warm_up_s=0)
            ports.append(stack.enter_context(port))
            driver = load_driver(name)
            quick = {
                key: value
                for key, value in {"warm_up_s": 0, "every_s": 0.2}.items()
                if key in driver.option_names
            }
            board = BoardConfig(name, driver, str(port.path), driver.baud, options_for(name) | quick)
            links.append(link := Link(board, lambda channel, sample: samples[channel].append(sample)))
            link.start()
            stack.callback(link.join)
        stack.callback(lambda: [link.stopping.set() for link in links])
        wait_for_all()
        for port in ports:
            port.unplug()
            port.faults.add("garbage")
        for port in ports:
            port.plug()
        wait_for_all()
