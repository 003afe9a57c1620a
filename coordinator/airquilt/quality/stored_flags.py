"""What examination has found, read back from the store as arrays."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.findings import KINDS, Kind, Kinds
from airquilt.analysis.faults.twins import have_twins
from airquilt.analysis.model import Bools, Ints
from airquilt.store import Store, flags
from airquilt_agent.protocol.quantities import QUANTITIES

_CODES = {kind: code for code, kind in enumerate(KINDS)}

TwinFailures = dict[tuple[int, int, str], Bools]  # By deployment, channel and quantity.


class Marks(NamedTuple):
    """Flagged values, each with its place in an array of (time, quantity, deployment)."""

    time: Ints
    row: Ints
    column: Ints
    channel: Ints
    kind: Kinds

    def of_twins(self) -> list[list[int]]:
        """The time, row, column and channel of each that says that a twin has failed."""
        return [*np.array(self[:4]).T[self.kind == Kind.TWIN].tolist()]

    def as_array(self, shape: tuple[int, ...], chosen: Bools) -> Kinds:
        found = np.zeros(shape, np.int8)
        found[self.time[chosen], self.row[chosen], self.column[chosen]] = self.kind[chosen]
        return found


def load_marks(
    store: Store, first: int, last: int, quantities: Sequence[str], deployments: Sequence[int]
) -> Marks:
    """Those of hours `first` to `last`."""
    alike = flags.load_alike(store, range(first // 24, last // 24 + 1), deployments, quantities)
    keys = np.fromstring(" ".join(text for _, _, text in alike), np.int64, sep=" ").reshape(-1, 3)
    group = np.arange(len(alike)).repeat([text.count(" ") // 3 + 1 for _, _, text in alike])
    row = np.array([quantities.index(quantity) for quantity, _, _ in alike], np.int64)[group]
    codes = np.array([[_CODES[kind] for kind in kinds.split(",")] for _, kinds, _ in alike], np.int8)
    kinds, (day, deployment, channel) = codes.reshape(-1, 24)[group], keys.T
    column_of = {number: column for column, number in enumerate(deployments)}
    column = np.array([column_of.get(number, -1) for number in deployment.tolist()], np.int64)
    at, hour = np.nonzero(kinds * (column >= 0)[:, None])
    time = 24 * day[at] + hour - first
    at, hour, time = (each[(time >= 0) & (time <= last - first)] for each in (at, hour, time))
    return Marks(time, row[at], column[at], channel[at], kinds[at, hour])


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
    return marks.as_array((last + 1 - first, len(quantities), len(deployments)), chosen)


def failed_twins(store: Store, first: int, last: int, deployments: Collection[int]) -> TwinFailures:
    """In which of the hours `first` to `last` that twin had failed."""
    failed: TwinFailures = defaultdict(lambda: np.zeros(last + 1 - first, np.bool_))
    quantities, places = [name for name in QUANTITIES if have_twins(name)], [*deployments]
    marks = load_marks(store, first, last, quantities, places)
    for time, row, column, channel in marks.of_twins():
        failed[places[column], channel, quantities[row]][time] = True
    return failed
