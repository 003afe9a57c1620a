"""What ingest writes. Each function runs inside the transaction of its group of messages.

Workers may do this side by side, each for its own nodes. Rows that they share come last, in one order
(unexamined days, refusals, counters, the revision), so that they neither deadlock nor wait long.
"""

import json
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from typing import NamedTuple

from msgspec import DecodeError, Struct
from msgspec.json import Decoder, decode, encode
from sqlalchemy import func, select

from airquilt.core.sensor_models import model_name
from airquilt.core.times import FOREVER_MS
from airquilt.store import checksums
from airquilt.store.backend import Row
from airquilt.store.database import Store
from airquilt.store.models import note_models
from airquilt.store.schema import delivery
from airquilt.store.schema.readings import damaged
from airquilt.store.staleness import days_changed
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.messages import Heartbeat
from airquilt_agent.protocol.ranges import Ranges

NORMAL_BACKLOG = 10  # About as many may be on their way at any moment.
CHANNELS_PER_ROW = 256  # Of the inbox, so that one byte tells them apart.
SENT_AGAIN = 0.5  # Added to the stream of a reading that may be stored already, until compaction has looked.
REDATED_MS = 5000  # A node corrects its drift once that passes a second, and then dates its readings anew.

_RANGES = Decoder(Ranges)
_STREAM_COLUMNS = "node, token, id, beat, recalled, held, held_copy, checksum"

StreamKey = tuple[int, str]  # A node's id, and the token of one of its streams.


class Stream(Struct):
    id: int
    held: Ranges
    beat: int
    recalled: Ranges


class Speaker(NamedTuple):
    """One run of an agent, as it was last heard."""

    stream: int
    heard_ms: int
    started_ms: int


class Arrival(Struct):
    """Readings of one channel. Each row is start_ms, period_ms, the stream's id, then a value for each label."""

    node: int
    channel: str
    labels: tuple[str, ...]
    dated: bool
    rows: Sequence[tuple[float, ...]]


class Beat(NamedTuple):
    node: int
    stream: int
    heartbeat: Heartbeat


def _streams(store: Store, query: str, keys: Iterable[Row]) -> dict[StreamKey, Stream]:
    return {
        (node, token): Stream(number, _held(*held), beat, _ranges(recalled) if recalled else [])
        for node, token, number, beat, recalled, *held in store.for_rows(query, [*keys])
    }


def _held(text: str, copy: str, checksum: int) -> Ranges:
    """Kept twice, since a range too many would lose readings, and one too few would double them."""
    return _ranges(copy) if text != copy and checksums.of_ranges(copy) == checksum else _ranges(text, copy)


def _ranges(*texts: str) -> Ranges:
    """The first that can be read, so that one node's damaged row stops no other's delivery."""
    for text in texts:
        try:
            return _RANGES.decode(text)
        except DecodeError:
            continue
    return []


def find_streams(store: Store, keys: Iterable[StreamKey]) -> dict[StreamKey, Stream]:
    query = f"""SELECT {_STREAM_COLUMNS} FROM (VALUES ...) AS wanted
               CROSS JOIN streams WHERE node = column1 AND token = column2"""
    return _streams(store, query, keys)


def open_streams(store: Store, keys: Collection[StreamKey]) -> dict[StreamKey, Stream]:
    found = find_streams(store, keys)
    insert = f"INSERT INTO streams (node, token) VALUES ... RETURNING {_STREAM_COLUMNS}"
    return found | _streams(store, insert, (key for key in keys if key not in found))


def save_streams(store: Store, streams: Iterable[Stream]) -> None:
    query = """UPDATE streams SET beat = column2, held = column3, held_copy = column3, checksum = column4
               FROM (VALUES ...) AS saved WHERE id = column1"""
    rows = ((stream.id, stream.beat, encode(stream.held).decode()) for stream in streams)
    store.for_rows(query, [(*row, checksums.of_ranges(row[2])) for row in rows])


def recall(store: Store, nodes: Iterable[int]) -> None:
    """Count nothing of these nodes as held, so that they send all that they still have."""
    streams = _streams(store, f"SELECT {_STREAM_COLUMNS} FROM streams WHERE node IN (...)", zip(nodes))
    recalled = [
        {"id": stream.id, "recalled": encode(ranges.union(stream.held, stream.recalled)).decode()}
        for stream in streams.values()
    ]
    store.update(
        delivery.streams, *({"held": "[]", "held_copy": "[]", "checksum": 0} | row for row in recalled)
    )


def damaged_days(store: Store, node: int) -> set[int]:
    """The UTC days for which a node's readings were recalled."""
    return {*store.scalars(select(damaged.c.day).where(damaged.c.node == node, damaged.c.source == "node"))}


