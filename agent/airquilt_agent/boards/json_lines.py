"""Any board that prints one JSON object a line: `{"temperature": 21.4, "no2_ppb": 18}*2C61`."""

import json
import re
from binascii import crc_hqx
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from airquilt_agent.boards.base import Board, Event, Fault, Sample
from airquilt_agent.boards.failed_reads import FailedReads, failed_read
from airquilt_agent.boards.framing import Lines, decode_each
from airquilt_agent.boards.particle_names import ParticleNames
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import (
    QUANTITIES,
    Label,
    LabelError,
    MissingUnit,
    make_label,
    parse_label,
)

MAX_LINE = 4096  # Room for MAX_KEYS long names.
MAX_KEYS = 64  # Several times what the largest kits measure.
MAX_MAGNITUDE = 1e15  # No sensor counts this high, and sums of such values stay finite.

_CHECKED = re.compile(rb"[^{]*(\{.*\})\s*\*([0-9A-Fa-f]{4})")
_UNPRINTABLE = bytes([*range(0x21), *range(0x7F, 0x100)])
# What Arduino's print and C's printf make of a failed reading.
_NOT_A_NUMBER = re.compile(r"(?<=:)\s*-?(?:nan|inf|ovf)(?=\s*[,}])", re.IGNORECASE)


class JsonBoard(Board):
    title = "board that prints JSON lines"
    baud = 115200
    option_names = ("units",)

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        units = options.get("units", {})
        if not isinstance(units, Mapping) or not all(isinstance(unit, str) for unit in units.values()):
            raise InputError('units must be a table of names and units, such as units = {no2 = "ppb"}')
        self._stated = {_name(key): parse_label(f"{key} ({unit})") for key, unit in units.items()}
        self._lines = Lines(MAX_LINE)
        self._particle_names, self._failed_reads = ParticleNames(), FailedReads()

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._lines.feed(chunk), self._decode)

    def _decode(self, line: bytes) -> list[Event]:
        fields = _parse(line)
        if isinstance(fields, Fault):
            return [fields]
        events: list[Event] = []
        values: dict[Label, float] = {}
        for key, value in fields.items():
            if value is None:
                continue
            try:
                label = self._stated.get(_name(key)) or parse_label(key)
            except MissingUnit as error:
                gas = error.quantity
                label = Label(f"{gas}_raw", "")
                remedy = f'send it as "{gas}_ppb", or set units = {{{gas} = "ppb"}} with its true unit'
                events.append(Fault(f"{gas} has no unit, so it is kept as {label}; {remedy}"))
            except LabelError as error:
                events.append(Fault(str(error)))
                continue
            if isinstance(value, float) and abs(value) < MAX_MAGNITUDE:
                values.setdefault(label, value)
            elif label.quantity in QUANTITIES:
                events.append(Fault(f"{label.quantity} is not a finite, unquoted number; check its sensor"))
        values, doubts = self._particle_names.put_right(values)
        failed = [label for label, value in values.items() if self._failed_reads.is_failed(label, value)]
        events += [*doubts, *map(failed_read, failed)]
        for label in failed:
            del values[label]
        return [*events, Sample(values)] if values else events or [Fault("a line holds no number")]


@lru_cache(maxsize=1024)
def _name(key: str) -> str:
    """One spelling for a key that is a quantity's name alone, such as `NO2` or `temp`."""
    try:
        return make_label(key).quantity
    except MissingUnit as error:
        return error.quantity


def _parse(line: bytes) -> dict[str, Any] | Fault:
    line = line.strip(_UNPRINTABLE)  # A board that resets often glitches just before it speaks.
    if checked := _CHECKED.fullmatch(line):
        line = checked[1]
        if crc_hqx(line, 0xFFFF) != int(checked[2], 16):
            return Fault("a line has a wrong checksum")
    try:
        fields = json.loads(_NOT_A_NUMBER.sub("NaN", line.decode()), parse_int=float)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return Fault("a line is not a JSON object; if none is, check the baud rate and the driver")
    if len(fields) > MAX_KEYS:
        return Fault(f"a line has more than {MAX_KEYS} keys; send fewer")
    return fields
