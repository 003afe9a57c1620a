"""Each channel's level against its neighbours', in a way that no fault can teach to be usual."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, NOTHING, Finding, Kind
from airquilt.analysis.faults.series import (
    MEDIAN_TO_DEVIATION,
    Singles,
    blanked,
    change,
    filled,
    median,
    quantiles,
    sustained,
)
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools

STRAY_DEVIATIONS = 5.0
SHIFT_DEVIATIONS = 4.0
SHIFT_COST = 50.0  # A shift must last twice this many hours, which is longer than a long weekend.
APART_DEVIATIONS = 3.0
CLEANER = 1.6  # A park can lie further below its neighbours than any street lies above them.
BELIEVABLE = 0.7  # The share of a plainly wrong gap at which a level is half as believable.
DIRTY_SITE = 0.35  # A second pollutant with this share of the gap shows that the place is the cause.

VANE_DEGREES = 60.0
VANE_COST = 15.0


class Levels(NamedTuple):
    """Each is (time, quantity, site)."""

    suspect: Bools  # Not to be learned from, until it has been weighed properly.
    always_wrong: Singles  # The log odds that the channel's usual level is itself a fault.


def compare_levels(window: Window, values: Singles, consensus: Singles) -> Levels:
    """Work from the *gap* between each value and its neighbours' median."""
    gap = _comparable(window, values) - _comparable(window, consensus)
    shifted = _shifted(window, gap)
    profile = median(window.days(window.without(gap, shifted)))
    odds = np.where(shifted | ~window.knows(gap), -CERTAIN, _apart(window, profile))
    return Levels(shifted | _strays(window, gap - window.every_day(profile), shifted), odds)


def _comparable(window: Window, values: Singles) -> Singles:
    """A scale that all sites share, logarithmic for skewed quantities."""
    skewed = window.trait("skewed")[:, 0] > 0
    result = values.copy()
    result[:, skewed] = np.arcsinh(values[:, skewed] / window.trait("slight")[skewed])
    return result


def _least(window: Window) -> Singles:
    """(quantity, 1): the smallest gap that matters."""
    return np.where(window.trait("skewed"), np.float32(0.1), window.trait("slight") + 1e-6)


def _widest(window: Window, gap: Singles) -> Singles:
    """The widest that a lasting gap on that side can be for a healthy sensor."""
    return np.where((gap < 0) & (window.trait("skewed") > 0), CLEANER, 1) * window.trait("apart")


def _shifted(window: Window, gap: Singles) -> Bools:
    """Spells of days away from the channel's true level.

    That is the level held on the most days, unless a rarer one is far more believable beside the neighbours.
    So a fault stays a fault after it has filled half of the window.
    """
    daily = median(window.days(gap).swapaxes(0, 1))
    wander = np.fmax(median(np.abs(change(daily))), _least(window))
    reach = SHIFT_DEVIATIONS * wander
    days_alike = np.maximum(1 - np.square((daily[:, None] - daily) / reach), 0)
    believable = 1 / (1 + (daily / (BELIEVABLE * _widest(window, daily))) ** 4)
    best = filled(filled(days_alike).sum(axis=0) * believable).argmax(axis=0)
    level = np.take_along_axis(daily, best[None], axis=0)
    evidence = np.minimum(np.abs(window.smoothed(gap, 6) - level) / reach, 2) - 1
    return np.asarray(sustained(evidence, SHIFT_COST, live=window.live) > 0)


def _strays(window: Window, gap: Singles, shifted: Bools) -> Bools:
    """Single hours that are far off for their time of day."""
    size = np.abs(gap)
    by_hour = median(window.days(blanked(size, shifted)))
    usual = MEDIAN_TO_DEVIATION * np.maximum(by_hour, median(by_hour))
    return np.asarray(size > window.every_day(np.maximum(STRAY_DEVIATIONS * usual, 2 * _least(window))))


def _apart(window: Window, profile: Singles) -> Singles:
    """(quantity, site): the log odds that no place could be so unlike its neighbours at every time of day.

    `profile` is the usual gap as (hour of the day, quantity, site). A street is dirty only while it is busy.
    """
    low, middle, high = quantiles(profile, 0.1, 0.5, 0.9)
    least = np.maximum(low, -high)
    variety = MEDIAN_TO_DEVIATION * window.consensus(np.abs(middle)[None])[0]
    limit = np.fmax(_widest(window, middle), APART_DEVIATIONS * variety)
    other_sensors = (window.related & ~window.same_sensor & np.isfinite(window.trait("apart").T))[..., None]
    confirmed = (other_sensors & (middle * middle[:, None] > DIRTY_SITE * middle[:, None] ** 2)).any(axis=1)
    odds = filled(CERTAIN * (least / limit - 1), -CERTAIN)
    return np.where(confirmed | window.sites.reference, -CERTAIN, odds)


def turned_vanes(window: Window, values: Singles) -> tuple[Finding, Singles]:
    """Wind directions that disagree with neighbours who agree, and the direction that those give."""
    row = window.rows("wind_direction")[:, None]
    if not row.any():
        return NOTHING, np.full_like(values, np.nan)
    angle = np.radians(blanked(values, ~row))
    north, east = window.consensus(np.cos(angle)), window.consensus(np.sin(angle))
    bearing, agreement = np.arctan2(east, north), np.minimum(north**2 + east**2, 1)
    off_degrees = np.degrees(np.arccos(np.cos(angle - bearing)))
    odds = sustained(agreement * np.minimum(off_degrees / VANE_DEGREES - 1, 0.5), VANE_COST, live=window.live)
    return Finding(np.where(row, odds, -CERTAIN), Kind.OFFSET), np.degrees(bearing) % 360
