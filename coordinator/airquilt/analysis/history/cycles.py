"""How a series goes through the day, the week and the year, and its daily means for a calendar."""

from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.gaps import ratio
from airquilt.analysis.history.averages import HOURS_FOR_A_DAY, additive, restored, run_means
from airquilt.analysis.history.local_time import LocalHours
from airquilt.analysis.model import Estimate, Floats, Ints, Times
from airquilt.analysis.stations import valid_range

SPELL_DAYS = 4  # Weather lasts, so the hours of this many days count as one observation.
LEAST_ENERGY = 1.0  # 0 dB.


class Cycles(NamedTuple):
    """Means with 90% intervals. A slot with no value is NaN, as is the interval of one with a single spell."""

    by_hour: Estimate  # (24,)
    by_weekday: Estimate  # (7,), from Monday.
    by_month: Estimate  # (12,)
    by_week_hour: Estimate  # (168,), from Monday at midnight.


def cycles(values: Floats, local: LocalHours, quantity: str) -> Cycles:
    """From (time,) values. Intervals come from cluster-robust standard errors, with spells as the clusters."""
    known = np.isfinite(values)
    spell = np.unique(local.day[known] // SPELL_DAYS, return_inverse=True)[1]
    slots = (local.hour, 24), (local.weekday, 7), (local.month, 12), (24 * local.weekday + local.hour, 168)
    return Cycles(*(_slot_means(values[known], slot[known], size, spell, quantity) for slot, size in slots))


def _slot_means(values: Floats, slot: Ints, size: int, spell: Ints, quantity: str) -> Estimate:
    totals, counts = np.zeros((2, spell.max(initial=0) + 1, size))
    np.add.at(totals, (spell, slot), additive(values, quantity))
    np.add.at(counts, (spell, slot), 1)
    mean, spells = ratio(totals.sum(axis=0), counts.sum(axis=0)), (counts > 0).sum(axis=0)
    scatter = np.square(totals - mean * counts).sum(axis=0) * ratio(spells.astype(float), spells - 1)
    margin = scipy.special.stdtrit(np.maximum(spells - 1, 1), 0.95) * ratio(
        np.sqrt(scatter), counts.sum(axis=0)
    )
    limits = (LEAST_ENERGY, np.inf) if quantity == "noise" else valid_range(quantity)
    low, high = (np.clip(end, *limits) for end in (mean - margin, mean + margin))
    return Estimate(*(restored(band, quantity) for band in (mean, np.minimum(low, mean), high)))


def daily_means(values: Floats, local: LocalHours, quantity: str) -> tuple[Times, Floats]:
    """Each local day, and the mean of (time, ...) `values` on it: NaN with fewer than 18 hours."""
    means, counts = run_means(values, starts := local.day_starts, quantity)
    return local.day[starts].astype("datetime64[D]"), np.where(counts >= HOURS_FOR_A_DAY, means, np.nan)
