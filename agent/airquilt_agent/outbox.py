"""Which readings to send next, and what is on its way."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from airquilt_agent.cache import Cache, Reading, Stream
from airquilt_agent.clock import Anchor, true_time_ms
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.columns import pack, steps
from airquilt_agent.protocol.messages import Block, Run
from airquilt_agent.protocol.ranges import Range

WINDOW = 4
MAX_BATCH = 1000
ROUTINE_GAP_MS, ROUTINE_SIZE = 30_000, 10
MINUTE_MS, HOUR_MS = 60_000, 3_600_000

Numbered = list[tuple[int, Reading]]  # With their sequence numbers.
_Kind = tuple[str, tuple[str, ...], bool]  # A channel, its labels, and whether the readings are dated.


class Flight(NamedTuple):
    stream: Stream
    span: Range
    newest: bool
    sent_ms: int
    routine: bool = False  # It asks for no receipt, and the next heartbeat's reply confirms it.

    @property
    def size(self) -> int:
        return self.span[1] - self.span[0]


class Outbox:
    """One place in the window carries the newest readings; the others work through the backlog."""

    def __init__(self, cache: Cache) -> None:
        self.flights: dict[str, Flight] = {}
        self.batch_size = MAX_BATCH
        self._cache = cache
        self._missed: list[Flight] = []
        self._largest_landed = 0  # Since a batch last went missing.
        self.last: Flight | None = None
        self.routine_allowed = False

    @property
    def awaiting_receipt(self) -> list[Flight]:
        return [flight for flight in self.flights.values() if not flight.routine]

    def sent(self, nonce: str, flight: Flight) -> None:
        self.flights[nonce] = self.last = flight

    def next_flight(self, now_ms: int) -> Flight | None:
        if len(self.awaiting_receipt) >= WINDOW:
            return None
        newest = not any(flight.newest for flight in self.awaiting_receipt)
        for stream in reversed(self._cache.streams) if newest else self._cache.streams:
            if not (waiting := stream.waiting):
                continue
            busy = (
                flight.span
                for flight in chain(self.flights.values(), self._missed)
                if flight.stream is stream
            )
            if free := ranges.difference(waiting, ranges.union(busy)):
                first, stop = free[-1 if newest else 0]
                size = min(self.batch_size, stop - first)
                flight = Flight(
                    stream, (stop - size, stop) if newest else (first, first + size), newest, now_ms
                )
                return flight._replace(routine=self._is_routine(flight))
        # What went missing gets its turn after all else, so that it can never hold up what is behind it.
        if self._missed and not self.awaiting_receipt:
            self._missed.clear()
            return self.next_flight(now_ms)
        return None

    def _is_routine(self, flight: Flight) -> bool:
        """A few readings that follow the last batch at leisure, while nothing is amiss."""
        last = self.last
        return bool(
            self.routine_allowed
            and last
            and last.stream is flight.stream
            and last.span[1] == flight.span[0]
            and flight.sent_ms - last.sent_ms >= ROUTINE_GAP_MS
            and flight.size <= ROUTINE_SIZE
            and not (self._missed or self.awaiting_receipt)
        )

    def landed(self, nonce: str) -> bool:
        if (flight := self.flights.pop(nonce, None)) is None:
            return False
        self._largest_landed = max(self._largest_landed, flight.size)
        self.batch_size = min(MAX_BATCH, max(self.batch_size, 2 * flight.size))
        return True

    def give_up(self, sent_by_ms: int) -> None:
        """Stop waiting for the batches sent by then. If only smaller ones got through, size may be at fault."""
        late = [
            self.flights.pop(nonce)
            for nonce, flight in list(self.flights.items())
            if flight.sent_ms <= sent_by_ms
        ]
        if missed := [flight for flight in late if ranges.difference([flight.span], flight.stream.held)]:
            self._missed += missed
            if (size := max(flight.size for flight in missed)) > self._largest_landed:
                self.shrink(size)
            self._largest_landed = 0

    def shrink(self, failed_size: int) -> None:
        self.batch_size = max(1, failed_size // 2, self.batch_size // 8)


def to_blocks(readings: Numbered, anchors: list[Anchor]) -> list[Block]:
    return [
        Block(channel, list(labels), dated, steps(seqs), steps(starts), steps(periods), [*map(pack, values)])
        for (channel, labels, dated), (seqs, starts, periods), values in _columns(readings, anchors)
    ]


def to_runs(readings: Numbered, anchors: list[Anchor]) -> list[Run]:
    return [
        Run(*kind, [*zip(*wholes, *values, strict=True)])
        for kind, wholes, values in _columns(readings, anchors)
    ]


def _columns(
    readings: Numbered, anchors: list[Anchor]
) -> Iterator[tuple[_Kind, tuple[list[int], list[int], list[int]], list[tuple[float, ...]]]]:
    """For each kind of reading: its sequence numbers, starts and periods, and its values by label.

    A boot's readings are dated by its anchors or, where it has none, by a wall clock known to be set.
    """
    groups: defaultdict[_Kind, Numbered] = defaultdict(list)
    for pair in readings:
        reading = pair[1]
        groups[reading.channel, reading.labels, bool(anchors) or reading.clock_set].append(pair)
    for kind, group in groups.items():
        wholes = [seq for seq, _ in group], *_times([reading for _, reading in group], anchors)
        yield kind, wholes, [*zip(*(reading.values for _, reading in group), strict=True)]


def _times(readings: list[Reading], anchors: list[Anchor]) -> tuple[list[int], list[int]]:
    """Starts and periods."""
    periods = [reading.period_ms for reading in readings]
    if not anchors:
        return [reading.wall_ms for reading in readings], periods
    starts = [true_time_ms(anchors, reading.uptime_ms) for reading in readings]
    # A reading counts in the hour of its start, so a correction of one second could move an hour's mean.
    for at, period_ms in enumerate(periods):
        if period_ms > MINUTE_MS and (early_ms := -starts[at] % HOUR_MS) < period_ms / 2:
            starts[at] += early_ms
            periods[at] -= early_ms
    return starts, periods
