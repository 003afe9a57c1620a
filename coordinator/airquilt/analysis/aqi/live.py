"""The real-time index, from hourly means."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.aqi.averages import HISTORY_HOURS, nowcast, running_mean
from airquilt.analysis.aqi.lookup import ugm3_per
from airquilt.analysis.aqi.rules import Standard
from airquilt.analysis.aqi.standards import DEFAULT_STANDARD, standard_named
from airquilt.analysis.model import Bools, Floats
from airquilt_agent.protocol.errors import InputError

Names = NDArray[np.object_]


@dataclass(frozen=True)
class AirIndex:
    """Each array is (time, place)."""

    index: Floats  # NaN where the standard gives none.
    dominant: Names  # A str: "pm25", "pm25+o3" for a tie, or "" where the standard names none.
    by_pollutant: dict[str, Floats]
    partial: Bools  # There is an index, but without some pollutant that a complete one has.


def live_index(hourly: Mapping[str, Floats], standard: str = DEFAULT_STANDARD) -> AirIndex:
    """The index at the end of each hour, from (time, place) means in µg/m³ by quantity.

    Quantities that the standard does not cover are ignored. No value depends on more than 24 hours.
    """
    rules = standard_named(standard)
    (hours, places), series = pollutant_series(hourly, rules)
    by_pollutant = {
        pollutant: pollutant_index(live_means(values, pollutant, rules, hours), pollutant, rules)
        for pollutant, values in series.items()
    }
    return overall(by_pollutant, series, rules, (hours, places))


def rests_on_unconfirmed(index: Floats, sound_index: Floats) -> Bools:
    """Where an index would be lower, or missing, with the sound values alone."""
    return np.asarray(np.isfinite(index) & ~(sound_index >= index))


def pollutant_series(
    hourly: Mapping[str, Floats], rules: Standard
) -> tuple[tuple[int, int], dict[str, Floats]]:
    """The common shape, and the standard's pollutants in its own order."""
    shapes = {np.shape(values) for values in hourly.values()} or {(0, 0)}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 2:
        raise InputError("give every quantity as a (time, place) array of the same shape")
    series = {name: np.asarray(hourly[name], dtype=np.float64) for name in rules.pollutants if name in hourly}
    return (shape[0], shape[1]), {
        name: np.where(np.isinf(values), np.nan, values) for name, values in series.items()
    }


def live_means(hourly: Floats, pollutant: str, rules: Standard, last: int) -> dict[str, Floats]:
    """For the `last` hours, each mean that the real-time index uses, in the unit of its table."""
    means = {}
    for averaging in rules.live[pollutant].averagings:
        if averaging == "nowcast":
            mean = nowcast(hourly, last)
        elif averaging in ("1h", "15min"):  # The hour stands in for its last quarter.
            mean = hourly[len(hourly) - last :]
        else:
            mean = running_mean(hourly, int(averaging.removesuffix("h")), rules.least_hours[averaging], last)
        unit = rules.scales[pollutant][averaging].unit
        means[averaging] = mean / ugm3_per(unit, pollutant, rules.reference_c)
    return means


def pollutant_index(means: Mapping[str, Floats], pollutant: str, rules: Standard) -> Floats:
    live, scales = rules.live[pollutant], rules.scales[pollutant]
    first, mean = scales[live.averaging], means[live.averaging]
    # Air that is worse than a table's end never shows as better than that end.
    index = first.index(mean, undefined_above=first.top_index)
    if live.also:
        index = np.fmax(index, scales[live.also].index(means[live.also]))
    if live.then:
        off_the_end = first.steps(mean) > first.last_step(first.top_index)
        index = np.where(off_the_end, np.fmax(index, scales[live.then].index(means[live.then])), index)
    return index


def overall(
    by_pollutant: dict[str, Floats], series: Mapping[str, Floats], rules: Standard, shape: tuple[int, int]
) -> AirIndex:
    """The worst of the sub-indices, which cover the last hours of `series`, under the completeness rules."""
    present = {pollutant: ~np.isnan(values) for pollutant, values in by_pollutant.items()}
    index = np.full(shape, np.nan)
    for values in by_pollutant.values():
        np.fmax(index, values, out=index)
    index[~_satisfies(present, rules.needs, shape)] = np.nan
    if rules.withholds_up_to is not None:
        for pollutant, values in series.items():
            monitored = ~np.isnan(running_mean(values, HISTORY_HOURS, 1, shape[0]))
            index[monitored & ~present[pollutant] & (index <= rules.withholds_up_to)] = np.nan
    complete = _satisfies(present, rules.complete or ((len(rules.pollutants), rules.pollutants),), shape)
    named = np.where(index > rules.names_dominant_above, index, np.nan)
    return AirIndex(index, _dominant(by_pollutant, named), by_pollutant, ~complete & ~np.isnan(index))


def _satisfies(
    present: Mapping[str, Bools], demands: tuple[tuple[int, tuple[str, ...]], ...], shape: tuple[int, int]
) -> Bools:
    met = np.ones(shape, dtype=np.bool_)
    for least, pollutants in demands:
        met &= sum(present[name].astype(np.int8) for name in pollutants if name in present) >= least
    return met


def _dominant(by_pollutant: Mapping[str, Floats], index: Floats) -> Names:
    """Name every pollutant that reaches `index`, by way of one bit for each."""
    bits = np.zeros(index.shape, dtype=np.uint8)
    for bit, values in enumerate(by_pollutant.values()):
        bits |= (values == index) * np.uint8(1 << bit)
    names = [
        "+".join(name for bit, name in enumerate(by_pollutant) if combination >> bit & 1)
        for combination in range(1 << len(by_pollutant))
    ]
    return np.asarray(np.array(names, dtype=np.object_)[bits])
