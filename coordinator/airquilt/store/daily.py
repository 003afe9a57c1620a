"""Readings that each cover a day, as a filter sampler's do. They have no hourly means."""

import math
from collections.abc import Iterator

from sqlalchemy import Integer, func, select, type_coerce

from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.store.damage import BLOCK_COLUMNS, sound_blocks
from airquilt.store.database import Store
from airquilt.store.network import deployments
from airquilt.store.schema.readings import long_means, visible_blocks
from airquilt_agent.protocol.quantities import conversion


def extent(store: Store, period: Period) -> Period | None:
    """From the start of the period's first reading to the end of its last."""
    day, days = long_means.c.day, period.days
    query = select(func.min(day), func.max(day)).where(day.between(days.start - 1, days.stop - 1))
    first, last = store.run(query).one()
    if first is None:
        return None
    early, late = ([start for _, start, _ in readings(store, Period.of_days(on, on))] for on in (first, last))
    # Those two days may hold only readings of another length.
    return Period(min(early, default=first * DAY_MS), max(late, default=last * DAY_MS) + DAY_MS)


def readings(
    store: Store, period: Period, reference_c: float = 20
) -> Iterator[tuple[int, int, dict[str, float]]]:
    """Those that start in the period's UTC days, as (deployment, start, values by quantity)."""
    block, days = visible_blocks.c, period.days
    stored = {name: block[name] for name in BLOCK_COLUMNS.split(", ")}
    dated = type_coerce(block.dated, Integer)  # The checksum is of the number, and would fail for a boolean.
    query = (
        select(long_means.c.deployment, *(stored | {"dated": dated}).values())
        .join(visible_blocks, (block.channel == long_means.c.channel) & (block.day == long_means.c.day))
        .where(long_means.c.day.between(days.start, days.stop - 1), dated == 1)
        .order_by(block.day, block.channel, block.id)
    )
    if not (rows := store.run(query).all()):
        return
    by_id = {deployment.id: deployment for deployment in deployments(store)}
    blocks = {block.id: block.readings for block in sound_blocks(store, [tuple(row[1:]) for row in rows])}
    for there, found in ((by_id[row[0]], blocks[row[1]]) for row in rows if row[1] in blocks):
        kept = abs(found.period_ms - DAY_MS) <= HOUR_MS  # A day may have a change of the clocks.
        kept &= (there.start_ms <= found.start_ms) & (found.start_ms < there.end_ms)
        for start_ms, row in zip(found.start_ms[kept].tolist(), found.values[kept].tolist(), strict=True):
            values: dict[str, float] = {}
            for label, value in zip(found.labels, row, strict=True):
                if math.isfinite(value):
                    gain, offset = conversion(label, reference_c)
                    values.setdefault(label.quantity, value * gain + offset)
            yield there.id, start_ms, values
