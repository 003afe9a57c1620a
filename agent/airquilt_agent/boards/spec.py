"""SPEC Sensors DGS and DGS2 gas modules: one line of whole numbers, with no checksum, for each CR.

Their commands are single letters, and several overwrite the calibration. Only `e` and CR are ever sent.
"""

import re
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault, WarmingUp
from airquilt_agent.boards.framing import Lines, decode_each
from airquilt_agent.boards.instrument import HUMIDITY, TEMPERATURE, Instrument, Script, checked
from airquilt_agent.boards.options import choice
from airquilt_agent.protocol.quantities import GASES, Label

MEASURE = b"\r"
SHOW_SETTINGS = b"e"

_GASES = (*GASES, "h2s")
_READING = re.compile(rb"\d{12}((?:, -?\d{1,9}){6}(?:(?:, \d{1,4}){4})?) ?")
_GAS = re.compile(rb"(?:Gas ?=|Barcode).*?\b(%s)\b" % "|".join(_GASES).encode(), re.IGNORECASE)
_MAX_ADC = 0xFFFF
_NAMING_S = 5.0  # Time enough for the module to say which gas it measures.


class Dgs(Instrument):
    title = "SPEC DGS gas module"
    baud = 9600
    option_names = ("gas", "warm_up_s", "every_s")
    warm_up_s = 3600.0
    every_s = 2.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._gas = choice(options, "gas", "", _GASES)
        self._lines = Lines(256)

    def script(self) -> Script:
        for _ in range(2):  # In standby, the first byte only wakes it.
            if not self._gas:
                yield from self.send(SHOW_SETTINGS, gap_s=1.0)
        yield from self.poll(MEASURE)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._lines.feed(chunk), self._decode)

    def _decode(self, line: bytes) -> list[Event]:
        if reading := _READING.fullmatch(line):
            return self._read([int(field) for field in reading[1].split(b",")[1:]])
        if not self._gas and (named := _GAS.search(line)):
            self._gas = named[1].decode().lower()
        is_setting = re.fullmatch(rb" *[A-Za-z][ -~\t]*", line)
        return [] if is_setting else [Fault("a line is not a reading; if none is, check the baud rate")]

    def _read(self, fields: list[int]) -> list[Event]:
        ppb, temperature, humidity, gas_adc, _, _, *uptime = fields
        if uptime:
            days, hours, minutes, seconds = uptime
            warming = ((days * 24 + hours) * 60 + minutes) * 60 + seconds < self.warm_up_s
        elif gas_adc > _MAX_ADC:
            return [Fault("this module's lines look like a DGS2's, but it is another maker's and differs")]
        else:
            warming = self.warming
        scale = 1 if uptime else 100
        values = {TEMPERATURE: temperature / scale, HUMIDITY: humidity / scale}
        if warming or (not self._gas and self.elapsed_s < _NAMING_S):
            return [*checked(values), WarmingUp()]
        events = checked({Label(self._gas or "gas_raw", "ppb"): ppb, **values})
        if not self._gas:
            events.append(Fault('the gas is unknown, so it is kept as gas_raw; set gas = "no2" or its like'))
        return events


class Dgs2(Dgs):
    title = "SPEC DGS2 gas module"
