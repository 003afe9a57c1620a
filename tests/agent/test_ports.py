"""How ports are opened, and what is said of a Raspberry Pi's."""

import errno
import os
import termios

import pytest

from airquilt_agent import link, pi
from airquilt_agent.boards import load_driver
from airquilt_agent.config import BoardConfig
from airquilt_agent.doctor import listen
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.boards import VirtualPort
from rig import wait_for


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, 0),
        ({"parity": "even"}, termios.PARENB),
        ({"parity": "Odd"}, termios.PARENB | termios.PARODD),
        ({"stop_bits": 2}, termios.CSTOPB),
    ],
)
def test_a_modbus_port_is_opened_with_its_parity_and_stop_bits(monkeypatch, options, flags):
    asked = []  # A pseudo-terminal forgets its parity, so this notes what it was asked for.

    def note(terminal, when, attributes, set_attributes=termios.tcsetattr):
        asked.append(attributes[2] & (termios.PARENB | termios.PARODD | termios.CSTOPB))
        set_attributes(terminal, when, attributes)

    with VirtualPort("modbus-noise", dict) as port:
        monkeypatch.setattr(termios, "tcsetattr", note)
        meter = link.Link(BoardConfig("m", load_driver("modbus-noise"), str(port.path), 4800, options), print)
        meter.start()
        try:
            wait_for(lambda: meter.health.samples or meter.health.errors)
        finally:
            meter.stopping.set()
            meter.join()
    assert (asked, meter.health.problem) == ([flags], "")


@pytest.mark.parametrize(
    ("options", "message"), [({"parity": "mark"}, "none, even, odd"), ({"stop_bits": 3}, "1, 2")]
)
def test_a_wrong_serial_format_lists_the_right_ones(options, message):
    with pytest.raises(InputError, match=message):
        load_driver("modbus-noise")(options)


def test_a_port_without_parity_says_so():
    assert "refuses this parity" in link.explain(
        termios.error(errno.EINVAL, "Invalid argument"), "/dev/ttyS0"
    )


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(model, serial0, *devices):
        (tmp_path / "model").write_text(f"{model}\0")
        for name in devices:
            (tmp_path / name).touch()
        if serial0:
            (tmp_path / "serial0").symlink_to(serial0)
        monkeypatch.setattr(pi, "MODEL", tmp_path / "model")
        monkeypatch.setattr(pi, "DEVICES", tmp_path)
        return lambda name: str(tmp_path / name)

    return make


PI_5, PI_4 = "Raspberry Pi 5 Model B Rev 1.0", "Raspberry Pi 4 Model B Rev 1.5"


@pytest.mark.parametrize(
    ("model", "serial0", "devices", "port", "advice"),
    [
        (
            PI_5,
            "ttyAMA10",
            ["ttyAMA10", "ttyAMA0"],
            "serial0",
            "debug header; for the GPIO pins use /dev/ttyAMA0",
        ),
        (PI_5, "ttyAMA10", ["ttyAMA10"], "ttyAMA0", "dtparam=uart0=on"),
        (PI_5, "ttyAMA10", ["ttyAMA10", "ttyAMA0"], "ttyAMA0", ""),
        (PI_5, "ttyAMA0", ["ttyAMA10", "ttyAMA0"], "serial0", ""),
        (PI_5, "ttyAMA10", ["ttyAMA10"], "ttyUSB0", ""),
        (PI_4, "ttyS0", ["ttyS0", "ttyAMA0"], "ttyAMA0", "pins are /dev/serial0"),
        (PI_4, "ttyS0", ["ttyS0", "ttyAMA0"], "serial0", ""),
        (PI_4, None, [], "serial0", "raspi-config"),
        ("Another board", None, [], "ttyAMA0", ""),
    ],
)
def test_advice_fits_the_pi_and_the_port(machine, model, serial0, devices, port, advice):
    said = pi.port_advice(machine(model, serial0, *devices)(port))
    assert advice in said
    assert bool(said) == bool(advice)


def test_errors_and_the_doctor_name_a_pi_5s_pins(machine, monkeypatch):
    ours, theirs = os.openpty()
    try:
        path = machine(PI_5, os.ttyname(theirs))
        monkeypatch.setattr(pi, "DEBUG_HEADER", os.ttyname(theirs).rpartition("/")[2])
        board = link.Link(BoardConfig("pm", load_driver("pms5003"), path("serial0"), 9600, {}), print)
        board.diagnose()
        assert "use /dev/ttyAMA0" in board.health.problem
        assert "debug header" in listen(path("serial0"), 0.1).text
        assert "dtparam=uart0=on" in link.explain(OSError(errno.ENOENT, ""), path("ttyAMA0"))
    finally:
        os.close(ours)
        os.close(theirs)
