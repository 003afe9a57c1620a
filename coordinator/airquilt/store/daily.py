"""Readings that are longer than an hour, such as a filter sampler's daily ones. They have no hourly means."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import (
    func,
    select,
)

from airquilt.core.periods import ALWAYS, Period
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.store.block_rows import (
    blocks_on,
)
from airquilt.store.blocks import read_labels
from airquilt.store.database import Store
from airquilt.store.network import deployments
from airquilt.store.schema.columns import within
from airquilt.store.schema.readings import long_means
from airquilt.store.scrub import mend_hours
from airquilt_agent.protocol.quantities import Label, conversion

LongReading = tuple[int, int, dict[str, float]]  # A deployment, a start, and values by quantity.


def extent(store: Store, period: Period) -> Period | None:
    """From the start of the period's first daily reading to the end of its last."""
    day, days = long_means.c.day, period.days
    query = select(func.min(day), func.max(day)).where(day.between(days.start - 1, days.stop - 1))
    first, last = store.run(query).one()
    if first is None:
        return None
    early, late = ([start for _, start, _ in readings(store, Period.of_days(on, on))] for on in (first, last))
    # Those two days may hold only readings of another length.
    return Period(min(early, default=first * DAY_MS), max(late, default=last * DAY_MS) + DAY_MS)


def readings(store: Store, period: Period, reference_c: float = 20) -> Iterator[LongReading]:
    """The daily ones that start in the period's UTC days."""
    query = select(*long_means.c["day", "channel", "deployment"]).where(within(long_means.c.day, period.days))
    if not (rows := store.run(query.order_by("day", "channel", "deployment")).all()):
        return
    by_id, of_day = {deployment.id: deployment for deployment in deployments(store)}, defaultdict(list)
    for block in blocks_on(store, [(row.channel, row.day) for row in rows]):
        if block.dated:
            of_day[block.day, block.channel].append(block.readings)
    for there, found in (
        (by_id[row.deployment], each) for row in rows for each in of_day[row.day, row.channel]
    ):
        kept = abs(found.period_ms - DAY_MS) <= HOUR_MS  # A day may have a change of the clocks.
        kept &= (there.start_ms <= found.start_ms) & (found.start_ms < there.end_ms)
        for start_ms, row in zip(found.start_ms[kept].tolist(), found.values[kept].tolist(), strict=True):
            yield there.id, start_ms, _by_quantity(found.labels, row, reference_c)


def means_by_day(store: Store, reference_c: float) -> Iterator[LongReading]:
    """Of any length: the mean of those that start on each UTC day, dated at that day's start."""
    mend_hours(store, ALWAYS.days, tables=["long_means"])
    query = select(*long_means.c["day", "deployment", "labels", "means"])
    for day, deployment, labels, means in store.run(query.order_by("day", "channel", "deployment")):
        row = np.frombuffer(means, "<f8").tolist()
        yield deployment, day * DAY_MS, _by_quantity(read_labels(labels), row, reference_c)


def _by_quantity(labels: Sequence[Label], row: Sequence[float], reference_c: float) -> dict[str, float]:
    values: dict[str, float] = {}
    for label, value in zip(labels, row, strict=True):
        if math.isfinite(value):
            gain, offset = conversion(label, reference_c)
            values.setdefault(label.quantity, value * gain + offset)
    return values
