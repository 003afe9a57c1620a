"""What ingest writes. Each function runs inside the transaction of its group of messages.

Workers may do this side by side, each for its own nodes. Rows that they share come last, in one order
(`count_refusals`, `count_traffic`, the revision), so that they neither deadlock nor wait long.
"""

import json
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from airquilt.store.database import Store
from airquilt.times import FOREVER_MS
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.messages import Heartbeat
from airquilt_agent.protocol.ranges import Ranges

NORMAL_BACKLOG = 10  # About as many may be on their way at any moment.


class Stream(NamedTuple):
    id: int
    held: Ranges
    beat: int


class Speaker(NamedTuple):
    """One run of an agent, as it was last heard."""

    stream: int
    heard_ms: int
    started_ms: int


class Arrival(NamedTuple):
    """Readings of one channel. Each row is start_ms, period_ms, the stream's id, then a value for each label."""

    channel: str
    labels: tuple[str, ...]
    dated: bool
    rows: Sequence[tuple[float, ...]]


def open_stream(store: Store, node: int, token: str) -> Stream:
    query = "SELECT id, held, beat FROM streams WHERE node = ? AND token = ?"
    insert = "INSERT INTO streams (node, token) VALUES (?, ?) RETURNING id, held, beat"
    row = (
        store.sql.execute(query, (node, token)).fetchone()
        or store.sql.execute(insert, (node, token)).fetchone()
    )
    return Stream(row[0], ranges.union(json.loads(row[1])), row[2])


def held(store: Store, node: int, tokens: Iterable[str]) -> dict[str, Ranges]:
    query = "SELECT held FROM streams WHERE node = ? AND token = ?"
    rows = {token: store.sql.execute(query, (node, token)).fetchone() for token in tokens}
    return {token: json.loads(row[0]) if row else [] for token, row in rows.items()}


def hold(store: Store, stream: Stream, now_held: Ranges) -> None:
    store.sql.execute("UPDATE streams SET held = ? WHERE id = ?", (json.dumps(now_held), stream.id))


@lru_cache(maxsize=1024)
def _listed(labels: tuple[str, ...]) -> str:
    return json.dumps(labels)


def add(store: Store, node: int, arrival: Arrival, *, now_ms: int) -> None:
    newest = max(arrival.rows)
    latest = json.dumps(dict(zip(arrival.labels, newest[3:], strict=True))) if arrival.dated else None
    (channel,) = store.sql.execute(
        """INSERT INTO channels (node, name, heard_ms, latest_ms, latest) VALUES (?1, ?2, ?3, ?4, ?5)
           ON CONFLICT (node, name) DO UPDATE SET heard_ms = ?3,
               latest = CASE WHEN ?4 >= coalesce(channels.latest_ms, ?4) THEN ?5 ELSE channels.latest END,
               latest_ms = CASE WHEN ?4 >= coalesce(channels.latest_ms, ?4) THEN ?4 ELSE channels.latest_ms END
           RETURNING id""",
        (node, arrival.channel, now_ms, int(newest[0]) if arrival.dated else None, latest),
    ).fetchone()
    numbers = struct.pack(f"<{len(arrival.rows) * len(newest)}d", *chain.from_iterable(arrival.rows))
    row = (channel, arrival.dated, _listed(arrival.labels), numbers)
    store.load("inbox", "channel, dated, labels, numbers", (row,))


def set_aside(store: Store, node: int, reason: str, body: bytes, *, now_ms: int) -> None:
    store.load("set_aside", "node, heard_ms, reason, body", [(node, now_ms, reason, body)])


def count_refusals(store: Store, counts: Mapping[tuple[str, str], int], *, now_ms: int) -> None:
    """`counts` is by the node's name and the reason."""
    store.sql.executemany(
        """INSERT INTO refusals VALUES (?1, ?2, ?3, ?4)
           ON CONFLICT (node, reason) DO UPDATE SET count = refusals.count + ?3, last_ms = ?4""",
        [(*key, count, now_ms) for key, count in sorted(counts.items())],
    )


def count_traffic(store: Store, *, messages: int, readings: int, lag_s: float | None) -> None:
    store.backend.flush()  # Before other workers have to wait for these rows.
    query = "INSERT INTO counters VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    store.sql.executemany(query + " + counters.value", [("messages", messages), ("readings", readings)])
    if lag_s is not None:
        store.sql.execute(query, ("lag_s", lag_s))


def started_ms(heartbeat: Heartbeat, now_ms: int) -> int:
    return now_ms - round(1000 * min(max(heartbeat.running_s, 0), now_ms / 1000))


def record_heartbeat(
    store: Store, node: int, stream: Stream, heartbeat: Heartbeat, *, now_ms: int
) -> Speaker | None:
    """Returns who spoke for the node before."""
    sql = store.sql
    query = (
        "SELECT stream, heard_ms, started_ms, growing_ms, dropped_ms, health FROM heartbeats WHERE node = ?"
    )
    last = sql.execute(query, (node,)).fetchone()
    before, health = json.loads(last[5]) if last else {}, heartbeat.health
    growing_ms = last[3] if last and NORMAL_BACKLOG < before["backlog"] <= health.backlog else now_ms
    dropped_ms = now_ms if health.dropped > before.get("dropped", 0) else last[4] if last else 0
    if not last or last[0] != stream.id:
        sql.executemany(
            """INSERT INTO channels (node, name, rank) VALUES (?1, ?2, ?3)
               ON CONFLICT (node, name) DO UPDATE SET rank = ?3""",
            [(node, board.channel, rank) for rank, board in enumerate(heartbeat.health.boards)],
        )
    sql.execute("UPDATE streams SET beat = ? WHERE id = ?", (heartbeat.beat, stream.id))
    versions = heartbeat.advice_version, heartbeat.command_version
    sql.execute(
        """INSERT INTO heartbeats VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (node)
           DO UPDATE SET stream = ?2, heard_ms = ?3, started_ms = ?4, advice_version = ?5, command_version = ?6,
               growing_ms = ?7, dropped_ms = ?8, health = ?9""",
        (
            node,
            stream.id,
            now_ms,
            started_ms(heartbeat, now_ms),
            *versions,
            growing_ms,
            dropped_ms,
            json.dumps(health, default=vars),
        ),
    )
    return Speaker(*last[:3]) if last else None


def open_clone_period(store: Store, node: int, *, start_ms: int, other_heard_ms: int) -> bool:
    """Returns whether that is news."""
    query = "SELECT coalesce(max(end_ms), 0) FROM clones WHERE node = ?"
    (resolved_ms,) = store.sql.execute(query, (node,)).fetchone()
    if other_heard_ms <= resolved_ms:
        return False
    store.load("clones", "node, start_ms, end_ms", [(node, max(start_ms, resolved_ms), FOREVER_MS)])
    return True
