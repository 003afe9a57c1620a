"""A period's mean, and its days over a limit, where there is no sensor.

Each day is mapped from the stations that reported on it, so a station that worked only in winter does not make
its district look polluted all year. The days are then averaged, or counted. As in limits, they follow standard time.

Part of a day's error averages out over a period and part persists, so neither the daily interval nor that
divided by √days is honest. The share to keep is found by leaving stations out and estimating their own period.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.cells import show_sensors
from airquilt.analysis.history.averages import HOURS_FOR_A_DAY, run_means, time_mean
from airquilt.analysis.inference import infer, with_features_of
from airquilt.analysis.model import Bools, Cube, Estimate, Floats, Ints, NotEnoughData, Sites
from airquilt.analysis.stations import require_mappable, valid_range
from airquilt.analysis.statistics.record import standard_offset_ms
from airquilt.core.times import DAY_MS, as_datetime

FOLDS = 10
ENOUGH_LEFT_OUT = 60  # Stations. More would cost a large network much, and settle the width little better.
FEWEST_TO_VALIDATE = 9  # With fewer, no rank among their errors stands for nine in ten.
WIDTHS = np.geomspace(0.05, 4, 60)  # The multiples of the daily intervals that are tried.
BLOCK_VALUES = 4_000_000  # Days times places that are mapped at once.
RAISED = 0.02  # A mean rests on unconfirmed values if they raise it by this share.


class PeriodEstimate(NamedTuple):
    """Each band is (place,). `days_over` is None if there is no limit."""

    mean: Estimate
    days_over: Estimate | None
    hours: int  # How many hours the mean rests on,
    days: int  # and among how many whole days `days_over` counts.


class Days(NamedTuple):
    """Daily means in the shape that `infer` takes: each row of `cube` stands for a day."""

    cube: Cube
    unconfirmed: Bools  # (day, site)
    hours: Ints  # (day,): how many the fullest station has.

    @property
    def whole(self) -> Bools:
        return self.hours >= HOURS_FOR_A_DAY


def days_of(cube: Cube, quantity: str, zone: str, unconfirmed: Bools | None = None) -> Days:
    """A station's day needs 18 hours or, where no station has so many, three quarters of the fullest one's."""
    series, ms = cube.series(quantity), cube.times.astype("datetime64[ms]").astype(np.int64)
    offset_ms = standard_offset_ms(zone, as_datetime(int(ms[len(ms) // 2])).year)
    starts = np.unique((ms + offset_ms) // DAY_MS, return_index=True)[1]
    means, counts = run_means(series, starts, quantity)
    hours = counts[:, cube.sites.on_map].max(axis=1, initial=0)
    means[counts < np.where(hours >= HOURS_FOR_A_DAY, HOURS_FOR_A_DAY, 0.75 * hours)[:, None]] = np.nan
    marks = np.zeros(means.shape, np.bool_)
    if unconfirmed is not None and unconfirmed.any():
        marks = is_raised(means, run_means(np.where(unconfirmed, np.nan, series), starts, quantity)[0])
    return Days(Cube(cube.times[: len(starts)], [quantity], cube.sites, means[:, None]), marks, hours)


def is_raised(mean: Floats, sound_mean: Floats) -> Bools:
    """Whether unconfirmed values make up a mean, or move it by enough to matter."""
    return np.asarray(np.isfinite(mean) & ~(np.abs(mean - sound_mean) <= RAISED * np.abs(mean)))


def period_map(
    cube: Cube,
    quantity: str,
    at: Sites,
    *,
    zone: str = "UTC",
    unconfirmed: Bools | None = None,
    daily_limit: float | None = None,
    method: str = "kriging",
    held: tuple[Ints, Ints] | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> PeriodEstimate:
    """The mean of all the cube's hours at each place, and its days over `daily_limit`, with 90% intervals.

    `unconfirmed` is (time, site). `held` pairs sites with the places that are to show their readings, as cells do.
    The cost is that of mapping one hour for each day, and of up to ten more fits to the stations alone.
    """
    require_mappable(quantity)
    days = days_of(with_features_of(at, cube), quantity, zone, unconfirmed)
    if not days.hours.any():
        raise NotEnoughData(f"waiting for readings of {quantity} from an outdoor site with a position")
    say(f"Checking the intervals of {quantity} on stations that are left out.")
    truth, tried = _left_out(days, method)
    summaries = [_Summary(days, None)] + ([] if daily_limit is None else [_Summary(days, daily_limit)])
    widths = [summary.calibrated_width(truth, tried) for summary in summaries]
    found, step = np.empty((len(summaries), 3, len(at))), max(BLOCK_VALUES // len(days.hours), 1)
    for start in range(0, len(at), step):
        say(f"Mapping {quantity}: {start / len(at):.0%}.")
        block = slice(start, start + step)
        daily = _mapped(days, at.select(block), method)
        if held is not None:
            sites, places = (each[(start <= held[1]) & (held[1] < start + step)] for each in held)
            readings, marks = days.cube.values[:, 0, sites], days.unconfirmed[:, sites]
            show_sensors(daily, quantity, readings, marks, places - start, cube.sites.reference[sites])
        for bands, summary, width in zip(found, summaries, widths, strict=True):
            bands[:, block] = summary.of(daily.mean), *summary.ends(daily, width)
    days_over = None if daily_limit is None else Estimate(*found[1])
    return PeriodEstimate(Estimate(*found[0]), days_over, int(days.hours.sum()), int(days.whole.sum()))


def _mapped(days: Days, at: Sites, method: str, stations: Bools | slice = slice(None)) -> Estimate:
    cube, marks = days.cube.select(sites=stations), days.unconfirmed[:, None, stations]
    # Where every station's day is unconfirmed, that is the city's air.
    marks = marks & (np.isfinite(cube.values) & ~marks).any(axis=2, keepdims=True)
    return infer(cube, cube.quantities[0], at, method=method, unconfirmed=marks)


def _left_out(days: Days, method: str) -> tuple[Floats, Estimate]:
    """Some stations' daily means, and their estimates from the others, as (day, station) with the same gaps."""
    sites, values = days.cube.sites, days.cube.values[:, 0]
    counts = np.isfinite(values).sum(axis=0) * (sites.on_map)
    # A station with few days has errors that have not averaged out.
    judges = np.flatnonzero(counts >= max(counts.max() / 3, 1))
    if len(judges) < FEWEST_TO_VALIDATE:
        return values[:, :0], Estimate(*np.empty((3, len(values), 0)))
    folds = np.array_split(np.random.default_rng(0).permutation(judges), min(FOLDS, len(judges)))
    folds = folds[: math.ceil(ENOUGH_LEFT_OUT / len(folds[0]))]
    bands = np.concatenate(
        [_mapped(days, sites.select(fold), method, ~np.isin(np.arange(len(sites)), fold)) for fold in folds],
        axis=2,
    )
    truth = values[:, np.concatenate(folds)]
    gaps = np.isnan(truth) | np.isnan(bands[0])
    return np.where(gaps, np.nan, truth), Estimate(*np.where(gaps, np.nan, bands))


