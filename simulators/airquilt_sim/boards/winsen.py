"""Winsen's ZE07-CO and ZPHS01B, with the coarse steps and floors of the real ones."""

from airquilt_agent.protocol.quantities import PARTICLES
from airquilt_sim.boards.device import Air, Device, parts_per_billion, words

_COMMAND = rb"\xff\x01.{7}"
_READ, _SET_MODE, _POLLED = 0x86, 0x78, 0x41


def _frame(body: bytes) -> bytes:
    return b"\xff" + body + bytes([-sum(body) & 0xFF])


class _Module(Device):
    warm_up_s = 180.0

    def orders(self, data: bytes) -> list[bytes]:
        return [sent[2:4] for sent in self.commands(data, _COMMAND) if sent == _frame(sent[1:-1])]

    def co_tenths(self, air: Air) -> float:
        return 120 if self.warming_s else min(max(parts_per_billion(air, "co") / 100, 5), 5000)


class Ze07(_Module):
    needs = ("co",)
    passive = False

    def stream(self) -> list[bytes]:
        return [] if self.passive else [_frame(b"\x04\x03\x01" + words(self.co_tenths(self.sense()), 5000))]

    def receive(self, data: bytes) -> list[bytes]:
        replies = []
        for code, argument in self.orders(data):
            if code == _SET_MODE:
                self.passive = argument == _POLLED
            elif code == _READ:
                tenths = self.co_tenths(self.sense())
                replies.append(_frame(b"\x86" + words(tenths, 0, tenths)))
        return replies


class Zphs01b(_Module):
    needs = (*PARTICLES, "temperature", "humidity", "co", "o3", "no2")

    def receive(self, data: bytes) -> list[bytes]:
        return [self._reading() for code, _ in self.orders(data) if code == _READ]

    def _reading(self) -> bytes:
        air = self.sense()
        co2_ppm, voc_grade, formaldehyde = 420, b"\x00", 4
        climate = words(air["temperature"] * 10 + 500, air["humidity"])
        hundredths = (parts_per_billion(air, gas) / 10 for gas in ("o3", "no2"))
        gases = words(formaldehyde, self.co_tenths(air), *hundredths, 0)
        return _frame(
            b"\x86" + words(*(air[size] for size in PARTICLES), co2_ppm) + voc_grade + climate + gases
        )
