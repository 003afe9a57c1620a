"""Which of a node's channels comes first, and which are instruments that can check each other."""

import re
from collections.abc import Sequence

import numpy as np

from airquilt.analysis.faults.twins import Twins, have_twins, overlapping
from airquilt.analysis.model import Floats, Ints

# Publishers give several workings of one instrument's signal, each as a channel with such a name.
_WORKING = re.compile(r"(?:.*/)?(?:(atm|cf1|cf3 alt|file corrected)(?: [ab])?|poc \d+ (.+))")


def working_of(channel: str) -> str:
    """Only channels with the same working can be twins. It is empty for plain readings."""
    found = _WORKING.fullmatch(channel)
    return found[1] or found[2] if found else ""


def in_precedence(channels: Sequence[str]) -> list[int]:
    """Their places. A publisher's mean of lasers A and B goes behind those two, since it hides a failure."""
    means = [at for at, name in enumerate(channels) if {f"{name} a", f"{name} b"} <= {*channels}]
    order = [at for at in range(len(channels)) if at not in means]
    for at in means:
        order.insert(order.index(channels.index(f"{channels[at]} b")) + 1, at)
    return order


def merged(
    series: Floats, channels: Sequence[int], kinds: Sequence[object], paired: Sequence[str], column: int
) -> tuple[Floats, Ints, list[Twins]]:
    """From one site's (channel, quantity, time): the first value, its place among `channels`, and the twins.

    `paired` names each quantity, or is empty for one whose channels are not to check each other.
    """
    present = ~np.isnan(series)
    leading = present.argmax(axis=0)
    twins = [
        Twins(row, column, (channels[first], channels[second]), values)
        for row in np.flatnonzero(present.any(axis=2).sum(axis=0) > 1).tolist()
        if have_twins(paired[row])
        for first, second, values in overlapping(series[:, row], kinds)
    ]
    return np.take_along_axis(series, leading[None], axis=0)[0], leading, twins
