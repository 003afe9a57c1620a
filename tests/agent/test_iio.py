"""The iio driver on a simulated /sys."""

import errno
import queue
import time

import pytest

from airquilt_agent.boards import Fault, Sample
from airquilt_agent.boards.iio import Iio
from airquilt_agent.config import parse_config
from airquilt_agent.doctor import unused_chips
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.sysfs import ROOT_VARIABLE, find_chip, link_for
from airquilt_sim.boards.sysfs import CHIPS, VirtualChip

AIR = {"temperature": -3.5, "humidity": 71.25, "light": 1250, "no2": 40, "pressure": 992.5, "co2": 520}
WEATHER = {"temperature": -3.5, "humidity": 71.25}
GIVES = {
    "bme280": WEATHER | {"pressure": 992.5},
    "bme680": WEATHER | {"pressure": 992.5, "gas_resistance": 84_000},
    "scd4x": WEATHER | {"co2": 520},
    "sht3x": WEATHER,
    "sht4x": WEATHER,
    **{name: {"light": 1250} for name in ("bh1750", "ltr559", "veml6030")},
    "ads1015": {"voltage_0": 280, "voltage_1": 0, "voltage_2": 0, "voltage_3": 0},
}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv(ROOT_VARIABLE, str(tmp_path))
    return tmp_path


def board(port, **options):
    node = {"name": "pi", "id": "0" * 16, "key": "0" * 64, "broker": "mqtt://127.0.0.1"}
    return parse_config(node | {"board": [{"driver": "iio", "port": port, **options}]}).boards[0]


def plain(sample):
    return {label.quantity: value for label, value in sample.values.items()}


def measured(chip, files, **options):
    return Iio(options).measure(chip, files, files.__getitem__)


@pytest.fixture
def start():
    links = []

    def started(port):
        samples = queue.SimpleQueue()
        links.append(link_for(board(port, every_s=0.1), lambda _, sample: samples.put(plain(sample))))
        links[-1].start()
        return links[-1].health, samples

    yield started
    for link in links:
        link.stopping.set()
        link.join()


def reaches(health, state):
    deadline_s = time.monotonic() + 20
    while health.state != state and time.monotonic() < deadline_s:
        time.sleep(0.01)
    return health.state == state


@pytest.mark.parametrize("name", CHIPS)
def test_each_chip_is_found_by_name_and_read_in_our_units(root, start, name):
    for number, each in enumerate(CHIPS):
        VirtualChip(root, each, number).breathe(AIR)
    assert start(name)[1].get(timeout=20) == pytest.approx(GIVES[name], abs=0.01)


def test_a_chip_is_followed_when_it_fails_goes_and_returns_under_another_number(root, start):
    health, samples = start("sht4x")
    assert reaches(health, "closed")
    assert "dtoverlay" in health.problem
    (chip := VirtualChip(root, "sht4x", 1)).breathe(AIR)
    assert samples.get(timeout=20) == WEATHER
    for file in chip.folder.glob("*_input"):
        file.unlink()
        file.mkdir()  # Reading it now fails, as on a broken wire.
    assert reaches(health, "unreadable")
    assert "check its wires" in health.problem
    chip.unplug()
    VirtualChip(root, "sht4x", 4).breathe(AIR)
    assert reaches(health, "reading")
    assert not health.problem


def test_two_chips_of_one_name_need_their_addresses(root):
    VirtualChip(root, "bme280", 0).breathe(AIR)
    VirtualChip(root, "bme280", 1, address=0x77).breathe(AIR)
    with pytest.raises(InputError, match="bme280@0x76 or bme280@0x77"):
        find_chip("bme280")
    assert find_chip("BME280@0x77") == find_chip("bme280@1-0077") != find_chip("bme280@0x76")
    assert [found.text for found in unused_chips([board("bme280@0x76")])] == [
        "read it with --board iio:bme280@0x77"
    ]


def test_older_kernels_units_are_told_apart():
    assert plain(*measured("bme680", {"in_pressure_input": "992.5"})) == {"pressure": 992.5}
    assert plain(*measured("scd4x", {"in_concentration_co2_raw": "520"})) == pytest.approx({"co2": 520})


def test_one_failed_read_costs_only_its_own_value():
    def read(name):
        if name == "temp1_input":
            raise OSError(errno.EREMOTEIO, "Remote I/O error")
        return "50000"

    fault, sample = Iio({}).measure("sht4x", {"temp1_input", "humidity1_input"}, read)
    assert "Remote I/O error" in fault.reason
    assert plain(sample) == {"humidity": 50}


def test_a_converters_inputs_are_scaled_and_full_scale_is_no_value():
    files = {
        "in_voltage0_raw": "140",
        "in_voltage1_raw": "2047",
        "in_voltage2_raw": "9",
        "in_voltage_scale": "2",
    }
    inputs = [
        {"input": 0, "quantity": "no2_ppb", "scale": 0.25, "offset": -50},
        {"input": 1, "quantity": "x"},
    ]
    fault, sample = measured("ads1015", files, inputs=inputs)
    assert (type(fault), type(sample)) == (Fault, Sample)
    assert "full scale" in fault.reason
    assert plain(sample) == {"no2": 20}


def test_an_analogue_barometer_is_scaled_and_a_missing_input_is_named():
    inputs = [
        {"input": 0, "quantity": "pressure (hPa)", "scale": 0.25, "offset": 600},
        {"input": 4, "quantity": "x"},
    ]
    fault, sample = measured("ads1015", {"in_voltage0_raw": "1600"}, inputs=inputs)
    assert "no input 4" in fault.reason
    assert plain(sample) == {"pressure": 1000}


@pytest.mark.parametrize(
    "inputs",
    ["0", [0], [{"quantity": "x"}], [{"input": 0, "quantity": "no2"}], [{"input": 0, "quantity": "x"}] * 2],
)
def test_wrong_inputs_are_refused(inputs):
    with pytest.raises(InputError):
        board("ads1015", inputs=inputs)
