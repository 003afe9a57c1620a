"""Each site's next day, with the AQI that follows, and how earlier forecasts fared."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

import numpy as np

from airquilt.analysis.aqi import live_index
from airquilt.analysis.aqi.averages import HISTORY_HOURS
from airquilt.analysis.forecasting import Forecast, Forecaster, backtest
from airquilt.analysis.forecasting.exceedance import sampled
from airquilt.analysis.forecasting.history import city_means
from airquilt.analysis.learned import Learned
from airquilt.analysis.limits import LIMIT_SETS
from airquilt.analysis.model import Cube, Estimate, Floats, NotEnoughData
from airquilt.analysis.stations import mappable
from airquilt.core.basis import BASES
from airquilt.core.executors import Mapper
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, local_date, parse_time
from airquilt.formats.values import plain
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.forecast_weather import NO_WEATHER, ForecastWeather
from airquilt.services.maps.layers import AQI, DayAhead, SiteForecasts
from airquilt.services.results import SkillRow
from airquilt.store.settings import Settings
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
    weather: ForecastWeather = NO_WEATHER,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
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
    attempt = partial(
        _attempt,
        means=city_means(cube),
        method=method,
        weather=weather,
        settings=inputs.settings,
        origin=inputs.last,
    )
    alone = (cube.only([quantity]) for quantity in wanted)
    learned = learned or Learned()
    outcomes = dict(zip(wanted, learned.map(map_tasks, attempt, wanted, alone), strict=True))
    made = {quantity: each for quantity, each in outcomes.items() if not isinstance(each, NotEnoughData)}
    found = {quantity: hours for quantity, (hours, _) in made.items()}
    if not found:
        raise NotEnoughData(str(next(iter(outcomes.values()), "waiting for readings that can be forecast")))
    bands = {
        quantity: np.array([each.mean, each.low, each.high])[:, 0, : len(HORIZONS)]
        for quantity, each in found.items()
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
    for row, forecast in enumerate(found.values()):
        for column, lenders in enumerate(forecast.borrowed):
            borrowed[row, column, : len(lenders)] = [column_of[site] for site in lenders]
    sites, nodes = [d.site.name for d in inputs.deployments], [d.node for d in inputs.deployments]
    codes = {q: inputs.site_basis(pollutants if q == AQI else [q], len(cube.times)) for q in bands}
    mean, low, high = np.stack(list(bands.values()), axis=2)
    return SiteForecasts(
        inputs.last,
        sites,
        nodes,
        list(bands),
        units,
        mean,
        low,
        high,
        borrowed,
        standard.name,
        method,
        tuple(day for _, day in made.values() if day),
        tuple(filter(weather.helps, found)) if method == DEFAULT_METHOD else (),
        {quantity: [BASES[code] for code in each.tolist()] for quantity, each in codes.items()},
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


def _attempt(
    learned: Learned,
    cube: Cube,
    *,
    means: dict[str, Floats],
    method: str,
    weather: ForecastWeather,
    settings: Settings,
    origin: int,
) -> tuple[Forecast, DayAhead | None] | NotEnoughData:
    """Forecast the cube's one quantity. The horizons begin with `HORIZONS`."""
    (quantity,), limits = cube.quantities, LIMIT_SETS.get(settings.warning_limits)
    limit, day = limits.limit(quantity, "day") if limits else None, tomorrow(origin, settings.timezone)
    hours = range(day.start_ms // HOUR_MS - origin, day.end_ms // HOUR_MS - origin)
    horizons = sorted({*HORIZONS, *(sampled(hours) if limit else ())})
    try:
        fit = Forecaster(
            cube,
            quantity,
            horizons,
            None,
            method,
            weather.issued,
            weather.models.get(quantity),
            learned,
            means,
        )
    except NotEnoughData as waiting:
        return waiting
    if limits and limit:
        level = limit.micrograms(settings.aqi.reference_c)
        with suppress(NotEnoughData):
            (mean,), (chance,) = fit.chance_over(level * limit.edge / limit.level, hours)
            return fit.forecast(), DayAhead(quantity, *day, limits.short_title, level, mean, chance)
    return fit.forecast(), None


def tomorrow(origin: int, zone: str) -> Period:
    """The local day after the one that is running when hour `origin` ends."""
    today = local_date((origin + 1) * HOUR_MS, zone)
    return Period(*(parse_time((today + timedelta(days)).isoformat(), zone) for days in (1, 2)))


def by_quantity(forecasts: SiteForecasts) -> dict[str, Estimate]:
    """Each as (horizon, site)."""
    return {
        q: Estimate(*(band[:, row] for band in forecasts.bands)) for row, q in enumerate(forecasts.quantities)
    }


def skill_rows(
    inputs: AnalysisInput,
    quantities: Sequence[str] = (),
    *,
    method: str | None = None,
    weather: ForecastWeather = NO_WEATHER,
) -> list[SkillRow]:
    """What the weather does is learned anew, since the stored model has seen the days that are tested."""
    rows, waiting = [], NotEnoughData("waiting for readings that can be forecast")
    sites = [None, *(deployment.site.name for deployment in inputs.deployments)]
    for quantity in quantities or filter(mappable, inputs.cube.quantities):
        try:
            found = backtest(
                inputs.cube,
                quantity,
                CHECKED_HORIZONS,
                method=method or DEFAULT_METHOD,
                weather=weather.issued,
            )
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
