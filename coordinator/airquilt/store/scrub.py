"""Looks for damage in rows that compaction has finished with."""

from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import (
    select,
)

from airquilt.store.backend import Row
from airquilt.store.block_rows import (
    blocks_by_id,
)
from airquilt.store.compaction import compact
from airquilt.store.damage import MEANS_COLUMNS, are_sound_means, set_means_aside
from airquilt.store.database import Store
from airquilt.store.hours import days_back
from airquilt.store.schema.readings import blocks

BLOCKS_AT_ONCE = 100


def means_on(store: Store, table: str, days: range, deployment: int | None = None) -> Iterable[Row]:
    """Rows of the table's `MEANS_COLUMNS`, unchecked. Plain SQL gets them from PostgreSQL in binary."""
    query = f"SELECT {MEANS_COLUMNS[table]} FROM {table} WHERE day >= ? AND day < ?"
    if deployment is None:
        return store.sql.execute(query, (days.start, days.stop))
    return store.sql.execute(f"{query} AND deployment = ?", (days.start, days.stop, deployment))


def mend_hours(store: Store, days: range, *, tables: Collection[str] = ("hours",)) -> None:
    """Work damaged hourly values out again. Call this before reading them, and outside any snapshot."""
    rows = ((table, row) for table in tables for row in means_on(store, table, days))
    damaged = [(table, row) for table, row in rows if not are_sound_means(table, row)]
    if damaged and not (store.backend.in_transaction or store.read_only):
        for table, row in damaged:
            set_means_aside(store, table, row)
        compact(store)


def scrub(store: Store) -> Iterator[bool]:
    """Check the whole store, a little at each step. The newest comes first, since nodes still have that."""
    newest, before = select(blocks.c.id).order_by(blocks.c.id.desc()).limit(BLOCKS_AT_ONCE), 2**62
    while ids := store.scalars(newest.where(blocks.c.id < before)):
        blocks_by_id(store, ids)
        before = ids[-1]
        yield True
    for day in days_back(store, 2**62):
        mend_hours(store, range(day, day + 1), tables=MEANS_COLUMNS)
        yield True
