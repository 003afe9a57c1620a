"""How often a device sends, by which its silence is judged, and how often it may."""

import time

from airquilt.intake.devices.kind import Kind
from airquilt.store.devices import Traffic

BURST_MS = 2000  # Messages this close together are one sending: a sensor each, or a backlog.
REMEMBERED, FEWEST_GAPS = 12, 3
MISSED = 3  # Sendings, before a device is silent. LoRaWAN often loses one or two.
MAX_REPEAT_WINDOW_MS = 30_000


def note_arrival(sent: Traffic, kind: Kind, heard_ms: int) -> None:
    """The pace is the upper quartile of recent gaps, which neither an outage nor a few quick messages move."""
    memory, sent.heard_ms = sent.memory, heard_ms
    if 0 <= (gap_ms := heard_ms - memory.burst_ms) < BURST_MS:
        return
    if memory.burst_ms and gap_ms > 0:
        memory.gaps_ms = [*memory.gaps_ms, gap_ms][-REMEMBERED:]
    memory.burst_ms, gaps_ms = heard_ms, sorted(memory.gaps_ms)
    learnt = len(gaps_ms) >= FEWEST_GAPS
    sent.pace_ms = gaps_ms[3 * (len(gaps_ms) - 1) // 4] if learnt else max([1000 * kind.pace_s, *gaps_ms])


def patience_of(pace_ms: int, least_ms: float) -> float:
    return max((MISSED + 0.5) * pace_ms, least_ms)


def repeat_window_ms(sent: Traffic) -> float:
    return min(sent.pace_ms / 2, MAX_REPEAT_WINDOW_MS)


class RateLimit:
    """A token bucket for each node."""

    def __init__(self, per_s: float, burst: int) -> None:
        self._per_s, self._burst = per_s, burst
        self._buckets: dict[int, tuple[float, float]] = {}

    def allows(self, node: int) -> bool:
        now_s = time.monotonic()
        tokens, then_s = self._buckets.get(node, (self._burst, now_s))
        tokens = min(self._burst, tokens + (now_s - then_s) * self._per_s)
        self._buckets[node] = tokens - (tokens >= 1), now_s
        return tokens >= 1
