"""Time on a node with no clock of its own: uptime, tied to true time by the coordinator."""

import secrets
import time
from bisect import bisect_left
from typing import NamedTuple

from airquilt_agent.protocol import machine

MAX_ROUND_TRIP_MS = 20_000  # A slower answer says too little about when it was written.
TOLERANCE_MS = 1000
MAX_ANCHORS = 200  # A crystal that is off by 50 ppm needs four a day.


class Clock:
    """The machine's clocks, as one thing that a simulation can replace."""

    def __init__(self) -> None:
        self.boot = machine.boot_id() or secrets.token_hex(16)

    def uptime_ms(self) -> int:
        return machine.uptime_ms()

    def wall_offset_ms(self) -> int:
        """Wall time minus uptime."""
        return (time.time_ns() - machine.uptime_ns()) // 1_000_000

    def is_set(self) -> bool:
        return machine.is_synchronised()


class Anchor(NamedTuple):
    """At this uptime of a boot, true time was uptime plus the offset."""

    uptime_ms: int
    offset_ms: int


def with_round_trip(
    anchors: list[Anchor], *, sent_ms: int, answered_ms: int, true_ms: int, wall_offset_ms: int
) -> list[Anchor]:
    """A boot's anchors once a heartbeat, sent and answered at these uptimes, has told the true time."""
    round_trip_ms = answered_ms - sent_ms
    if round_trip_ms > MAX_ROUND_TRIP_MS:
        return anchors
    measured_ms = true_ms - (sent_ms + answered_ms) // 2

    def agrees(offset_ms: int) -> bool:
        return abs(offset_ms - measured_ms) <= round_trip_ms / 2 + TOLERANCE_MS

    if anchors and agrees(anchors[-1].offset_ms):
        return anchors
    # A wall clock that agrees is likely more exact than one round trip.
    newest = Anchor(answered_ms, wall_offset_ms if agrees(wall_offset_ms) else measured_ms)
    return [*anchors[1 - MAX_ANCHORS :], newest]


def true_time_ms(anchors: list[Anchor], uptime_ms: int) -> int:
    """Date by the next anchor, which knows of any drift or correction up to then, or else by the last."""
    return uptime_ms + anchors[bisect_left(anchors, (uptime_ms,), hi=len(anchors) - 1)].offset_ms
