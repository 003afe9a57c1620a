"""Each series' level against its neighbours', in a way that no fault can teach to be usual."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, NOTHING, Finding, Kind
from airquilt.analysis.faults.parameters import LEVELS
from airquilt.analysis.faults.series import MEDIAN_TO_DEVIATION, Singles, blanked, change, filled, sustained
from airquilt.analysis.faults.window import Window
from airquilt.analysis.gaps import median, quantiles
from airquilt.analysis.model import Bools
from airquilt_agent.protocol.quantities import PARTICLES


class Levels(NamedTuple):
    """Each is (time, quantity, site)."""

    suspect: Bools  # Not to be learned from, until it has been weighed properly.
    out_of_range: Singles  # The log odds of a level, usual or lasting, that no sound sensor could have there.


def compare_levels(window: Window, values: Singles, consensus: Singles) -> Levels:
    """Work from the *gap* between each value and its neighbours' median."""
    gap = comparable(window, values) - comparable(window, consensus)
    shifted = _shifted(window, gap)
    profile = window.learn("usual gap", lambda: median(window.days(window.without(gap, shifted))))
    limit = window.learn("widest gap", lambda: _limit(window, profile))
    odds = np.where(shifted | window.sites.reference, -CERTAIN, _apart(profile, limit))
    odds = np.where(
        window.knows(gap), np.maximum(odds, _lasting(window, gap, consensus, shifted, limit)), -CERTAIN
    )
    return Levels(shifted | _strays(window, gap - window.every_day(profile), shifted), odds)


def comparable(window: Window, values: Singles) -> Singles:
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
    return np.where((gap < 0) & (window.trait("skewed") > 0), LEVELS.cleaner, 1) * window.trait("apart")


def _shifted(window: Window, gap: Singles) -> Bools:
    """Spells of days away from the series' true level."""
    level, reach = window.learn("true level", lambda: _true_level(window, gap))
    evidence = np.minimum(np.abs(window.smoothed(gap, 6) - level) / reach, 2) - 1
    return np.asarray(sustained(evidence, LEVELS.shift_cost, live=window.live) > 0)


def _true_level(window: Window, gap: Singles) -> tuple[Singles, Singles]:
    """Each series' level, and how far a day may lie from it.

    It is the level held on the most days, unless a rarer one is far more believable beside the neighbours.
    So a fault stays a fault after it has filled half of the window.
    """
    daily = median(window.days(gap).swapaxes(0, 1))
    wander = np.fmax(median(np.abs(change(daily))), _least(window))
    reach = LEVELS.shift_deviations * wander
    days_alike = np.maximum(1 - np.square((daily[:, None] - daily) / reach), 0)
    believable = 1 / (1 + (daily / (LEVELS.believable * _widest(window, daily))) ** 4)
    best = filled(filled(days_alike).sum(axis=0) * believable).argmax(axis=0)
    return np.take_along_axis(daily, best[None], axis=0), reach


def _strays(window: Window, gap: Singles, shifted: Bools) -> Bools:
    """Single hours that are far off for their time of day."""
    size = np.abs(gap)
    by_hour = window.learn("usual stray", lambda: median(window.days(blanked(size, shifted))))
    usual = MEDIAN_TO_DEVIATION * np.maximum(by_hour, median(by_hour))
    return np.asarray(
        size > window.every_day(np.maximum(LEVELS.stray_deviations * usual, 2 * _least(window)))
    )


def _limit(window: Window, profile: Singles) -> Singles:
    """([below, above], quantity, site): the widest lasting gap that the place itself could cause.

    `profile` is the usual gap as (hour of the day, quantity, site).
    """
    middle = median(profile)
    variety = MEDIAN_TO_DEVIATION * window.consensus(np.abs(middle)[None])[0]
    limit = np.fmax(_widest(window, np.array([-1, 1])[:, None, None]), LEVELS.apart_deviations * variety)
    particles, spacing_km = window.rows(*PARTICLES)[:, None], window.spacing_km
    dense = particles & (spacing_km < LEVELS.dense_km)
    # Outside a town there is little traffic, but the particles are the whole region's.
    outlying = (window.has_local_sources[:, None] & ~particles) & (
        spacing_km > LEVELS.outlying * np.fmax(window.consensus(spacing_km[None])[0], LEVELS.town_km)
    )
    least = np.fmax(LEVELS.dense_share * window.trait("apart"), LEVELS.dense_deviations * variety)
    shared = (
        window.corroborating[..., None]
        & (middle * middle[:, None] > LEVELS.shared_gap * middle[:, None] ** 2)
    ).any(axis=1)
    limit[0] = np.where(
        outlying | (shared & (middle < 0)), LEVELS.clean_place * limit[0], np.where(dense, least, limit[0])
    )
    limit[1, shared & (middle > 0)] = np.inf
    return np.asarray(limit, np.float32)


def _apart(profile: Singles, limit: Singles) -> Singles:
    """(quantity, site): the log odds that a series is out of range at every time of day.

    A street is dirty only while it is busy.
    """
    low, high = quantiles(profile, 0.1, 0.9)
    return filled(CERTAIN * (np.maximum(-high / limit[0], low / limit[1]) - 1), -CERTAIN)


def _lasting(window: Window, gap: Singles, consensus: Singles, shifted: Bools, limit: Singles) -> Singles:
    """The log odds of days out of range. Nothing is learned, so it matters not how much of the window they fill."""
    beyond = np.maximum(-gap / limit[0], gap / limit[1])
    # In clean air every sensor reads little, which says nothing for a low one or against it.
    beyond = blanked(beyond, (gap < 0) & (consensus < 2 * window.trait("rests_below")))
    odds = sustained(
        np.clip(LEVELS.lasting_slope * (beyond - 1), -1, 1) * LEVELS.lasting_weight,
        LEVELS.lasting_cost,
        live=window.live,
    )
    # Gases differ from street to street by the hour, so for them the level must also have changed.
    return np.where(
        (shifted | (window.rows(*PARTICLES)[:, None] & (gap < 0))) & ~np.isnan(gap), odds, -CERTAIN
    )


def turned_vanes(window: Window, values: Singles) -> tuple[Finding, Singles]:
    """Wind directions that disagree with neighbours who agree, and the direction that those give."""
    row = window.rows("wind_direction")[:, None]
    if not row.any():
        return NOTHING, np.full_like(values, np.nan)
    angle = np.radians(blanked(values, ~row))
    north, east = window.consensus(np.cos(angle)), window.consensus(np.sin(angle))
    bearing, agreement = np.arctan2(east, north), np.minimum(north**2 + east**2, 1)
    off_degrees = np.degrees(np.arccos(np.cos(angle - bearing)))
    odds = sustained(
        agreement * np.minimum(off_degrees / LEVELS.vane_degrees - 1, 0.5), LEVELS.vane_cost, live=window.live
    )
    return Finding(np.where(row, odds, -CERTAIN), Kind.OFFSET), np.degrees(bearing) % 360
