"""Trailing means of hourly values. Arrays are (time, place), and gaps keep their position."""

from functools import reduce

import numpy as np

from airquilt.analysis.model import Floats

HISTORY_HOURS = 24  # No mean looks further back.
NOWCAST_HOURS = 12


def _lags(hourly: Floats, span: int, last: int, *, before: float = np.nan) -> list[Floats]:
    """Views of the `last` hours, shifted back by 0, 1, ... `span` - 1 hours."""
    needed = hourly[max(0, len(hourly) - last - span + 1) :]
    padded = np.pad(needed, ((last + span - 1 - len(needed), 0), (0, 0)), constant_values=before)
    return [padded[start : start + last] for start in reversed(range(span))]


def _present(hourly: Floats, span: int, last: int) -> list[tuple[Floats, Floats]]:
    """For each lag, the values with 0 in the gaps, and 1 where there is a value."""
    present = ~np.isnan(hourly)
    values = _lags(np.where(present, hourly, 0.0), span, last, before=0)
    return list(zip(values, _lags(present.astype(np.float64), span, last, before=0), strict=True))


def running_mean(hourly: Floats, span: int, least: int, last: int) -> Floats:
    """For the `last` hours, the mean of `span` hours, or NaN with fewer than `least` of them."""
    total, count = np.zeros((2, last, hourly.shape[1]))
    # Not a difference of cumulative sums, in which one absurd reading would spoil every later hour.
    for values, present in _present(hourly, span, last):
        total += values
        count += present
    return np.where(count >= least, total / np.maximum(count, 1), np.nan)


def nowcast(hourly: Floats, last: int) -> Floats:
    """EPA's NowCast for particles, for the `last` hours: the faster air changes, the shorter its memory."""
    lags = _lags(hourly, NOWCAST_HOURS, last)
    lowest, highest = reduce(np.fmin, lags), reduce(np.fmax, lags)
    decay = np.divide(np.maximum(lowest, highest / 2), highest, out=np.ones_like(lowest), where=highest > 0)
    total, weight = np.zeros((2, *decay.shape))
    for values, present in reversed(_present(hourly, NOWCAST_HOURS, last)):
        total = total * decay + values
        weight = weight * decay + present
    recent = np.isfinite(np.array(lags[:3])).sum(axis=0)
    return np.asarray(np.where(recent >= 2, total / np.where(weight > 0, weight, 1), np.nan))
