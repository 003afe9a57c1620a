"""Forecasts, advice and alerts as tables."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from airquilt.analysis.model import NotEnoughData
from airquilt.core.rows import columns_of
from airquilt.core.times import HOUR_MS, iso, now_ms
from airquilt.formats.export import Table, point
from airquilt.formats.values import plain_list
from airquilt.services.alerts.conditions import describe
from airquilt.services.exports.measured import chosen_deployments, site_places
from airquilt.services.maps.layers import SiteForecasts, load_forecasts
from airquilt.services.placement.rows import AdviceRow, advice_rows
from airquilt.store import Store, alerts, network, results
from airquilt.store.readings import Selection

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


def forecast_rows(forecasts: SiteForecasts, selection: Selection, horizons: Sequence[int] = ()) -> Table:
    def pieces() -> Iterator[list[list[Any]]]:
        steps = np.arange(1, forecasts.mean.shape[0] + 1)
        ms = (forecasts.origin + steps) * HOUR_MS
        during = (selection.from_ms <= ms) & (ms < selection.to_ms) & np.isin(steps, horizons or steps)
        times = [iso(time_ms) for time_ms in ms[during].tolist()]
        known = np.asarray(np.isfinite(forecasts.mean).any(axis=0))
        bands = np.array(forecasts.bands)[:, during]
        for column, (site, node) in enumerate(zip(forecasts.sites, forecasts.nodes, strict=True)):
            if site not in (selection.sites or [site]):
                continue
            for row, (quantity, unit) in enumerate(zip(forecasts.quantities, forecasts.units, strict=True)):
                if quantity in (selection.quantities or [quantity]) and known[row, column]:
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
