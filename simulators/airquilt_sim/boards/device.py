"""What a simulated board is: its owner's bytes and its age in, messages out. It owns no port and no clock."""

import math
import re
from collections.abc import Callable, Container
from typing import ClassVar

from airquilt_agent.protocol.quantities import Label, conversion

Air = dict[str, float]  # By quantity, in the units that analysis works in.


def parts_per_billion(air: Air, gas: str) -> float:
    return air[gas] / conversion(Label(gas, "ppb"))[0]


def words(*values: float) -> bytes:
    """Big-endian 16-bit words, which stop at full scale. Negative values wrap, as signed ones do."""
    return b"".join((min(round(value), 0xFFFF) & 0xFFFF).to_bytes(2) for value in values)


class Device:
    """One board, from power-up. A subclass overrides `stream`, `receive` or both."""

    needs: ClassVar[tuple[str, ...]] = ()  # The quantities that it always measures.
    warm_up_s: float = 0.0

    def __init__(self, sense: Callable[[], Air], every_s: float, warm_up_s: float | None = None) -> None:
        self.sense = sense
        self.every_s = every_s
        if warm_up_s is not None:
            self.warm_up_s = warm_up_s
        self.age_s = 0.0
        self.due_s = 0.0
        self.faults: Container[str] = ()
        self._woke_s = 0.0
        self._heard = b""

    def advance(self, age_s: float) -> list[bytes]:
        """Let time pass; return what the board says unasked."""
        self.age_s = age_s
        if age_s < self.due_s:
            return []
        self.due_s += self.every_s * (1 + math.floor((age_s - self.due_s) / self.every_s))
        return self.stream()

    def stream(self) -> list[bytes]:
        """The messages of one beat."""
        return []

    def receive(self, data: bytes) -> list[bytes]:
        """The replies to these bytes."""
        return []

    def commands(self, data: bytes, pattern: bytes) -> list[bytes]:
        """The commands that these bytes complete. Whatever does not match `pattern` is ignored."""
        heard = self._heard + data
        found = list(re.finditer(pattern, heard, re.DOTALL))
        self._heard = heard[found[-1].end() if found else 0 :][-256:]
        return [match[0] for match in found]

    def start_warming(self) -> None:
        self._woke_s = self.age_s

    @property
    def warming_s(self) -> float:
        """How much of the warm-up is left."""
        return max(0.0, self._woke_s + self.warm_up_s - self.age_s)

    def spoil(self, message: bytes) -> bytes:
        """The message as a bad wire leaves it: one bit is flipped near its end."""
        at = max(len(message) - 3, 0)
        return message[:at] + bytes([message[at] ^ 0x40]) + message[at + 1 :]
