"""Readings as tables of numbers, and their compact form on disk. Every value comes back exactly."""

import json
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.times import DAY_MS
from airquilt_agent.protocol.columns import MAX_DECIMALS, MAX_WHOLE
from airquilt_agent.protocol.quantities import Label, parse_label

START, PERIOD, STREAM, VALUES = 0, 1, 2, 3  # A table's columns. The stream is 0 for a file's readings.
RAW_BITS = 255  # In place of a count of decimals.
TRIAL_ROWS = 32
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

    def by_day(self) -> Iterator[tuple[int, "Readings"]]:
        """Split by UTC day, each in time order."""
        table = self.table[np.argsort(self.table[:, START], kind="stable")]
        days = table[:, START] // DAY_MS
        edges = [0, *((days[1:] != days[:-1]).nonzero()[0] + 1).tolist(), len(days)]
        for first, stop in pairwise(edges if len(days) else ()):
            yield int(days[first]), Readings(self.labels, table[first:stop])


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
    with np.errstate(over="ignore"):
        wholes = np.rint(columns * _SCALES[:, None, None])
    fits = ((wholes / _SCALES[:, None, None] == columns) & (np.abs(wholes) < MAX_WHOLE)).all(axis=2)
    return np.where(fits.any(axis=0), fits.argmax(axis=0), RAW_BITS)


def pack(table: Floats) -> bytes:
    """Per column: its decimals, which values are missing, and its steps as whole numbers.

    The steps are stored byte plane by byte plane, since the high bytes are nearly all zero.
    """
    missing = np.isnan(table.T)
    columns = np.where(missing, 0.0, table.T)
    decimals = _decimals(columns[:, :TRIAL_ROWS])
    wholes = _scaled(columns, decimals)
    if len(table) > TRIAL_ROWS and (wrong := (_unscaled(wholes, decimals) != columns).any(axis=1)).any():
        decimals[wrong] = _decimals(columns[wrong])
        wholes = _scaled(columns, decimals)
    steps = wholes.copy()
    steps[:, 1:] -= wholes[:, :-1]
    zigzag = np.ascontiguousarray((steps << 1) ^ (steps >> 63), dtype="<i8")
    planes = zigzag.view(np.uint8).reshape(*zigzag.shape, 8).transpose(2, 0, 1)
    return zlib.compress(
        decimals.astype(np.uint8).tobytes() + np.packbits(missing).tobytes() + planes.tobytes(), 3
    )


def unpack(labels: str, count: int, packed: bytes) -> Readings:
    known = read_labels(labels)
    width = VALUES + len(known)
    content = np.frombuffer(zlib.decompress(packed), np.uint8)
    planes_at = len(content) - 8 * width * count
    missing = np.unpackbits(content[width:planes_at], count=width * count).reshape(width, count)
    zigzag = (
        np.ascontiguousarray(content[planes_at:].reshape(8, width * count).T)
        .view("<u8")
        .reshape(width, count)
    )
    steps = (zigzag >> np.uint64(1)).astype(np.int64) ^ -(zigzag & np.uint64(1)).astype(np.int64)
    columns = _unscaled(steps.cumsum(axis=1), content[:width].astype(np.int64))
    columns[missing.view(np.bool_)] = np.nan
    return Readings(known, columns.T)


def _scaled(columns: Floats, decimals: Ints) -> Ints:
    with np.errstate(over="ignore"):
        scaled = np.rint(columns * _SCALES[np.minimum(decimals, MAX_DECIMALS), None])
    wholes = np.where(np.abs(scaled) < MAX_WHOLE, scaled, 0).astype(np.int64)
    return np.where((decimals == RAW_BITS)[:, None], np.ascontiguousarray(columns).view(np.int64), wholes)


def _unscaled(wholes: Ints, decimals: Ints) -> Floats:
    scaled = wholes / _SCALES[np.minimum(decimals, MAX_DECIMALS), None]
    return np.where((decimals == RAW_BITS)[:, None], np.ascontiguousarray(wholes).view(np.float64), scaled)
