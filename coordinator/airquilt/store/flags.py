"""What fault detection found, by day, and which days it has yet to look at."""

from collections.abc import Iterable
from typing import NamedTuple

from airquilt.store.database import Store


class DayFlags(NamedTuple):
    """`kinds` has a word for each hour, empty where nothing is wrong. `channel` is 0 for a derived value."""

    day: int
    deployment: int
    channel: int
    quantity: str
    kinds: list[str]


def load(
    store: Store, first_day: int, last_day: int, deployments: Iterable[int] | None = None
) -> list[DayFlags]:
    query = "SELECT * FROM flags WHERE day BETWEEN ? AND ?"
    if deployments is None:
        rows = store.sql.execute(query, (first_day, last_day)).fetchall()
    else:
        query += " AND deployment = ?"
        rows = [row for one in deployments for row in store.sql.execute(query, (first_day, last_day, one))]
    return [DayFlags(row[0], row[1], row[2], row[3], row[4].split(",")) for row in rows]


def replace(store: Store, first_day: int, last_day: int, found: Iterable[DayFlags]) -> None:
    """Only the differences are written, which from one cycle to the next are few."""
    before = {flags[:4]: flags.kinds for flags in load(store, first_day, last_day)}
    after = {flags[:4]: flags.kinds for flags in found}
    changed = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    with store.writing() as sql:
        sql.executemany(
            "DELETE FROM flags WHERE day = ? AND deployment = ? AND channel = ? AND quantity = ?", changed
        )
        rows = [(*key, ",".join(after[key])) for key in changed if key in after]
        sql.executemany("INSERT INTO flags VALUES (?, ?, ?, ?, ?)", rows)


def mark_unexamined(store: Store, days: Iterable[int]) -> None:
    store.sql.executemany(
        "INSERT INTO unexamined VALUES (?, 1) ON CONFLICT (day) DO UPDATE SET changes = unexamined.changes + 1",
        [(day,) for day in sorted(days)],
    )


def unexamined(store: Store) -> dict[int, int]:
    """Each such day, with a count that rises whenever it changes."""
    return dict(store.sql.execute("SELECT day, changes FROM unexamined").fetchall())


def mark_examined(store: Store, days: dict[int, int]) -> None:
    """A day that has changed again since `unexamined` gave it stays marked."""
    with store.writing() as sql:
        sql.executemany("DELETE FROM unexamined WHERE day = ? AND changes = ?", days.items())
