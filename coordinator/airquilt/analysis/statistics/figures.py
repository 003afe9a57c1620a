"""A figure is one statistic of one quantity, for every site."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from airquilt.analysis.gaps import quantiles, ratio
from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.statistics.record import Record

PERCENTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}


class Verdict(IntEnum):
    """From the best, so that several years' verdict is the greatest of theirs."""

    NONE = 0
    MET = 1
    TOO_LITTLE_DATA = 2
    EXCEEDED = 3

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ") if self else ""


class Figure(NamedTuple):
    """Arrays are (site,), and `notes` are by site. A site whose value is NaN, with no verdict, lacks the figure.

    `limit` is what the value may be. For a count, `threshold` is the level that a day or an hour exceeded.
    """

    statistic: str
    unit: str
    value: Floats
    limit: Floats | float = np.nan
    verdict: Ints | None = None
    threshold: float = np.nan
    notes: Mapping[int, str] = {}
    low: Floats | float = np.nan
    high: Floats | float = np.nan


def capture(record: Record) -> Figure:
    return Figure("capture", "%", 100 * record.counts.sum(axis=1) / (record.span.stop - record.span.first))


def mean_of(record: Record) -> Floats:
    return ratio(record.totals.sum(axis=1), record.counts.sum(axis=1))


def highest(values: Floats) -> Floats:
    """Of each site's values, and NaN if it has none."""
    return np.asarray(np.fmax.reduce(values.reshape(len(values), -1), axis=1))


def distribution(record: Record, unit: str) -> list[Figure]:
    """Of the hourly values."""
    shares = {"min": 0.0, **PERCENTILES, "max": 1.0}
    found = quantiles(record.flat, *shares.values(), axis=1)
    return [Figure(name, unit, values) for name, values in zip(shares, found, strict=True)]
