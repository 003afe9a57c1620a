"""Works the hourly means out again for the hours of each channel's day that are marked as stale."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.rollup import WHOLE, Percents, hourly_means, measured_percent
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.store import checksums
from airquilt.store.backend import Row
from airquilt.store.blocks import (
    PERIOD,
    START,
    VALUES,
    Readings,
    joined,
    portions,
    read_labels,
    write_labels,
)
from airquilt.store.damage import BLOCK_COLUMNS, are_sound_means, set_means_aside, sound_blocks
from airquilt.store.database import Store
from airquilt.store.staleness import days_changed
from airquilt_agent.protocol.quantities import QUANTITIES, Label

DAYS_PER_COMMIT = 1000
MAX_HOURLY_LABELS = 64  # Line noise can invent names without end. They are stored, but not all averaged.
FEW_LABELS = 24
NO_HOUR = 24  # The first stale hour of a day that has only new undated readings, which may be copies.

_Day = tuple[int, int]  # A UTC day, and a channel.
# By `_DeployedDay.key`: its first stale hour, and the stored labels and measured shares that hold before it.
_Kept = dict[tuple[int, ...], tuple[int, str, bytes]]


class _DeployedDay(NamedTuple):
    """What one deployment has of a channel's day. `key` is the day, the channel and the deployment."""

    key: tuple[int, int, int]
    table: Floats


def mark_new_hours(store: Store, days: list[tuple[int, int, int]]) -> None:
    """Each is a channel, a day, and the first of its hours that has new readings."""
    query = """INSERT INTO stale (channel, day, first_hour) SELECT column1, column2, coalesce(
                   (SELECT first_hour FROM stale WHERE channel = column1 AND day = column2 AND first_hour < column3),
                   column3) FROM (VALUES ...) AS marked"""
    store.for_rows(query, days)


