"""What a board driver is: bytes and elapsed time in, events out. It owns no port and no clock."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label


@dataclass(frozen=True)
class Sample:
    """Finite values that the board measured together, in the units that it gave."""

    values: Mapping[Label, float]


@dataclass(frozen=True)
class Fault:
    """Bytes or a value that had to be skipped. The agent counts it and shows the reason.

    One that is `decisive` tells why no sample comes, and so stands in place of the agent's own guess.
    """

    reason: str
    decisive: bool = False


@dataclass(frozen=True)
class WarmingUp:
    """A sound frame from a sensor whose values mean nothing yet."""


@dataclass(frozen=True)
class Resting:
    """The driver has put its sensor to sleep, so silence is no fault. It says so every few seconds."""


@dataclass(frozen=True)
class Send:
    """Bytes for the agent to write to the board."""

    data: bytes


Event = Sample | Fault | WarmingUp | Resting | Send


class Board(ABC):
    """One conversation with one board. The agent starts a new one whenever it opens the port."""

    title: ClassVar[str] = "unnamed board"  # What its owner calls it.
    baud: ClassVar[int]  # 0 for one that is not on a serial port.
    option_names: ClassVar[tuple[str, ...]] = ()
    # After this long with no `Sample`, `WarmingUp` or `Resting`, a new conversation wakes the board again.
    patience_s: float = math.inf
    serial_format = ("N", 1)  # The parity (N, E or O) and the stop bits, after eight data bits.

    def __init__(self, options: Mapping[str, Any]) -> None:
        """Take the driver's own keys from the node's file; raise `InputError` for a wrong one."""
        if unknown := sorted(set(options) - set(self.option_names)):
            allowed = ", ".join(("driver", "port", "name", "baud", *self.option_names))
            raise InputError(f"this board has no setting '{unknown[0]}'; it takes {allowed}")

    @abstractmethod
    def feed(self, chunk: bytes) -> list[Event]:
        """Take bytes as the port split them."""

    def tick(self, elapsed_s: float) -> list[Event]:
        """Hear the conversation's age: once at its start, then several times a second."""
        return []

    def farewell(self) -> bytes:
        """What to write to the board when the agent stops."""
        return b""
