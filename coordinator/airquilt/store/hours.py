"""Says which hours the store has, and finds the one that analysis ends at."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    exists,
    func,
    select,
)

from airquilt.analysis.model import Sites
from airquilt.core.times import HOUR_MS
from airquilt.store.blocks import read_labels
from airquilt.store.database import Store
from airquilt.store.network import Site
from airquilt.store.schema.columns import within
from airquilt.store.schema.network import deployments
from airquilt.store.schema.readings import hours, hours_of_node
from airquilt_agent.protocol.quantities import QUANTITIES, Label, analysis_unit, units_of

ACTIVE_HOURS = 72  # A site that has been silent for longer no longer counts towards the quorum.
ENOUGH_TO_AGREE = 3  # Fewer sites than this, in a network of many, may just have the wrong date.
# Days before a stretch with readings on fewer of its days are strays, as from a wrong clock.
DENSE_SHARE = 0.25

_PRESENT = select(hours.c.deployment, hours.c.day, hours.c.present)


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
    ends_ms = dict(store.run(select(deployments.c.id, deployments.c.end_ms)).all())
    floor = min(ENOUGH_TO_AGREE, math.ceil(_network_size(store) / 2))
    newest = None
    for day in days_back(store, running // 24 + 1):
        first = 24 * day - ACTIVE_HOURS
        reported: defaultdict[int, int] = defaultdict(int)  # One bit for each hour from `first`.
        for deployment, on_day, present in store.run(
            _PRESENT.where(hours.c.day.between(first // 24, day))
        ).all():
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


def days_back(store: Store, day: int) -> Iterator[int]:
    """The days before this one that have hourly means, the latest first."""
    while (day := store.scalar(select(func.max(hours.c.day)).where(hours.c.day < day))) is not None:
        yield day


def _network_size(store: Store) -> int:
    """How many sites have reported at once, as far as it matters to the quorum."""
    reporting = exists().where(hours.c.deployment == deployments.c.id)
    queries = (select(column).distinct().where(reporting) for column in deployments.c["node", "site"])
    return min(len(store.scalars(query.limit(2 * ENOUGH_TO_AGREE))) for query in queries)


def span(store: Store) -> tuple[int, int] | None:
    """The first and the last UTC day that have hourly means."""
    first, last = (store.scalar(select(end(hours.c.day))) for end in (func.min, func.max))
    return None if first is None else (first, last)


def days_between(store: Store, days: range) -> list[int]:
    """Those that have hourly means, in order."""
    return sorted(_distinct(store, hours.c.day, within(hours.c.day, days)))


def _distinct(store: Store, column: Column[Any], condition: ColumnElement[bool]) -> list[Any]:
    return store.scalars(select(column).distinct().where(condition))


def first_day_of_record(store: Store, first_day: int, last_day: int) -> int:
    """The earliest day with hourly means between these two, but for strays over a year before the last."""
    days = reversed(days_between(store, range(first_day, last_day + 1)))
    dense = (day for count, day in enumerate(days, 1) if last_day - day < max(366, count / DENSE_SHARE))
    return int(min(dense, default=last_day))


def first_hour_of(store: Store, day: int) -> int:
    """The day's earliest hour with a value, counted from 1970."""
    present = _distinct(store, hours.c.present, hours.c.day == day)
    return 24 * day + min((int(bits & -bits).bit_length() - 1 for bits in present if bits), default=0)


def reported_hours(store: Store, deployment: int, before_day: int) -> dict[int, int]:
    """For each earlier day of a deployment, one bit for each hour that has a value."""
    present: defaultdict[int, int] = defaultdict(int)
    for _, day, bits in store.run(_PRESENT.where(hours.c.deployment == deployment, hours.c.day < before_day)):
        present[day] |= bits
    return present


def stretches(store: Store, first_day: int, last_day: int, length: int) -> Iterator[tuple[int, int]]:
    """First and last days of stretches, up to `length` days long, that cover all days with hourly means."""
    earliest = select(func.min(hours.c.day))
    while (start := store.scalar(earliest.where(hours.c.day.between(first_day, last_day)))) is not None:
        first_day = start + length
        yield start, min(first_day - 1, last_day)


def units(store: Store, first_day: int, last_day: int) -> dict[str, str]:
    """The unit of each quantity in the cube."""
    labels = _labels(store, within(hours.c.day, range(first_day, last_day + 1)))
    return {label.quantity: analysis_unit(label) for label in sorted(labels)} | {
        q: units_of(q)[0] for q in QUANTITIES
    }


def quantities_between(store: Store, days: range) -> set[str]:
    return {label.quantity for label in _labels(store, within(hours.c.day, days))}


def quantities_of(store: Store, node: int) -> set[str]:
    return {label.quantity for label in _labels(store, hours_of_node(node))}


def deployments_between(store: Store, days: range) -> set[int]:
    return {*_distinct(store, hours.c.deployment, within(hours.c.day, days))}


def _labels(store: Store, condition: ColumnElement[bool]) -> set[Label]:
    return {label for text in _distinct(store, hours.c.labels, condition) for label in read_labels(text)}
