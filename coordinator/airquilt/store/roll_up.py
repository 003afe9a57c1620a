"""Works the hourly means out again for each channel's day that is marked as stale."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.analysis.rollup import hourly_means
from airquilt.store.backend import Row
from airquilt.store.blocks import Readings, joined, portions, unpack_all, write_labels
from airquilt.store.database import Store
from airquilt.store.flags import mark_unexamined
from airquilt.times import DAY_MS, HOUR_MS
from airquilt_agent.protocol.quantities import QUANTITIES, Label

DAYS_PER_COMMIT = 1000
MAX_HOURLY_LABELS = 64  # Line noise can invent names without end. They are stored, but not all averaged.

_Day = tuple[int, int]  # A UTC day, and a channel.


class _Stay(NamedTuple):
    """What one deployment has of a channel's day. `key` is the day, the channel and the deployment."""

    key: tuple[int, int, int]
    table: Floats


def roll_up(store: Store) -> None:
    (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM stale").fetchone()
    query = """SELECT id, day, channel,
                   (SELECT CAST(sum(count) AS BIGINT) FROM blocks WHERE channel = stale.channel AND day = stale.day)
               FROM stale WHERE id <= ? ORDER BY id LIMIT ?"""
    while stale := store.sql.execute(query, (last, DAYS_PER_COMMIT)).fetchall():
        hours: list[Row] = []
        long_means: list[Row] = []
        days = [(day, channel) for _, day, channel, _ in stale]
        for some in portions([count or 0 for *_, count in stale]):
            for labels, stays in _stays(store, days[some]).items():
                hourly, longer = _means(labels, stays)
                hours += hourly
                long_means += longer
        with store.writing():
            for table in ("hours", "long_means"):
                store.for_rows(
                    f"DELETE FROM {table} WHERE (day, channel) IN (SELECT * FROM (VALUES ...) AS days)",
                    days,
                )
            store.load("hours", "day, channel, deployment, present, labels, means", hours)
            store.load("long_means", "day, channel, deployment, labels, means", long_means)
            mark_unexamined(store, {day for day, _ in days})
            # A day that was marked again meanwhile has a new id, and so stays marked.
            store.delete("stale", [row[0] for row in stale])


def _stays(store: Store, days: list[_Day]) -> dict[tuple[Label, ...], list[_Stay]]:
    query = """SELECT day, channel, labels, count, packed FROM (VALUES ...) AS wanted CROSS JOIN visible_blocks
               WHERE day = column1 AND channel = column2 AND dated = 1 ORDER BY id"""
    blocks, parts = store.for_rows(query, days), defaultdict(list)
    for block, readings in zip(blocks, unpack_all([block[2:] for block in blocks]), strict=True):
        parts[block[:2]].append(readings)
    whole_days = {day: _one_table(readings) for day, readings in parts.items()}
    query = """SELECT column1, column2, d.id, start_ms, end_ms FROM (VALUES ...) AS wanted
               CROSS JOIN channels c CROSS JOIN deployments d WHERE c.id = column2 AND d.node = c.node"""
    stays = defaultdict(list)
    for day, channel, deployment, from_ms, to_ms in store.for_rows(query, [*parts]):
        readings = whole_days[day, channel]
        if to_ms <= day * DAY_MS or from_ms >= (day + 1) * DAY_MS:
            continue
        if from_ms > day * DAY_MS or to_ms < (day + 1) * DAY_MS:
            there = (from_ms <= readings.start_ms) & (readings.start_ms < to_ms)
            readings = Readings(readings.labels, readings.table[there])
        stays[readings.labels].append(_Stay((day, channel, deployment), readings.table))
    return stays


def _one_table(parts: list[Readings]) -> Readings:
    labels = parts[0].labels
    if len(parts) > 1:
        uses = Counter(label for part in parts for label in part.labels)
        labels = tuple(sorted(uses, key=lambda label: (label.quantity not in QUANTITIES, -uses[label])))
    return joined(parts, labels[:MAX_HOURLY_LABELS])


def _means(labels: tuple[Label, ...], stays: list[_Stay]) -> tuple[list[Row], list[Row]]:
    """Rows of `hours` and of `long_means`. Each stay is given a day of its own, so that one call averages all."""
    tables, text = [stay.table for stay in stays], write_labels(labels)
    place, readings = (
        np.arange(len(stays)).repeat([*map(len, tables)]),
        Readings(labels, np.concatenate(tables)),
    )
    period_ms, long = readings.period_ms, readings.period_ms > HOUR_MS

    hours, means = hourly_means(
        place * DAY_MS + readings.start_ms % DAY_MS, period_ms, readings.values, labels
    )
    days, present = np.full((len(stays), 24, len(labels)), np.nan, "<f8"), np.zeros(len(stays), np.int64)
    days[hours // 24, hours % 24] = means
    np.add.at(present, hours // 24, 1 << hours % 24)
    hourly: list[Row] = [
        (*stays[at].key, bits, text, days[at].tobytes()) for at, bits in enumerate(present.tolist()) if bits
    ]

    places, means = hourly_means(place[long] * HOUR_MS, 0 * period_ms[long], readings.values[long], labels)
    return hourly, [
        (*stays[at].key, text, row.astype("<f8").tobytes()) for at, row in zip(places, means, strict=True)
    ]
