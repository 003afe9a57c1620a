"""Readings as tables of numbers, and their compact form on disk. Every value comes back exactly."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.core.times import DAY_MS
from airquilt_agent.protocol.columns import MAX_DECIMALS, MAX_WHOLE
from airquilt_agent.protocol.quantities import Label, parse_label
from airquilt_agent.protocol.signing import compressed

START, PERIOD, STREAM, VALUES = 0, 1, 2, 3  # A table's columns. The stream is 0 for a file's readings.
RAW_BITS = 255  # In place of a count of decimals.
TRIAL_ROWS = 32
READINGS_AT_ONCE = 20_000
STACKED_VALUES = 16_000  # More at once would not stay in the processor's cache.
_SCALES = 10.0 ** np.arange(MAX_DECIMALS + 1)


class Readings(NamedTuple):
    """`table` is (reading, column), with one column for each label from VALUES on; NaN is missing."""

    labels: tuple[Label, ...]
    table: Floats

    @property
    def start_ms(self) -> Ints:
        return self.table[:, START].astype(np.int64)

    @property
    def period_ms(self) -> Ints:
        return self.table[:, PERIOD].astype(np.int64)

    @property
    def values(self) -> Floats:
        return self.table[:, VALUES:]


def split_by_day(tables: Sequence[Floats], owners: Sequence[int]) -> Iterator[tuple[int, int, Floats]]:
    """Tables of one width as (owner, UTC day, its rows in time order). An owner may have several tables."""
    return split_rows_by_day(np.concatenate(tables), np.repeat(owners, [*map(len, tables)]))


def split_rows_by_day(table: Floats, owner: Ints) -> Iterator[tuple[int, int, Floats]]:
    order = np.lexsort((table[:, START], owner))
    table, keys = table[order], np.stack((owner[order], table[order, START].astype(np.int64) // DAY_MS))
    firsts = np.flatnonzero(np.diff(keys, prepend=keys[:, :1] - 1).any(axis=0))
    for (one, day), (first, stop) in zip(
        keys.T[firsts].tolist(), pairwise([*firsts.tolist(), len(table)]), strict=True
    ):
        yield one, day, table[first:stop]


@lru_cache(maxsize=1024)
def read_labels(text: str) -> tuple[Label, ...]:
    return tuple(map(parse_label, json.loads(text)))


@lru_cache(maxsize=1024)
def write_labels(labels: tuple[Label, ...]) -> str:
    return json.dumps(list(map(str, labels)))


def joined(parts: Sequence[Readings], labels: tuple[Label, ...]) -> Readings:
    """The parts one after another, under these labels; other columns are left out."""
    if all(part.labels == labels for part in parts):
        return (
            parts[0] if len(parts) == 1 else Readings(labels, np.concatenate([part.table for part in parts]))
        )
    column = {label: at for at, label in enumerate(labels, VALUES)}
    table = np.full((sum(len(part.table) for part in parts), VALUES + len(labels)), np.nan)
    row = 0
    for part in parts:
        pairs = [(at, column[label]) for at, label in enumerate(part.labels, VALUES) if label in column]
        sources, targets = zip(*((at, at) for at in range(VALUES)), *pairs, strict=True)
        table[row : row + len(part.table), targets] = part.table[:, sources]
        row += len(part.table)
    return Readings(labels, table)


def _decimals(columns: Floats) -> Ints:
    """For each of (column, row), the fewest decimals that hold all its values, or RAW_BITS."""
    decimals, left = np.full(len(columns), RAW_BITS), np.arange(len(columns))
    with np.errstate(over="ignore"):
        for count, scale in enumerate(_SCALES):
            wholes = np.rint(columns * scale)
            fits = ((wholes / scale == columns) & (np.abs(wholes) < MAX_WHOLE)).all(axis=1)
            decimals[left[fits]], left, columns = count, left[~fits], columns[~fits]
            if not len(left):
                break
    return decimals


def portions(counts: Sequence[int], most: int | None = None) -> Iterator[slice]:
    """Runs of blocks that are worth taking together, given their sizes: by default, in readings."""
    first = size = 0
    for stop, count in enumerate(counts, 1):
        if (size := size + count) >= (most or READINGS_AT_ONCE) or stop == len(counts):
            yield slice(first, stop)
            first, size = stop, 0


def _alike(shapes: Iterable[tuple[int, ...]]) -> Iterator[list[int]]:
    """The places of tables that can be worked on as one, since numpy's calls cost more than a short table does."""
    places = defaultdict(list)
    for at, shape in enumerate(shapes):
        places[shape].append(at)
    for (count, width), same in places.items():
        step = max(1, STACKED_VALUES // max(1, count * width))
        yield from (same[at : at + step] for at in range(0, len(same), step))


def pack_all(tables: Sequence[Floats]) -> list[bytes]:
    packed: dict[int, bytes] = {}
    for places in _alike(table.shape for table in tables):
        packed.update(zip(places, _pack(np.array([tables[at].T for at in places])), strict=True))
    return [packed[at] for at in range(len(tables))]


def _pack(stack: Floats) -> list[bytes]:
    """Each of (table, column, row). Per column: its decimals, which values are missing, and its whole steps.

    The steps are stored byte plane by byte plane, since the high bytes are nearly all zero.
    """
    missing = np.isnan(stack)
    columns = np.where(missing, 0.0, stack).reshape(len(stack) * stack.shape[1], -1)
    decimals = _decimals(columns[:, :TRIAL_ROWS])
    wholes = _scaled(columns, decimals)
    if (wrong := (_unscaled(wholes, decimals) != columns).any(axis=1)).any():
        decimals[wrong] = _decimals(columns[wrong])
        wholes = _scaled(columns, decimals)
    steps = wholes.copy()
    steps[:, 1:] -= wholes[:, :-1]
    zigzag = np.ascontiguousarray((steps << 1) ^ (steps >> 63), dtype="<i8")
    parts = (
        decimals.astype(np.uint8),
        np.packbits(missing.reshape(len(stack), -1), axis=1),
        zigzag.view(np.uint8).reshape(len(stack), -1, 8).transpose(0, 2, 1),
    )
    return [
        compressed(content.tobytes(), 3)
        for content in np.hstack([part.reshape(len(stack), -1) for part in parts])
    ]


def unpack(labels: str, count: int, packed: bytes) -> Readings:
    return unpack_all([(labels, count, packed)])[0]


def unpack_all(blocks: Sequence[Sequence[Any]]) -> list[Readings]:
    """Each block is its labels, count and packed bytes, as stored."""
    labels = [read_labels(block[0]) for block in blocks]
    shapes = [(block[1], VALUES + len(known)) for block, known in zip(blocks, labels, strict=True)]
    tables: dict[int, Floats] = {}
    for places in _alike(shapes):
        stack = _unpack([blocks[at][2] for at in places], *shapes[places[0]])
        tables.update(zip(places, stack.transpose(0, 2, 1), strict=True))
    return [Readings(known, tables[at]) for at, known in enumerate(labels)]


def _unpack(packed: list[bytes], count: int, width: int) -> Floats:
    planes_at, shape = width + (width * count + 7) // 8, (len(packed) * width, count)
    expanded = [*map(zlib.decompress, packed)]
    if {*map(len, expanded)} != {planes_at + 8 * width * count}:
        raise ValueError("a block's length does not fit its count and labels")
    contents = np.frombuffer(b"".join(expanded), np.uint8).reshape(len(packed), -1)
    missing = np.unpackbits(contents[:, width:planes_at], axis=1, count=width * count).reshape(shape)
    planes = contents[:, planes_at:].reshape(len(packed), 8, width * count)
    zigzag = np.ascontiguousarray(planes.transpose(0, 2, 1)).view("<u8").reshape(shape)
    steps = (zigzag >> np.uint64(1)).astype(np.int64) ^ -(zigzag & np.uint64(1)).astype(np.int64)
    columns = _unscaled(steps.cumsum(axis=1), contents[:, :width].ravel().astype(np.int64))
    columns[missing.view(np.bool_)] = np.nan
    return columns.reshape(len(packed), width, count)


def _scaled(columns: Floats, decimals: Ints) -> Ints:
    with np.errstate(over="ignore"):
        scaled = np.rint(columns * _SCALES[np.minimum(decimals, MAX_DECIMALS), None])
    wholes = np.where(np.abs(scaled) < MAX_WHOLE, scaled, 0).astype(np.int64)
    return np.where((decimals == RAW_BITS)[:, None], np.ascontiguousarray(columns).view(np.int64), wholes)


def _unscaled(wholes: Ints, decimals: Ints) -> Floats:
    scaled = wholes / _SCALES[np.minimum(decimals, MAX_DECIMALS), None]
    return np.where((decimals == RAW_BITS)[:, None], np.ascontiguousarray(wholes).view(np.float64), scaled)
