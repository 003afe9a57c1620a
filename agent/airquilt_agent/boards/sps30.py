"""Sensirion SPS30: SHDLC frames between `7E` bytes. It speaks only when asked."""

import math
import re
import struct
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault, Send, WarmingUp
from airquilt_agent.boards.framing import BAD_CHECKSUM, Lines, decode_each
from airquilt_agent.boards.instrument import PM1, PM10, PM25, Instrument, Script
from airquilt_agent.boards.options import switch
from airquilt_agent.protocol.quantities import Label

WAKE = bytes.fromhex("ff 7e 00 7d31 00 ee 7e")
START = bytes.fromhex("7e 00 00 02 0103 f9 7e")
READ = bytes.fromhex("7e 00 03 00 fc 7e")
READ_AND_CLEAR_STATUS = bytes.fromhex("7e 00 d2 01 01 2b 7e")

_START_COMMAND, _READ_COMMAND, _STATUS_COMMAND = 0x00, 0x03, 0xD2
_STATUS_BITS = {
    4: "its fan is blocked or broken; clear its inlet",
    5: "its laser's current is out of range; check that it is not too hot",
    21: "its fan runs at the wrong speed; check its 5 V supply",
}
_RECHECK_S = 5.0  # A fault that lasts is flagged again after two checks, which come once a second.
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
        self._flagged_s = -math.inf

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
        if command == _START_COMMAND and state & ~_DEVICE_FAULT == 0:
            self.start_warming()
        if command == _STATUS_COMMAND:
            status = int.from_bytes(data[:4])
            causes = (cause for bit, cause in _STATUS_BITS.items() if status >> bit & 1)
            return [Fault(f"the sensor reports that {cause}", decisive=True) for cause in causes]
        if command != _READ_COMMAND:
            return []  # Waking or starting fails if it is running already.
        if state & ~_DEVICE_FAULT == _WRONG_STATE:  # It has lost power since we started it.
            self.start_warming()
            return [Send(START)]
        if state & _DEVICE_FAULT:
            # The fan's flag never clears by itself, and a fan that turns again needs time to renew the air.
            self.start_warming()
            self._flagged_s = self.elapsed_s
            return [
                Fault("the sensor flags a fault; check its fan and its 5 V supply"),
                Send(READ_AND_CLEAR_STATUS),
            ]
        if state:
            return [Fault(f"the sensor refuses to be read, with error {state:#04x}; check the driver's name")]
        if not data or self.elapsed_s < self._flagged_s + _RECHECK_S:
            return []
        if len(data) not in _LAYOUTS:
            return [Fault("this Sensirion sensor is not an SPS30; check the driver's name")]
        values = dict(zip(_FIELDS, struct.unpack(_LAYOUTS[len(data)], data), strict=True))
        if len(data) == 20:
            values[_FIELDS[-1]] /= 1000  # The whole number is in nanometres.
        events = self.report({label: values[label] for label in self._wanted})
        # Or else a broken one would pass for working at the start of each conversation.
        return [] if events == [WarmingUp()] and self.elapsed_s < _RECHECK_S else events
