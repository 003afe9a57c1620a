"""Removes second copies of readings: those that a node has sent again after damage, and those in an import.

Of an import's value and a node's, the node's stays, so that undoing the import loses nothing that was receipted.
A node may date a reading a little differently the second time, once it has corrected its clock's drift.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select

from airquilt.analysis.model import Floats
from airquilt.core.times import HOUR_MS
from airquilt.store.arrivals import REDATED_MS, SENT_AGAIN
from airquilt.store.block_rows import blocks_on, rewrite, without
from airquilt.store.blocks import PERIOD, START, STREAM, VALUES
from airquilt.store.damage import Block
from airquilt.store.database import Store
from airquilt.store.schema.network import channels
from airquilt.store.schema.readings import damaged, imports


class _Item(NamedTuple):
    """A reading, or with a `column` one of its values. `key` is what a copy has in common with it."""

    start_ms: float
    period_ms: float
    block: int
    row: int
    column: int
    key: Hashable


def remove_copies(store: Store) -> None:
    """From the stale days that can have any. Call this before they are rolled up."""
    query = """SELECT channel, day FROM stale s CROSS JOIN channels c
        WHERE c.id = channel AND heard_ms IS NOT NULL AND (
        EXISTS (SELECT 1 FROM blocks WHERE channel = s.channel AND day BETWEEN s.day - 1 AND s.day + 1
                AND import IS NOT NULL)
        OR EXISTS (SELECT 1 FROM damaged WHERE node = c.node AND day BETWEEN s.day - 1 AND s.day + 1))"""
    for channel, day in store.sql.execute(query).fetchall():
        _remove_sent_again(store, channel, day)
        _remove_imported(store, channel, day)


def _around(store: Store, channel: int, day: int, *, imported: bool) -> dict[int, Block]:
    """Copies that may be changed, by id. A reading may have been dated anew on the other side of midnight."""
    days = [(channel, near) for near in (day - 1, day, day + 1)]
    found = blocks_on(store, days, lambda origin: (origin is not None) == imported)
    return {block.id: without(block, np.isnan(block.readings.values)) for block in found}


def _remove_sent_again(store: Store, channel: int, day: int) -> None:
    blocks = _around(store, channel, day, imported=False)
    marked = [b for b in blocks.values() if (b.readings.table[:, STREAM] % 1 == SENT_AGAIN).any()]
    if not marked:
        return
    again: list[_Item] = []
    first: list[_Item] = []
    thinned = set()  # Hours whose readings retention has replaced by their mean.
    for number, block in blocks.items():
        for row, (start_ms, period_ms, stream, *values) in enumerate(block.readings.table.tolist()):
            item = _Item(start_ms, period_ms, number, row, 0, (block.readings.labels, int(stream), *values))
            if stream < 0:
                thinned.add(start_ms // HOUR_MS)
            (again if stream % 1 else first).append(item)
    copies = {*_copies(again, first), *(item for item in again if item.start_ms // HOUR_MS in thinned)}
    fetched: defaultdict[int, int] = defaultdict(int)
    for item in again:
        row_of_table = blocks[item.block].readings.table[item.row]
        row_of_table[STREAM] -= SENT_AGAIN
        if item in copies:
            row_of_table[VALUES:] = np.nan
        else:
            fetched[blocks[item.block].day] += 1
    node = select(channels.c.node).filter_by(id=channel).scalar_subquery()
    with store.writing():
        rewrite(store, marked)
        for on_day, count in fetched.items():
            last = store.scalar(
                select(func.max(damaged.c.id)).filter_by(day=on_day, source="node", node=node)
            )
            store.run(damaged.update().filter_by(id=last).values(fetched=damaged.c.fetched + count))


def _remove_imported(store: Store, channel: int, day: int) -> None:
    """Value by value, since an import leaves out those that were known."""
    delivered = _around(store, channel, day, imported=False).values()
    imported = _around(store, channel, day, imported=True) if delivered else {}
    if not imported:
        return
    copies = [*_copies(_values(imported.values(), delivered), _values(delivered, imported.values()))]
    removed: defaultdict[int, int] = defaultdict(int)
    for item in copies:
        imported[item.block].readings.table[item.row, item.column] = np.nan
        removed[item.block] += 1
    if removed:
        with store.writing():
            for number, count in removed.items():
                left = imports.c.values_added - count
                store.run(imports.update().filter_by(id=imported[number].origin).values(values_added=left))
            rewrite(store, [imported[number] for number in removed])


def _values(blocks: Iterable[Block], near: Iterable[Block]) -> Iterator[_Item]:
    """Only of the readings that start near one of the others."""
    others_ms = np.sort(np.concatenate([block.readings.table[:, START] for block in near]))
    for block in blocks:
        labels, table = block.readings
        start_ms, reach_ms = table[:, START], _reach_ms(table[:, PERIOD])
        close = others_ms.searchsorted(start_ms - reach_ms) < others_ms.searchsorted(
            start_ms + reach_ms, "right"
        )
        for row in np.flatnonzero(close).tolist():
            cells = table[row].tolist()
            for column, label in enumerate(labels, VALUES):
                if cells[column] == cells[column]:
                    yield _Item(cells[START], cells[PERIOD], block.id, row, column, (label, cells[column]))


def _reach_ms(period_ms: Floats | float) -> Floats:
    """How far apart two datings of one reading may be. Half a period keeps it from its neighbours."""
    return np.maximum(np.minimum(period_ms, HOUR_MS) / 2, REDATED_MS)


def _copies(candidates: Iterable[_Item], originals: Iterable[_Item]) -> Iterator[_Item]:
    """Each original accounts for one candidate at most: one at its very time, if there is one."""
    exact = defaultdict(list)
    for item in originals:
        exact[item.key, item.start_ms, item.period_ms].append(item)
    unmatched = []
    for item in candidates:
        if same := exact.get((item.key, item.start_ms, item.period_ms)):
            same.pop()
            yield item
        else:
            unmatched.append(item)
    left: defaultdict[Hashable, deque[_Item]] = defaultdict(deque)
    for item in sorted(item for same in exact.values() for item in same):
        left[item.key].append(item)
    for item in sorted(unmatched):
        alike, reach_ms = left.get(item.key), _reach_ms(item.period_ms)
        while alike and alike[0].start_ms < item.start_ms - reach_ms:
            alike.popleft()
        if (
            alike
            and max(alike[0].start_ms - item.start_ms, abs(alike[0].period_ms - item.period_ms)) <= reach_ms
        ):
            alike.popleft()
            yield item
