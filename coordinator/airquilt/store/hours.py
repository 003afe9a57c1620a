"""Says which hours the store has, and finds the one that analysis ends at."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import select

from airquilt.analysis.model import Sites
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS
from airquilt.store.blocks import read_labels
from airquilt.store.database import Store
from airquilt.store.network import Site
from airquilt.store.schema.readings import hours
from airquilt.store.scrub import mend_hours
from airquilt_agent.protocol.quantities import QUANTITIES, Label, analysis_unit, conversion, units_of

ACTIVE_HOURS = 72  # A site that has been silent for longer no longer counts towards the quorum.
ENOUGH_TO_AGREE = 3  # Fewer sites than this, in a network of many, may just have the wrong date.
DENSE_SHARE = (
    0.25  # Days before a stretch with readings on fewer of its days are strays, as from a wrong clock.
)


def as_sites(sites: Sequence[Site], ids: Sequence[str] | None = None) -> Sites:
    names = sorted({name for site in sites for name in site.features})
    return Sites(
        ids or [site.name for site in sites],
        [math.nan if site.lat is None else site.lat for site in sites],
        [math.nan if site.lon is None else site.lon for site in sites],
        {name: [site.features.get(name, math.nan) for site in sites] for name in names},
        reference=[site.reference for site in sites],
        indoor=[site.indoor for site in sites],
    )


def last_hour(store: Store, *, before_ms: int) -> int | None:
    """The newest finished hour, counted from 1970, that half of the then active sites reported.

    It is the running one if only that has its quorum, and not the hour before, as when a network has just begun
    or come back. None when there are no hours at all.
    """
    running = before_ms // HOUR_MS
    ends_ms = dict(store.sql.execute("SELECT id, end_ms FROM deployments").fetchall())
    floor = min(ENOUGH_TO_AGREE, math.ceil(_network_size(store) / 2))
    newest, day = None, running // 24 + 1
    while (
        day := store.sql.execute("SELECT max(day) FROM hours WHERE day < ?", (day,)).fetchone()[0]
    ) is not None:
        first = 24 * day - ACTIVE_HOURS
        reported: defaultdict[int, int] = defaultdict(int)  # One bit for each hour from `first`.
        query = "SELECT deployment, day, present FROM hours WHERE day BETWEEN ? AND ?"
        for deployment, on_day, present in store.sql.execute(query, (first // 24, day)):
            reported[deployment] |= present << (24 * on_day - first)
        for hour in range(min(24 * day + 23, running), 24 * day - 1, -1):
            recent = {
                deployment: bits >> (hour - first - ACTIVE_HOURS) & (2 << ACTIVE_HOURS) - 1
                for deployment, bits in reported.items()
                if ends_ms.get(deployment, 0) > hour * HOUR_MS
            }
            count = sum(bits >> ACTIVE_HOURS for bits in recent.values())
            if count and (newest is None or newest == running):
                newest = hour
            quorum = max(floor, sum(map(bool, recent.values())) / 2, 1)
            before = sum(bits >> (ACTIVE_HOURS - 1) & 1 for bits in recent.values())
            if count >= quorum and (hour < running or before < quorum):
                return int(hour)
    return newest


def _network_size(store: Store) -> int:
    """How many sites have reported at once, as far as it matters to the quorum."""
    query = """SELECT count(*) FROM (SELECT DISTINCT {} FROM deployments d
               WHERE EXISTS (SELECT 1 FROM hours WHERE deployment = d.id) LIMIT ?) AS reporting"""
    limit = (2 * ENOUGH_TO_AGREE,)
    return int(
        min(store.sql.execute(query.format(column), limit).fetchone()[0] for column in ("node", "site"))
    )


def span(store: Store) -> tuple[int, int] | None:
    """The first and the last UTC day that have hourly means."""
    first, last = (store.sql.execute(f"SELECT {end}(day) FROM hours").fetchone()[0] for end in ("min", "max"))
    return None if first is None else (first, last)


def first_day_of_record(store: Store, first_day: int, last_day: int) -> int:
    """The earliest day with hourly means between these two, but for strays over a year before the last."""
    query = "SELECT DISTINCT day FROM hours WHERE day BETWEEN ? AND ? ORDER BY day DESC"
    days = [day for (day,) in store.sql.execute(query, (first_day, last_day))]
    dense = (day for count, day in enumerate(days, 1) if last_day - day < max(366, count / DENSE_SHARE))
    return int(min(dense, default=last_day))


def first_hour_of(store: Store, day: int) -> int:
    """The day's earliest hour with a value, counted from 1970."""
    present = store.run(select(hours.c.present).distinct().where(hours.c.day == day)).scalars()
    return 24 * day + min((int(bits & -bits).bit_length() - 1 for bits in present if bits), default=0)


