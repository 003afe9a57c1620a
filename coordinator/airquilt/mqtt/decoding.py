"""Checks what nodes send. A signature says who wrote a message, not that it makes sense."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, repeat
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from airquilt.store.arrivals import Arrival
from airquilt.times import ALWAYS_MS, DAY_MS, FOREVER_MS, FUTURE_SLACK_MS
from airquilt_agent.protocol.columns import MAX_DECIMALS, unpack
from airquilt_agent.protocol.messages import Batch, Block, Heartbeat
from airquilt_agent.protocol.quantities import LabelError, parse_label
from airquilt_agent.protocol.ranges import Ranges
from airquilt_agent.protocol.signing import Refused

MAX_TEXT = 100  # Of a nonce, a stream or a channel.
MAX_SENTENCE = 400
MAX_NUMBER = 2**53
MAX_LISTED = 1000  # Streams, boards or labels in one message.
MAX_PERIOD_MS = 366 * DAY_MS

T = TypeVar("T")


class BadBlock(Exception):
    """Readings that cannot be made sense of. Their batch is set aside whole, and still receipted."""


@dataclass
class _LooseBatch:
    """Enough of a batch to receipt it, and to try its blocks one by one."""

    nonce: str
    stream: str
    first: int
    stop: int
    blocks: Any = None


_BATCH, _LOOSE_BATCH, _BLOCK = TypeAdapter(Batch), TypeAdapter(_LooseBatch), TypeAdapter(Block)
_HEARTBEAT = TypeAdapter(Heartbeat)


def _parse(adapter: TypeAdapter[T], body: bytes) -> T:
    try:
        return adapter.validate_json(body)
    except ValidationError:
        raise Refused("unreadable") from None


def _require(*conditions: bool) -> None:
    if not all(conditions):
        raise Refused("unreadable")


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_TEXT and text.isprintable()


def _sentence(text: str) -> str:
    """A node's words end up in alerts and terminals."""
    return "".join(c if c.isprintable() else " " for c in text[:MAX_SENTENCE])


def read_heartbeat(body: bytes) -> Heartbeat:
    beat = _parse(_HEARTBEAT, body)
    health = beat.health
    texts = (beat.nonce, beat.stream, *beat.asks, *(board.channel for board in health.boards))
    counts = (
        beat.beat,
        beat.advice_version,
        beat.command_version,
        health.backlog,
        health.dropped,
        health.free_bytes,
    )
    seconds = (beat.running_s, health.interval_s, health.clock_error_s or 0)
    health.version, health.cache_problem = _sentence(health.version), _sentence(health.cache_problem)
    for board in health.boards:
        board.problem = _sentence(board.problem)
    _require(
        len(texts) <= MAX_LISTED,
        all(map(_is_name, texts)),
        all(0 <= count < MAX_NUMBER for count in counts),
        all(abs(number) < MAX_NUMBER for number in seconds),
    )
    return beat


def read_batch(body: bytes) -> tuple[Batch, bool]:
    """The batch with the blocks that have the right form, and whether all had."""
    whole = True
    try:
        batch = _parse(_BATCH, body)
    except Refused:
        loose, whole = _parse(_LOOSE_BATCH, body), False
        batch = Batch(loose.nonce, loose.stream, loose.first, loose.stop, list(_sound_blocks(loose.blocks)))
    _require(
        _is_name(batch.nonce),
        _is_name(batch.stream),
        0 <= batch.first < batch.stop < MAX_NUMBER,
    )
    return batch, whole


def _sound_blocks(blocks: object) -> Iterator[Block]:
    for block in blocks if isinstance(blocks, list) else ():
        try:
            yield _BLOCK.validate_python(block)
        except ValidationError:
            continue


@lru_cache(maxsize=1024)
def _spelled(labels: tuple[str, ...]) -> tuple[str, ...]:
    try:
        spelled = tuple(str(parse_label(label)) for label in labels)
    except LabelError as error:
        raise BadBlock(str(error)) from None
    if len(set(spelled)) < len(spelled):
        raise BadBlock("a label comes twice")
    return spelled


def arrivals(block: Block, stream_id: int, new: Ranges, *, now_ms: int) -> tuple[list[Arrival], int]:
    """The block's readings whose numbers are in `new`, dated apart from undated; and how many were unsound."""
    count = len(block.seq)
    sizes = {len(block.start_ms), len(block.period_ms), *(len(column.numbers) for column in block.columns)}
    if sizes != {count} or not 0 < len(block.labels) == len(block.columns) <= MAX_LISTED:
        raise BadBlock("its columns differ in length")
    if not _is_name(block.channel):
        raise BadBlock("its channel has no usable name")
    if not all(0 <= (column.decimals or 0) <= MAX_DECIMALS for column in block.columns):
        raise BadBlock("a column has too many decimals")
    labels = _spelled(tuple(block.labels))
    rows = zip(
        accumulate(block.start_ms),
        accumulate(block.period_ms),
        repeat(stream_id),
        *map(unpack, block.columns),
    )
    wanted = [row for seq, row in zip(accumulate(block.seq), rows, strict=True) if _among(seq, new)]
    sound = [
        row
        for row in wanted
        if ALWAYS_MS < row[0] < FOREVER_MS and 0 <= row[1] <= MAX_PERIOD_MS and all(map(math.isfinite, row))
    ]
    horizon_ms = now_ms + FUTURE_SLACK_MS if block.dated else ALWAYS_MS
    parts = (
        (True, [row for row in sound if row[0] <= horizon_ms]),
        (False, [row for row in sound if row[0] > horizon_ms]),
    )
    return [Arrival(block.channel, labels, dated, part) for dated, part in parts if part], len(wanted) - len(
        sound
    )


def _among(seq: int, spans: Ranges) -> bool:
    for first, stop in spans:  # noqa: SIM110 - a generator would double the cost of ingest's hottest line.
        if first <= seq < stop:
            return True
    return False
