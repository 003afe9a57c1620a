"""The stored forecasts as a table. It is light to import, so that the command is quick."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from airquilt.core.periods import ALWAYS, Period
from airquilt.core.rows import columns_of
from airquilt.core.times import HOUR_MS, iso
from airquilt.formats.export import Table
from airquilt.formats.values import plain_list
from airquilt.services.maps.layers import SiteForecasts

SERIES_PER_PIECE = 500


class ForecastRow(TypedDict):
    time: str
    horizon: int
    station: str
    node: str
    quantity: str
    value: float | None
    low: float | None
    high: float | None
    unit: str
    borrowed_from: str
    basis: str


def forecast_rows(
    forecasts: SiteForecasts,
    sites: Collection[str] = (),
    quantities: Collection[str] = (),
    period: Period = ALWAYS,
    horizons: Sequence[int] = (),
) -> Table:
    """By site, quantity and time. No `sites`, `quantities` or `horizons` means all."""
    steps = np.arange(1, len(forecasts.mean) + 1)
    ms = (forecasts.origin + steps) * HOUR_MS
    during = (period.start_ms <= ms) & (ms < period.end_ms) & np.isin(steps, horizons or steps)
    times, bands = [*map(iso, ms[during].tolist())], np.array(forecasts.bands)[:, during]
    wanted = np.isfinite(forecasts.mean).any(axis=0).T
    wanted &= np.isin(forecasts.sites, [*sites] or forecasts.sites)[:, None]
    wanted &= np.isin(forecasts.quantities, [*quantities] or forecasts.quantities)
    series = np.argwhere(wanted if times else wanted[:0])

    def labels(column: int, row: int) -> tuple[str, ...]:
        quantity, lenders = forecasts.quantities[row], "; ".join(forecasts.lenders(row, column))
        basis = forecasts.basis[quantity][column] if forecasts.basis else ""
        return (
            forecasts.sites[column],
            forecasts.nodes[column],
            quantity,
            forecasts.units[row],
            lenders,
            basis,
        )

    def pieces() -> Iterator[list[list[Any]]]:
        for start in range(0, len(series), SERIES_PER_PIECE):
            columns, rows = series[start : start + SERIES_PER_PIECE].T.tolist()
            same = np.array([*map(labels, columns, rows)], object).repeat(len(times), axis=0).T.tolist()
            numbers = (plain_list(band[:, rows, columns].T.ravel().tolist()) for band in bands)
            yield [times * len(rows), steps[during].tolist() * len(rows), *same[:3], *numbers, *same[3:]]

    return Table(columns_of(ForecastRow), pieces())
