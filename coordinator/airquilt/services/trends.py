"""The whole record as daily means, for each site's long-term trend and the comparison of entity-knn."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np

from airquilt.analysis import entity_knn
from airquilt.analysis.entity_knn import Series
from airquilt.analysis.model import Floats, Ints, Sites
from airquilt.analysis.stations import mappable
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, DAY_MS, now_ms
from airquilt.formats.values import plain
from airquilt.quality import long_readings
from airquilt.quality.query import query
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.services.results import TrendRow
from airquilt.store import Store, hours, network
from airquilt.store.daily import means_by_day
from airquilt.store.network import Deployment
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.quantities import units_of

HOURS_FOR_A_DAY = 18
SITE_DAYS_AT_ONCE = 30_000


Days = tuple[str, Deployment, Ints, Floats]  # A quantity at one place: days since 1970, and their means.


def daily_series(store: Store) -> dict[str, tuple[list[Series], Sites]]:
    """By quantity, one series for each site that has it. A reading of a day or a month is one point."""
    reference_c, deployments = (
        load_settings(store).aqi.reference_c,
        {d.id: d for d in network.deployments(store)},
    )
    parts: defaultdict[str, defaultdict[str, list[tuple[Ints, Floats]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    by_name = {}
    for quantity, deployment, days, means in chain(
        _from_hours(store, len(deployments)),
        _from_long_readings(store, reference_c),
    ):
        if len(days):
            parts[quantity][deployment.site.name].append((days, means))
            by_name[deployment.site.name] = deployment.site
    land_use = load_land_use(store)
    return {
        quantity: (
            [_joined(of_site[name]) for name in sorted(of_site)],
            with_land_use(hours.as_sites([by_name[name] for name in sorted(of_site)]), land_use),
        )
        for quantity, of_site in parts.items()
    }


def _from_hours(store: Store, sites: int) -> Iterator[Days]:
    """Days that have yet to be examined for faults are left out."""
    length = min(max(SITE_DAYS_AT_ONCE // max(sites, 1), 3), 366)
    for first, last in hours.stretches(store, ALWAYS_MS // DAY_MS, now_ms() // DAY_MS, length):
        hourly = query(store, Period.of_days(first, last))
        days, examined = np.arange(first, last + 1), ~hourly.unexamined[::24]
        for quantity in filter(mappable, hourly.clean.quantities):
            by_day = hourly.clean.series(quantity).reshape(len(days), 24, -1)
            counts = np.isfinite(by_day).sum(axis=1)
            means = np.nansum(10 ** (np.minimum(by_day, 300) / 10) if quantity == "noise" else by_day, axis=1)
            means = means / np.maximum(counts, 1)
            for column, deployment in enumerate(hourly.deployments):
                whole = examined & (counts[:, column] >= HOURS_FOR_A_DAY)
                values = means[whole, column]
                yield (
                    quantity,
                    deployment,
                    days[whole],
                    10 * np.log10(values) if quantity == "noise" else values,
                )


def _from_long_readings(store: Store, reference_c: float) -> Iterator[Days]:
    for series in long_readings.checked(store, means_by_day(store, reference_c)):
        if mappable(series.quantity):
            sound = np.isfinite(series.values)
            yield series.quantity, series.deployment, series.start_ms[sound] // DAY_MS, series.values[sound]


def _joined(parts: list[tuple[Ints, Floats]]) -> Series:
    days, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    days, firsts = np.unique(days, return_index=True)
    return Series(days.astype("datetime64[D]"), values[firsts])


def trend_rows(store: Store) -> list[TrendRow]:
    return [
        {
            "site": trend.site,
            "quantity": quantity,
            "per_year": plain(trend.per_year, 3),
            "own_per_year": plain(trend.own_per_year, 3),
            "unit": units_of(quantity)[0],
            "years": plain(trend.years, 3),
            "neighbours": "; ".join(trend.neighbours),
            "note": trend.note,
        }
        for quantity, (series, sites) in daily_series(store).items()
        for trend in entity_knn.trends(series, sites)
    ]
