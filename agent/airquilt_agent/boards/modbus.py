"""Modbus RTU meters on one RS-485 bus. Registers are only ever read."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from airquilt_agent.boards.base import Event, Fault, Send
from airquilt_agent.boards.framing import Frames, decode_each
from airquilt_agent.boards.instrument import Instrument, Script
from airquilt_agent.boards.options import choice, number, whole
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label, parse_label

REPLY_S = 1.0  # Meters answer within a few hundred milliseconds.
MAX_REGISTERS = 64

_TYPES = {"u16": ">H", "s16": ">h", "u32": ">I", "s32": ">i", "f32": ">f"}
_KEYS = ("quantity", "register", "address", "function", "type", "word_order", "scale", "offset")
_EXAMPLE = 'registers = [{quantity = "noise", register = 0, scale = 0.1}]'
_PARITIES = {"none": "N", "even": "E", "odd": "O"}
_REFUSAL = 0x80
_SILENCE_S = 0.04  # Frames need a gap of 3.5 characters; this is enough from 1200 baud up.


def crc(data: bytes) -> bytes:
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value.to_bytes(2, "little")


@dataclass(frozen=True)
class Register:
    """Where a value is kept, and how its bytes become a number."""

    label: Label
    address: int
    function: int
    start: int
    layout: struct.Struct
    low_word_first: bool
    scale: float
    offset: float

    @classmethod
    def from_table(cls, table: Any, address: int) -> "Register":
        if not isinstance(table, Mapping) or not isinstance(table.get("quantity"), str):
            raise InputError(f"each register needs a quantity, as in {_EXAMPLE}")
        if unknown := sorted(table.keys() - _KEYS):
            raise InputError(f"a register has no setting '{unknown[0]}'; it takes {', '.join(_KEYS)}")
        return cls(
            label=parse_label(table["quantity"]),
            address=whole(table, "address", address, 1, 255),
            function=choice(table, "function", 3, (3, 4)),
            start=whole(table, "register", None, 0, 0xFFFF),
            layout=struct.Struct(_TYPES[choice(table, "type", "u16", _TYPES)]),
            low_word_first=choice(table, "word_order", "big", ("big", "little")) == "little",
            scale=number(table, "scale", 1, -1e9, 1e9),
            offset=number(table, "offset", 0, -1e9, 1e9),
        )

    def __str__(self) -> str:
        return f"register {self.start} at address {self.address}"

    def request(self) -> bytes:
        body = struct.pack(">BBHH", self.address, self.function, self.start, self.layout.size // 2)
        return body + crc(body)

    def replies(self) -> Frames:
        """Finds only what could answer this request."""
        sizes = {bytes([self.address, self.function | _REFUSAL, code]): 5 for code in range(1, 12)}
        sizes[bytes([self.address, self.function, self.layout.size])] = self.layout.size + 5
        return Frames(sizes, lambda frame: crc(frame[:-2]) == frame[-2:])

    def value(self, data: bytes) -> float:
        (count,) = self.layout.unpack(data[2:] + data[:2] if self.low_word_first else data)
        return float(f"{count * self.scale + self.offset:.12g}")  # 713 x 0.1 is 71.3, with no tail.


class _Question:
    """The one request in flight."""

    def __init__(self, register: Register) -> None:
        self.register = register
        self.request = register.request()
        self._replies = register.replies()
        self._maybe_echo: bytes | None = b""

    def feed(self, chunk: bytes) -> list[bytes | Fault]:
        if self._maybe_echo is not None:  # Some adapters hear themselves.
            heard = self._maybe_echo + chunk
            self._maybe_echo = heard if self.request.startswith(heard) else None
            chunk = heard.removeprefix(self.request) if self._maybe_echo is None else b""
        return self._replies.feed(chunk)


class Modbus(Instrument):
    title = "Modbus RTU meter"
    baud = 9600
    option_names = ("address", "registers", "parity", "stop_bits", "warm_up_s", "every_s")
    usual_registers: ClassVar[list[dict[str, Any]]] = []

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        tables = options.get("registers", self.usual_registers)
        if not isinstance(tables, list) or not 0 < len(tables) <= MAX_REGISTERS:
            raise InputError(f"a Modbus board needs a list of 1 to {MAX_REGISTERS} registers: {_EXAMPLE}")
        address = whole(options, "address", 1, 1, 255)
        self._registers = [Register.from_table(table, address) for table in tables]
        if len({register.label.quantity for register in self._registers}) < len(tables):
            raise InputError("two registers give one quantity; name the second another way, like noise_2")
        # The standard's default is even parity, but the cheap meters that we know of come with none.
        parity = choice(options, "parity", "none", _PARITIES)
        self.serial_format = _PARITIES[parity], choice(options, "stop_bits", 1, (1, 2))
        self._advice = "check the address, baud rate and A/B wires, and the parity" + (
            ': the Modbus standard has parity = "even"' if parity == "none" else " and stop bits"
        )
        self.patience_s += 2 * REPLY_S * len(tables)
        self._asked: _Question | None = None

    def script(self) -> Script:
        # A reply does not name its register, so none that is old or late may meet a new request.
        yield from self.wait(REPLY_S)
        while True:
            next_round_s = self.elapsed_s + self.every_s
            for register in self._registers:
                self._asked = _Question(register)
                yield Send(self._asked.request)
                yield from self.wait(REPLY_S, until=lambda: self._asked is None)
                if self._asked:
                    self._asked = None
                    yield Fault(f"{register} does not answer; {self._advice}", decisive=True)
                    yield from self.wait(REPLY_S)
                yield from self.wait(_SILENCE_S)
            yield from self.wait(next_round_s - self.elapsed_s)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._asked.feed(chunk), self._decode) if self._asked else []

    def _decode(self, frame: bytes) -> list[Event]:
        if self._asked is None:
            return []
        register, self._asked = self._asked.register, None
        if frame[1] & _REFUSAL:
            advice = "check its number and function; what a manual calls 40008 is register 7"
            return [Fault(f"{register} is refused with exception {frame[2]}; {advice}", decisive=True)]
        return self.report({register.label: register.value(frame[3:-2])})


class NoiseMeter(Modbus):
    title = "Modbus decibel meter"
    baud = 4800
    usual_registers: ClassVar = [{"quantity": "noise", "register": 0, "scale": 0.1}]


class LightMeter(Modbus):
    title = "Modbus light meter (JXCT JXBS-3001)"
    usual_registers: ClassVar = [{"quantity": "light", "register": 7, "type": "u32"}]
