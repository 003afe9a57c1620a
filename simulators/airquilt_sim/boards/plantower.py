"""Plantower particle sensors, with their active, passive and sleeping modes."""

from typing import ClassVar

from airquilt_agent.protocol.quantities import PARTICLES
from airquilt_sim.boards.device import Air, Device, words

_COUNTS_PER_MICROGRAM = (110, 32, 7, 0.5, 0.1, 0.03)  # Per 0.1 L, for each µg/m³ of PM2.5.
_VERSION = b"\x97\x00"


def _frame(body: bytes) -> bytes:
    start = b"BM" + words(len(body) + 2) + body
    return start + words(sum(start))


class Pms5003(Device):
    needs: ClassVar[tuple[str, ...]] = PARTICLES
    warm_up_s = 30.0
    asleep = False
    passive = False

    def stream(self) -> list[bytes]:
        return [] if self.asleep or self.passive else [self._reading()]

    def receive(self, data: bytes) -> list[bytes]:
        replies = []
        for command in self.commands(data, rb"BM[\xe1\xe2\xe4].{4}"):
            code, on = command[2], command[4]
            if words(sum(command[:5])) != command[5:] or (self.asleep and code != 0xE4):
                continue
            if code == 0xE2:
                replies += [self._reading()] if self.passive else []
            elif code == 0xE1:
                self.passive = not on
                replies.append(_frame(bytes([code, on])))
            elif not on:
                self.asleep = True
                replies.append(_frame(bytes([code, on])))
            elif self.asleep:
                self.asleep = False
                self.start_warming()
        return replies

    def _reading(self) -> bytes:
        air = self.sense()
        settled = 0.0 if self.warming_s else 1.0  # The fan is not up to speed yet.
        masses = [air[quantity] * settled for quantity in PARTICLES]
        factory = [max(mass, 1.5 * mass - 15) for mass in masses]  # CF=1 reads higher in dirty air.
        counts = [max(air["pm25"], 0.1) * settled * share for share in _COUNTS_PER_MICROGRAM]
        return _frame(words(*factory, *masses) + self.tail(air, counts))

    def tail(self, air: Air, counts: list[float]) -> bytes:
        return words(*counts) + _VERSION


class Pms3003(Pms5003):
    def receive(self, data: bytes) -> list[bytes]:
        return []

    def tail(self, air: Air, counts: list[float]) -> bytes:
        return words(0, 0, 0x51)


class Pms5003T(Pms5003):
    needs = (*PARTICLES, "temperature", "humidity")

    def tail(self, air: Air, counts: list[float]) -> bytes:
        return words(*counts[:4], air["temperature"] * 10, air["humidity"] * 10) + _VERSION


class Pms5003ST(Pms5003T):
    def tail(self, air: Air, counts: list[float]) -> bytes:
        formaldehyde = 4
        return words(*counts, formaldehyde, air["temperature"] * 10, air["humidity"] * 10, 0) + _VERSION
