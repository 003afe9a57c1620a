"""A period's hours with their gaps estimated. Nothing that is estimated is ever stored as a reading."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from airquilt.analysis.filling import NEIGHBOURHOOD, fill
from airquilt.analysis.geometry import distances_km
from airquilt.core.periods import Period
from airquilt.core.rows import Numbers
from airquilt.core.times import HOUR_MS, iso
from airquilt.formats.export import Table
from airquilt.formats.values import rounded
from airquilt.quality.query import query
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import About, chosen_columns, examined, load_period
from airquilt.services.history.requests import SeriesRequest
from airquilt.store import Store

COLUMNS = ("time", "station", "node", "quantity", "value", "low", "high", "unit", "source")
LEARN_FROM_HOURS = 60 * 24  # A shorter period is filled with the help of the weeks before it.


class FilledSeries(Struct):
    """An item for each hour. `low` and `high` are the 90% interval of an estimate, and None for a measurement."""

    site: str
    node: str
    value: Numbers
    low: Numbers
    high: Numbers
    unconfirmed_hours: list[int]


class Filled(About):
    series: list[FilledSeries]


def fill_gaps(store: Store, asked: SeriesRequest, say: Say) -> Filled:
    """An hour that is faulty or excluded is estimated too. One before or after a node's deployment is not."""
    loaded = load_period(store, asked.period(store), asked.quantity, say)
    quantity, period, hours = loaded.about.quantity, loaded.period, len(loaded.hourly.raw.times)
    hourly = loaded.hourly
    if hours < LEARN_FROM_HOURS:
        longer = examined(store, Period(period.end_ms - LEARN_FROM_HOURS * HOUR_MS, period.end_ms), say)
        hourly = query(store, Period(min(longer.start_ms, period.start_ms), period.end_ms), None, [quantity])
    sites, in_use = hourly.raw.sites, hourly.in_use.series(quantity)[-hours:]
    chosen = chosen_columns(store, hourly, asked.sites) or list(range(len(sites)))
    columns = np.array(chosen)
    if asked.sites:
        columns = np.union1d(chosen, np.argsort(distances_km(sites.select(chosen), sites))[:, :NEIGHBOURHOOD])
    estimate = fill(
        hourly.clean.select(sites=columns),
        quantity,
        progress=lambda done: say(f"Filling {quantity}: {done:.0%}."),
    )
    starts_ms, series = np.array(period.hours) * HOUR_MS, []
    for column in chosen:
        deployment, own = hourly.deployments[column], in_use[:, column]
        gaps = np.isnan(own) & (deployment.start_ms < starts_ms + HOUR_MS) & (starts_ms < deployment.end_ms)
        mean, low, high = (
            np.where(gaps, band[-hours:, columns.searchsorted(column)], np.nan) for band in estimate
        )
        if np.isfinite(value := np.where(gaps, mean, own)).any():
            marks = np.flatnonzero(hourly.unconfirmed[-hours:, 0, column]).tolist()
            bands = rounded(value), rounded(low), rounded(high)
            series.append(FilledSeries(deployment.site.name, deployment.node, *bands, marks))
    return Filled(**asdict(loaded.about), series=series)


def filled_table(found: Filled) -> Table:
    """`source` is measured, unconfirmed or estimated."""
    times = [iso(hour * HOUR_MS) for hour in Period(found.start_ms, found.end_ms).hours]

    def pieces() -> Iterator[list[tuple[Any, ...]]]:
        for each in found.series:
            sources = dict.fromkeys(each.unconfirmed_hours, "unconfirmed")
            rows = [
                (time, each.site, each.node, found.quantity, value, low, high, found.unit, source)
                for hour, (time, value, low, high) in enumerate(
                    zip(times, each.value, each.low, each.high, strict=True)
                )
                if value is not None
                for source in [sources.get(hour, "measured") if low is None else "estimated"]
            ]
            yield list(zip(*rows, strict=True))

    return Table(COLUMNS, pieces())
