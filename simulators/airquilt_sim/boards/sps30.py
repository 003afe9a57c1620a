"""A Sensirion SPS30, which is asleep, idle or measuring, and speaks only when asked."""

import struct

from airquilt_agent.protocol.quantities import PARTICLES
from airquilt_sim.boards.device import Device

_START, _STOP, _READ, _SLEEP, _WAKE, _STATUS, _RESET = 0x00, 0x01, 0x03, 0x10, 0x11, 0xD2, 0xD3
_FLAGGED, _FAN_BIT = 0x80, 1 << 4
_UNKNOWN_COMMAND, _NOT_NOW = 0x02, 0x43
# (state, command) -> the next state.
_MOVES = {
    ("idle", _START): "measuring",
    ("idle", _SLEEP): "asleep",
    ("idle", _STOP): "idle",
    ("idle", _RESET): "idle",
    ("idle", _STATUS): "idle",
    ("measuring", _STATUS): "measuring",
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
    status = 0
    _fresh = False
    _stalled_checks = 0

    def stream(self) -> list[bytes]:
        self._fresh = self.state == "measuring"
        stalled = self._fresh and "fan" in self.faults
        self._stalled_checks = self._stalled_checks + 1 if stalled else 0
        if stalled:
            self.start_warming()
        if self._stalled_checks >= 2:
            self.status |= _FAN_BIT  # It stays when the fan turns again.
        return []

    def receive(self, data: bytes) -> list[bytes]:
        replies = []
        for sent in self.commands(data, rb"\xff?~[^~]{4,}~"):
            first, *escaped = sent.removeprefix(b"\xff")[1:-1].split(b"\x7d")
            body = first + b"".join(bytes([part[0] ^ 0x20]) + part[1:] for part in escaped if part)
            if len(body) < 4 or ~sum(body[:-1]) & 0xFF != body[-1]:
                continue
            if self.state != "asleep" or (sent[0], body[1]) == (0xFF, _WAKE):
                state, answer = self._obey(body[1], body[3:-1])
                replies.append(_reply(body[1], state | (_FLAGGED if self.status else 0), answer))
        return replies

    def _obey(self, command: int, argument: bytes) -> tuple[int, bytes]:
        """The error code and the data of the reply."""
        if (self.state, command) not in _MOVES:
            return _NOT_NOW if any(command == known for _, known in _MOVES) else _UNKNOWN_COMMAND, b""
        self.state, status = _MOVES[self.state, command], self.status
        if command == _RESET or (command, argument) == (_STATUS, b"\x01"):
            self.status = self._stalled_checks = 0
        if command == _STATUS:
            return 0, status.to_bytes(4) + b"\x00"
        if command == _START:
            self.start_warming()
        if command != _READ or not self._fresh:
            return 0, b""
        self._fresh = False
        air = self.sense()
        pm1, pm25, pm10 = (air[quantity] * (0.3 if self.warming_s else 1) for quantity in PARTICLES)
        counts = (pm1 * share for share in (6.5, 7.7, 7.9, 8.0, 8.0))
        return 0, struct.pack(">10f", pm1, pm25, (pm25 + pm10) / 2, pm10, *counts, 0.7)
