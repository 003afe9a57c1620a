"""Smart Citizen Kits: the 2.1's shell and periodic block, and the 1.1's block of raw values."""

import math
from collections.abc import Mapping
from itertools import pairwise
from types import MappingProxyType

from airquilt_sim.boards.device import Air, Device

_PROMPT = b"SCK > "
_RULE = "-----------"
_RSSI = "WiFi RSSI"
# Title -> quantity, the kit's units per ours, decimals, unit.
_SENSORS = {
    "Temperature": ("temperature", 1, 2, "C"),
    "Humidity": ("humidity", 1, 2, "%"),
    "Light": ("light", 1, 0, "lux"),
    "Noise dBA": ("noise", 1, 2, "dBA"),
    "MPL Barometric pressure": ("pressure", 0.1, 2, "kPa"),
    "PMS PM 1.0": ("pm1", 1, 0, "ug/m3"),
    "PMS PM 2.5": ("pm25", 1, 0, "ug/m3"),
    "PMS PM 10.0": ("pm10", 1, 0, "ug/m3"),
}
# Decibels and the microphone's millivolts.
_MICROPHONE = ((50, 0), (55, 2), (58, 6), (60, 40), (65, 180), (70, 430), (75, 820), (80, 1200), (110, 1875))


def _lines(*lines: str) -> list[bytes]:
    return [f"{line}\r\n".encode("latin-1") for line in lines]


class Kit2(Device):
    needs = tuple(quantity for quantity, *_ in _SENSORS.values())
    warm_up_s = 15.0  # Of the particle sensor alone.
    shell = False
    quiet = False
    monitored: tuple[str, ...] = ()
    add_ons: Mapping[str, str] = MappingProxyType({})  # Title -> its steady value, with the unit.
    flash_writes = 0

    def stream(self) -> list[bytes]:
        if self.quiet or (self.shell and not self.monitored):
            return []
        air = self.sense()
        if self.monitored:
            row = "".join(f"\t{_value(title, air)}" for title in self.monitored)
            ready = all(map(self._is_ready, self.monitored))
            return _lines(f"0\t{self.every_s * 1000:.0f}\t{row}") if ready else []
        block = (self._read(title, air) for title in _SENSORS if self._is_ready(title))
        added = (f"{title}: {value}" for title, value in self.add_ons.items())
        return _lines("Publish interval (s): 180", _RULE, "2025-01-16T14:04:49Z", *added, *block, _RULE)

    def receive(self, data: bytes) -> list[bytes]:
        self.monitored = ()  # Any byte ends a stream.
        replies = []
        for typed in self.commands(data, rb"[^\r\n]*[\r\n]"):
            self.monitored = ()
            command = typed[:-1].decode("latin-1")
            answer = self._obey(*command.strip().partition(" ")[::2])
            replies += _lines(command)
            if not self.quiet:
                replies += _lines(*answer) + ([] if self.monitored else [_PROMPT])
        return replies

    def _obey(self, verb: str, argument: str) -> list[str]:
        if verb == "shell":
            self.shell = {"-on": True, "-off": False}.get(argument, self.shell)
            return [f"Shell mode: {'on' if self.shell else 'off'}"]
        if verb == "outlevel":
            self.quiet = argument == "0"
            return [f"Current output level: {0 if self.quiet else 1}"]
        if verb == "sensor":
            enabled = (f"{title} -> every 1 int (60 sec) " for title in (_RSSI, *self.add_ons, *_SENSORS))
            return ["Disabled", _RULE, "Noise dBC", "SEN5X PM 2.5", "Enabled", _RULE, *enabled]
        if verb == "read" and argument == _RSSI:
            self.flash_writes += 1  # As when its publishing interval is no multiple of its reading interval.
            return [f"ERROR reading {_RSSI} sensor!!!"]  # Its Wi-Fi is off.
        if verb == "read" and argument in self.add_ons:
            return [f"{argument}: {self.add_ons[argument]}"]
        if verb == "read":
            title = _title_like(argument)
            return [self._read(title, self.sense()) if title else "Not found sensor is disabled!!!"]
        if verb == "monitor":
            titles = tuple(map(_title_like, argument.split(","))) if argument else tuple(_SENSORS)
            if not all(titles):
                return ["Not found is disabled, enable it first!!!"]
            self.monitored = titles
            return ["\t".join(("Time", "Miliseconds", *titles))]
        return {"": [], "version": ["Hardware Version: 2.1"]}.get(verb, ["Unrecognized command!!"])

    def _is_ready(self, title: str) -> bool:
        return not (title.startswith("PMS") and self.warming_s)

    def _read(self, title: str, air: Air) -> str:
        if not self._is_ready(title):
            return f"Your reading will be ready in {math.ceil(self.warming_s)} seconds try again!!"
        return f"{title}: {_value(title, air)} {_SENSORS[title][3]}"


def _value(title: str, air: Air) -> str:
    quantity, gain, decimals, _ = _SENSORS[title]
    return f"{air[quantity] * gain:.{decimals}f}"


def _title_like(name: str) -> str:
    """The title that holds most of these words, or nothing."""
    hits = {title: sum(word in title.lower() for word in name.lower().split()) for title in _SENSORS}
    return max(hits, key=hits.__getitem__) if any(hits.values()) else ""


class Kit11(Device):
    needs = ("temperature", "humidity", "light", "noise", "co", "no2")
    command_mode = False

    def stream(self) -> list[bytes]:
        if self.command_mode:
            return []
        air = self.sense()
        damp = 1 - (air["humidity"] - 50) / 250  # Both resistances follow humidity as well as their gas.
        return _lines(
            "*" * 19,
            f"Temperature: {(air['temperature'] + 53) / 175.72 * 65536:.0f} C RAW",
            f"Humidity: {max(air['humidity'] - 7, 0) / 125 * 65536:.0f} % RAW",
            f"Light: {air['light']:.2f} lx",
            "Battery: 96.40 %",
            "Solar Panel: 0 mV",
            f"Carbon Monxide: {damp * 300 / (1 + air['co'] / 1000):.2f} kOhm",
            f"Nitrogen Dioxide: {damp * (2 + air['no2'] / 5):.2f} kOhm",
            f"Noise: {_millivolts(air['noise']):.0f} mV",
            "Wifi Spots: 4",
            "UTC: 2015-03-02 10:15:00",
            "*" * 19,
            "Posted to Server!",
        )

    def receive(self, data: bytes) -> list[bytes]:
        for command in self.commands(data, rb"(?:###|exit)\r"):
            self.command_mode = command == b"###\r"
        return []


def _millivolts(decibels: float) -> float:
    for (quiet, low), (loud, high) in pairwise(_MICROPHONE):
        if decibels < loud:
            return low + max(decibels - quiet, 0) / (loud - quiet) * (high - low)
    return _MICROPHONE[-1][1]
