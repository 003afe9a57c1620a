"""The one way to go stale. Whatever changes data calls `changed`, and all that is derived follows from that."""

from collections.abc import Collection

from airquilt.core.periods import ALWAYS, Period
from airquilt.store.database import Store


def changed(store: Store, node: int | None = None, period: Period = ALWAYS) -> None:
    """What analysis takes from a node's stored hours in `period` has changed, so those days are examined again.

    With no node, the change is one that bears on results but on no stored hour, such as a setting or an arrival.
    """
    with store.writing() as sql:
        if node is not None:
            query = """SELECT DISTINCT day FROM hours
                       WHERE deployment IN (SELECT id FROM deployments WHERE node = ?) AND day >= ? AND day < ?"""
            days = sql.execute(query, (node, period.days.start, period.days.stop)).fetchall()
            days_changed(store, [day for (day,) in days])
        store.count_up("revision")


def days_changed(store: Store, days: Collection[int]) -> None:
    """The same by day and while writing, for the routine change that waits for the next hour's cycle."""
    rows = [(day,) for day in sorted(days)]
    store.sql.executemany(
        "INSERT INTO unexamined VALUES (?, 1) ON CONFLICT (day) DO UPDATE SET changes = unexamined.changes + 1",
        rows,
    )
    store.for_rows("DELETE FROM day_series WHERE day IN (...)", rows)
