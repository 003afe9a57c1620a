"""Winsen modules: `FF`, big-endian values, and a byte that brings the sum after `FF` to zero."""

import struct
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event
from airquilt_agent.boards.framing import Frames, decode_each
from airquilt_agent.boards.instrument import HUMIDITY, PM1, PM10, PM25, TEMPERATURE, Instrument, Script
from airquilt_agent.boards.options import whole
from airquilt_agent.protocol.quantities import Label

STREAM = bytes.fromhex("ff 01 78 40 00 00 00 00 47")
READ = bytes.fromhex("ff 01 86 00 00 00 00 00 79")

_STREAMED_CO, _ANSWER, _ACKNOWLEDGEMENT = b"\xff\x04", b"\xff\x86", b"\xff\x78"
_CO = Label("co", "ppm")


def _is_sound(frame: bytes) -> bool:
    return sum(frame[1:]) % 256 == 0


class Ze07(Instrument):
    title = "Winsen ZE07-CO"
    baud = 9600
    warm_up_s = 180.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._frames = Frames(dict.fromkeys((_STREAMED_CO, _ANSWER, _ACKNOWLEDGEMENT), 9), _is_sound)

    def script(self) -> Script:
        return self.send(STREAM, STREAM)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._frames.feed(chunk), self._decode)

    def _decode(self, frame: bytes) -> list[Event]:
        if frame.startswith(_ACKNOWLEDGEMENT):
            return []
        tenths = frame[4:6] if frame.startswith(_STREAMED_CO) else frame[2:4]
        return self.report({_CO: int.from_bytes(tenths) / 10})


class Zphs01b(Instrument):
    title = "Winsen ZPHS01B"
    baud = 9600
    option_names = ("warm_up_s", "every_s", "temperature_zero")
    warm_up_s = 180.0
    every_s = 2.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._zero = whole(options, "temperature_zero", 500, 0, 1000)
        self._frames = Frames({_ANSWER: 26}, _is_sound)

    def script(self) -> Script:
        return self.poll(READ)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._frames.feed(chunk), self._decode)

    def _decode(self, frame: bytes) -> list[Event]:
        pm1, pm25, pm10, co2, voc, warmth, humidity, ch2o, co, o3, no2 = struct.unpack(">2x4HB6H3x", frame)
        return self.report(
            {
                PM1: pm1,
                PM25: pm25,
                PM10: pm10,
                TEMPERATURE: (warmth - self._zero) / 10,
                HUMIDITY: humidity,
                _CO: co / 10,
                Label("o3", "ppm"): o3 / 100,
                Label("no2", "ppm"): no2 / 100,
                Label("co2", "ppm"): co2,
                Label("voc_grade", ""): voc,
                Label("formaldehyde", "ug/m3"): ch2o,
            }
        )
