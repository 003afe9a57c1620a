"""Moves what has arrived into compact blocks, and keeps the hourly means up to date with them.

The work is done outside the write lock, a piece at a time, so that ingest hardly waits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from airquilt.analysis.rollup import hourly_means
from airquilt.store.blocks import VALUES, Readings, joined, pack, read_labels, unpack, write_labels
from airquilt.store.database import Store
from airquilt.store.flags import mark_unexamined
from airquilt.times import HOUR_MS
from airquilt_agent.protocol.quantities import QUANTITIES

MAX_PIECE_BYTES = 32_000_000
MAX_PIECE_ROWS = 300_000
PAGE_ROWS = 1000
CHANNELS_PER_COMMIT = 200
DAYS_PER_COMMIT = 1000
FULL_BLOCK = 4096  # A block this long is never rewritten, which bounds the work for a fast board.
MAX_HOURLY_LABELS = 64  # Line noise can invent names without end. They are stored, but not all averaged.


def settle(store: Store) -> None:
    """Afterwards, blocks and hours include all that had been committed before."""
    with store.lock("settle"):
        (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM inbox").fetchone()
        while groups := _take_piece(store, last):
            for at in range(0, len(groups), CHANNELS_PER_COMMIT):
                _file_away(store, groups[at : at + CHANNELS_PER_COMMIT])
        (last,) = store.sql.execute("SELECT coalesce(max(id), 0) FROM stale").fetchone()
        query = "SELECT id, channel, day FROM stale WHERE id <= ? LIMIT ?"
        while days := store.sql.execute(query, (last, DAYS_PER_COMMIT)).fetchall():
            _roll_up(store, days)


def rebuild_hours(store: Store) -> None:
    with store.writing() as sql:
        sql.execute(
            "INSERT INTO stale (channel, day) SELECT DISTINCT channel, day FROM visible_blocks WHERE dated = 1"
        )
        store.revise()
    settle(store)


def has_arrivals(store: Store) -> bool:
    return store.sql.execute("SELECT 1 FROM inbox LIMIT 1").fetchone() is not None


_Group = tuple[tuple[int, int, str], list[tuple[int, bytes]]]  # (channel, dated, labels), and its inbox rows


def _take_piece(store: Store, last: int) -> list[_Group]:
    groups: defaultdict[tuple[int, int, str], list[tuple[int, bytes]]] = defaultdict(list)
    # Each piece starts from the first row again, since ids need not become visible in their order.
    size = after = 0
    query = "SELECT * FROM inbox WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
    for _ in range(MAX_PIECE_ROWS // PAGE_ROWS):
        rows = store.sql.execute(query, (after, last, PAGE_ROWS)).fetchall()
        for after, channel, dated, labels, numbers in rows:
            groups[channel, dated, labels].append((after, numbers))
            size += len(numbers)
        if len(rows) < PAGE_ROWS or size > MAX_PIECE_BYTES:
            break
    return list(groups.items())


def _file_away(store: Store, groups: list[_Group]) -> None:
    blocks = []
    for (channel, dated, text), rows in groups:
        labels = read_labels(text)
        table = np.frombuffer(b"".join(numbers for _, numbers in rows), "<f8").reshape(
            -1, VALUES + len(labels)
        )
        for day, readings in Readings(labels, table).by_day():
            block_id, count, packed = store.sql.execute(
                """SELECT id, count, packed FROM blocks
                   WHERE channel = ? AND day = ? AND dated = ? AND labels = ? AND import IS NULL AND count < ?""",
                (channel, day, dated, text, FULL_BLOCK),
            ).fetchone() or (None, 0, b"")
            if block_id:
                ((_, readings),) = joined([unpack(text, count, packed), readings], labels).by_day()
            blocks.append((block_id, channel, day, dated, text, len(readings.table), pack(readings.table)))
    with store.writing() as sql:
        grown = [(*b[5:], b[0], b[2]) for b in blocks if b[0]]
        sql.executemany("UPDATE blocks SET count = ?, packed = ? WHERE id = ? AND day = ?", grown)
        store.load(
            "blocks", "channel, day, dated, labels, count, packed", [b[1:] for b in blocks if not b[0]]
        )
        sql.executemany("INSERT INTO stale (channel, day) VALUES (?, ?)", [b[1:3] for b in blocks if b[3]])
        sql.executemany("DELETE FROM inbox WHERE id = ?", [(row[0],) for _, rows in groups for row in rows])


def _roll_up(store: Store, days: list[tuple[int, int, int]]) -> None:
    hours, long_means = [], []
    for _, channel, day in days:
        for deployment, readings in _by_deployment(store, channel, day):
            key, labels = (day, channel, deployment), write_labels(readings.labels)
            start_ms, period_ms = readings.start_ms, readings.period_ms
            numbers, means = hourly_means(start_ms, period_ms, readings.values, readings.labels)
            if len(numbers):
                table = np.full((24, len(readings.labels)), np.nan, "<f8")
                table[numbers % 24] = means
                hours.append((*key, int((1 << numbers % 24).sum()), labels, table.tobytes()))
            if (long := period_ms > HOUR_MS).any():
                at_once = np.zeros(long.sum(), np.int64)
                means = hourly_means(at_once, at_once, readings.values[long], readings.labels)[1]
                long_means.append((*key, labels, means.astype("<f8").tobytes()))
    with store.writing() as sql:
        for name in ("hours", "long_means"):
            sql.executemany(f"DELETE FROM {name} WHERE channel = ? AND day = ?", [day[1:] for day in days])
        store.load("hours", "day, channel, deployment, present, labels, means", hours)
        store.load("long_means", "day, channel, deployment, labels, means", long_means)
        mark_unexamined(store, {day for _, _, day in days})
        # A day that was marked again meanwhile has a new id, and so stays marked.
        sql.executemany("DELETE FROM stale WHERE id = ?", [day[:1] for day in days])


def _by_deployment(store: Store, channel: int, day: int) -> Iterator[tuple[int, Readings]]:
    query = "SELECT labels, count, packed FROM visible_blocks WHERE channel = ? AND day = ? AND dated = 1 ORDER BY id"
    parts = [unpack(*row) for row in store.sql.execute(query, (channel, day))]
    if not parts:
        return
    labels = parts[0].labels
    if len(parts) > 1:
        uses = Counter(label for part in parts for label in part.labels)
        labels = tuple(sorted(uses, key=lambda label: (label.quantity not in QUANTITIES, -uses[label])))
    readings = joined(parts, labels[:MAX_HOURLY_LABELS])
    start_ms = readings.start_ms
    query = """SELECT d.id, start_ms, end_ms FROM deployments d JOIN channels c ON c.node = d.node
               WHERE c.id = ? AND end_ms > ? AND start_ms <= ?"""
    span = (channel, int(start_ms.min()), int(start_ms.max()))
    for deployment, from_ms, to_ms in store.sql.execute(query, span).fetchall():
        if (there := (from_ms <= start_ms) & (start_ms < to_ms)).any():
            yield deployment, Readings(readings.labels, readings.table[there])
