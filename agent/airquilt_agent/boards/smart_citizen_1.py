"""Smart Citizen Kit 1.1: a block of `Title: value unit` lines each minute, amid Wi-Fi chatter."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault
from airquilt_agent.boards.framing import Lines, decode_each
from airquilt_agent.boards.instrument import HUMIDITY, TEMPERATURE, Instrument, Script
from airquilt_agent.protocol.quantities import Label

LEAVE_COMMAND_MODE = b"exit\r"

# The maker's curve for the microphone: millivolts at 50 and 55 dB, and at each dB from 57 to 110.
_DECIBELS = (50, 55, *range(57, 111))
_MILLIVOLTS = (
    *(0, 2, 3, 6, 20, 40, 60, 75, 115, 150, 180, 220, 260, 300, 375, 430, 500, 575, 660, 720, 820, 900),
    *(975, 1050, 1125, 1200, 1275, 1320, 1375, 1400, 1430, 1450, 1480, 1500, 1525, 1540, 1560, 1580),
    *(1600, 1620, 1640, 1660, 1680, 1690, 1700, 1710, 1720, 1745, 1770, 1785, 1800, 1815, 1830, 1845),
    *(1860, 1875),
)


def _decibels(millivolts: float) -> float:
    if not 0 < millivolts < _MILLIVOLTS[-1]:
        return _DECIBELS[0 if millivolts <= 0 else -1]
    above = bisect_right(_MILLIVOLTS, millivolts)
    share = (millivolts - _MILLIVOLTS[above - 1]) / (_MILLIVOLTS[above] - _MILLIVOLTS[above - 1])
    return _DECIBELS[above - 1] + share * (_DECIBELS[above] - _DECIBELS[above - 1])


# Kit 1.0 prints other units under the same titles, so the printed unit decides.
_READINGS: dict[str, dict[str, tuple[Label, Callable[[float], float]]]] = {
    "Temperature": {
        "C RAW": (TEMPERATURE, lambda raw: -53 + 175.72 * raw / 65536),
        "C": (TEMPERATURE, float),
    },
    "Humidity": {"% RAW": (HUMIDITY, lambda raw: 7 + 125 * raw / 65536), "%": (HUMIDITY, float)},
    "Light": {"lx": (Label("light", "lx"), float), "%": (Label("light_raw", "%"), float)},
    "Noise": {"mV": (Label("noise", "dBA"), _decibels), "dB": (Label("noise", "dBA"), float)},
    "Carbon Monxide": {"kOhm": (Label("co_raw", "kΩ"), float)},  # The firmware's spelling.
    "Nitrogen Dioxide": {"kOhm": (Label("no2_raw", "kΩ"), float)},
    "Battery": {"%": (Label("battery", "%"), float)},
    "Solar Panel": {"mV": (Label("solar_panel", "mV"), float), "V": (Label("solar_panel", "V"), float)},
}
_VALUE = re.compile(r"(-?\d{1,9}(?:\.\d+)?) (.+)")


class Kit11(Instrument):
    title = "Smart Citizen Kit 1.1"
    baud = 115200
    every_s = 60.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._lines = Lines(1024)

    def script(self) -> Script:
        return self.send(LEAVE_COMMAND_MODE)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._lines.feed(chunk), self._decode)

    def _decode(self, line: bytes) -> list[Event]:
        title, _, rest = line.decode("ascii", "replace").strip().partition(": ")
        if title not in _READINGS:
            return []
        value = _VALUE.fullmatch(rest)
        if not value or value[2] not in _READINGS[title]:
            return [Fault(f"the kit's {title} line cannot be read; if it never can, try the driver sck2")]
        label, convert = _READINGS[title][value[2]]
        return self.report({label: convert(float(value[1]))})
