"""What the drivers of bought boards share: a script of commands, a warm-up and a check of ranges."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from airquilt_agent.boards.base import Board, Event, Fault, Sample, Send, WarmingUp
from airquilt_agent.boards.failed_reads import FAILED_READ, NEVER_NEGATIVE, failed_read
from airquilt_agent.boards.options import number
from airquilt_agent.protocol.quantities import PARTICLES, Label, conversion

Script = Iterator[Event | None]  # None pauses until the next tick.

TEMPERATURE = Label("temperature", "°C")
HUMIDITY = Label("humidity", "%")
PM1, PM25, PM10 = (Label(quantity, "ug/m3") for quantity in PARTICLES)

_GRACE_S = 30.0  # A Plantower's first frame has been seen to take 9 s.
# Wider than any weather, since only a value that no sensor can mean is dropped. Sensors overshoot 100 %.
_POSSIBLE = {
    "temperature": (-90.0, 125.0),
    "humidity": (-10.0, 135.0),
    "pressure": (100.0, 2000.0),
    "noise": (0.0, 200.0),
    "light": (0.0, 1e6),
    **dict.fromkeys(PARTICLES, (0.0, 65535.0)),
}


class Instrument(Board):
    """A subclass says what to send in `script`, and passes what it decodes through `report`."""

    option_names: ClassVar[tuple[str, ...]] = ("warm_up_s",)
    warm_up_s = 0.0
    every_s = 1.0  # The time between readings, whether asked for or not.

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self.warm_up_s = number(options, "warm_up_s", self.warm_up_s, 0, 86400)
        self.every_s = number(options, "every_s", self.every_s, 0.1, 3600)
        self.patience_s = 3 * self.every_s + _GRACE_S
        self.elapsed_s = 0.0
        self._woke_s = 0.0
        self._script = self.script()

    def script(self) -> Script:
        """The commands of a whole conversation, in order, with `yield from self.wait(...)` between."""
        yield from ()

    def tick(self, elapsed_s: float) -> list[Event]:
        self.elapsed_s = elapsed_s
        events = []
        while (event := next(self._script, None)) is not None:
            events.append(event)
        return events

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> Script:
        """Pause for at least one tick, and then until the time is up or the condition holds."""
        deadline_s = self.elapsed_s + seconds
        yield None
        while self.elapsed_s < deadline_s and not until():
            yield None

    def send(self, *commands: bytes, gap_s: float = 0.5) -> Script:
        """Boards drop a command that follows another too closely."""
        for command in commands:
            yield Send(command)
            yield from self.wait(gap_s)

    def poll(self, request: bytes) -> Script:
        while True:
            yield from self.send(request, gap_s=self.every_s)

    def start_warming(self) -> None:
        self._woke_s = self.elapsed_s

    @property
    def warming(self) -> bool:
        return self.elapsed_s < self._woke_s + self.warm_up_s

    def report(self, values: Mapping[Label, float]) -> list[Event]:
        return [WarmingUp()] if self.warming else checked(values)


def checked(values: Mapping[Label, float]) -> list[Event]:
    """A sample of the possible values, and a fault for each of the others."""
    events: list[Event] = []
    possible = {}
    for label, value in values.items():
        gain, offset = conversion(label)
        low, high = _POSSIBLE.get(label.quantity, (-math.inf, math.inf))
        if value == FAILED_READ and label.quantity in NEVER_NEGATIVE:
            events.append(failed_read(label))
        elif math.isfinite(value) and low <= value * gain + offset <= high:
            possible[label] = float(value)
        else:
            events.append(Fault(f"{label.quantity} is impossible; check the sensor and the driver's name"))
    return [*events, Sample(possible)] if possible else events
