"""Checks what nodes send. A signature says who wrote a message, not that it makes sense."""

import json
import math
from contextlib import suppress
from dataclasses import MISSING, Field, fields, replace
from functools import lru_cache
from itertools import accumulate
from types import GenericAlias
from typing import Any

import msgspec

from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS
from airquilt_agent.protocol.columns import Column, unpack
from airquilt_agent.protocol.messages import Batch, Block, Heartbeat
from airquilt_agent.protocol.quantities import LabelError, parse_label
from airquilt_agent.protocol.signing import Refused

MAX_TEXT = 100  # Of a nonce, a stream or a channel.
MAX_SENTENCE = 400
MAX_NUMBER = 2**53
MAX_LISTED = 1000  # Streams, boards or labels in one message.
MAX_PERIOD_MS = 366 * DAY_MS


class BadBlock(Exception):
    """Readings that cannot be made sense of. Their batch is set aside whole, and still receipted."""


class Run(msgspec.Struct, array_like=True, gc=False):
    """As in a `Routine`: each row is a sequence number, start_ms, period_ms, then a value for each label."""

    channel: str
    labels: tuple[str, ...]
    dated: bool
    rows: list[tuple[float, ...]]


class DecodedBatch(msgspec.Struct, gc=False):
    """What could be read of a batch, with the fields of a `Routine`."""

    stream: str
    first: int
    stop: int
    runs: list[Run]


class Receipted(DecodedBatch, gc=False):
    """With a `problem`, its `body` is kept to be set aside."""

    nonce: str
    problem: str
    body: bytes


class _LooseBatch(msgspec.Struct):
    """Enough of a batch to receipt it, and to try its blocks one by one."""

    nonce: str
    stream: str
    first: int
    stop: int
    blocks: Any = None


def _as_struct(message: Any, **types: Any) -> Any:
    """The same fields and defaults, some with other types. It decodes twice as fast as a dataclass."""
    kept = [(field.name, types.get(field.name, field.type), _default(field)) for field in fields(message)]
    return msgspec.defstruct(message.__name__, kept, gc=False)


def _default(field: Field[Any]) -> Any:
    if field.default_factory is not MISSING:
        return msgspec.field(default_factory=field.default_factory)
    return msgspec.NODEFAULT if field.default is MISSING else field.default


_Block = _as_struct(Block, labels=tuple[str, ...], columns=GenericAlias(list, _as_struct(Column)))
_BATCH: msgspec.json.Decoder[Batch] = msgspec.json.Decoder(
    _as_struct(Batch, blocks=GenericAlias(list, _Block))
)
_ROUTINE = msgspec.json.Decoder(DecodedBatch)
_HEARTBEAT = msgspec.json.Decoder(Heartbeat)
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_TEXT and text.isprintable()


def _sentence(text: str) -> str:
    """A node's words end up in alerts and terminals."""
    return text and "".join(c if c.isprintable() else " " for c in text[:MAX_SENTENCE])


def read_heartbeat(body: bytes) -> Heartbeat:
    try:
        beat = _HEARTBEAT.decode(body)
    except _UNREADABLE:
        raise Refused("unreadable") from None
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
    # Made anew, since msgspec would not store a default that the message left out.
    beat.health = replace(
        health,
        version=_sentence(health.version),
        cache_problem=_sentence(health.cache_problem),
        boards=[replace(board, problem=_sentence(board.problem)) for board in health.boards[:MAX_LISTED]],
    )
    if not (
        len(texts) <= MAX_LISTED
        and all(map(_is_name, texts))
        and 0 <= min(counts) <= max(counts) < MAX_NUMBER
        and max(map(abs, seconds)) < MAX_NUMBER
    ):
        raise Refused("unreadable")
    return beat


def read_routine(body: bytes) -> DecodedBatch:
    """With any fault it is refused whole. Its node then sends it as a batch, of which more can be saved."""
    try:
        routine = _ROUTINE.decode(body)  # This refuses values that are not finite.
        for run in routine.runs:
            run.labels = _spelled(run.channel, run.labels)
            for row in run.rows:
                if len(row) != 3 + len(run.labels) or not _has_sound_time(row):
                    raise Refused("unreadable")
    except (*_UNREADABLE, BadBlock):
        raise Refused("unreadable") from None
    _check_span(routine)
    return routine


def _check_span(batch: Batch | DecodedBatch) -> None:
    if not (_is_name(batch.stream) and 0 <= batch.first < batch.stop < MAX_NUMBER):
        raise Refused("unreadable")


def _has_sound_time(row: tuple[float, ...]) -> bool:
    return ALWAYS_MS < row[1] < FOREVER_MS and 0 <= row[2] <= MAX_PERIOD_MS


def read_batch(body: bytes) -> Receipted:
    problem, runs = "", []
    try:
        batch = _BATCH.decode(body)
    except _UNREADABLE:
        batch, problem = _salvaged(body), "a block has the wrong form"
    _check_span(batch)
    if not _is_name(batch.nonce):
        raise Refused("unreadable")
    for block in batch.blocks:
        try:
            runs.append(run := _read_block(block))
            if len(run.rows) < len(block.seq):
                problem = "a reading has an impossible time or value"
        except BadBlock as error:
            problem = str(error)
    return Receipted(
        batch.stream, batch.first, batch.stop, runs, batch.nonce, problem, body if problem else b""
    )


def _salvaged(body: bytes) -> Batch:
    """Without the blocks that have the wrong form. Python's parser gets past a NaN, which is not JSON."""
    try:
        loose = msgspec.convert(json.loads(body), _LooseBatch)
    except _UNREADABLE:
        raise Refused("unreadable") from None
    batch = Batch(loose.nonce, loose.stream, loose.first, loose.stop, [])
    for block in loose.blocks if isinstance(loose.blocks, list) else ():
        with suppress(*_UNREADABLE):
            batch.blocks.append(msgspec.convert(block, Block))
    return batch


@lru_cache(maxsize=1024)
def _spelled(channel: str, labels: tuple[str, ...]) -> tuple[str, ...]:
    if not _is_name(channel) or not 0 < len(labels) <= MAX_LISTED:
        raise BadBlock("its channel or its labels are unusable")
    try:
        spelled = tuple(str(parse_label(label)) for label in labels)
    except LabelError as error:
        raise BadBlock(str(error)) from None
    if len(set(spelled)) < len(spelled):
        raise BadBlock("a label comes twice")
    return spelled


def _read_block(block: Block) -> Run:
    """Without the readings that are unsound."""
    labels = _spelled(block.channel, tuple(block.labels))
    if len(labels) != len(block.columns):
        raise BadBlock("its labels and columns differ in number")
    whole_columns = map(accumulate, (block.seq, block.start_ms, block.period_ms))
    try:
        rows = [
            row
            for row in zip(*whole_columns, *map(unpack, block.columns), strict=True)
            if _has_sound_time(row) and all(map(math.isfinite, row[3:]))
        ]
    except (ValueError, KeyError):
        raise BadBlock("its columns differ in length, or have too many decimals") from None
    return Run(block.channel, labels, block.dated, rows)
