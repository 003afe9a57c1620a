"""Kinds of day: the network's days, grouped by their whole course in every quantity.

The typical site's hours fold into a day × hour × quantity tensor. Its HOSVD's day factors are clustered by
k-means, so each kind has a level and a shape, where a cluster of single hours has only a level.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2

from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.gaps import mean_of, median
from airquilt.analysis.history.averages import HOURS_FOR_A_DAY
from airquilt.analysis.history.local_time import LocalHours
from airquilt.analysis.model import Floats, Ints
from airquilt.analysis.stations import mappable

MOST_KINDS, DAYS_PER_KIND, FACTORS, STARTS = 6, 7, 6, 5
MOST_MARKS, LEAST_MARK = 3, 0.4  # In spreads of the hourly values.


class DayKind(NamedTuple):
    days: Ints  # Local days, counted from 1970.
    course: dict[str, Floats]  # By quantity, the median at each of the 24 local hours.
    marks: dict[str, float]  # The quantities furthest above (+) or below (-) their mean, in spreads.


def kinds_of_day(typical: Floats, quantities: list[str], local: LocalHours) -> list[DayKind]:
    """From the typical site's (time, quantity) values. The most common kind comes first."""
    days, place = np.unique(local.day, return_inverse=True)
    tensor = np.full((len(days), 24, len(quantities)), np.nan)
    tensor[place, local.hour] = typical
    whole = np.isfinite(tensor).sum(axis=1) >= HOURS_FOR_A_DAY
    rows = [row for row, name in enumerate(quantities) if mappable(name) and whole[:, row].any()]
    if not rows:
        return []
    kept = whole[:, rows].any(axis=1)
    days, tensor, names = days[kept], tensor[kept][..., rows], [quantities[row] for row in rows]
    scaled = np.stack([_standardised(tensor[..., row], name) for row, name in enumerate(names)], axis=2)
    level = np.nan_to_num(mean_of(scaled, axis=1))
    unfolded = np.where(np.isnan(scaled), level[:, None], scaled).reshape(len(days), -1)
    left, sizes, _ = np.linalg.svd(unfolded - unfolded.mean(axis=0), full_matrices=False)
    labels = _clusters((left * sizes)[:, :FACTORS])
    kinds = []
    for member in sorted((labels == label for label in np.unique(labels)), key=lambda member: -member.sum()):
        marks = level[member].mean(axis=0)
        strongest = [row for row in np.argsort(-np.abs(marks))[:MOST_MARKS] if abs(marks[row]) >= LEAST_MARK]
        course = median(tensor[member].astype(np.float32)).astype(np.float64)
        kinds.append(
            DayKind(
                days[member],
                dict(zip(names, course.T, strict=True)),
                {names[row]: marks[row] for row in strongest},
            )
        )
    return kinds


def _standardised(values: Floats, quantity: str) -> Floats:
    """A square root tempers what is skewed, yet leaves smog far enough out to get a kind of its own."""
    values = np.sqrt(values.clip(0)) if traits_of(quantity).skewed else values
    return np.asarray((values - np.nanmean(values)) / (np.nanstd(values) or 1))


def _clusters(factors: Floats) -> Ints:
    """The tightest of a few seeded starts."""
    count = min(len(factors) // DAYS_PER_KIND, MOST_KINDS, len(np.unique(factors.round(6), axis=0)))
    best, least = np.zeros(len(factors), np.int64), np.inf
    for seed in range(STARTS if count > 1 else 0):
        with suppress(ClusterError):  # A cluster ran empty.
            centres, labels = kmeans2(factors, count, iter=20, minit="++", missing="raise", rng=seed)
            if (scatter := np.square(factors - centres[labels]).sum()) < least:
                best, least = labels.astype(np.int64), scatter
    return best
