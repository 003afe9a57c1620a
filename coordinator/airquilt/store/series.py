"""The stored hourly means, label by label, so that one quantity can be read without the others.

`hours` has a row for each channel and day, which suits writing and a few sites. Each finished day is therefore
also packed into `day_series`, a row for each label. That copy is dropped whenever the day changes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from sqlalchemy import (
    select,
)

from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.rollup import WHOLE, Percents
from airquilt.core.times import DAY_MS, now_ms
from airquilt.store import checksums
from airquilt.store.backend import Row
from airquilt.store.blocks import read_labels, write_labels
from airquilt.store.damage import are_sound_means
from airquilt.store.database import Store
from airquilt.store.hours import stretches
from airquilt.store.schema.columns import within
from airquilt.store.schema.readings import day_series
from airquilt.store.scrub import means_on, mend_hours
from airquilt_agent.protocol.quantities import Label

CHANNEL, DEPLOYMENT, PRESENT = range(3)
DAYS_AT_ONCE = 8  # Fewer cost round trips, and more would not stay in the processor's cache.
FEW_DEPLOYMENTS = 50  # For more, one query of all is quicker than one for each.


class Series(NamedTuple):
    """One label's day. `means` is (24, series), and `keys` is (3, series): CHANNEL, DEPLOYMENT and PRESENT.

    `measured` is like `means`, or None if every hour is whole.
    """

    label: Label
    day: int
    keys: Ints
    means: Floats
    measured: Percents | None


def load(
    store: Store, days: range, deployments: Collection[int] | None, wanted: Callable[[str], bool]
) -> Iterator[Series]:
    """Of the `wanted` quantities, for at least these deployments. Damaged rows of `hours` are left out."""
    if deployments is not None and len(deployments) <= FEW_DEPLOYMENTS:
        rows = [row for deployment in deployments for row in means_on(store, "hours", days, deployment)]
        for _, of_day in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0)):
            yield from _by_label(of_day, wanted)
        return
    listed = [*_days(store, days)]
    query = "SELECT id, label, day, keys, means, measured, checksum FROM day_series WHERE id IN (...)"
    for first in range(0, len(listed), DAYS_AT_ONCE):
        some = listed[first : first + DAYS_AT_ONCE]
        numbers = [(number,) for _, packed in some for number, quantity in packed if wanted(quantity)]
        stored = {row[0]: row[1:] for row in store.for_rows(query, numbers)}
        for day, packed in some:
            rows = [stored[number] for number, _ in packed if number in stored]
            sound = packed and all(map(_is_sound, rows))
            yield from map(_unpacked, rows) if sound else _from_hours(store, day, wanted)


def _unpacked(row: Row) -> Series:
    label, day, keys, means, measured, _ = row
    return Series(
        read_labels(label)[0],
        day,
        np.frombuffer(keys, "<i8").reshape(3, -1),
        np.frombuffer(means, "<f8").reshape(24, -1),
        None if measured is None else np.frombuffer(measured, np.uint8).reshape(24, -1),
    )


def pack(store: Store, days: range) -> None:
    """Mend the days that are not packed yet, and pack those of them that are over."""
    for day, packed in list(_days(store, days)):
        if packed:
            continue
        mend_hours(store, range(day, day + 1))
        if day < now_ms() // DAY_MS and not store.read_only:
            with store.writing():  # So that the day cannot change between reading and writing.
                store.run(day_series.delete().filter_by(day=day))
                query = "INSERT INTO day_series (quantity, label, day, keys, means, measured, checksum) VALUES ..."
                store.for_rows(query, list(_packed(store, day)))


def _is_sound(row: Row) -> bool:
    """A flipped bit can change a cell's type as well as its value."""
    blobs = *row[2:4], row[4] or b""
    return all(isinstance(cell, bytes) for cell in blobs) and checksums.of_series(*row[:5]) == row[5]


def _packed(store: Store, day: int) -> Iterator[Row]:
    of_label = defaultdict(list)
    for part in _from_hours(store, day, lambda _: True):
        of_label[part.label].append(part)
    for label, parts in of_label.items():
        keys = np.hstack([part.keys for part in parts], dtype="<i8").tobytes()
        cells = (
            write_labels((label,)),
            day,
            keys,
            np.hstack([part.means for part in parts], dtype="<f8").tobytes(),
            _packed_shares(parts),
        )
        yield label.quantity, *cells, checksums.of_series(*cells)


def _packed_shares(parts: list[Series]) -> bytes | None:
    if all(part.measured is None for part in parts):
        return None
    shares = [np.full(p.means.shape, WHOLE, np.uint8) if p.measured is None else p.measured for p in parts]
    return np.hstack(shares).tobytes()


def _days(store: Store, days: range) -> Iterator[tuple[int, list[tuple[int, str]]]]:
    """Those that have hourly means, each with the ids and quantities of its packed rows."""
    packed = defaultdict(list)
    query = select(*day_series.c["day", "id", "quantity"]).where(within(day_series.c.day, days))
    for day, number, quantity in store.run(query).all():
        packed[day].append((number, quantity))
    for before, after in pairwise([days.start - 1, *sorted(packed), days.stop]):
        if after - before > 1:
            yield from ((day, []) for day, _ in stretches(store, before + 1, after - 1, 1))
        if after in packed:
            yield after, packed[after]


def _from_hours(store: Store, day: int, wanted: Callable[[str], bool]) -> Iterator[Series]:
    return _by_label(means_on(store, "hours", range(day, day + 1)), wanted)


def _by_label(rows: Iterable[Row], wanted: Callable[[str], bool]) -> Iterator[Series]:
    """From one day's rows of `hours`."""
    alike = defaultdict(list)
    for row in rows:
        if are_sound_means("hours", row):
            alike[row[4]].append(row)
    for text, same in alike.items():
        keys = np.array([row[1:4] for row in same]).T
        table = np.frombuffer(b"".join(row[5] for row in same), "<f8").reshape(len(same), 24, -1)
        whole = bytes([WHOLE]) * table[0].size
        shares = np.frombuffer(b"".join(row[7] or whole for row in same), np.uint8).reshape(table.shape)
        for at, label in enumerate(read_labels(text)):
            if wanted(label.quantity):
                measured = shares[..., at].T.copy() if shares[..., at].min() < WHOLE else None
                yield Series(label, same[0][0], keys, table[..., at].T.copy(), measured)
