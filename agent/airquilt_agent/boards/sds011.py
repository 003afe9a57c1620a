"""Nova SDS011: ten-byte frames of little-endian tenths, between `AA` and `AB`."""

import struct
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault
from airquilt_agent.boards.framing import Frames, decode_each
from airquilt_agent.boards.instrument import PM10, PM25, Instrument, Script

_DATA, _REPLY, _SDS198 = b"\xaa\xc0", b"\xaa\xc5", b"\xaa\xcf"
_FULL_SCALE_PM25 = 9999


def _command(code: int, value: int) -> bytes:
    body = bytes([code, 1, value, *bytes(10), 0xFF, 0xFF])
    return bytes([0xAA, 0xB4, *body, sum(body) % 256, 0xAB])


WAKE = _command(6, 1)
ACTIVE_MODE = _command(2, 0)
WORK_CONTINUOUSLY = _command(8, 0)  # A used sensor may be set to work once in 30 minutes.


class Sds011(Instrument):
    title = "Nova SDS011, SDS018 or SDS021"
    baud = 9600
    warm_up_s = 30.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        sizes = dict.fromkeys((_DATA, _REPLY, _SDS198), 10)
        self._frames = Frames(sizes, lambda frame: frame[8:] == bytes([sum(frame[2:8]) % 256, 0xAB]))

    def script(self) -> Script:
        return self.send(WAKE, WAKE, ACTIVE_MODE, WORK_CONTINUOUSLY)  # The first wake may draw only junk.

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._frames.feed(chunk), self._decode)

    def _decode(self, frame: bytes) -> list[Event]:
        if frame.startswith(_REPLY):
            return []
        if frame.startswith(_SDS198):
            return [Fault("this is an SDS198, which measures neither PM2.5 nor PM10")]
        pm25, pm10 = struct.unpack_from("<2H", frame, 2)
        events = self.report({PM25: pm25 / 10, PM10: pm10 / 10})
        if pm25 >= _FULL_SCALE_PM25:
            events.append(Fault("the sensor is saturated; unless there is smoke, clean its inlet"))
        return events
