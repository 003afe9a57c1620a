"""Plantower particle sensors: `BM`, a length, big-endian words, and the sum of all earlier bytes."""

import struct
from collections.abc import Mapping
from typing import Any, ClassVar

from airquilt_agent.boards.base import Event, Fault, WarmingUp
from airquilt_agent.boards.duty_cycle import DutyCycled
from airquilt_agent.boards.framing import Frames
from airquilt_agent.boards.instrument import HUMIDITY, PM1, PM10, PM25, TEMPERATURE
from airquilt_agent.boards.options import switch
from airquilt_agent.protocol.quantities import Label

WAKE = bytes.fromhex("424d e4 0001 0174")
SLEEP = bytes.fromhex("424d e4 0000 0173")
ACTIVE_MODE = bytes.fromhex("424d e1 0001 0171")

_ACKNOWLEDGEMENT = 8
_DRIVERS_BY_SIZE = {24: "pms3003", 32: "pms5003 or pms5003t", 40: "pms5003st"}
_SIZES = {b"BM" + (size - 4).to_bytes(2): size for size in (_ACKNOWLEDGEMENT, *_DRIVERS_BY_SIZE)}

_FACTORY = tuple(Label(f"{label.quantity}_cf1", label.unit) for label in (PM1, PM25, PM10))
_COUNTS = tuple(Label(f"particles_over_{size}um", "/dL") for size in (0.3, 0.5, 1, 2.5, 5, 10))
_MASSES = (*_FACTORY, PM1, PM25, PM10)
_TENTHS = (TEMPERATURE, HUMIDITY)


class Pms5003(DutyCycled):
    title = "Plantower PMS5003, PMS7003, PMSA003 or PMS1003"
    baud = 9600
    option_names: ClassVar[tuple[str, ...]] = ("warm_up_s", "cycle_s", "extras")
    warm_up_s = 30.0
    waking = (WAKE, ACTIVE_MODE, WAKE, ACTIVE_MODE)  # One that is waking may miss the first.
    opening: ClassVar[tuple[bytes, ...]] = waking
    sleep = SLEEP
    layout: ClassVar[struct.Struct] = struct.Struct(">4x12H4x")
    words: ClassVar[tuple[Label, ...]] = (*_MASSES, *_COUNTS)

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._unwanted = () if switch(options, "extras") else (*_FACTORY, *_COUNTS)
        self.frames = Frames(_SIZES, lambda frame: sum(frame[:-2]) == int.from_bytes(frame[-2:]))

    def decode(self, frame: bytes) -> list[Event]:
        if len(frame) == _ACKNOWLEDGEMENT:
            return []
        if len(frame) != self.layout.size:
            return [Fault(f"this is another Plantower model; use the driver {_DRIVERS_BY_SIZE[len(frame)]}")]
        words = dict(zip(self.words, self.layout.unpack(frame), strict=True))
        if words[PM10] and words.get(_COUNTS[0]) == 0:  # Mass without particles: it has only just started.
            return [WarmingUp()]
        wanted = (label for label in words if label not in self._unwanted)
        return self.report({label: words[label] / (10 if label in _TENTHS else 1) for label in wanted})


class Pms3003(Pms5003):
    title = "Plantower PMS3003"
    option_names = ("warm_up_s", "extras")
    opening = ()  # It takes no commands, so it cannot sleep.
    layout = struct.Struct(">4x6H8x")
    words = _MASSES


class Pms5003T(Pms5003):
    title = "Plantower PMS5003T"
    layout = struct.Struct(">4x10HhH4x")
    words = (*_MASSES, *_COUNTS[:4], TEMPERATURE, HUMIDITY)


class Pms5003ST(Pms5003):
    title = "Plantower PMS5003ST"
    layout = struct.Struct(">4x13HhH6x")
    words = (*_MASSES, *_COUNTS, Label("formaldehyde", "ug/m3"), TEMPERATURE, HUMIDITY)
