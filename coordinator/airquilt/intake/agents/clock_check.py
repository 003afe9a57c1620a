"""Ingest's check of the clock, with what heartbeats say of the time.

A node keeps the time that it is told, and dates its backlog by it. So the check comes before any answer.
"""

from collections.abc import Sequence

from airquilt.core.timekeeping import MAX_WITNESSES, TOLERANCE_MS, Moment, Witness, agrees, latest_witnesses
from airquilt.core.times import ALWAYS_MS, FOREVER_MS
from airquilt.store import Store, arrivals, clock, glance
from airquilt.store.network import Node
from airquilt_agent.protocol.messages import Heartbeat

HEARING_MS = 30_000  # Nodes try again within 16 s.


class Hearing:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._witnesses: dict[int, Witness] = {}
        self._since_ms: int | None = None  # The uptime since which an unconfirmed clock has waited for nodes.
        self._heard: set[int] = set()

    def believed_time(
        self, heartbeats: Sequence[tuple[Node, Heartbeat]], wall: clock.WallClock
    ) -> Moment | None:
        """None while nothing may be dated."""
        if heartbeats:
            now = clock.moment(wall)
            heard = self._testimony(heartbeats[-MAX_WITNESSES:], now)
            self._witnesses = latest_witnesses(self._witnesses | heard, now.uptime_ms)
        record = clock.check(self._store, self._witnesses, wall)
        if record.doubt:
            return None
        if record.confirmed:
            self._since_ms, self._heard = None, set()
            return record.checked
        # The first node to return after a power cut may know no better, so the others get time to speak.
        self._since_ms = self._since_ms or record.checked.uptime_ms
        self._heard |= {node.id for node, _ in heartbeats}
        waited = record.checked.uptime_ms - self._since_ms >= HEARING_MS
        return record.checked if waited or len(self._heard) >= glance.agent_count(self._store) else None

    def _testimony(self, heartbeats: Sequence[tuple[Node, Heartbeat]], now: Moment) -> dict[int, Witness]:
        runs = arrivals.runs_heard(
            self._store, {(node.id, heartbeat.stream) for node, heartbeat in heartbeats}
        )
        found = {}
        for node, heartbeat in heartbeats:
            beat, started_ms = runs.get((node.id, heartbeat.stream), (0, None))
            if heartbeat.beat > beat:  # A replayed one would tell of the past.
                found[node.id] = _witness(heartbeat, started_ms, now)
        return found


def _witness(heartbeat: Heartbeat, started_ms: int | None, now: Moment) -> Witness:
    def offset_ms(time_ms: float | None) -> int | None:
        return (
            round(time_ms) - now.uptime_ms
            if time_ms is not None and ALWAYS_MS < time_ms < FOREVER_MS
            else None
        )

    health, wall = heartbeat.health, offset_ms(heartbeat.wall_ms)
    running_ms = None if started_ms is None else started_ms + 1000 * heartbeat.running_s
    if wall is None and running_ms is not None and health.clock_error_s is not None:
        # Agents before 0.3 say only how far their clock is from the time that we last gave them.
        # Where it is not far, a disagreement is with our own past, and is weighed as that.
        told = offset_ms(running_ms + 1000 * health.clock_error_s)
        wall = told if abs(1000 * health.clock_error_s) > TOLERANCE_MS or agrees(told, now) else None
    return Witness(now.uptime_ms, health.clock_set, wall, offset_ms(running_ms))
