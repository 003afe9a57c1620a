"""What every answer about a period starts from: its hourly values, examined for faults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from airquilt.analysis.history.averages import time_mean
from airquilt.analysis.history.period_map import is_raised
from airquilt.analysis.limits import LimitSet
from airquilt.analysis.model import NotEnoughData
from airquilt.analysis.stations import mappable, require_mappable
from airquilt.core.basis import BASES, weakest
from airquilt.core.executors import task_runner
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS
from airquilt.formats.values import plain
from airquilt.quality.examination import WINDOW_DAYS
from airquilt.quality.hourly import Hourly
from airquilt.quality.overlay import left_out
from airquilt.quality.query import query
from airquilt.services.analysis_input import catch_up
from airquilt.services.history.answers import Say
from airquilt.services.history.periods import within_record
from airquilt.services.typed_times import network_zone
from airquilt.store import Store, flags, glance, hours, network, overlays
from airquilt.store.compaction import compact
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, units_of

USUAL_FIRST = ("pm25", "pm10", "no2", "o3", "pm1", "so2", "co", "noise")


class About(Struct, kw_only=True):
    """`start` and `end` are those of the part of the period that has readings. `quantities` are all that it has.

    `basis` is what the least corrected of its values in use rests on.
    """

    quantity: str
    unit: str
    start_ms: int
    end_ms: int
    timezone: str
    quantities: list[str]
    basis: str


class SiteSummary(Struct):
    """One node at one site. `capture` and `left_out` are shares of the period's hours.

    `unconfirmed` is whether such values raise its mean by 2% or more.
    """

    node: str
    site: str
    lat: float | None
    lon: float | None
    indoor: bool
    mean: float | None
    highest: float | None
    capture: float
    left_out: float
    unconfirmed: bool


class Loaded(NamedTuple):
    """`hourly` has the one quantity."""

    about: About
    hourly: Hourly

    @property
    def period(self) -> Period:
        return Period(self.about.start_ms, self.about.end_ms)


def examined(store: Store, period: Period | None, say: Say) -> Period:
    """Bring the period's flags up to date, and return the part of it that has readings."""
    compact(store)
    period = within_record(store, period)
    due = {day // WINDOW_DAYS: day for day in flags.unexamined(store) if day in period.days}
    with task_runner(glance.node_count(store)) as map_tasks:  # A pool starts only if there is a task.
        for done, day in enumerate(due.values()):
            say(f"Looking for faults in these readings, which is done once: {done / len(due):.0%}.")
            catch_up(store, day * DAY_MS, day * DAY_MS, map_tasks)
        catch_up(store, period.start_ms, period.end_ms - 1, map_tasks)
    return period


def quantities_in(store: Store, period: Period) -> list[str]:
    """List the period's quantities, pollutants first. A calibration may make one from a raw signal."""
    found = hours.quantities_between(store, period.days) | {c.quantity for c in overlays.calibrations(store)}
    return [name for name in dict.fromkeys([*USUAL_FIRST, *QUANTITIES]) if name in found]


def load_period(
    store: Store, period: Period | None, quantity: str | None, say: Say, limits: LimitSet | None = None
) -> Loaded:
    """Load one quantity, by default the first pollutant. With `limits`, hours count as those want."""
    if quantity == "aqi":
        raise InputError("an AQI is made for one hour, and is not averaged; choose a pollutant")
    if quantity:
        require_mappable(quantity)
    period = examined(store, period, say)
    held = list(filter(mappable, quantities_in(store, period)))
    for name in [quantity] if quantity else held:
        say(f"Reading {name}.")
        hourly = query(store, period, None, [name], reference_c=limits.reference_c if limits else None)
        if limits:
            hourly.corrected.values[limits.too_short(name, hourly.measured_percent)] = np.nan
        if np.isfinite(hourly.corrected.values).any():
            about = About(
                quantity=name,
                unit=units_of(name)[0],
                start_ms=period.start_ms,
                end_ms=period.end_ms,
                timezone=network_zone(store),
                quantities=held,
                basis=basis_of(hourly),
            )
            return Loaded(about, hourly)
    others = ", ".join(name for name in held if name != quantity)
    raise NotEnoughData(
        f"there are no readings of {quantity or 'the air'} in that period{others and '; it has '}{others}"
    )


def basis_of(hourly: Hourly, columns: list[int] | slice = slice(None)) -> str:
    """Name the weakest basis of the values in use."""
    in_use = np.isfinite(hourly.corrected.values[..., columns]) & ~left_out(hourly.flag[..., columns])
    return BASES[weakest(hourly.basis[..., columns], in_use)]


def chosen_columns(store: Store, hourly: Hourly, names: Sequence[str]) -> list[int]:
    """Return the columns at the named sites. A name that no site has stands for a node."""
    columns = []
    for name in names:
        site = network.find_site(store, name)
        node = None if site else network.find_node(store, name) or network.get_site(store, name)
        own = [
            column
            for column, deployment in enumerate(hourly.deployments)
            if (site and deployment.site.name == site.name) or (node and deployment.node == node.name)
        ]
        if not own:
            raise NotEnoughData(f"{name} has no readings of {hourly.raw.quantities[0]} in that period")
        columns += own
    return sorted({*columns})


def site_summaries(hourly: Hourly) -> list[SiteSummary]:
    """Summarise the first quantity for each deployment that has a reading."""
    quantity = hourly.raw.quantities[0]
    values = hourly.in_use.series(quantity)
    means, peaks = time_mean(values, quantity), np.fmax.reduce(values)
    raised = is_raised(means, time_mean(hourly.clean.series(quantity), quantity))
    used, read = np.isfinite(values).mean(axis=0), np.isfinite(hourly.corrected.series(quantity)).mean(axis=0)
    return [
        SiteSummary(
            node=deployment.node,
            site=deployment.site.name,
            lat=deployment.site.lat,
            lon=deployment.site.lon,
            indoor=deployment.site.indoor,
            mean=plain(means[column], 4),
            highest=plain(peaks[column], 4),
            capture=round(float(used[column]), 4),
            left_out=round(float(read[column] - used[column]), 4),
            unconfirmed=bool(raised[column]),
        )
        for column, deployment in enumerate(hourly.deployments)
        if read[column]
    ]
