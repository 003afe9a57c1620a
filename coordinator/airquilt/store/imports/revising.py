"""An import that replaces what earlier ones gave, as ratified data replace provisional data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.core.times import iso
from airquilt.store import checksums
from airquilt.store.blocks import STREAM, VALUES, Readings, pack_all, write_labels
from airquilt.store.damage import BLOCK_COLUMNS, Block, sound_blocks
from airquilt.store.database import Store
from airquilt.store.imports.known import pairs
from airquilt.store.revisions import take_out
from airquilt.store.schema.readings import stale
from airquilt.store.schema.revisions import superseded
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
        self._marked: dict[int, tuple[int, Bools]] = {}  # By block: its import, and its values that go.

    def compare(
        self,
        station: str,
        new: Readings,
        gaps: Bools,
        stored: Sequence[tuple[Block, int | None]],
        *,
        exact_periods: bool,
    ) -> dict[int, Readings]:
        """Mark what `new` and its `gaps` replace. Returns what is left of each block that loses any."""
        left = {}
        for block, origin in stored:
            old = block.readings
            rows, old_rows = pairs(new, old, exact_periods=exact_periods)
            whole = old.table[old_rows, STREAM] >= 0  # Or else it is a mean that retention has made.
            rows, old_rows = rows[whole], old_rows[whole]
            taken = self._marked.get(block.id, (0, np.zeros(old.values.shape, np.bool_)))[1]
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
            if origin and taken.any():
                self._marked[block.id] = origin, taken
                left[block.id] = Readings(old.labels, old.table.copy())
                left[block.id].values[taken] = np.nan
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

    def apply(self, store: Store, number: int) -> set[int]:
        """Keep the old values under import `number`. Hold the compaction lock, and write. Returns their imports."""
        ids = sorted(self._marked)
        for first in range(0, len(ids), BLOCKS_AT_ONCE):
            some = ids[first : first + BLOCKS_AT_ONCE]
            rows = store.for_rows(f"SELECT {BLOCK_COLUMNS} FROM blocks WHERE id IN (...)", [*zip(some)])
            marked = [(block, self._marked[block.id][1]) for block in sound_blocks(store, rows)]
            if len(marked) < len(some) or any(
                block.readings.values.shape != taken.shape for block, taken in marked
            ):
                raise InputError(
                    "the stored readings changed meanwhile, so nothing was revised; import it again"
                )
            tables = [block.readings.table[taken.any(axis=1)] for block, taken in marked]
            for table, (_, taken) in zip(tables, marked, strict=True):
                table[:, VALUES:][~taken[taken.any(axis=1)]] = np.nan
            store.run_many(
                superseded.insert(),
                [
                    {
                        "revision": number,
                        "origin": self._marked[block.id][0],
                        "channel": block.channel,
                        "day": block.day,
                        "dated": block.dated,
                        "labels": (labels := write_labels(block.readings.labels)),
                        "count": len(table),
                        "packed": packed,
                        "checksum": checksums.of_block(block.channel, block.day, block.dated, labels),
                    }
                    for (block, _), table, packed in zip(marked, tables, pack_all(tables), strict=True)
                ],
            )
            take_out(store, *marked)
        return {origin for origin, _ in self._marked.values()}


def restore(store: Store, number: int) -> None:
    """Give the values that an import replaced back to the imports that brought them, while writing."""
    kept = store.run(superseded.select().filter_by(revision=number)).all()
    if not kept:
        return
    store.load(
        "blocks",
        "channel, day, dated, labels, count, packed, import, checksum",
        [
            (
                row.channel,
                row.day,
                int(row.dated),
                row.labels,
                row._mapping["count"],
                row.packed,
                row.origin,
                row.checksum,
            )
            for row in kept
        ],
    )
    days = {(row.channel, row.day) for row in kept}
    store.run_many(store.insert(stale), [{"channel": channel, "day": day} for channel, day in days])
    store.run(superseded.delete().filter_by(revision=number))
