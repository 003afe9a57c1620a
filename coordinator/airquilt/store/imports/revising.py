"""An import that replaces what earlier ones gave, as ratified data replace provisional data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.core.times import iso
from airquilt.store.block_rows import STORED_COLUMNS, blocks_by_id, rewrite, stored_cells, trimmed, without
from airquilt.store.blocks import STREAM, Readings
from airquilt.store.damage import Block
from airquilt.store.database import Store
from airquilt.store.imports.known import pairs
from airquilt.store.schema.revisions import superseded
from airquilt.store.staleness import edited, readings_changed
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label, conversion

SHOWN_CHANGES = 10
BLOCKS_AT_ONCE = 500


class Change(TypedDict):
    """`old` and `new` are values with their units. `size` is in the unit of analysis."""

    time: str
    station: str
    quantity: str
    old: str
    new: str
    size: float


@dataclass
class Changes:
    revised: int = 0
    withdrawn: int = 0
    largest: list[Change] = field(default_factory=list)


def _in_analysis(values: Floats, label: Label) -> Floats:
    gain, offset = conversion(label)
    return values * gain + offset


class Revision:
    """Finds the stored values that a file replaces, and takes them out once it has all been read."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._marked: dict[int, Bools] = {}  # By block, its values that go.
        self.origins: set[int] = set()  # The imports that brought those.

    def compare(
        self, station: str, new: Readings, gaps: Bools, stored: Sequence[Block], *, exact_periods: bool
    ) -> dict[int, Readings]:
        """Mark what `new` and its `gaps` replace. Returns what is left of each block that loses any."""
        left = {}
        for block in stored:
            old = block.readings
            rows, old_rows = pairs(new, old, exact_periods=exact_periods)
            whole = old.table[old_rows, STREAM] >= 0  # Or else it is a mean that retention has made.
            rows, old_rows = rows[whole], old_rows[whole]
            taken = self._marked.get(block.id, np.zeros(old.values.shape, np.bool_))
            places = {label.quantity: at for at, label in enumerate(old.labels)}
            for column, label in enumerate(new.labels):
                if (at := places.get(label.quantity)) is None:
                    continue
                now, was = new.values[rows, column], old.values[old_rows, at]
                same = (now == was) & (label == old.labels[at])
                goes = (gaps[rows, column] | np.isfinite(now)) & np.isfinite(was) & ~taken[old_rows, at]
                if (goes := goes & ~np.isin(rows, rows[same]) & ~np.isin(old_rows, old_rows[same])).any():
                    taken[old_rows[goes], at] = True
                    self._count(
                        station, new.start_ms[rows[goes]], (was[goes], old.labels[at]), (now[goes], label)
                    )
            if block.origin and taken.any():
                self._marked[block.id], left[block.id] = taken, without(block, taken).readings
                self.origins.add(block.origin)
        return left

    def _count(
        self, station: str, start_ms: Ints, old: tuple[Floats, Label], new: tuple[Floats, Label]
    ) -> None:
        changes, withdrawn = self._changes, np.isnan(new[0])
        changes.withdrawn += int(withdrawn.sum())
        changes.revised += int((~withdrawn).sum())
        sizes = np.abs(_in_analysis(*old) - np.nan_to_num(_in_analysis(*new)))
        least = changes.largest[-1]["size"] if len(changes.largest) == SHOWN_CHANGES else -1
        changes.largest += [
            Change(
                time=iso(int(start_ms[at])),
                station=station,
                quantity=new[1].quantity,
                old=f"{old[0][at]:.15g} {old[1].unit}".strip(),
                new="withdrawn" if withdrawn[at] else f"{new[0][at]:.15g} {new[1].unit}".strip(),
                size=float(sizes[at]),
            )
            for at in np.argsort(-sizes)[:SHOWN_CHANGES]
            if sizes[at] > least
        ]
        changes.largest = sorted(changes.largest, key=lambda change: -change["size"])[:SHOWN_CHANGES]

    def apply(self, store: Store, number: int) -> None:
        """Keep the old values under import `number`. Hold the compaction lock, and write."""
        ids, marked = sorted(self._marked), self._marked
        for first in range(0, len(ids), BLOCKS_AT_ONCE):
            blocks = blocks_by_id(store, some := ids[first : first + BLOCKS_AT_ONCE])
            if [block.readings.values.shape for block in blocks] != [marked[each].shape for each in some]:
                raise InputError(
                    "the stored readings changed meanwhile, so nothing was revised; import it again"
                )
            old = stored_cells([trimmed(without(block, ~marked[block.id])) for block in blocks])
            rows = [(*cells, block.origin, number) for cells, block in zip(old, blocks, strict=True)]
            store.load("superseded", f"{STORED_COLUMNS}, origin, revision", rows)
            rewrite(store, [without(block, marked[block.id]) for block in blocks])
            edited(store)


def restore(store: Store, number: int) -> None:
    """Give the values that an import replaced back to the imports that brought them, while writing."""
    columns = superseded.c[(*STORED_COLUMNS.split(", "), "origin")]
    if kept := store.run(superseded.delete().filter_by(revision=number).returning(*columns)).all():
        store.load("blocks", f"{STORED_COLUMNS}, import", kept)
        readings_changed(store, {(row.channel, row.day) for row in kept})
