"""What fault detection found, by day, and which days it has yet to look at."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from airquilt.store.database import Store
from airquilt.store.deployments import rows_on
from airquilt.store.staleness import days_changed


class DayFlags(NamedTuple):
    """`kinds` has a word for each hour, empty where nothing is wrong. `channel` is 0 for a derived value."""

    day: int
    deployment: int
    channel: int
    quantity: str
    kinds: list[str]


def load(
    store: Store,
    first_day: int,
    last_day: int,
    deployments: Collection[int] | None = None,
    quantities: Collection[str] | None = None,
) -> list[DayFlags]:
    rows = rows_on(store, "SELECT * FROM flags", range(first_day, last_day + 1), deployments)
    return [
        DayFlags(row[0], row[1], row[2], row[3], row[4].split(","))
        for row in rows
        if (deployments is None or row[1] in deployments) and (quantities is None or row[3] in quantities)
    ]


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


def unexamined(store: Store) -> dict[int, int]:
    """Each such day, with a count that rises whenever it changes."""
    return dict(store.sql.execute("SELECT day, changes FROM unexamined").fetchall())


def mark_examined(store: Store, days: dict[int, int], last: int) -> None:
    """These days have been examined up to hour `last`. One that goes on after it stays marked.

    So does one that has changed again since `unexamined` gave it.
    """
    day, hour = divmod(last, 24)
    with store.writing() as sql:
        sql.executemany("DELETE FROM unexamined WHERE day = ? AND changes = ?", days.items())
        if sql.execute(
            "SELECT 1 FROM hours WHERE day = ? AND present >= ? LIMIT 1", (day, 2 << hour)
        ).fetchone():
            days_changed(store, [day])


def examined_hour(store: Store) -> int:
    """The hour, counted from 1970, that the recent weeks ended with when they were last examined."""
    return int(store.get("examined", {}).get("hour", -1))
