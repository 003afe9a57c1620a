"""Figures of heat, of light at night, and of the quantities that no limit speaks of."""

import numpy as np

from airquilt.analysis.faults.sun import sun_height
from airquilt.analysis.gaps import median, ratio
from airquilt.analysis.heat import EXTREME_CAUTION_C, LAPSE_C_PER_M, TROPICAL_NIGHT_C, heat_index
from airquilt.analysis.history.averages import HOURS_FOR_A_DAY, time_mean
from airquilt.analysis.model import HOUR, Bools, Floats, Sites
from airquilt.analysis.statistics.figures import Figure, capture, distribution, highest, mean_of
from airquilt.analysis.statistics.record import Record

CELSIUS = "°C"
DAWN, DAWN_HOURS = slice(3, 7), 2  # A day's minimum is known only if it has some of its coldest hours.
NIGHT = [22, 23, 0, 1, 2, 3, 4]  # In standard time. Housings read warm in the sun, so only these hours count.
FEWEST_NIGHT_HOURS = 3 * len(NIGHT)
WARM_C = 24  # Below this, the heat index cannot reach the level that is counted.
HEIGHTS = ("altitude_m", "altitude", "elevation_m", "elevation")
DARK = np.sin(np.radians(-12))  # Past nautical twilight, the sky gives under 0.01 lx.


def plain_figures(record: Record, unit: str) -> list[Figure]:
    return [capture(record), Figure("mean", unit, mean_of(record)), *distribution(record, unit)]


def heat_figures(temperature: Record, humidity: Floats) -> list[Figure]:
    """`humidity` is like `temperature.flat`."""
    hours, flat = temperature.hours, temperature.flat
    whole = (temperature.counts >= HOURS_FOR_A_DAY) & (
        np.isfinite(hours[..., DAWN]).sum(axis=2) >= DAWN_HOURS
    )
    tropical = (whole & (np.fmin.reduce(hours, axis=2) > TROPICAL_NIGHT_C)).sum(axis=1)
    tropical = np.where(whole.any(axis=1), tropical, np.nan)
    felt = np.where(np.isnan(humidity), np.nan, flat)
    # The regression is costly, so it is worked out only for hours that can count, or be a site's worst.
    warm = felt > np.fmin(highest(felt) - 3, WARM_C)[:, None]
    felt[warm] = heat_index(flat[warm], humidity[warm])
    worst = highest(np.where(warm, felt, np.nan))
    dangerous = np.where(np.isnan(worst), np.nan, (felt >= EXTREME_CAUTION_C).sum(axis=1))
    return [
        Figure("tropical_nights", "days", tropical, threshold=TROPICAL_NIGHT_C),
        Figure("heat_index_max", CELSIUS, worst),
        Figure("heat_index_hours", "hours", dangerous, threshold=round(EXTREME_CAUTION_C, 1)),
    ]


def heat_island(temperature: Record, sites: Sites, rural: int | None = None) -> list[Figure]:
    """How much warmer each outdoor site's nights are than the `rural` site's, in the same hours.

    By default that site is the outermost of the coolest quarter of those with a full record.
    """
    heights = next(
        (sites.features[name] for name in HEIGHTS if name in sites.features), np.full(len(sites), np.nan)
    )
    known = bool(np.isfinite(heights[~sites.indoor]).all())
    nights = temperature.hours[..., NIGHT].reshape(len(sites), -1) + (
        LAPSE_C_PER_M * heights[:, None] if known else 0
    )
    nights[sites.indoor] = np.nan
    counts = np.isfinite(nights).sum(axis=1)
    if (counts >= FEWEST_NIGHT_HOURS).sum() < 2:
        return []
    rural = _rural(nights, sites, counts >= 0.75 * counts.max()) if rural is None else rural
    lead = nights - nights[rural]
    shared = np.isfinite(lead).sum(axis=1)
    note = (
        f"against {sites.ids[rural]}, 22:00 to 05:00, {'corrected' if known else 'not corrected'} for height"
    )
    value = ratio(np.nansum(lead, axis=1), shared * (shared >= FEWEST_NIGHT_HOURS))
    return [Figure("heat_island", CELSIUS, value, notes=dict.fromkeys(range(len(sites)), note))]


def _rural(nights: Floats, sites: Sites, full: Bools) -> int:
    candidates = np.flatnonzero(full)
    warmth = time_mean((nights[candidates] - time_mean(nights[candidates], "temperature")).T, "temperature")
    coolest = candidates[np.argsort(warmth, kind="stable")[: -(-len(candidates) // 4)]]
    if not sites.located[coolest].all():
        return int(coolest[0])
    north, east = (axis[coolest] - np.nanmedian(axis) for axis in (sites.lat, sites.lon))
    return int(coolest[np.hypot(north, east * np.cos(np.radians(sites.lat[coolest]))).argmax()])


def light_at_night(light: Record, sites: Sites) -> list[Figure]:
    """Of the hours that are dark from start to end. A site needs a position for the sun to be known."""
    height = sun_height(np.append(light.times, light.times[-1] + HOUR), sites).T
    at_night = np.where(np.maximum(height[:, 1:], height[:, :-1]) < DARK, light.flat, np.nan)
    return [
        Figure("night_median", "lx", median(at_night, axis=1)),
        Figure("night_mean", "lx", time_mean(at_night.T, "light")),
    ]
