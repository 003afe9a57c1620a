"""Removes second copies of readings: those that a node has sent again after damage, and those in an import.

Of an import's value and a node's, the node's stays, so that undoing the import loses nothing that was receipted.
A node may date a reading a little differently the second time, once it has corrected its clock's drift.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.core.times import HOUR_MS
from airquilt.store.arrivals import REDATED_MS, SENT_AGAIN
from airquilt.store.blocks import PERIOD, START, STREAM, VALUES, pack_all
from airquilt.store.damage import BLOCK_COLUMNS, Block, sound_blocks
from airquilt.store.database import Store
from airquilt.store.staleness import changed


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


def _around(store: Store, channel: int, day: int, *, imported: bool) -> list[Block]:
    """A copy may have been dated on the other side of midnight."""
    query = f"""SELECT {BLOCK_COLUMNS} FROM visible_blocks WHERE channel = ? AND day BETWEEN ? AND ?
                AND import IS {"NOT NULL" if imported else "NULL"} ORDER BY id"""
    blocks = sound_blocks(store, store.sql.execute(query, (channel, day - 1, day + 1)).fetchall())
    return [
        block._replace(readings=block.readings._replace(table=block.readings.table.copy()))
        for block in blocks
    ]


def _remove_sent_again(store: Store, channel: int, day: int) -> None:
    blocks = {block.id: block for block in _around(store, channel, day, imported=False)}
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
    query = """UPDATE damaged SET fetched = fetched + ? WHERE id = (SELECT max(id) FROM damaged
               WHERE day = ? AND source = 'node' AND node = (SELECT node FROM channels WHERE id = ?))"""
    with store.writing() as sql:
        _rewrite(store, marked)
        sql.executemany(query, [(count, on_day, channel) for on_day, count in fetched.items()])


def _remove_imported(store: Store, channel: int, day: int) -> None:
    """Value by value, since an import leaves out those that were known."""
    delivered = _around(store, channel, day, imported=False)
    imported = {block.id: block for block in _around(store, channel, day, imported=True)} if delivered else {}
    if not imported:
        return
    copies = [*_copies(_values(imported.values(), delivered), _values(delivered, imported.values()))]
    removed: defaultdict[int, int] = defaultdict(int)
    for item in copies:
        imported[item.block].readings.table[item.row, item.column] = np.nan
        removed[item.block] += 1
    if removed:
        query = "UPDATE imports SET values_added = values_added - ? WHERE id = (SELECT import FROM blocks WHERE id = ?)"
        with store.writing() as sql:
            sql.executemany(query, [(count, number) for number, count in removed.items()])
            _rewrite(store, [imported[number] for number in removed])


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


def _rewrite(store: Store, blocks: list[Block]) -> None:
    """Without the readings that have no value left."""
    for block in blocks:
        table = block.readings.table[np.isfinite(block.readings.values).any(axis=1)]
        if len(table):
            query = "UPDATE blocks SET count = ?, packed = ? WHERE id = ? AND channel = ? AND day = ?"
            store.sql.execute(query, (len(table), *pack_all([table]), *block[:3]))
        else:
            store.sql.execute("DELETE FROM blocks WHERE id = ? AND channel = ? AND day = ?", block[:3])
    store.sql.executemany("INSERT INTO stale (channel, day) VALUES (?, ?)", {block[1:3] for block in blocks})
    changed(store)
