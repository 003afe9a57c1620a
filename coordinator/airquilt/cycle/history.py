"""The whole record as daily means, for each site's long-term trend and the comparison of entity-knn."""

from collections import defaultdict
from typing import Any

import numpy as np

from airquilt.analysis import entity_knn
from airquilt.analysis.entity_knn import Series
from airquilt.analysis.inference import mappable
from airquilt.analysis.model import Floats, Ints, Sites
from airquilt.cycle.survey import load_land_use, with_land_use
from airquilt.fleet import Overlay, Value
from airquilt.formats.values import plain
from airquilt.hourly import load_hourly
from airquilt.settings import load_settings
from airquilt.store import Store, hours, network
from airquilt.times import ALWAYS_MS, DAY_MS, now_ms
from airquilt_agent.protocol.quantities import units_of

HOURS_FOR_A_DAY = 18
SITE_DAYS_AT_ONCE = 30_000

TREND_COLUMNS = ("site", "quantity", "per_year", "own_per_year", "unit", "years", "neighbours", "note")


def daily_series(store: Store) -> dict[str, tuple[list[Series], Sites]]:
    """By quantity, one series for each site that has it. A reading of a day or a month is one point."""
    reference_c, stays = load_settings(store).aqi.reference_c, {d.id: d for d in network.deployments(store)}
    parts: defaultdict[str, defaultdict[str, list[tuple[Ints, Floats]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    length = min(max(SITE_DAYS_AT_ONCE // max(len(stays), 1), 3), 366)
    for first, last in hours.stretches(store, ALWAYS_MS // DAY_MS, now_ms() // DAY_MS, length):
        hourly = load_hourly(store, 24 * first, 24 * last + 23, reference_c=reference_c)
        days = np.arange(first, last + 1)
        for quantity in filter(mappable, hourly.clean.quantities):
            by_day = hourly.clean.series(quantity).reshape(len(days), 24, -1)
            counts = np.isfinite(by_day).sum(axis=1)
            means = np.nansum(10 ** (np.minimum(by_day, 300) / 10) if quantity == "noise" else by_day, axis=1)
            means = means / np.maximum(counts, 1)
            for column, deployment in enumerate(hourly.deployments):
                if (whole := counts[:, column] >= HOURS_FOR_A_DAY).any():
                    values = (
                        10 * np.log10(means[whole, column]) if quantity == "noise" else means[whole, column]
                    )
                    parts[quantity][deployment.site.name].append((days[whole], values))
    overlay = Overlay(store)
    for deployment_id, day, means in hours.long_means(store, reference_c):
        # A daily mean that starts at any zone's midnight covers the last moment of its UTC day.
        raw = {quantity: Value(mean, "", (day + 1) * DAY_MS - 1, "") for quantity, mean in means.items()}
        stay = stays[deployment_id]
        for quantity, value in overlay.lay(stay.node_id, raw).items():
            if value.sound and mappable(quantity):
                parts[quantity][stay.site.name].append((np.array([day]), np.array([value.value])))
    by_name, land_use = {d.site.name: d.site for d in stays.values()}, load_land_use(store)
    return {
        quantity: (
            [_joined(of_site[name]) for name in sorted(of_site)],
            with_land_use(hours.as_sites([by_name[name] for name in sorted(of_site)]), land_use),
        )
        for quantity, of_site in parts.items()
    }


def _joined(parts: list[tuple[Ints, Floats]]) -> Series:
    days, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    days, firsts = np.unique(days, return_index=True)
    return Series(days.astype("datetime64[D]"), values[firsts])


def trend_rows(store: Store) -> list[dict[str, Any]]:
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
