"""The one place where readings become hourly means."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Bools, Floats, Ints
from airquilt.core.times import HOUR_MS
from airquilt_agent.protocol.limits import limits_of
from airquilt_agent.protocol.quantities import Label, conversion

CANCELLED = 1e-9  # Winds whose sum is this small a share of their sizes have no direction.
WHOLE = 100  # The share of an hour that was measured is kept in per cent.
LONGEST_STEP_MS = 900_000  # Instant readings further apart than this say nothing of the time between.

Percents = NDArray[np.uint8]


def hourly_means(
    start_ms: Ints, period_ms: Ints, values: Floats, labels: Sequence[Label]
) -> tuple[Ints, Floats]:
    """Average readings (row, label), in any order, into (hours since 1970, means as (hour, label)).

    A reading belongs to the hour of its start and is weighted by its period; one over an hour stays out.
    Instant readings (period 0) weigh alike, and beside timed ones each counts as one of their mean length.
    Noise averages as energy, and wind direction as a vector, weighted by speed where every direction has one.
    Error codes stay out of an hour that has a possible value.
    Units stay as they came, NaN is missing, and an hour of equal values gives exactly that value.
    """
    if len(start_ms) and period_ms.max() > HOUR_MS:
        short = period_ms <= HOUR_MS
        start_ms, period_ms, values = start_ms[short], period_ms[short], values[short]
    hours = start_ms // HOUR_MS
    steps = hours[1:] - hours[:-1]
    if not len(steps) or (least := steps.min()) > 0:
        return hours, values.astype(np.float64)
    if least < 0:
        order = np.argsort(hours, kind="stable")
        return hourly_means(start_ms[order], period_ms[order], values[order], labels)

    edges = np.concatenate(([0], steps.nonzero()[0] + 1, [len(hours)]))
    starts, sizes = edges[:-1], edges[1:] - edges[:-1]
    # Each label's values lie side by side from here on, which numpy sums far faster.
    series = np.ascontiguousarray(values.T, dtype=np.float64)
    series = _without_codes(series, labels, starts, sizes)
    present = series == series
    weights = _weights(period_ms, present, starts, sizes)
    # Averaging what lies below each hour's largest value keeps equal values exact, and energies finite.
    top = np.fmax.reduceat(series, starts, axis=1)
    below = np.where(present, series - top.repeat(sizes, axis=1), 0.0)
    total = np.add.reduceat(weights, starts, axis=1)
    total[total == 0] = np.nan
    means = top + np.add.reduceat(below * weights, starts, axis=1) / total

    quantities = [label.quantity for label in labels]
    for at, quantity in enumerate(quantities):
        if quantity == "noise":
            energy = np.add.reduceat(np.exp(below[at] * (np.log(10) / 10)) * weights[at], starts)
            means[at] = top[at] + 10 * np.log10(energy / total[at])
        elif quantity == "wind_direction":
            pull = weights[at]
            if speeds := [row for row, name in enumerate(quantities) if name == "wind_speed"]:
                speed = np.fmax.reduce([series[row] * conversion(labels[row])[0] for row in speeds])
                pull = _by_speed(pull, speed, starts, sizes)
            means[at] = _direction(top[at], below[at], pull, starts)
    return hours[starts], means.T


def measured_percent(start_ms: Ints, period_ms: Ints, values: Floats, labels: Sequence[Label]) -> Percents:
    """How much of the hour is behind each of the `hourly_means` of these readings. It is WHOLE where none is.

    A timed reading counts for its period, and instant ones for the steps between them.
    """
    rows = np.flatnonzero(period_ms <= HOUR_MS)
    rows = rows[np.argsort(start_ms[rows], kind="stable")]
    start_ms, period_ms = start_ms[rows], period_ms[rows]
    starts = np.flatnonzero(np.diff(start_ms // HOUR_MS, prepend=start_ms[:1] // HOUR_MS - 1))
    if (period_ms == HOUR_MS).all():
        return np.full((len(starts), len(labels)), WHOLE, np.uint8)
    sizes = np.diff(starts, append=len(rows))
    present = ~np.isnan(_without_codes(np.ascontiguousarray(values[rows].T), labels, starts, sizes))
    measured_ms = np.add.reduceat(present * period_ms.astype(np.float64), starts, axis=1)
    if not period_ms.all():
        place = np.arange(len(starts)).repeat(sizes)
        for of_label, instant in zip(measured_ms, present & (period_ms == 0), strict=True):
            of_label += _between_instants(start_ms[instant], place[instant], len(starts))
    percent = np.rint(measured_ms * (WHOLE / HOUR_MS)).clip(1, WHOLE)
    return np.where(np.logical_or.reduceat(present, starts, axis=1), percent, WHOLE).T.astype(np.uint8)


def _between_instants(start_ms: Ints, place: Ints, hours: int) -> Floats:
    """A step counts for twice its hour's mean step at most, so that an outage is not taken for measuring."""
    within = place[1:] == place[:-1]
    steps, place = np.diff(start_ms)[within], place[1:][within]
    usual = np.bincount(place, steps, hours) / np.maximum(np.bincount(place, minlength=hours), 1)
    longest = np.minimum(2 * usual, LONGEST_STEP_MS)
    return np.bincount(place, np.minimum(steps, longest[place]), hours).astype(float)


def _without_codes(series: Floats, labels: Sequence[Label], starts: Ints, sizes: Ints) -> Floats:
    """One -999 among sound readings would give a wrong mean that looks right."""
    below, lowest, highest, above = np.array([*map(limits_of, labels)]).reshape(-1, 4).T[..., None]
    if not (codes := (series < below) | (series > above)).any():
        return series
    has_possible = np.logical_or.reduceat((lowest <= series) & (series <= highest), starts, axis=1)
    return np.where(codes & has_possible.repeat(sizes, axis=1), np.nan, series)


def _weights(period_ms: Ints, present: Bools, starts: Ints, sizes: Ints) -> Floats:
    weights = period_ms.astype(np.float64) * present
    if period_ms.all():
        return weights
    timed = np.add.reduceat(np.sign(weights), starts, axis=1)
    usual = np.maximum(np.add.reduceat(weights, starts, axis=1) / np.maximum(timed, 1), 1)
    return np.where(period_ms > 0, weights, present * usual.repeat(sizes, axis=1))


def _by_speed(weights: Floats, speed: Floats, starts: Ints, sizes: Ints) -> Floats:
    """Weights times speed, except in hours that are calm throughout or lack a speed."""
    pull = np.where(weights > 0, weights * np.abs(speed), 0.0)
    return np.where((np.add.reduceat(pull, starts) > 0).repeat(sizes), pull, weights)


def _direction(top: Floats, below: Floats, weights: Floats, starts: Ints) -> Floats:
    resultant = np.add.reduceat(weights * np.exp(1j * np.radians(below)), starts)
    turn = np.angle(resultant, deg=True)
    direction = np.where(turn == 0, top, (top + turn) % 360 % 360)  # A tiny negative first rounds to 360.
    return np.where(np.abs(resultant) > CANCELLED * np.add.reduceat(weights, starts), direction, np.nan)