class _Summary(NamedTuple):
    """Turns (day, place) values into their mean or, given a `limit`, into their days over it."""

    days: Days
    limit: float | None

    def of(self, values: Floats) -> Floats:
        if self.limit is None:
            return time_mean(values, self.days.cube.quantities[0], self.days.hours)
        return np.asarray((values[self.days.whole] > self.limit).sum(axis=0), np.float64)

    def ends(self, daily: Estimate, width: float) -> tuple[Floats, Floats]:
        """As if every day were off in the same direction, by `width` times its own interval."""
        limits = valid_range(self.days.cube.quantities[0])
        low, high = (self.of(np.clip(daily.mean + width * (end - daily.mean), *limits)) for end in daily[1:])
        return low, high

    def calibrated_width(self, truth: Floats, tried: Estimate) -> float:
        """Student's prediction interval, from the width that each left-out station needs to be held.

        The ninth in ten of those widths would hang on one or two stations. With none to try, nothing averages out.
        """
        if not (count := truth.shape[1]):
            return 1.0
        actual, needed = self.of(truth), np.full(count, WIDTHS[-1])
        for width in WIDTHS[::-1]:
            low, high = self.ends(tried, width)
            needed[~((actual < low) | (actual > high))] = width
        return float(scipy.special.stdtrit(count, 0.95) * np.sqrt(np.mean(needed**2)))
