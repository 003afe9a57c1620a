"""Each site's next day, with the AQI that follows, and how earlier forecasts fared."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from airquilt.analysis.aqi import live_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.forecasting import Forecast, backtest, forecast
from airquilt.analysis.inference import mappable
from airquilt.analysis.model import Cube, Estimate, Floats, NotEnoughData
from airquilt.core.executors import Mapper
from airquilt.formats.values import plain
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.maps.layers import AQI, SiteForecasts
from airquilt.services.results import SkillRow
from airquilt_agent.protocol.quantities import units_of

DEFAULT_METHOD = "pooled"
HORIZONS = range(1, 25)
EXCESS_HALF_LIFE_HOURS = 3
CHECKED_HORIZONS = (1, 6, 24)


def make_forecasts(
    inputs: AnalysisInput,
    quantities: Sequence[str] = (),
    *,
    method: str | None = None,
    map_tasks: Mapper = map,
) -> SiteForecasts:
    """Of these quantities, or of all that have enough history. The AQI needs all its pollutants."""
    cube, standard = inputs.cube, inputs.settings.aqi
    for quantity in set(quantities) - {AQI}:
        cube.series(quantity)
    wanted = [
        quantity
        for quantity in filter(mappable, cube.quantities)
        if not quantities or quantity in quantities or (AQI in quantities and quantity in standard.pollutants)
    ]
    method = method or DEFAULT_METHOD
    outcomes = dict(zip(wanted, map_tasks(partial(_attempt, cube, method), wanted), strict=True))
    found = {
        quantity: outcome for quantity, outcome in outcomes.items() if not isinstance(outcome, NotEnoughData)
    }
    if not found:
        raise NotEnoughData(str(next(iter(outcomes.values()), "waiting for readings that can be forecast")))
    bands = {
        quantity: np.array([each.mean[0], each.low[0], each.high[0]]) for quantity, each in found.items()
    }
    for quantity, each in bands.items():
        _carry_excess_on(each, inputs, quantity)
    units = [units_of(quantity)[0] for quantity in found]
    if (pollutants := [q for q in found if q in standard.pollutants]) and (
        not quantities or AQI in quantities
    ):
        series = (
            {q: np.concatenate([inputs.in_use(q)[-HISTORY_HOURS:], bands[q][at]]) for q in pollutants}
            for at in range(3)
        )
        bands[AQI] = np.array([live_index(each, standard.name).index[-len(HORIZONS) :] for each in series])
        units.append("")
    column_of = {site: column for column, site in enumerate(cube.sites.ids)}
    most = max((len(lenders) for each in found.values() for lenders in each.borrowed), default=0)
    borrowed = np.tile(np.arange(len(column_of), dtype=np.int32)[:, None], (len(bands), 1, most))
    for row, each in enumerate(found.values()):
        for column, lenders in enumerate(each.borrowed):
            borrowed[row, column, : len(lenders)] = [column_of[site] for site in lenders]
    sites, nodes = [d.site.name for d in inputs.deployments], [d.node for d in inputs.deployments]
    mean, low, high = np.stack(list(bands.values()), axis=2)
    return SiteForecasts(
        inputs.last, sites, nodes, list(bands), units, mean, low, high, borrowed, standard.name, method
    )


def _carry_excess_on(bands: Floats, inputs: AnalysisInput, quantity: str) -> None:
    """The model has not seen unconfirmed values. Such an event may end at once or go on, so the bands allow both."""
    sites = inputs.is_unconfirmed(quantity)[-1]
    if sites.any():
        mean, low, high = bands[..., sites]
        reading = inputs.in_use(quantity)[-1, sites]
        excess, left = (
            np.fmax(reading - mean[0], 0),
            np.exp2(-np.array(HORIZONS) / EXCESS_HALF_LIFE_HOURS)[:, None],
        )
        bands[..., sites] = mean + left * excess, low, high + excess


def _attempt(cube: Cube, method: str, quantity: str) -> Forecast | NotEnoughData:
    try:
        return forecast(cube, quantity, HORIZONS, method=method)
    except NotEnoughData as waiting:
        return waiting


def by_quantity(forecasts: SiteForecasts) -> dict[str, Estimate]:
    """Each as (horizon, site)."""
    return {
        q: Estimate(*(band[:, row] for band in forecasts.bands)) for row, q in enumerate(forecasts.quantities)
    }


def skill_rows(
    inputs: AnalysisInput, quantities: Sequence[str] = (), *, method: str | None = None
) -> list[SkillRow]:
    rows, waiting = [], NotEnoughData("waiting for readings that can be forecast")
    sites = [None, *(deployment.site.name for deployment in inputs.deployments)]
    for quantity in quantities or filter(mappable, inputs.cube.quantities):
        try:
            found = backtest(inputs.cube, quantity, CHECKED_HORIZONS, method=method or DEFAULT_METHOD)
        except NotEnoughData as error:
            waiting = error
            continue
        ours = np.column_stack([found.by_horizon.rmse, found.by_horizon_and_site.rmse])
        naive = np.column_stack([found.by_horizon.naive_rmse, found.by_horizon_and_site.naive_rmse])
        for column, at in np.argwhere(np.isfinite(ours.T)).tolist():
            rmse, naive_rmse = float(ours[at, column]), float(naive[at, column])
            rows.append(
                SkillRow(
                    quantity=quantity,
                    site=sites[column],
                    horizon=CHECKED_HORIZONS[at],
                    rmse=plain(rmse, 3),
                    same_as_now_rmse=plain(naive_rmse, 3),
                    ratio=plain(rmse / (naive_rmse or np.nan), 3),
                    unit=units_of(quantity)[0],
                )
            )
    if not rows:
        raise waiting
    return rows