def roll_up(store: Store) -> None:
    (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM stale").fetchone()
    query = """SELECT id, day, channel, first_hour, (
                   SELECT CAST(sum(count) AS BIGINT) FROM blocks
                   WHERE channel = stale.channel AND day = stale.day AND last_hour >= first_hour)
               FROM stale WHERE id <= ? ORDER BY id LIMIT ?"""
    while stale := store.sql.execute(query, (last, DAYS_PER_COMMIT)).fetchall():
        hours: list[Row] = []
        long_means: list[Row] = []
        whole_days: list[_Day] = []
        for some in portions([count or 0 for *_, count in stale]):
            first_hours = {(day, channel): hour for _, day, channel, hour, _ in stale[some]}
            earlier = _sound_hours(store, first_hours)
            whole_days += [day for day, hour in first_hours.items() if not hour]
            kept = {
                tuple(row[:3]): (first_hours[row[0], row[1]], row[4], row[7]) for row in earlier if row[7]
            }
            for labels, deployments in _deployments(store, first_hours, earlier).items():
                hourly, longer = _means(labels, deployments, kept)
                hours += hourly
                long_means += [row for row in longer if not first_hours[row[0], row[1]]]
        with store.writing():
            delete = "DELETE FROM {} WHERE (day, channel) IN (SELECT * FROM (VALUES ...) AS days)"
            store.for_rows(delete.format("hours"), [row[1:3] for row in stale])
            store.for_rows(delete.format("long_means"), whole_days)
            store.load("hours", "day, channel, deployment, present, labels, means, checksum, measured", hours)
            store.load("long_means", "day, channel, deployment, labels, means, checksum", long_means)
            days_changed(store, {row[1] for row in stale if row[3] < NO_HOUR})
            # A day that was marked again meanwhile has a new id, and so stays marked.
            store.delete("stale", [row[0] for row in stale])


def _sound_hours(store: Store, first_hours: dict[_Day, int]) -> list[Row]:
    """The stored hours of days that are stale only in part. A day whose hours are damaged becomes stale as a whole."""
    query = """SELECT day, channel, deployment, present, labels, means, checksum, measured, start_ms
               FROM (VALUES ...) AS wanted CROSS JOIN hours CROSS JOIN deployments d
               WHERE day = column1 AND channel = column2 AND d.id = deployment"""
    rows = store.for_rows(query, [day for day, hour in first_hours.items() if hour])
    for row in rows:
        if not are_sound_means("hours", row):
            set_means_aside(store, "hours", row)
            first_hours[row[:2]] = 0
    return [row for row in rows if first_hours[row[:2]]]


def _earlier_hours(stored: list[Row], first_hours: dict[_Day, int]) -> Iterator[tuple[_Day, Readings]]:
    """Hours that are not stale, each as one reading that is its own mean."""
    of_labels = defaultdict(list)
    for row in stored:
        of_labels[row[4]].append(row)
    for text, rows in of_labels.items():
        numbers = [(row[0], row[8], row[3], first_hours[row[0], row[1]]) for row in rows]
        day, deployed_ms, present, first_hour = np.array(numbers).T[..., None]
        labels, hour = read_labels(text), np.arange(24)
        tables = np.zeros((len(rows), 24, VALUES + len(labels)))
        tables[..., START] = np.maximum(day * DAY_MS + hour * HOUR_MS, deployed_ms)
        tables[..., PERIOD] = HOUR_MS
        tables[..., VALUES:] = np.frombuffer(b"".join(row[5] for row in rows), "<f8").reshape(
            len(rows), 24, -1
        )
        kept = (present >> hour & 1 == 1) & (hour < first_hour)
        for row, table, wanted in zip(rows, tables, kept, strict=True):
            yield (row[0], row[1]), Readings(labels, table[wanted])


def _deployments(
    store: Store, first_hours: dict[_Day, int], earlier: list[Row]
) -> dict[tuple[Label, ...], list[_DeployedDay]]:
    parts = defaultdict(list)
    for key, readings in _earlier_hours(earlier, first_hours):
        parts[key].append(readings)
    query = f"""SELECT {BLOCK_COLUMNS} FROM (VALUES ...) AS wanted CROSS JOIN visible_blocks
               WHERE day = column1 AND channel = column2 AND dated = 1 AND last_hour >= column3
               ORDER BY id"""
    blocks = store.for_rows(query, [(*key, hour) for key, hour in first_hours.items()])
    for _, channel, day, _, (labels, table), _ in sound_blocks(store, blocks):
        first_ms = day * DAY_MS + first_hours[day, channel] * HOUR_MS
        parts[day, channel].append(Readings(labels, table[table[:, START].searchsorted(first_ms) :]))
    whole_days = {day: one_table(readings) for day, readings in parts.items()}
    query = """SELECT column1, column2, d.id, start_ms, end_ms FROM (VALUES ...) AS wanted
               CROSS JOIN channels c CROSS JOIN deployments d WHERE c.id = column2 AND d.node = c.node"""
    deployments = defaultdict(list)
    for day, channel, deployment, from_ms, to_ms in store.for_rows(query, [*parts]):
        readings = whole_days[day, channel]
        if to_ms <= day * DAY_MS or from_ms >= (day + 1) * DAY_MS:
            continue
        if from_ms > day * DAY_MS or to_ms < (day + 1) * DAY_MS:
            there = (from_ms <= readings.start_ms) & (readings.start_ms < to_ms)
            readings = Readings(readings.labels, readings.table[there])
        deployments[readings.labels].append(_DeployedDay((day, channel, deployment), readings.table))
    return deployments


def one_table(parts: list[Readings]) -> Readings:
    labels, kinds = parts[0].labels, dict.fromkeys(part.labels for part in parts)
    if len(kinds) > 1:
        uses = Counter(label for kind in kinds for label in kind)
        ranked = sorted(uses, key=lambda label: (label.quantity not in QUANTITIES, -uses[label]))
        # Their order decides between two units in one hour, so it must not depend on when they were compacted.
        labels = tuple(sorted(ranked[:MAX_HOURLY_LABELS]))
    return joined(parts, labels[:MAX_HOURLY_LABELS])


def _dense_parts(readings: Readings) -> Iterator[tuple[slice | Ints, slice]]:
    """Rows and columns to average together. In a wide table, most labels are line noise with one reading each."""
    labels = readings.labels
    if len(labels) <= FEW_LABELS:
        yield slice(None), slice(None)
        return
    wind = [at for at, label in enumerate(labels) if label.quantity in ("wind_direction", "wind_speed")]
    together = range(wind[0] + 1, wind[-1] + 1) if wind else ()  # Direction is weighted by speed.
    for first, stop in pairwise(at for at in range(len(labels) + 1) if at not in together):
        yield np.flatnonzero(np.isfinite(readings.values[:, first:stop]).any(axis=1)), slice(first, stop)


def _means(
    labels: tuple[Label, ...], deployments: list[_DeployedDay], kept: _Kept
) -> tuple[list[Row], list[Row]]:
    """Rows of `hours` and of `long_means`. Each table is given a day of its own, so that one call averages all."""
    tables, text = [deployment.table for deployment in deployments], write_labels(labels)
    place, readings = (
        np.arange(len(deployments)).repeat([*map(len, tables)]),
        Readings(labels, np.concatenate(tables) if tables[1:] else tables[0]),
    )
    period_ms, long = readings.period_ms, readings.period_ms > HOUR_MS

    days, present = (
        np.full((len(deployments), 24, len(labels)), np.nan, "<f8"),
        np.zeros(len(deployments), np.int64),
    )
    start_ms = place * DAY_MS + readings.start_ms % DAY_MS
    measured = np.full(days.shape, WHOLE, np.uint8)
    for rows, columns in _dense_parts(readings):
        part = start_ms[rows], period_ms[rows], readings.values[rows, columns], labels[columns]
        hours, means = hourly_means(*part)
        measured[hours // 24, hours % 24, columns] = measured_percent(*part)
        days[hours // 24, hours % 24, columns] = means
        np.bitwise_or.at(present, hours // 24, 1 << hours % 24)
    for deployed, of_day in zip(deployments, measured, strict=True):
        if deployed.key in kept:
            _keep_shares(of_day, labels, *kept[deployed.key])
    partial = measured.min(axis=(1, 2), initial=WHOLE) < WHOLE
    hourly: list[Row] = [
        (
            *deployments[at].key,
            bits,
            text,
            content := days[at].tobytes(),
            checksums.of_means(
                bits, text, content, shares := measured[at].tobytes() if partial[at] else None
            ),
            shares,
        )
        for at, bits in enumerate(present.tolist())
        if bits
    ]

    places, means = hourly_means(place[long] * HOUR_MS, 0 * period_ms[long], readings.values[long], labels)
    return hourly, [
        (
            *deployments[at].key,
            text,
            content := row.astype("<f8").tobytes(),
            checksums.of_means(0, text, content),
        )
        for at, row in zip(places, means, strict=True)
    ]


def _keep_shares(measured: Percents, labels: tuple[Label, ...], hours: int, text: str, stored: bytes) -> None:
    """Hours that are not stale went in as whole ones, so they get their stored shares back."""
    before = np.frombuffer(stored, np.uint8).reshape(24, -1)[:hours]
    for label, shares in zip(read_labels(text), before.T, strict=True):
        if label in labels:
            measured[:hours, labels.index(label)] = shares
