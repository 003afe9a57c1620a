"""Each site's capture, means, percentiles and exceedances, with their verdicts."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from airquilt.analysis.filling.regression import Regression
from airquilt.analysis.model import Ints, NotEnoughData
from airquilt.analysis.stations import mappable
from airquilt.analysis.statistics import climate
from airquilt.analysis.statistics.air import air_figures, without_hours
from airquilt.analysis.statistics.figures import Figure
from airquilt.analysis.statistics.noise import noise_figures
from airquilt.analysis.statistics.record import Record
from airquilt.services.history.answers import Say
from airquilt.services.history.requests import Assessment, StatisticsRequest
from airquilt.services.statistics.measured import Measured, load_measured
from airquilt.services.statistics.rows import StatisticRow, site_rows
from airquilt.services.statistics.scope import Covered, Scope, earlier_years, scope_of
from airquilt.store import Store, network
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS

USUAL = (*POLLUTANTS, "noise", "temperature", "light")
PATCHY = (0.14, 0.9)  # Capture from eight weeks of a year up to where the measured mean is as good.
FEWEST_HOURS_TO_ESTIMATE = 14 * 24


class Statistics(Covered):
    rows: list[StatisticRow]


class Assessed(NamedTuple):
    measured: Measured
    rows: list[StatisticRow]


def site_statistics(store: Store, asked: StatisticsRequest, say: Say) -> Statistics:
    names, scope = {network.get_site(store, name).name for name in asked.sites}, scope_of(store, asked, say)
    found = islice(assess(store, scope, asked, say), asked.first_only or None)
    rows = [row for assessed in found for row in assessed.rows if not names or row.station in names]
    if not rows:
        raise no_readings(scope, asked.quantities, " at those sites" if names else "")
    return Statistics(**asdict(scope.covered), rows=rows)


def no_readings(scope: Scope, quantities: tuple[str, ...], where: str = "") -> NotEnoughData:
    others = ", ".join(
        name for name in scope.quantities if quantities and name not in quantities and not where
    )
    return NotEnoughData(
        f"there are no hourly or daily readings{' of ' * bool(quantities)}{', '.join(quantities)}{where} "
        f"in {scope.covered.period}{others and '; it has '}{others}"
    )


def assess(store: Store, scope: Scope, asked: Assessment, say: Say) -> Iterator[Assessed]:
    """Yield one quantity at a time, so that a large network's year fits in memory."""
    if unfit := [name for name in asked.quantities if not mappable(name)]:
        raise InputError(
            f"{unfit[0]} has no statistics; choose from {', '.join(filter(mappable, scope.quantities))}"
        )
    rural = asked.rural and network.get_site(store, asked.rural).name
    usual = [name for name in scope.quantities if name in USUAL] or list(filter(mappable, scope.quantities))
    for quantity in asked.quantities or usual:
        say(f"Working out the figures of {quantity}.")
        measured = load_measured(store, scope.span, quantity, scope.limits)
        if not len(measured.sites):
            continue
        figures_of, everyone = _method(store, scope, measured, say), np.arange(len(measured.sites))
        figures = figures_of(measured.record, everyone)
        figures[2:2] = _estimated_means(measured, scope)
        if quantity == "temperature":
            figures += climate.heat_island(measured.record, measured.sites, _row_of(measured, rural))
        marked = np.flatnonzero(measured.unconfirmed.any(axis=1))
        sound = figures_of(measured.sound(marked), marked) if len(marked) else []
        yield Assessed(
            measured, list(site_rows(measured, [*figures, *_hours_in_doubt(measured)], marked, sound))
        )


def _method(
    store: Store, scope: Scope, measured: Measured, say: Say
) -> Callable[[Record, Ints], list[Figure]]:
    """Return the function that gives the quantity's figures from a record of some of the sites."""
    quantity, sites, limits = measured.quantity, measured.sites, scope.limits
    if quantity in POLLUTANTS:
        years = earlier_years(
            store, scope, max((each.years for each in limits.of(quantity)), default=1) - 1, say
        )
        earlier = [load_measured(store, year, quantity, limits).aligned(sites).record for year in years]
        return lambda record, rows: without_hours(
            air_figures(
                record, quantity, limits, ~sites.reference[rows], [year.select(rows) for year in earlier]
            ),
            quantity,
            limits,
            measured.daily[rows],
        )
    if quantity == "noise":
        return lambda record, _: noise_figures(record, scope.zone)
    if quantity == "temperature":
        humidity = load_measured(store, scope.span, "humidity", limits).aligned(sites).record.flat
        return lambda record, rows: [
            *climate.plain_figures(record, measured.unit),
            *climate.heat_figures(record, humidity[rows]),
        ]
    return lambda record, rows: [
        *climate.plain_figures(record, measured.unit),
        *(climate.light_at_night(record, sites.select(rows)) if quantity == "light" else ()),
    ]


def _row_of(measured: Measured, site: str | None) -> int | None:
    if site and (site not in measured.sites.ids or measured.sites.indoor[measured.sites.ids.index(site)]):
        raise NotEnoughData(f"{site} has no outdoor temperatures in that period; choose another rural site")
    return measured.sites.ids.index(site) if site else None


def _estimated_means(measured: Measured, scope: Scope) -> list[Figure]:
    """Estimate the mean that a patchy record would have had. It never has a verdict."""
    span, counts = scope.span, measured.record.counts.sum(axis=1)
    share = counts / (span.stop - span.first)
    patchy = (share >= PATCHY[0]) & (share < PATCHY[1]) & (counts >= FEWEST_HOURS_TO_ESTIMATE)
    patchy &= ~measured.sites.indoor
    if measured.quantity in ("noise", "light") or not patchy.any():
        return []
    sound = measured.sound().padded[:, span.inside]
    live = np.flatnonzero(np.isfinite(sound).any(axis=1) & ~measured.daily)
    if not len(live):
        return []
    regression = Regression(measured.quantity, sound[live].T, measured.sites.select(live))
    bands = np.full((3, len(counts)), np.nan)
    for column in np.flatnonzero(patchy[live]).tolist():
        bands[:, live[column]] = (
            regression.mean(column, measured.record.padded[live[column], span.inside]) or np.nan
        )
    notes = dict.fromkeys(range(len(counts)), "estimated from the other sites, not measured")
    return [Figure("estimated_mean", measured.unit, bands[0], notes=notes, low=bands[1], high=bands[2])]


def _hours_in_doubt(measured: Measured) -> list[Figure]:
    """Only sites that have such hours get the figure."""
    unconfirmed = measured.unconfirmed[:, measured.record.span.inside].sum(axis=1)
    counts = {
        "hours_unconfirmed": unconfirmed,
        "hours_left_out": measured.left_out,
        "hours_too_short": measured.short,
    }
    return [Figure(name, "hours", np.where(hours > 0, hours, np.nan)) for name, hours in counts.items()]
