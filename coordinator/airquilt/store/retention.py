"""Thins old readings to hourly means, or deletes them. Their streams still count them as held.

A spared hour is kept as a reading, so whatever works the hours out again needs no special case.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.rollup import hourly_means
from airquilt.core.times import HOUR_MS
from airquilt.store import checksums
from airquilt.store.blocks import (
    PERIOD,
    START,
    STREAM,
    VALUES,
    Readings,
    joined,
    pack_all,
    portions,
    write_labels,
)
from airquilt.store.compaction import WHOLE_DAY, compact
from airquilt.store.damage import BLOCK_COLUMNS, Block, sound_blocks
from airquilt.store.database import Store
from airquilt.store.roll_up import one_table
from airquilt_agent.protocol.errors import InputError

ROWS_PER_COMMIT = 2000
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
    listing = (
        "SELECT id, day, count, last_hour FROM visible_blocks WHERE channel = ? AND day < ? AND dated = 1"
    )
    readings, nodes, days = 0, set[int](), set[int]()
    for channel, node in store.sql.execute("SELECT id, node FROM channels").fetchall():
        blocks = store.sql.execute(listing, (channel, day)).fetchall()
        if thinning:
            blocks = [block for block in blocks if block[3] != THINNED]
            short = _read(store, [number for number, _, count, _ in blocks if count <= 24])
            hourly = {block.id for block in short if _is_hourly([block.readings])}
            blocks = [block for block in blocks if block[0] not in hourly]
        if blocks:
            readings += sum(block[2] for block in blocks)
            nodes.add(node)
            days.update(block[1] for block in blocks)
    return Loss(readings, len(nodes), min(days), max(days)) if readings else None


def _read(store: Store, ids: list[int]) -> list[Block]:
    query = f"SELECT {BLOCK_COLUMNS} FROM blocks WHERE id IN (...) ORDER BY id"
    return sound_blocks(store, store.for_rows(query, [*zip(ids)]))


def _is_hourly(parts: Sequence[Readings]) -> bool:
    hours = [
        hour for part in parts for hour in (part.start_ms[part.period_ms <= HOUR_MS] // HOUR_MS).tolist()
    ]
    return len(hours) == len({*hours})


def thin_before(store: Store, day: int) -> None:
    """Replace the readings of earlier UTC days by their hourly means. It gives way to an import."""
    compact(store)
    query = f"""SELECT day, CAST(sum(count) AS BIGINT) FROM visible_blocks
                WHERE channel = ? AND day < ? AND last_hour < {THINNED} AND dated = 1 GROUP BY day"""
    for (channel,) in store.sql.execute("SELECT id FROM channels").fetchall():
        due = store.sql.execute(query, (channel, day)).fetchall()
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
    query = """SELECT id, import, last_hour FROM (VALUES ...) AS wanted CROSS JOIN visible_blocks
               WHERE channel = column1 AND day = column2 AND dated = 1"""
    listed = store.for_rows(query, [(channel, day) for day in days])
    import_of = {number: source for number, source, _ in listed}
    thinned_before = {number for number, _, last_hour in listed if last_hour == THINNED}
    groups: defaultdict[tuple[int, int | None], list[Block]] = defaultdict(list)
    for block in _read(store, sorted(import_of)):
        groups[block.day, import_of[block.id]].append(block)
    query = "SELECT start_ms, end_ms FROM deployments d JOIN channels c ON c.node = d.node WHERE c.id = ?"
    moves_ms = np.unique(np.array(store.sql.execute(query, (channel,)).fetchall(), np.int64))

    thinned = [
        _thinned(group, moves_ms) for group in groups.values() if not _is_hourly([b.readings for b in group])
    ]
    rows = []
    for block, packed in zip(thinned, pack_all([block.readings.table for block in thinned]), strict=True):
        labels = write_labels(block.readings.labels)
        checksum = checksums.of_block(channel, block.day, block.dated, labels)
        rows.append((labels, len(block.readings.table), packed, checksum, block.id, block.day))
    sources = [other for block in thinned for other in groups[block.day, import_of[block.id]]]
    # Only here is it known how many instant readings a mean stands for, so late ones are weighed again.
    stale = {(channel, block.day) for block in sources if block.id in thinned_before}
    with store.writing() as sql:
        store.delete("blocks", [*{block.id for block in sources} - {block.id for block in thinned}])
        query = "UPDATE blocks SET labels = ?, count = ?, packed = ?, checksum = ? WHERE id = ? AND day = ?"
        sql.executemany(query, rows)
        query = f"UPDATE blocks SET last_hour = {THINNED} WHERE id = ? AND day = ?"
        sql.executemany(query, [(block.id, block.day) for group in groups.values() for block in group])
        sql.executemany("INSERT INTO stale (channel, day) VALUES (?, ?)", stale)


def _thinned(blocks: list[Block], moves_ms: Ints) -> Block:
    """To take the place of the first. Of the names that line noise has invented, it has those that the hours have."""
    parts = [block.readings for block in blocks]
    alike = all(part.labels == parts[0].labels for part in parts)
    whole = joined(parts, parts[0].labels) if alike else one_table(parts)
    return blocks[0]._replace(readings=Readings(whole.labels, hourly_rows(whole, moves_ms)))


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
        query = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE day < ? AND dated = 1 LIMIT ?)"
        while True:
            with store.writing() as sql:
                if not sql.execute(query, (day, ROWS_PER_COMMIT)).rowcount:
                    break
        for table in ("hours", "day_series", "long_means", "flags", "unexamined", "superseded"):
            for (old,) in store.sql.execute(
                f"SELECT DISTINCT day FROM {table} WHERE day < ?", (day,)
            ).fetchall():
                with store.writing() as sql:
                    sql.execute(f"DELETE FROM {table} WHERE day = ?", (old,))
