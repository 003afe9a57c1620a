"""Particle sensors whose laser and fan wear with the hours that they run, and so sleep between bursts."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from airquilt_agent.boards.base import Event, Fault, Resting, Sample, Send
from airquilt_agent.boards.framing import STRAY_BYTES, Frames, decode_each
from airquilt_agent.boards.instrument import Instrument, Script
from airquilt_agent.boards.options import number
from airquilt_agent.protocol.quantities import Label

BURST_S = 15.0
MAX_CYCLE_S = 1800.0  # So that every hour has a mean, even if one burst fails.
SLEEPLESS = Fault("the sensor does not go to sleep, which wears it out; check the wire to its RX")

_SWITCH_S = 3.0  # Time enough to fall asleep or to wake.


class DutyCycled(Instrument):
    """Each `cycle_s`, it wakes, warms up, gives samples for BURST_S, and sleeps. With 0 it never sleeps.

    A subclass sets `frames`, and passes what `decode` finds through `report`.
    """

    option_names: ClassVar[tuple[str, ...]] = ("warm_up_s", "cycle_s")
    cycle_s = 0.0
    opening: ClassVar[tuple[bytes, ...]]  # Wakes it from any state, and sets its mode.
    waking: ClassVar[tuple[bytes, ...]]
    sleep: ClassVar[bytes]
    frames: Frames

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self.cycle_s = number(options, "cycle_s", self.cycle_s, 0, MAX_CYCLE_S)
        if self.cycle_s < self.warm_up_s + BURST_S + 2 * _SWITCH_S:
            self.cycle_s = 0.0  # There would be no time to sleep.
        self._sampled = False
        self._roused_s = -math.inf
        self._asleep_from_s = math.inf
        self._stirred = False  # Whether it has spoken when it should have been asleep.

    def script(self) -> Script:
        commands = self.opening
        while True:
            self._roused_s, self._sampled = self.elapsed_s, False
            self._asleep_from_s = math.inf
            yield from self.send(*commands)
            if not self.cycle_s:
                return
            # A sensor that gives nothing never gets to rest, and so is found to be silent.
            yield from self.wait(math.inf, until=lambda: self._sampled)
            yield from self.wait(BURST_S)
            yield from self._rest(until_s=self.cycle_s * (self.elapsed_s // self.cycle_s + 1))
            commands = self.waking
            self.start_warming()

    def _rest(self, until_s: float) -> Script:
        self._asleep_from_s, self._sampled, self._stirred = self.elapsed_s + _SWITCH_S, False, False
        yield Send(self.sleep)
        while self.elapsed_s < until_s:
            yield Resting()
            yield from self.wait(_SWITCH_S, until=lambda: self.elapsed_s >= until_s)
        if self._stirred and self._sampled:
            yield SLEEPLESS

    def farewell(self) -> bytes:
        return self.sleep if self.cycle_s else b""

    def feed(self, chunk: bytes) -> list[Event]:
        events = decode_each(self.frames.feed(chunk), self.decode)
        if self.elapsed_s < self._roused_s + _SWITCH_S:  # A sensor that wakes may send junk first.
            return [event for event in events if event != STRAY_BYTES]
        return events

    @abstractmethod
    def decode(self, frame: bytes) -> list[Event]:
        """Take a frame whose checksum is right."""

    def report(self, values: Mapping[Label, float]) -> list[Event]:
        commands: list[Event] = []
        if self.elapsed_s >= self._asleep_from_s:
            # It missed the command, or a dip in its power has woken it, and then it is cold.
            if not self._stirred:
                self.start_warming()
                self._stirred, self._sampled = True, False
            commands.append(Send(self.sleep))
        events = super().report(values)
        self._sampled |= any(isinstance(event, Sample) for event in events)
        return events + commands
