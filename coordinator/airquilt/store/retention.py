"""Thins old readings to hourly means, or deletes them. Their streams still count them as held.

A spared hour is kept as a reading, so whatever works the hours out again needs no special case.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from sqlalchemy import bindparam, cast, func, select

from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.rollup import hourly_means
from airquilt.core.times import HOUR_MS
from airquilt.store.block_rows import blocks_by_id, blocks_on, overwrite
from airquilt.store.blocks import PERIOD, START, STREAM, VALUES, Readings, joined, portions
from airquilt.store.compaction import WHOLE_DAY, compact
from airquilt.store.damage import Block
from airquilt.store.database import Store
from airquilt.store.roll_up import one_table
from airquilt.store.schema.columns import INT
from airquilt.store.schema.network import channels, deployments
from airquilt.store.schema.quality import flags, unexamined
from airquilt.store.schema.readings import blocks, day_series, hours, long_means, visible_blocks
from airquilt.store.schema.revisions import superseded
from airquilt.store.staleness import changed, readings_changed
from airquilt_agent.protocol.errors import InputError

THINNED = WHOLE_DAY + 1  # As a block's `last_hour`. Compaction never adds to such a block.


class Loss(NamedTuple):
    """The readings that retention would take, and their UTC days."""

    readings: int
    nodes: int
    first_day: int
    last_day: int


def loss_before(store: Store, day: int, *, thinning: bool) -> Loss | None:
    """What `thin_before` or `delete_before` would take. Thinning leaves a block that is hourly already."""
    compact(store)
    c = visible_blocks.c
    query = select(c.id, c.day, c["count"]).where(
        c.channel == bindparam("channel"), c.day < day, c.dated == 1
    )
    query = query.where(c.last_hour != THINNED) if thinning else query
    readings, nodes, days = 0, set[int](), set[int]()
    for channel, node in store.run(select(channels.c.id, channels.c.node)).all():
        listed = store.run(query.params(channel=channel)).all()
        short = blocks_by_id(store, [number for number, _, count in listed if thinning and count <= 24])
        hourly = {block.id for block in short if _is_hourly([block.readings])}
        for number, on_day, count in listed:
            if number not in hourly:
                readings += count
                nodes.add(node)
                days.add(on_day)
    return Loss(readings, len(nodes), min(days), max(days)) if readings else None


def _is_hourly(parts: Sequence[Readings]) -> bool:
    starts = [
        hour for part in parts for hour in (part.start_ms[part.period_ms <= HOUR_MS] // HOUR_MS).tolist()
    ]
    return len(starts) == len({*starts})


def thin_before(store: Store, day: int) -> None:
    """Replace the readings of earlier UTC days by their hourly means. It gives way to an import."""
    compact(store)
    c = visible_blocks.c
    query = select(c.day, cast(func.sum(c["count"]), INT)).group_by(c.day)
    query = query.where(c.channel == bindparam("channel"), c.day < day, c.last_hour < THINNED, c.dated == 1)
    for channel in store.scalars(select(channels.c.id)):
        due = store.run(query.params(channel=channel)).all()
        for some in portions([count for _, count in due]):
            with ExitStack() as locks:
                try:
                    locks.enter_context(store.lock("import", busy="an import is running"))
                except InputError:
                    return
                locks.enter_context(store.lock("compaction"))
                _thin_days(store, channel, [old for old, _ in due[some]])


def _thin_days(store: Store, channel: int, days: list[int]) -> None:
    """Each import keeps blocks of its own, so that it can still be undone."""
    groups: defaultdict[tuple[int, int | None], list[Block]] = defaultdict(list)
    for block in blocks_on(store, [(channel, day) for day in days]):
        if block.dated:
            groups[block.day, block.origin].append(block)
    of_days = (blocks.c.channel == channel) & blocks.c.day.in_(days)
    thinned_before = {*store.scalars(select(blocks.c.id).where(of_days, blocks.c.last_hour == THINNED))}
    node = select(channels.c.node).filter_by(id=channel).scalar_subquery()
    spans = store.run(select(*deployments.c["start_ms", "end_ms"]).filter_by(node=node))
    moves_ms = np.unique(np.array([ms for span in spans for ms in span], np.int64))

    due = [group for group in groups.values() if not _is_hourly([block.readings for block in group])]
    thinned = [_thinned(group, moves_ms) for group in due]
    done = ({"id": b.id, "day": b.day, "last_hour": THINNED} for group in groups.values() for b in group)
    with store.writing():
        store.delete("blocks", [block.id for group in due for block in group[1:]])
        overwrite(store, thinned)
        store.update(blocks, *done, keys=("id", "day"))
        # Only here is it known how many instant readings a mean stands for, so late ones are weighed again.
        if late := {(channel, block.day) for group in due for block in group if block.id in thinned_before}:
            readings_changed(store, late)


def _thinned(group: list[Block], moves_ms: Ints) -> Block:
    """To take the place of the first. Of the names that line noise has invented, it has those that the hours have."""
    parts = [block.readings for block in group]
    alike = all(part.labels == parts[0].labels for part in parts)
    whole = joined(parts, parts[0].labels) if alike else one_table(parts)
    return group[0]._replace(readings=Readings(whole.labels, hourly_rows(whole, moves_ms)))


def hourly_rows(readings: Readings, moves_ms: Ints) -> Floats:
    """A row for each hour, or for each side of a move within it. Readings longer than an hour stay as they are.

    A row's period is the time that was measured, which weighs it against a reading that comes late.
    One that stands for N readings has -N in place of a stream.
    """
    table = readings.table[np.argsort(readings.start_ms, kind="stable")]
    long, table = table[table[:, PERIOD] > HOUR_MS], table[table[:, PERIOD] <= HOUR_MS]
    start_ms, period_ms = table[:, START], table[:, PERIOD]
    stretch = start_ms // HOUR_MS + moves_ms.searchsorted(start_ms, "right")
    _, firsts, place, sizes = np.unique(stretch, return_index=True, return_inverse=True, return_counts=True)

    counts = np.maximum(-table[:, STREAM], 1)
    count, timed = np.bincount(place, counts), np.bincount(place, counts * (period_ms > 0))
    span_ms = start_ms[firsts + sizes - 1] - start_ms[firsts]
    # An instant reading counts as one of the timed ones' mean length, or else as its share of the span.
    usual_ms = np.where(timed > 0, np.bincount(place, period_ms) / np.maximum(timed, 1), span_ms / count)
    weight_ms = np.where(period_ms > 0, period_ms, np.maximum(usual_ms, 1)[place]).astype(np.int64)

    _, means = hourly_means(place * HOUR_MS, weight_ms, table[:, VALUES:], readings.labels)
    measured_ms = np.minimum(np.bincount(place, weight_ms), HOUR_MS)
    rows = np.column_stack([start_ms[firsts], measured_ms, -count, means])
    rows = np.concatenate([np.where(sizes[:, None] > 1, rows, table[firsts]), long])
    return rows[np.argsort(rows[:, START], kind="stable")]


def delete_before(store: Store, day: int) -> None:
    """Readings of earlier UTC days, and all that was derived from them. Undated readings have no age, so they stay."""
    compact(store)
    with store.lock("compaction"):
        store.delete_gradually(blocks, (blocks.c.day < day) & (blocks.c.dated == 1))
        for table in (hours, day_series, long_means, flags, unexamined, superseded):
            for old in store.scalars(select(table.c.day).distinct().where(table.c.day < day)):
                with store.writing():
                    store.run(table.delete().filter_by(day=old))
                    changed(store)
