"""A Nova SDS011, with its query mode, sleep and work period."""

from airquilt_sim.boards.device import Device

_ID = b"\x58\xd9"
_MODE, _QUERY, _SLEEP, _PERIOD = 2, 4, 6, 8
_JUNK = b"\xad\x50\x10\x5e\xdd"


def _frame(kind: int, four: bytes) -> bytes:
    return bytes([0xAA, kind, *four, *_ID, sum(four + _ID) & 0xFF, 0xAB])


class Sds011(Device):
    needs = ("pm25", "pm10")
    warm_up_s = 30.0
    asleep = False
    passive = False
    period_minutes = 0
    _reported_s = 0.0

    def stream(self) -> list[bytes]:
        if self.asleep or self.passive or self.age_s < self._reported_s + 60 * self.period_minutes:
            return []
        self._reported_s = self.age_s
        return [self._reading()]

    def receive(self, data: bytes) -> list[bytes]:
        commands = self.commands(data, rb"\xaa\xb4.{16}\xab")
        return [
            reply for sent in commands if sum(sent[2:17]) & 0xFF == sent[17] for reply in self._obey(sent)
        ]

    def _obey(self, command: bytes) -> list[bytes]:
        code, setting, value = command[2:5]
        if self.asleep:
            if (code, setting, value) != (_SLEEP, 1, 1):
                return []
            self.asleep = False
            self.start_warming()
            return [_JUNK]
        if code == _QUERY:
            return [self._reading()]
        if setting and code == _MODE:
            self.passive = bool(value)
        elif setting and code == _SLEEP:
            self.asleep = not value
        elif setting and code == _PERIOD:
            self.period_minutes = min(value, 30)
        state = {_MODE: self.passive, _SLEEP: not self.asleep, _PERIOD: self.period_minutes}
        return [_frame(0xC5, bytes([code, setting, state[code], 0]))] if code in state else []

    def _reading(self) -> bytes:
        air = self.sense()
        per_microgram = 0 if self.warming_s else 10
        fine = min(round(air["pm25"] * per_microgram), 9999)
        coarse = min(round(air["pm10"] * per_microgram), 19999)
        return _frame(0xC0, (coarse << 16 | fine).to_bytes(4, "little"))
