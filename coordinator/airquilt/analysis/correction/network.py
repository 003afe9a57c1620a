"""Correct each sensor model of one quantity, in each town, over some weeks."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.clusters import nearest_cluster
from airquilt.analysis.correction.comparison import Comparison, compare, credible, sampled
from airquilt.analysis.correction.fitting import HeldOut, NetworkFit, fit_network, hold_out
from airquilt.analysis.correction.response import Weather
from airquilt.analysis.correction.transfer import Transfer
from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.gaps import median
from airquilt.analysis.model import Bools, Cube, Floats, Ints, Sites
from airquilt_agent.protocol.quantities import GASES

AMPLE_HOURS = 240  # With fewer hours of references, an earlier fit on more is preferred.
CARRY_DAYS = 90  # How long a fit outlives its references.


class Outcome(StrEnum):
    APPLIED = "applied"
    CARRIED = "carried"  # An earlier fit stands in.
    NO_GAIN = "no gain"  # On left-out references it did not beat the raw values.
    UNRELATED = "unrelated"  # No reference rises and falls with the sensors.
    NO_REFERENCE = "no reference"  # None is in reach for long enough.


class Group(NamedTuple):
    """The outdoor sensors of one model in one town, as `columns` of the cube, and the `references` there."""

    model: str
    columns: Ints
    references: Ints
    compared: Comparison


class Attempt(NamedTuple):
    """What became of a group. It has a `fit` and a `transfer` if it is corrected."""

    group: Group
    outcome: Outcome
    held_out: HeldOut | None = None
    fit: NetworkFit | None = None
    transfer: Transfer | None = None


def is_possible(values: Floats, quantity: str) -> Bools:
    traits = traits_of(quantity)
    return np.asarray((values >= traits.lowest) & (values <= traits.highest))


def weather_of(cube: Cube, quantity: str) -> Weather:
    """The network's medians, since single humidity sensors stick at 100%. Only gas cells feel the temperature."""

    def across(name: str, *, wanted: bool = True) -> Floats:
        if name not in cube.quantities or not wanted:
            return np.full(len(cube.times), np.nan)
        values = sampled(
            cube.series(name)[:, ~cube.sites.indoor & np.isfinite(cube.series(name)).any(axis=0)]
        )
        return median(np.where(is_possible(values, name), values, np.nan), axis=-1)

    return Weather(across("humidity"), across("temperature", wanted=quantity in GASES))


def groups(
    quantity: str,
    series: Floats,
    sites: Sites,
    model: NDArray[np.int16],
    names: Sequence[str],
    unconfirmed: Bools,
) -> Iterator[Group]:
    """`series` is (hour, site), and `model` gives each value's place in `names`, or each site's."""
    series = np.where(is_possible(series, quantity), series, np.nan)
    present = np.isfinite(series) & ~sites.indoor
    placed = present.any(axis=0) & sites.located
    town = np.zeros(len(sites), np.int64)  # A sensor with no position counts with the largest town.
    if (placed & sites.reference).any():
        town[placed] = nearest_cluster(sites.select(placed), sites.select(placed))
    for code in np.flatnonzero(np.bincount(np.ravel(model))).tolist():
        own = present & (model == code) & ~sites.reference
        for number in np.unique(town[own.any(axis=0)]):
            members = own.any(axis=0) & (town == number)
            references = np.flatnonzero(placed & sites.reference & (town == number))
            fitted = members & placed
            raw = np.where(own[:, fitted], series[:, fitted], np.nan)
            truth = np.where(unconfirmed[:, references], np.nan, series[:, references])
            compared = compare(
                raw, unconfirmed[:, fitted], sites.select(fitted), truth, sites.select(references)
            )
            yield Group(names[code], np.flatnonzero(members), references, compared)


def attempt(quantity: str, group: Group, weather: Weather, earlier: NetworkFit | None = None) -> Attempt:
    """Fit a group, and keep the fit if it does better on left-out references than the raw values."""
    compared, in_reach = credible(group.compared), len(group.compared.columns)
    group = group._replace(compared=compared)
    if earlier and compared.hours < min(AMPLE_HOURS, earlier.hours) and np.isfinite(compared.knot).any():
        return Attempt(group, Outcome.CARRIED, None, earlier, earlier.transfer(compared, weather))
    if not compared.hours:
        return Attempt(group, Outcome.UNRELATED if in_reach else Outcome.NO_REFERENCE)
    held_out = hold_out(quantity, compared, weather)
    if not held_out.beats_raw(compared):
        return Attempt(group, Outcome.NO_GAIN, held_out)
    fit = fit_network(quantity, compared, weather)
    return Attempt(group, Outcome.APPLIED, held_out, fit, fit.transfer(compared, weather))