def reported_hours(store: Store, deployment: int, before_day: int) -> dict[int, int]:
    """For each earlier day of a deployment, one bit for each hour that has a value."""
    present: defaultdict[int, int] = defaultdict(int)
    query = "SELECT day, present FROM hours WHERE deployment = ? AND day < ?"
    for day, bits in store.sql.execute(query, (deployment, before_day)):
        present[day] |= bits
    return present


def stretches(store: Store, first_day: int, last_day: int, length: int) -> Iterator[tuple[int, int]]:
    """First and last days of stretches, up to `length` days long, that cover all days with hourly means."""
    query = "SELECT min(day) FROM hours WHERE day BETWEEN ? AND ?"
    while (start := store.sql.execute(query, (first_day, last_day)).fetchone()[0]) is not None:
        first_day = start + length
        yield start, min(first_day - 1, last_day)


def long_means(store: Store, reference_c: float) -> Iterator[tuple[int, int, dict[str, float]]]:
    """Readings longer than an hour, such as daily or monthly means, as (deployment, day, values by quantity)."""
    mend_hours(store, ALWAYS_MS // DAY_MS, FOREVER_MS // DAY_MS, tables=["long_means"])
    for day, deployment, labels, means in store.sql.execute(
        "SELECT day, deployment, labels, means FROM long_means ORDER BY day, channel, deployment"
    ):
        values: dict[str, float] = {}
        for label, mean in zip(read_labels(labels), np.frombuffer(means, "<f8").tolist(), strict=True):
            if math.isfinite(mean):
                gain, offset = conversion(label, reference_c)
                values.setdefault(label.quantity, mean * gain + offset)
        yield deployment, day, values


def units(store: Store, first_day: int, last_day: int) -> dict[str, str]:
    """The unit of each quantity in the cube."""
    labels = _labels(store, range(first_day, last_day + 1))
    return {label.quantity: analysis_unit(label) for label in sorted(labels)} | {
        q: units_of(q)[0] for q in QUANTITIES
    }


def quantities_between(store: Store, days: range) -> set[str]:
    return {label.quantity for label in _labels(store, days)}


def deployments_between(store: Store, days: range) -> set[int]:
    query = select(hours.c.deployment).distinct().where(hours.c.day.between(days.start, days.stop - 1))
    return {*store.run(query).scalars()}


def _labels(store: Store, days: range) -> set[Label]:
    query = select(hours.c.labels).distinct().where(hours.c.day.between(days.start, days.stop - 1))
    return {label for text in store.run(query).scalars() for label in read_labels(text)}


def channel_ids(store: Store, node: int) -> dict[str, int]:
    return dict(store.sql.execute("SELECT name, id FROM channels WHERE node = ?", (node,)).fetchall())


def quantities_of(store: Store, node: int) -> set[str]:
    query = (
        "SELECT DISTINCT labels FROM hours WHERE deployment IN (SELECT id FROM deployments WHERE node = ?)"
    )
    return {label.quantity for (text,) in store.sql.execute(query, (node,)) for label in read_labels(text)}
