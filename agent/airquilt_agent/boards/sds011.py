"""Nova SDS011: ten-byte frames of little-endian tenths, between `AA` and `AB`."""

import struct
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault
from airquilt_agent.boards.duty_cycle import DutyCycled
from airquilt_agent.boards.framing import Frames
from airquilt_agent.boards.instrument import PM10, PM25

_DATA, _REPLY, _SDS198 = b"\xaa\xc0", b"\xaa\xc5", b"\xaa\xcf"
_FULL_SCALE_PM25 = 9999


def _command(code: int, value: int) -> bytes:
    body = bytes([code, 1, value, *bytes(10), 0xFF, 0xFF])
    return bytes([0xAA, 0xB4, *body, sum(body) % 256, 0xAB])


WAKE = _command(6, 1)
SLEEP = _command(6, 0)
ACTIVE_MODE = _command(2, 0)
NO_OWN_CYCLE = _command(8, 0)  # That gives one sample a cycle, and a used sensor may be set to 30 minutes.


class Sds011(DutyCycled):
    title = "Nova SDS011, SDS018 or SDS021"
    baud = 9600
    warm_up_s = 30.0
    cycle_s = 300.0  # Awake for 15% of the time, its laser's 8,000 hours last six years.
    waking = (WAKE, WAKE)  # The first may draw only junk.
    opening = (*waking, ACTIVE_MODE, NO_OWN_CYCLE)
    sleep = SLEEP

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        sizes = dict.fromkeys((_DATA, _REPLY, _SDS198), 10)
        self.frames = Frames(sizes, lambda frame: frame[8:] == bytes([sum(frame[2:8]) % 256, 0xAB]))

    def decode(self, frame: bytes) -> list[Event]:
        if frame.startswith(_REPLY):
            return []
        if frame.startswith(_SDS198):
            return [Fault("this is an SDS198, which measures neither PM2.5 nor PM10")]
        pm25, pm10 = struct.unpack_from("<2H", frame, 2)
        events = self.report({PM25: pm25 / 10, PM10: pm10 / 10})
        if pm25 >= _FULL_SCALE_PM25:
            events.append(Fault("the sensor is saturated; unless there is smoke, clean its inlet"))
        return events
