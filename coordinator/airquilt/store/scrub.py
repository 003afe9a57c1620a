"""Looks for damage in rows that compaction has finished with."""

from collections.abc import Collection, Iterator

from airquilt.store.compaction import compact
from airquilt.store.damage import BLOCK_COLUMNS, MEANS_COLUMNS, are_sound_means, set_means_aside, sound_blocks
from airquilt.store.database import Store
from airquilt.store.deployments import rows_on

BLOCKS_AT_ONCE = 100


def mend_hours(
    store: Store,
    first_day: int,
    last_day: int,
    deployments: Collection[int] | None = None,
    *,
    tables: Collection[str] = ("hours",),
) -> None:
    """Work damaged hourly values out again. Call this before reading them, and outside any snapshot."""
    days = range(first_day, last_day + 1)
    damaged = [
        (table, row)
        for table in tables
        for row in rows_on(store, f"SELECT {MEANS_COLUMNS[table]} FROM {table}", days, deployments)
        if not are_sound_means(table, row)
    ]
    if damaged and not (store.backend.in_transaction or store.read_only):
        for table, row in damaged:
            set_means_aside(store, table, row)
        compact(store)


def scrub(store: Store) -> Iterator[bool]:
    """Check the whole store, a little at each step. The newest comes first, since nodes still have that."""
    query = f"SELECT {BLOCK_COLUMNS} FROM blocks WHERE id < ? ORDER BY id DESC LIMIT ?"
    before = 2**62
    while rows := store.sql.execute(query, (before, BLOCKS_AT_ONCE)).fetchall():
        sound_blocks(store, rows)
        before = rows[-1][0]
        yield True
    day = 2**62
    while (
        day := store.sql.execute("SELECT max(day) FROM hours WHERE day < ?", (day,)).fetchone()[0]
    ) is not None:
        mend_hours(store, day, day, tables=MEANS_COLUMNS)
        yield True
