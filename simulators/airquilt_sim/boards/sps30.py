"""A Sensirion SPS30, which is asleep, idle or measuring, and speaks only when asked."""

import struct

from airquilt_agent.protocol.quantities import PARTICLES
from airquilt_sim.boards.device import Device

_START, _STOP, _READ, _SLEEP, _WAKE, _RESET = 0x00, 0x01, 0x03, 0x10, 0x11, 0xD3
_UNKNOWN_COMMAND, _NOT_NOW = 0x02, 0x43
# (state, command) -> the next state.
_MOVES = {
    ("idle", _START): "measuring",
    ("idle", _SLEEP): "asleep",
    ("idle", _STOP): "idle",
    ("idle", _RESET): "idle",
    ("asleep", _WAKE): "idle",
    ("measuring", _READ): "measuring",
    ("measuring", _STOP): "idle",
    ("measuring", _RESET): "idle",
}


def _reply(command: int, state: int = 0, data: bytes = b"") -> bytes:
    body = bytes([0, command, state, len(data), *data])
    wire = bytearray()
    for byte in (*body, ~sum(body) & 0xFF):
        wire.extend((0x7D, byte ^ 0x20) if byte in b"\x7e\x7d\x11\x13" else (byte,))
    return b"~" + wire + b"~"


class Sps30(Device):
    needs = PARTICLES
    warm_up_s = 16.0
    state = "idle"
    _fresh = False

    def stream(self) -> list[bytes]:
        self._fresh = self.state == "measuring"
        return []

    def receive(self, data: bytes) -> list[bytes]:
        replies = []
        for sent in self.commands(data, rb"\xff?~[^~]{4,}~"):
            first, *escaped = sent.removeprefix(b"\xff")[1:-1].split(b"\x7d")
            body = first + b"".join(bytes([part[0] ^ 0x20]) + part[1:] for part in escaped if part)
            if len(body) < 4 or ~sum(body[:-1]) & 0xFF != body[-1]:
                continue
            if self.state != "asleep" or (sent[0], body[1]) == (0xFF, _WAKE):
                replies.append(self._obey(body[1]))
        return replies

    def _obey(self, command: int) -> bytes:
        if (self.state, command) not in _MOVES:
            return _reply(
                command, _NOT_NOW if any(command == known for _, known in _MOVES) else _UNKNOWN_COMMAND
            )
        self.state = _MOVES[self.state, command]
        if command == _START:
            self.start_warming()
        if command != _READ or not self._fresh:
            return _reply(command)
        self._fresh = False
        air = self.sense()
        pm1, pm25, pm10 = (air[quantity] * (0.3 if self.warming_s else 1) for quantity in PARTICLES)
        counts = (pm1 * share for share in (6.5, 7.7, 7.9, 8.0, 8.0))
        return _reply(command, 0, struct.pack(">10f", pm1, pm25, (pm25 + pm10) / 2, pm10, *counts, 0.7))
