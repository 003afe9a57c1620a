"""What analysis has found, as tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from airquilt.analysis.aqi import Standard
from airquilt.analysis.faults.findings import UNCONFIRMED
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import NotEnoughData
from airquilt.core.rows import columns_of
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, HOUR_MS, iso, now_ms
from airquilt.formats.export import Geometry, Row, Table, point
from airquilt.formats.values import plain_list
from airquilt.services.alerts.review import describe
from airquilt.services.exports.measured import chosen_deployments, site_places
from airquilt.services.maps.layers import AQI, Layer, SiteForecasts, load_forecasts, load_layer
from airquilt.services.placement.rows import AdviceRow, advice_rows
from airquilt.store import Store, alerts, network, results
from airquilt.store.readings import Selection
from airquilt_agent.protocol.errors import InputError

ALERT_COLUMNS = ("id", "state", "cause", "node", "site", "since", "opened", "closed", "message")
MAX_ALERTS = 1_000_000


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


def map_table(layers: Sequence[Layer], index: Layer | None, hours: Sequence[int]) -> Table:
    """A row for each hour (counted from 1970), layer and cell, with the AQI there. Unknown cells are empty."""
    grid, standard = layers[0].grid, layers[0].standard
    cells = grid.cells()
    chances = [f"p_{re.sub(r'[^a-z0-9]+', '_', category.name.lower())}" for category in standard.categories]
    columns = [
        "time",
        "lat",
        "lon",
        "quantity",
        "value",
        "low",
        "high",
        "unit",
        "aqi",
        "category",
        "dominant",
        *chances,
        "flag",
        "basis",
    ]

    def pieces() -> Iterator[list[list[Any]]]:
        for hour in hours:
            air = _air_columns(index, standard, hour, len(cells))
            for layer in layers:
                bands = [
                    plain_list(band[hour - layer.first].tolist())
                    for band in (layer.mean, layer.low, layer.high)
                ]
                time, name, unit, basis = (
                    [text] * len(cells) for text in (iso(hour * HOUR_MS), layer.name, layer.unit, layer.basis)
                )
                flags = np.where(layer.unconfirmed[hour - layer.first], UNCONFIRMED, "").tolist()
                yield [time, cells.lat.tolist(), cells.lon.tolist(), name, *bands, unit, *air, flags, basis]

    return Table(columns, pieces(), cell_outlines(grid), grid)


def cell_outlines(grid: Grid) -> Callable[[Row], Geometry]:
    def outline(row: Row) -> Geometry:
        south, north = (round(row["lat"] + side * grid.lat_step / 2, 5) for side in (-1, 1))
        west, east = (round(row["lon"] + side * grid.lon_step / 2, 5) for side in (-1, 1))
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        return {"type": "Polygon", "coordinates": [ring]}

    return outline


def _air_columns(index: Layer | None, standard: Standard, hour: int, cells: int) -> list[list[Any]]:
    """The dominant pollutant and the chance of each category are known for the newest measured hour."""
    blank: list[Any] = [None] * cells
    if index is None:
        return [blank] * (3 + len(standard.categories))
    values = index.mean[hour - index.first]
    names = {at: category.name for at, category in enumerate(standard.categories)}
    columns: list[list[Any]] = [
        [int(value) if value == value else None for value in values.tolist()],
        [names.get(at) for at in standard.category(values).tolist()],
    ]
    if hour != index.first + index.now or "dominant" not in index.extra:
        return columns + [blank] * (1 + len(standard.categories))
    chances = index.extra["probability"].astype(np.float64).round(3).T.tolist()
    return [*columns, [name or None for name in index.extra["dominant"].tolist()], *map(plain_list, chances)]


def maps_table(store: Store, selection: Selection) -> Table:
    """The stored maps: of the newest hour, or of the hours selected."""
    if selection.sites:
        raise InputError("a map has cells, not sites; leave out the site")
    with store.snapshot():
        stored = results.variants(store, Layer)
        names = selection.quantities or [name for name in stored if name != AQI] or [AQI]
        layers = [load_layer(store, name) for name in names]
        index = load_layer(store, AQI) if AQI in stored else None
    first, hours = layers[0].first, [layers[0].first + layers[0].now]
    if (selection.from_ms, selection.to_ms) != (ALWAYS_MS, FOREVER_MS):
        held = range(first, first + len(layers[0].mean))
        if not (hours := [hour for hour in held if selection.from_ms <= hour * HOUR_MS < selection.to_ms]):
            raise InputError(
                f"the stored maps run from {iso(held[0] * HOUR_MS)} to {iso(held[-1] * HOUR_MS)}; "
                "for an earlier hour or a period's mean, use the Overview or `airquilt map`"
            )
    return map_table(layers, index, hours)


def forecast_rows(forecasts: SiteForecasts, selection: Selection, horizons: Sequence[int] = ()) -> Table:
    def pieces() -> Iterator[list[list[Any]]]:
        steps = np.arange(1, forecasts.mean.shape[0] + 1)
        ms = (forecasts.origin + steps) * HOUR_MS
        during = (selection.from_ms <= ms) & (ms < selection.to_ms) & np.isin(steps, horizons or steps)
        times = [iso(time_ms) for time_ms in ms[during].tolist()]
        known = np.asarray(np.isfinite(forecasts.mean).any(axis=0))
        bands = np.array(forecasts.bands)[:, during]
        for column, (site, node) in enumerate(zip(forecasts.sites, forecasts.nodes, strict=True)):
            for row, (quantity, unit) in enumerate(zip(forecasts.quantities, forecasts.units, strict=True)):
                wanted = site in (selection.sites or [site]) and quantity in (
                    selection.quantities or [quantity]
                )
                if wanted and known[row, column]:
                    numbers = map(plain_list, bands[..., row, column].tolist())
                    lenders = "; ".join(forecasts.lenders(row, column))
                    basis = forecasts.basis[quantity][column] if forecasts.basis else ""
                    same = [[text] * len(times) for text in (site, node, quantity, unit, lenders, basis)]
                    yield [times, steps[during].tolist(), *same[:3], *numbers, *same[3:]]

    return Table(columns_of(ForecastRow), pieces())


def forecast_table(store: Store, selection: Selection) -> Table:
    if selection.sites:
        selection = selection._replace(
            sites={*selection.sites, *(d.site.name for d in chosen_deployments(store, selection))}
        )
    table = forecast_rows(load_forecasts(store), selection)
    table.place = site_places(store, "station")
    return table


def advice_table(store: Store, selection: Selection) -> Table:
    if (advice := results.latest_advice(store)) is None:
        raise NotEnoughData(results.waiting_for(store, "advice"))
    names = {*selection.sites, *(deployment.node for deployment in chosen_deployments(store, selection))}
    rows = [
        row for row in advice_rows(advice.body) if not selection.sites or {row["node"], row["site"]} & names
    ]
    return Table.of(columns_of(AdviceRow), rows, point)


def alerts_table(store: Store, selection: Selection) -> Table:
    found = alerts.open_alerts(store) + alerts.closed_alerts(
        store, since_ms=selection.from_ms, limit=MAX_ALERTS
    )
    deployments: dict[str, list[network.Deployment]] = {}
    for deployment in network.deployments(store):
        deployments.setdefault(deployment.node, []).append(deployment)
    rows = []
    for alert in found:
        site = next(
            (d.site.name for d in reversed(deployments.get(alert.node, [])) if d.start_ms <= alert.opened_ms),
            None,
        )
        about = not selection.quantities or {*alert.evidence.get("quantities", ())} & {*selection.quantities}
        where = not selection.sites or {site, alert.node} & {*selection.sites}
        if alert.start_ms < selection.to_ms and about and where:
            rows.append({**describe(alert, now_ms()), "site": site})
    return Table.of(ALERT_COLUMNS, rows, site_places(store, "site"))
