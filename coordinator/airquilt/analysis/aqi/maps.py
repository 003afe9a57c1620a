"""The index of places whose concentrations are only estimated."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.aqi.live import Names, live_means, overall, pollutant_index, pollutant_series
from airquilt.analysis.aqi.rules import Standard
from airquilt.analysis.aqi.scale import Scale
from airquilt.analysis.aqi.standards import DEFAULT_STANDARD, standard_named
from airquilt.analysis.model import Z_90, Bools, Estimate, Floats, NotEnoughData


@dataclass(frozen=True)
class MapIndex:
    """The last hour, by place. Numbers are NaN wherever `index` is."""

    index: Floats
    dominant: Names
    low: Floats  # With `high`, a 90% interval.
    high: Floats
    probability: Floats  # (place, category); each row sums to 1.
    partial: Bools


def map_index(estimates: Mapping[str, Estimate], standard: str = DEFAULT_STANDARD) -> MapIndex:
    """The index of the last hour, from hourly (time, place) estimates in µg/m³ by quantity.

    A place's errors are taken to move together over hours and pollutants, since they come mostly from
    what no sensor sees there. So one standard normal number places them all: 0 at the mean, and
    ±1.645 at the ends of the interval, with a straight line on either side.
    """
    rules = standard_named(standard)
    recent = {name: estimate.mean[-HISTORY_HOURS:] for name, estimate in estimates.items()}
    (hours, places), series = pollutant_series(recent, rules)
    if not hours:
        raise NotEnoughData(f"waiting for a map of one of {', '.join(rules.pollutants)}")
    central = {}
    low, high = np.full((2, 1, places), np.nan)
    leaves = np.full((len(rules.categories) - 1, places), np.inf)
    for pollutant, hourly in series.items():
        means = _mean_estimates(hourly, estimates[pollutant], pollutant, rules)
        central[pollutant], lowest, highest = (
            pollutant_index({averaging: mean[part] for averaging, mean in means.items()}, pollutant, rules)
            for part in range(3)
        )
        low, high = np.fmax(low, lowest), np.fmax(high, highest)
        for row, category in zip(leaves, rules.categories, strict=False):
            np.minimum(row, _pollutant_exceeds(means, pollutant, rules, category.upper)[0], out=row)
    air = overall(central, series, rules, (1, places))
    unknown = np.isnan(air.index[0])
    probability = np.diff(scipy.special.ndtr(leaves), axis=0, prepend=0, append=1).T
    # A low end can fall below a table that starts part-way up, and then nothing bounds it.
    low = np.nan_to_num(low, nan=0.0)
    low[0, unknown] = high[0, unknown] = probability[unknown] = np.nan
    return MapIndex(air.index[0], air.dominant[0], low[0], high[0], probability, air.partial[0])


def _mean_estimates(hourly: Floats, given: Estimate, pollutant: str, rules: Standard) -> dict[str, Estimate]:
    """Each mean of the last hour, (1, place), with its interval."""
    mean, low, high = (
        live_means(np.where(np.isnan(hourly), np.nan, values[-HISTORY_HOURS:]), pollutant, rules, 1)
        for values in (hourly, given.low, given.high)
    )
    return {
        averaging: Estimate(middle, np.fmin(low[averaging], middle), np.fmax(high[averaging], middle))
        for averaging, middle in mean.items()
    }


def _pollutant_exceeds(means: Mapping[str, Estimate], pollutant: str, rules: Standard, index: int) -> Floats:
    """The normal number above which `pollutant_index` is more than `index`."""
    live, scales = rules.live[pollutant], rules.scales[pollutant]
    first, mean = scales[live.averaging], means[live.averaging]
    # Tables that end early stay at their top index; only a level scale has one more level above.
    passes_top = index < first.top_index or (first.beyond or 0) > index
    leaves_first = _exceeds(mean, first, index)
    exceeds = leaves_first if passes_top else np.full_like(leaves_first, np.inf)
    if live.also:
        exceeds = np.minimum(exceeds, _exceeds(means[live.also], scales[live.also], index))
    if live.then and not passes_top:
        exceeds = np.maximum(leaves_first, _exceeds(means[live.then], scales[live.then], index))
    return exceeds


def _exceeds(estimate: Estimate, scale: Scale, index: int) -> Floats:
    """The normal number above which a mean is past the band that ends at `index`; inf if it is missing."""
    mean, low, high = estimate
    last = scale.last_step(index)
    # The side comes from the exact rounding, so that a certain value on an edge keeps its category.
    past = scale.steps(mean) > last
    distance = np.abs(scale.edge(last) - mean)
    spread = np.where(past, mean - low, high - mean) / Z_90
    deviations = np.divide(distance, spread, out=np.full_like(distance, np.inf), where=spread > 0)
    return np.where(past, -deviations, deviations)
