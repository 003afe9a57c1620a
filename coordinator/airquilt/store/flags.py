"""What fault detection found, by day, and which days it has yet to look at."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    bindparam,
    select,
)

from airquilt.store.database import Store
from airquilt.store.schema import quality
from airquilt.store.schema.columns import within
from airquilt.store.schema.quality import flags
from airquilt.store.schema.readings import hours
from airquilt.store.staleness import days_changed

MAX_LISTED = 200  # For more deployments, it is quicker to read the flags of all.


class DayFlags(NamedTuple):
    """`kinds` has a word for each hour, empty where nothing is wrong. `channel` is 0 for a derived value."""

    day: int
    deployment: int
    channel: int
    quantity: str
    kinds: list[str]


def load(
    store: Store,
    days: range,
    deployments: Collection[int] | None = None,
    quantities: Collection[str] | None = None,
    *,
    kind: str = "",
) -> Sequence[tuple[int, int, int, str, str]]:
    """The fields of `DayFlags`, with commas between the kinds. With `kind`, only the days that have it.

    Of many deployments, others' come too.
    """
    query = select(flags).where(within(flags.c.day, days))
    if deployments is not None and len(deployments) <= MAX_LISTED:
        query = query.where(flags.c.deployment.in_(deployments))
    if quantities is not None:
        query = query.where(flags.c.quantity.in_(quantities))
    return store.run(query.where(flags.c.kinds.contains(kind)) if kind else query).all()


def replace(store: Store, first_day: int, last_day: int, found: Iterable[DayFlags]) -> None:
    """Only the differences are written, which from one cycle to the next are few."""
    before = {tuple(row) for row in load(store, range(first_day, last_day + 1))}
    after = {(*each[:4], ",".join(each.kinds)) for each in found}
    gone, new = (
        [dict(zip(DayFlags._fields, row, strict=True)) for row in rows]
        for rows in (before - after, after - before)
    )
    with store.writing():
        store.run_many(flags.delete().where(*(key == bindparam(key.name) for key in flags.primary_key)), gone)
        store.run_many(flags.insert(), new)


def unexamined(store: Store) -> dict[int, int]:
    """Each such day, with a count that rises whenever it changes."""
    return dict(store.run(select(quality.unexamined)).all())


def mark_examined(store: Store, days: dict[int, int], last: int) -> None:
    """These days have been examined up to hour `last`. One that goes on after it stays marked.

    So does one that has changed again since `unexamined` gave it.
    """
    day, hour = divmod(last, 24)
    done = quality.unexamined.delete().filter_by(day=bindparam("day"), changes=bindparam("changes"))
    with store.writing():
        store.run_many(done, [{"day": each, "changes": changes} for each, changes in days.items()])
        if store.exists(hours.c.day == day, hours.c.present >= 2 << hour):
            days_changed(store, [day])


def examined_hour(store: Store) -> int:
    """The hour, counted from 1970, that the recent weeks ended with when they were last examined."""
    return int(store.get("examined", {}).get("hour", -1))
