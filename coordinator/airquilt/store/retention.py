"""Deletes old readings, when the operator has asked for that. Their streams still count them as held."""

from airquilt.store.database import Store
from airquilt.store.settle import settle

ROWS_PER_COMMIT = 2000


def delete_before(store: Store, day: int) -> None:
    """Readings of earlier UTC days, and all that was derived from them. Undated readings have no age, so they stay."""
    settle(store)
    with store.lock("settle"):
        query = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE day < ? AND dated = 1 LIMIT ?)"
        while True:
            with store.writing() as sql:
                if not sql.execute(query, (day, ROWS_PER_COMMIT)).rowcount:
                    break
        for table in ("hours", "long_means", "flags", "unexamined"):
            for (old,) in store.sql.execute(
                f"SELECT DISTINCT day FROM {table} WHERE day < ?", (day,)
            ).fetchall():
                with store.writing() as sql:
                    sql.execute(f"DELETE FROM {table} WHERE day = ?", (old,))
