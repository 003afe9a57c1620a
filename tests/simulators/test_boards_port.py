"""The pseudo-terminal, its faults, and the `board` command."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from random import Random
from statistics import mean, stdev

import pytest
import serial

from airquilt_agent.boards import Fault, Sample, load_driver
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label
from airquilt_sim.boards import DEVICES, VirtualPort
from airquilt_sim.boards.sensors import Sensors

TRUTH = {Label("pm25", "ug/m3"): 50.0, Label("temperature", "°F"): 68.0}


def listen(path, count):
    board, events = load_driver("json")({}), []
    with serial.Serial(str(path), timeout=20) as port:
        port.readline()  # The first line may be a part.
        while len(events) < count:
            line = port.readline()
            assert line
            events += board.feed(line)
    return events


def readings(*faults, seed=0):
    sensors = Sensors(lambda: TRUTH, ("pm1",), Random(seed), lambda: faults)
    return [sensors.read() for _ in range(500)]


def test_sensors_scatter_about_the_truth_and_repeat_by_seed():
    pm25 = [air["pm25"] for air in readings()]
    assert mean(pm25) == pytest.approx(50, abs=0.3)
    assert 1 < stdev(pm25) < 3
    assert readings()[0] == pytest.approx({"pm25": 50, "pm1": 35, "temperature": 20}, rel=0.15)
    assert readings() == readings() != readings(seed=1)


def test_faults_of_the_sensor():
    assert len({air["pm25"] for air in readings("stuck")}) == 1
    assert 70 < sum(air["pm25"] > 400 for air in readings("spike")) < 130
    assert readings("drift")[-1] == pytest.approx({"pm25": 100, "pm1": 70, "temperature": 20}, rel=0.15)


@pytest.mark.parametrize(
    ("faults", "kinds"), [(set(), {Sample}), ({"checksum"}, {Fault}), ({"garbage"}, {Sample, Fault})]
)
def test_faults_of_the_wire(faults, kinds):
    port = VirtualPort("json", lambda: TRUTH, every_s=0.005)
    port.faults = faults
    with port:
        assert {type(event) for event in listen(port.path, 20)} == kinds


def test_silence_ends_when_it_is_switched_off():
    port = VirtualPort("json", lambda: TRUTH, every_s=0.005)
    port.faults.add("silence")
    with port, serial.Serial(str(port.path), timeout=0.1) as reader:
        assert reader.read() == b""
        port.faults.clear()
        reader.timeout = 20
        assert reader.read() == b"{"


def test_it_goes_on_when_nobody_reads():
    beats = threading.Semaphore(0)
    wide = {Label(f"long_name_{n:030}", ""): 1.0 for n in range(50)}

    def measure():
        beats.release()
        return wide

    with VirtualPort("json", measure, every_s=0.001) as port:
        assert all(beats.acquire(timeout=20) for _ in range(100))  # Far more than a terminal holds.
        assert isinstance(listen(port.path, 5)[-1], Sample)


def test_unplugging_fails_the_reader_and_leaves_nothing_behind(tmp_path):
    before = threading.active_count(), len(list(Path("/dev/fd").iterdir()))
    link = tmp_path / "board"
    link.symlink_to("left-by-a-killed-run")
    with VirtualPort("json", lambda: TRUTH, link=link, every_s=0.01) as port:
        with serial.Serial(str(link), timeout=20) as reader:
            port.unplug()
            with pytest.raises(serial.SerialException):
                reader.read(100_000)
        assert not os.path.lexists(link)
        port.plug()
        assert port.path == link
        assert isinstance(listen(link, 1)[0], Sample)
    assert not os.path.lexists(link)
    assert (threading.active_count(), len(list(Path("/dev/fd").iterdir()))) == before


def test_a_link_never_replaces_a_file(tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="choose another path"):
        VirtualPort("json", dict, link=notes).plug()
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("name", DEVICES)
def test_a_board_needs_no_true_values_and_survives_any_input(name):
    random = Random(0)
    device = DEVICES[name](Sensors(dict, DEVICES[name].needs, random, set).read, 1.0)
    for second in range(100):
        messages = device.advance(second) + device.receive(random.randbytes(200))
        assert all(device.spoil(message) != message for message in messages)


def test_the_command_switches_faults_and_stops_cleanly(tmp_path):
    link = tmp_path / "board"
    command = [sys.executable, "-c", "from airquilt_sim.boards.command import board; board()"]
    command += ["--link", str(link), "--every", "0.02", "--fault", "checksum"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as board:
        try:
            assert board.stdout.readline() == f"{link}\n"
            assert "Type a fault" in board.stderr.readline()
            assert listen(link, 1) == [Fault("a line has a wrong checksum")]
            board.stdin.write("checksum\n")
            board.stdin.close()
            assert board.stderr.readline() == "no faults\n"
            time.sleep(0.3)  # The end of its input must not stop it.
            quantities = {label.quantity for label in listen(link, 1)[0].values}
            assert quantities >= {"temperature", "humidity", "light", "noise", "co", "no2", "pm25"}
        finally:
            board.send_signal(signal.SIGTERM)
    assert board.returncode == 0
    assert not os.path.lexists(link)
