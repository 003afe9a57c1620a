"""Which sensors have parted from others of their model. Only a co-location can tell that from a local source."""

from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.correction.response import FLOOR
from airquilt.analysis.faults.series import MEDIAN_TO_DEVIATION
from airquilt.analysis.gaps import mean_of, median
from airquilt.analysis.model import Bools, Floats, Sites

NEIGHBOURS, FEWEST_SENSORS = 8, 4
WEEK_DAYS, FEWEST_DAYS, FEWEST_HOURS = 7, 4, 12
LEAST_RATIO, LEAST_CHANGE = 1.25, 1.15  # New units of one model differ by up to about the first.
DEVIATIONS = 2.5


class Departures(NamedTuple):
    """For each sensor: its level over its neighbours' in the last week and in the first, or NaN.

    It stands `apart` if the last week's is unusual, and has `moved` if the change between the two is.
    """

    now: Floats
    before: Floats
    apart: Bools
    moved: Bools


def departures(raw: Floats, sensors: Sites) -> Departures:
    """From (hour, sensor) readings of one model, at located sites."""
    days = raw[len(raw) % 24 :].reshape(-1, 24, len(sensors)).swapaxes(1, 2)
    if len(sensors) < FEWEST_SENSORS or np.isnan(days).all():
        unknown = np.full(len(sensors), np.nan)
        return Departures(unknown, unknown, np.isfinite(unknown), np.isfinite(unknown))
    medians = [median(day, axis=-1) for day in days]  # All at once would need several copies of `raw`.
    daily = np.where(np.isfinite(days).sum(axis=2) >= FEWEST_HOURS, medians, np.nan).clip(0)
    km, count = sensors.km, min(NEIGHBOURS + 1, len(sensors))
    nearest = np.asarray(scipy.spatial.KDTree(km).query(km, count)[1])
    others = np.where(nearest == np.arange(len(km))[:, None], np.nan, daily[:, nearest])
    around, floor = median(others, axis=-1), FLOOR * mean_of(daily.ravel()) + 1e-9

    def over(week: slice) -> tuple[Floats, Floats]:
        """The plain ratio, and a log ratio that clean air cannot blow up."""
        gaps = np.where(np.isfinite(daily[week] + around[week]), 0, np.nan)
        own, theirs = (mean_of(each[week] + gaps, axis=0) for each in (daily, around))
        own[np.isfinite(gaps).sum(axis=0) < FEWEST_DAYS] = np.nan
        return own / np.maximum(theirs, floor / 10), np.log((own + floor / 2) / (theirs + floor / 2))

    now, gap = over(slice(-WEEK_DAYS, None))
    before, gap_before = over(slice(min(WEEK_DAYS, max(len(daily) - WEEK_DAYS, 0))))
    moved = _unusual(gap - gap_before, LEAST_CHANGE) & (
        np.abs(gap) > np.maximum(np.abs(gap_before), np.log(LEAST_CHANGE))
    )
    return Departures(now, before, _unusual(gap, LEAST_RATIO), moved)


def _unusual(log_ratios: Floats, least: float) -> Bools:
    usual = MEDIAN_TO_DEVIATION * median(np.abs(log_ratios))
    return np.asarray(np.abs(log_ratios) > np.fmax(np.log(least), DEVIATIONS * usual))
