"""What examination has found, read back from the store as arrays."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.findings import KINDS, TWIN, Kind, Kinds
from airquilt.analysis.model import Bools, Ints
from airquilt.store import Store, flags

TwinFailures = dict[tuple[int, int, str], Bools]  # By deployment, channel and quantity.


class Marks(NamedTuple):
    """Flagged values, each with its place in an array of (time, quantity, deployment)."""

    time: Ints
    row: Ints
    column: Ints
    channel: Ints
    kind: Kinds

    def lay(self, shape: tuple[int, ...], chosen: Bools) -> Kinds:
        found = np.zeros(shape, np.int8)
        found[self.time[chosen], self.row[chosen], self.column[chosen]] = self.kind[chosen]
        return found


@lru_cache(maxsize=4096)
def _codes(kinds: str) -> bytes:
    return bytes(map(KINDS.index, kinds.split(",")))


def load_marks(
    store: Store, first: int, last: int, quantities: Sequence[str], deployments: Sequence[int]
) -> Marks:
    """Those of hours `first` to `last`."""
    row_of = {quantity: row for row, quantity in enumerate(quantities)}
    column_of = {deployment: column for column, deployment in enumerate(deployments)}
    stored = flags.load(store, range(first // 24, last // 24 + 1), deployments, quantities)
    days, places, channels, names, words = zip(*stored, strict=True) if stored else [()] * 5
    keys = [days, [row_of[name] for name in names], [column_of.get(place, -1) for place in places], channels]
    kinds = np.frombuffer(b"".join(map(_codes, words)), np.int8).reshape(-1, 24)
    at, hour = np.nonzero(kinds)
    day, row, column, channel = np.array(keys, np.int64)[:, at]
    time = 24 * day + hour - first
    wanted = (column >= 0) & (time >= 0) & (time <= last - first)
    return Marks(time[wanted], row[wanted], column[wanted], channel[wanted], kinds[at, hour][wanted])


def found_faults(
    store: Store,
    first: int,
    last: int,
    quantities: Sequence[str],
    deployments: Sequence[int],
    *,
    channel: int | None = None,
) -> Kinds:
    """What examination found in hours `first` to `last`, as (hour, quantity, deployment); or only in one channel.

    That a twin has failed is said of its channel alone, since the other may stand in.
    """
    marks = load_marks(store, first, last, quantities, deployments)
    chosen = marks.kind != Kind.TWIN if channel is None else marks.channel == channel
    return marks.lay((last + 1 - first, len(quantities), len(deployments)), chosen)


def failed_twins(store: Store, first: int, last: int, deployments: Collection[int]) -> TwinFailures:
    """In which of the hours `first` to `last` that twin had failed."""
    failed: TwinFailures = defaultdict(lambda: np.zeros(last + 1 - first, np.bool_))
    days = range(first // 24, last // 24 + 1)
    for day, deployment, channel, quantity, kinds in flags.load(store, days, deployments, kind=TWIN):
        for hour, kind in enumerate(kinds.split(","), 24 * day):
            if kind == TWIN and first <= hour <= last:
                failed[deployment, channel, quantity][hour - first] = True
    return failed