def add(store: Store, arrivals: Sequence[Arrival], *, now_ms: int) -> None:
    channels: dict[tuple[int, str], Row] = {}
    for arrival in arrivals:
        node, name, newest = arrival.node, arrival.channel, max(arrival.rows)
        row = channels.get((node, name))
        if arrival.dated and (not row or row[3] is None or newest[0] >= row[3]):
            latest = encode(dict(zip(arrival.labels, newest[3:], strict=True))).decode()
            channels[node, name] = node, name, now_ms, int(newest[0]), latest
        elif not row:
            channels[node, name] = node, name, now_ms, None, None
    newer = f"""excluded.latest_ms IS NOT NULL AND (channels.latest_ms IS NULL
        OR channels.latest_ms <= excluded.latest_ms OR channels.latest_ms > excluded.heard_ms + {REDATED_MS})"""
    query = f"""INSERT INTO channels (node, name, heard_ms, latest_ms, latest) VALUES ...
        ON CONFLICT (node, name) DO UPDATE SET heard_ms = excluded.heard_ms,
            latest = CASE WHEN {newer} THEN excluded.latest ELSE channels.latest END,
            latest_ms = CASE WHEN {newer} THEN excluded.latest_ms ELSE channels.latest_ms END
        RETURNING node, name, id"""
    ids = {(node, name): number for node, name, number in store.for_rows(query, [*channels.values()])}
    # A row for each reading would cost more, here and in compaction, than all else that is done with it.
    shared: defaultdict[Row, tuple[bytearray, list[tuple[float, ...]]]] = defaultdict(
        lambda: (bytearray(), [])
    )
    for arrival in arrivals:
        group, offset = divmod(ids[arrival.node, arrival.channel], CHANNELS_PER_ROW)
        offsets, rows = shared[group, arrival.dated, arrival.labels]
        offsets += offset.to_bytes() * len(arrival.rows)
        rows += arrival.rows
    inbox = [
        (group * CHANNELS_PER_ROW, int(dated), json.dumps(labels), _doubles(rows), bytes(offsets))
        for (group, dated, labels), (offsets, rows) in shared.items()
    ]
    checked = [(*row, checksums.of_inbox_row(*row)) for row in inbox]
    store.load("inbox", "channel, dated, labels, numbers, offsets, checksum", checked)


def _doubles(rows: Sequence[tuple[float, ...]]) -> bytes:
    return b"".join(starmap(struct.Struct(f"<{len(rows[0])}d").pack, rows))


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


class _Pulse(NamedTuple):
    """A row of `heartbeats`."""

    node: int
    stream: int
    heard_ms: int
    started_ms: int
    advice_version: int
    command_version: int
    growing_ms: int
    dropped_ms: int
    health: str


class _Counts(Struct):
    """What a heartbeat's health is compared with in the one before."""

    backlog: int = 0
    dropped: int = 0


def any_heard(store: Store) -> bool:
    return store.exists(delivery.heartbeats.c.node.is_not(None))


def runs_heard(store: Store, keys: Iterable[StreamKey]) -> dict[StreamKey, tuple[int, int | None]]:
    """Each known stream's count of heartbeats and, if it was its node's last to speak, when its agent started."""
    query = """SELECT s.node, token, beat, (SELECT started_ms FROM heartbeats WHERE node = s.node AND stream = s.id)
               FROM (VALUES ...) AS wanted CROSS JOIN streams s WHERE s.node = column1 AND token = column2"""
    return {(node, token): (beat, started) for node, token, beat, started in store.for_rows(query, [*keys])}


def record_heartbeats(store: Store, beats: Sequence[Beat], *, now_ms: int) -> list[Speaker | None]:
    """Returns who spoke for the node before each."""
    query = "SELECT heartbeats.* FROM (VALUES ...) AS wanted CROSS JOIN heartbeats WHERE node = column1"
    pulses = {row[0]: _Pulse(*row) for row in store.for_rows(query, [*{(beat.node,) for beat in beats}])}
    speakers = []
    for beat in beats:
        last = pulses.get(beat.node)
        speakers.append(Speaker(last.stream, last.heard_ms, last.started_ms) if last else None)
        pulses[beat.node] = _pulse(beat, last, now_ms)
    changes = ", ".join(f"{name} = excluded.{name}" for name in _Pulse._fields[1:])
    store.for_rows(
        f"INSERT INTO heartbeats VALUES ... ON CONFLICT (node) DO UPDATE SET {changes}", [*pulses.values()]
    )
    return speakers


def rank_channels(store: Store, beats: Iterable[Beat]) -> bool:
    """Give channels their order and model from their node's file. Returns whether the order may change stored hours."""
    boards = {
        (beat.node, board.channel): (at, model_name(board.driver))
        for beat in beats
        for at, board in enumerate(beat.heartbeat.health.boards)
    }
    query = """INSERT INTO channels (node, name, rank) VALUES ... ON CONFLICT (node, name)
               DO UPDATE SET rank = excluded.rank WHERE coalesce(channels.rank, -1) <> excluded.rank RETURNING node"""
    reordered = store.for_rows(query, [(*key, rank) for key, (rank, _) in boards.items()])
    if models := {key: model for key, (_, model) in boards.items() if model}:
        note_models(store, models)
    query = """SELECT day FROM hours WHERE deployment IN (SELECT id FROM deployments WHERE node IN (VALUES ...))
               GROUP BY deployment, day HAVING count(*) > 1"""
    days_changed(store, days := {day for (day,) in store.for_rows(query, reordered)})
    return bool(days)


def _pulse(beat: Beat, last: _Pulse | None, now_ms: int) -> _Pulse:
    node, stream, heartbeat = beat
    before, health = _Counts(), heartbeat.health
    with suppress(DecodeError):  # A damaged one is written over.
        before = decode(last.health, type=_Counts) if last else before
    return _Pulse(
        node,
        stream,
        now_ms,
        started_ms(heartbeat, now_ms),
        heartbeat.advice_version,
        heartbeat.command_version,
        last.growing_ms if last and NORMAL_BACKLOG < before.backlog <= health.backlog else now_ms,
        now_ms if health.dropped > before.dropped else last.dropped_ms if last else 0,
        encode(health).decode(),
    )


def open_clone_period(store: Store, node: int, *, start_ms: int, other_heard_ms: int) -> bool:
    """Returns whether that is news."""
    clones = delivery.clones
    resolved_ms = store.scalar(select(func.max(clones.c.end_ms)).where(clones.c.node == node)) or 0
    if other_heard_ms <= resolved_ms:
        return False
    store.add(clones, node=node, start_ms=max(start_ms, resolved_ms), end_ms=FOREVER_MS)
    return True
