"""Forecasts to the end of tomorrow, from snapped positions."""

from contextlib import suppress

import numpy as np
import scipy

from airquilt.analysis.forecasting import Forecaster
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Estimate, NotEnoughData
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.forecast_weather import LEADS, ForecastWeather
from airquilt.services.forecasts import tomorrow

HORIZONS = range(1, LEADS + 1, 3)  # The site shows no finer steps.
MOST_SITES = 100  # Enough for a smooth map of hours to come.


def hours_ahead(inputs: AnalysisInput) -> int:
    return tomorrow(inputs.last, inputs.settings.timezone).hours[-1] - inputs.last


def forecast_sites(inputs: AnalysisInput, weather: ForecastWeather, learned: Learned) -> dict[str, Estimate]:
    """Each pollutant that has enough history, as (hour ahead, site)."""
    cube, hours, found = inputs.cube, np.arange(1, hours_ahead(inputs) + 1), {}
    # The weather's rows are those of the operator's cube, which ends with the same hour but may start with another.
    issued = {
        name: np.pad(table, ((len(cube.times), 0), (0, 0)), constant_values=np.nan)[-len(cube.times) :]
        for name, table in weather.issued.items()
    }
    for quantity in cube.quantities:
        reporting = np.flatnonzero(np.isfinite(cube.series(quantity)[-24:]).any(axis=0))
        if not len(reporting):
            continue
        chosen = np.isin(np.arange(len(cube.sites)), reporting[:: -(-len(reporting) // MOST_SITES)])
        with suppress(NotEnoughData):
            model, fits = weather.models.get(quantity), learned.part((quantity, chosen.tobytes()))
            made = Forecaster(
                cube.select(sites=chosen),
                quantity,
                HORIZONS,
                weather=issued,
                weather_model=model,
                learned=fits,
            ).forecast()
            bands = np.full((3, len(hours), len(cube.sites)), np.nan)
            steps = np.array([made.mean, made.low, made.high])[:, 0]
            line = scipy.interpolate.make_interp_spline(HORIZONS, steps, k=1, axis=1, check_finite=False)
            bands[..., chosen] = line(hours)
            found[quantity] = Estimate(*bands)
    return found
