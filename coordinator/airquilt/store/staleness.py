"""The one way to go stale. Whatever changes data says so here, and all that is derived follows from that.

Readings give hourly means, those give flags and corrections, and those give results. A change enters that chain
at the first link that it bears on, and each link passes it on to the next.
"""

from collections.abc import Collection

from sqlalchemy import (
    Select,
    select,
)

from airquilt.core.periods import ALWAYS, Period
from airquilt.store.database import Store
from airquilt.store.schema.columns import within
from airquilt.store.schema.readings import hours, hours_of_node, stale

EDITS = "edits"


def readings_changed(store: Store, days: Collection[tuple[int, int]] | Select[int, int]) -> None:
    """The stored readings of these channels and days have changed, so their hourly means are worked out again."""
    with store.writing() as sql:
        if isinstance(days, Select):
            store.run(stale.insert().from_select(["channel", "day"], days))
        else:
            sql.executemany("INSERT INTO stale (channel, day) VALUES (?, ?)", days)
        changed(store)


def changed(store: Store, node: int | None = None, period: Period = ALWAYS) -> None:
    """What analysis takes from a node's stored hours in `period` has changed, so those days are examined again.

    With no node, the change is one that bears on results but on no stored hour, such as a setting or an arrival.
    """
    with store.writing():
        if node is not None:
            query = (
                select(hours.c.day).distinct().where(hours_of_node(node), within(hours.c.day, period.days))
            )
            days_changed(store, store.scalars(query))
            store.count_up(EDITS)
        store.count_up("revision")


def edited(store: Store) -> None:
    """What was stored has been taken back or put right, so the fits that are kept for the day are made again."""
    store.count_up(EDITS)
    changed(store)


def edits(store: Store) -> int:
    """Rises with each call of `edited`, and of `changed` for a node. Arrivals leave it as it is."""
    return int(store.get(EDITS, 0))


def days_changed(store: Store, days: Collection[int]) -> None:
    """The same by day and while writing, for the routine change that waits for the next hour's cycle."""
    rows = [(day,) for day in sorted(days)]
    store.sql.executemany(
        "INSERT INTO unexamined VALUES (?, 1) ON CONFLICT (day) DO UPDATE SET changes = unexamined.changes + 1",
        rows,
    )
    store.for_rows("DELETE FROM day_series WHERE day IN (...)", rows)
