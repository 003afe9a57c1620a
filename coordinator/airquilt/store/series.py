"""Reads the stored hourly means label by label, so that one quantity can be had without the others."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.store.backend import Row
from airquilt.store.blocks import read_labels
from airquilt.store.damage import MEANS_COLUMNS, are_sound_means
from airquilt.store.database import Store
from airquilt.store.scrub import FEW_DEPLOYMENTS
from airquilt_agent.protocol.quantities import Label

DAY, CHANNEL, DEPLOYMENT, PRESENT = range(4)
_HOURS = f"SELECT {MEANS_COLUMNS['hours']} FROM hours"


class Series(NamedTuple):
    """Days of one label. `means` is (row, 24). `keys` is (row, 4): DAY, CHANNEL, DEPLOYMENT and PRESENT."""

    label: Label
    keys: Ints
    means: Floats


def load(
    store: Store, days: range, deployments: Collection[int] | None, wanted: Callable[[str], bool]
) -> Iterator[Series]:
    """Of the `wanted` quantities, for at least these deployments. Damaged rows are left out."""
    if deployments is not None and len(deployments) <= FEW_DEPLOYMENTS:
        query = f"{_HOURS} WHERE deployment = ? AND day >= ? AND day < ?"
        for deployment in deployments:
            yield from _by_label(store.sql.execute(query, (deployment, days.start, days.stop)), wanted)
        return
    query = "SELECT DISTINCT day FROM hours WHERE day >= ? AND day < ?"
    for day in store.sql.execute(query, (days.start, days.stop)).fetchall():
        yield from _by_label(store.sql.execute(f"{_HOURS} WHERE day = ?", day), wanted)


def _by_label(rows: Iterable[Row], wanted: Callable[[str], bool]) -> Iterator[Series]:
    alike = defaultdict(list)
    for row in rows:
        if are_sound_means("hours", row):
            alike[row[4]].append(row)
    for text, same in alike.items():
        keys = np.array([row[:4] for row in same])
        table = np.frombuffer(b"".join(row[5] for row in same), "<f8").reshape(len(same), 24, -1)
        for at, label in enumerate(read_labels(text)):
            if wanted(label.quantity):
                yield Series(label, keys, table[..., at].copy())
