"""Forecasts, advice and alerts as tables."""

from airquilt.analysis.model import NotEnoughData
from airquilt.core.periods import Period
from airquilt.core.rows import columns_of
from airquilt.core.times import now_ms
from airquilt.formats.export import Table, point
from airquilt.services.alerts.conditions import describe
from airquilt.services.exports.measured import chosen_deployments, site_places
from airquilt.services.maps.forecast_rows import forecast_rows
from airquilt.services.maps.layers import load_forecasts
from airquilt.services.placement.rows import AdviceRow, advice_rows
from airquilt.store import Store, alerts, network, results
from airquilt.store.readings import Selection

ALERT_COLUMNS = ("id", "state", "cause", "node", "site", "since", "opened", "closed", "message")
MAX_ALERTS = 1_000_000


def forecast_table(store: Store, selection: Selection) -> Table:
    sites = (
        {*selection.sites, *(d.site.name for d in chosen_deployments(store, selection))}
        if selection.sites
        else ()
    )
    period = Period(selection.from_ms, selection.to_ms)
    table = forecast_rows(load_forecasts(store), sites, selection.quantities, period)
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
