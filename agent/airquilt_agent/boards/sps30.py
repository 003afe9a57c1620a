"""Sensirion SPS30: SHDLC frames between `7E` bytes. It speaks only when asked."""

import re
import struct
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault, Send
from airquilt_agent.boards.framing import BAD_CHECKSUM, Lines, decode_each
from airquilt_agent.boards.instrument import PM1, PM10, PM25, Instrument, Script
from airquilt_agent.boards.options import switch
from airquilt_agent.protocol.quantities import Label

WAKE = bytes.fromhex("ff 7e 00 7d31 00 ee 7e")
START = bytes.fromhex("7e 00 00 02 0103 f9 7e")
READ = bytes.fromhex("7e 00 03 00 fc 7e")

_START_COMMAND, _READ_COMMAND = 0x00, 0x03
_WRONG_STATE, _DEVICE_FAULT = 0x43, 0x80
_MAX_FRAME = 128  # A reading, even if every byte of it is stuffed.
_STUFFED = re.compile(rb"\x7d(.)", re.DOTALL)
# Another program may have left it measuring in whole numbers, which a second start does not change.
_LAYOUTS = {40: ">10f", 20: ">10H"}
_FIELDS = (
    PM1,
    PM25,
    Label("pm4", "ug/m3"),
    PM10,
    *(Label(f"particles_to_{size}um", "/cm3") for size in (0.5, 1, 2.5, 4, 10)),
    Label("particle_size", "um"),
)


class Sps30(Instrument):
    title = "Sensirion SPS30"
    baud = 115200
    option_names = ("warm_up_s", "every_s", "extras")
    warm_up_s = 30.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._wanted = _FIELDS if switch(options, "extras") else (PM1, PM25, PM10)
        self._frames = Lines(_MAX_FRAME, end=rb"\x7e")

    def script(self) -> Script:
        yield from self.send(WAKE, START)
        yield from self.poll(READ)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._frames.feed(chunk), self._decode)

    def _decode(self, stuffed: bytes) -> list[Event]:
        frame = _STUFFED.sub(lambda pair: bytes([pair[1][0] ^ 0x20]), stuffed)
        if len(frame) < 5 or frame[0] != 0 or frame[3] != len(frame) - 5 or sum(frame) % 256 != 0xFF:
            return [BAD_CHECKSUM]
        command, state, data = frame[1], frame[2], frame[4:-1]
        if command == _START_COMMAND and state == 0:
            self.start_warming()
        if command != _READ_COMMAND:
            return []  # Waking or starting fails if it is running already.
        if state & ~_DEVICE_FAULT == _WRONG_STATE:  # It has lost power since we started it.
            self.start_warming()
            return [Send(START)]
        if state:
            return [Fault(f"the sensor reports fault {state:#04x}; check its fan and its 5 V supply")]
        if not data:
            return []
        if len(data) not in _LAYOUTS:
            return [Fault("this Sensirion sensor is not an SPS30; check the driver's name")]
        values = dict(zip(_FIELDS, struct.unpack(_LAYOUTS[len(data)], data), strict=True))
        if len(data) == 20:
            values[_FIELDS[-1]] /= 1000  # The whole number is in nanometres.
        return self.report({label: values[label] for label in self._wanted})
