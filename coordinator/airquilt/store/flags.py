"""What fault detection found, by day, and which days it has yet to look at."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    bindparam,
    cast,
    func,
    select,
)

from airquilt.store.database import Store
from airquilt.store.schema import quality
from airquilt.store.schema.columns import TEXT
from airquilt.store.schema.quality import flags
from airquilt.store.schema.readings import hours
from airquilt.store.staleness import days_changed

MAX_LISTED = 200  # For more deployments, it is quicker to read the flags of all.

_KEYS = cast(flags.c.day, TEXT) + " " + cast(flags.c.deployment, TEXT) + " " + cast(flags.c.channel, TEXT)
_ALIKE = (
    select(flags.c.quantity, flags.c.kinds, func.aggregate_strings(_KEYS, " "))
    .where(flags.c.day.between(bindparam("first"), bindparam("last")))
    .where(flags.c.quantity.in_(bindparam("quantities", expanding=True)))
    .group_by(flags.c.quantity, flags.c.kinds)
)
_ALIKE_OF_FEW = _ALIKE.where(flags.c.deployment.in_(bindparam("deployments", expanding=True)))


class DayFlags(NamedTuple):
    """`kinds` has a word for each hour, empty where nothing is wrong. `channel` is 0 for a derived value."""

    day: int
    deployment: int
    channel: int
    quantity: str
    kinds: list[str]


def load_alike(
    store: Store, days: range, deployments: Collection[int], quantities: Collection[str]
) -> Sequence[tuple[str, str, str]]:
    """Each quantity and its `kinds`, with the day, deployment and channel of all that have them, between spaces.

    That takes half as long as a row for each. Of many deployments, others' come too.
    """
    query = _ALIKE_OF_FEW if len(deployments) <= MAX_LISTED else _ALIKE
    wanted = {"quantities": [*quantities], "deployments": [*deployments]}
    return store.run(query.params(wanted, first=days.start, last=days.stop - 1)).all()


def replace(store: Store, first_day: int, last_day: int, found: Iterable[DayFlags]) -> None:
    """Only the differences are written, which from one cycle to the next are few."""
    before = {*map(tuple, store.run(select(flags).where(flags.c.day.between(first_day, last_day))))}
    after = {(*each[:4], ",".join(each.kinds)) for each in found}
    gone, new = (
        [dict(zip(DayFlags._fields, row, strict=True)) for row in sorted(rows)]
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


def flagged_channels(store: Store, days: range) -> set[int]:
    query = select(flags.c.channel).distinct().where(flags.c.day.between(days.start, days.stop - 1))
    return {*store.run(query).scalars()}
