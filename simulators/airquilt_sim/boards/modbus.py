"""Modbus RTU meters: a decibel meter, a JXCT light meter, and a bus that has both."""

import struct
from typing import ClassVar

from airquilt_sim.boards.device import Device, words

_NO_SUCH_FUNCTION, _NO_SUCH_REGISTER = 1, 2


def _with_crc(body: bytes) -> bytes:
    register = 0xFFFF
    for bit in (byte >> shift & 1 for byte in body for shift in range(8)):
        register = (register >> 1) ^ (0xA001 * ((register ^ bit) & 1))
    return body + struct.pack("<H", register)


class Bus(Device):
    """The meters have the addresses 1, 2 and so on, in the order of `needs`."""

    needs: ClassVar[tuple[str, ...]] = ("noise", "light")

    def receive(self, data: bytes) -> list[bytes]:
        requests = self.commands(data, rb"[\x01-\xf7][\x01-\x06].{6}")
        ours = (sent for sent in requests if sent == _with_crc(sent[:6]) and sent[0] <= len(self.needs))
        return [_with_crc(self._answer(*struct.unpack(">BBHH", sent[:6]))) for sent in ours]

    def _answer(self, address: int, function: int, first: int, count: int) -> bytes:
        if function not in (3, 4):
            return bytes([address, function + 0x80, _NO_SUCH_FUNCTION])
        quantity = self.needs[address - 1]
        value = self.sense()[quantity]
        held = {0: value * 10} if quantity == "noise" else {7: round(value) >> 16, 8: round(value) & 0xFFFF}
        wanted = range(first, first + count)
        if not wanted or not all(register in held for register in wanted):
            return bytes([address, function + 0x80, _NO_SUCH_REGISTER])
        return bytes([address, function, 2 * count]) + words(*(held[register] for register in wanted))


class NoiseMeter(Bus):
    needs = ("noise",)


class LightMeter(Bus):
    needs = ("light",)
