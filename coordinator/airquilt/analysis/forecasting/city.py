"""This module finds the city's mean series, each site's gain on it, and its forecast."""

from collections.abc import Iterator, Sequence

import numpy as np

from airquilt.analysis.blocks import blocks
from airquilt.analysis.forecasting import weather
from airquilt.analysis.forecasting.decomposition import SLOW_HOURS, Decomposition, Regressors
from airquilt.analysis.forecasting.history import History
from airquilt.analysis.forecasting.ridge import fit_ridge
from airquilt.analysis.forecasting.tables import (
    DAY,
    MIN_SCALE,
    Rows,
    across_sites,
    ages,
    by_sites,
    ewma,
    sample,
)
from airquilt.analysis.model import Floats
from airquilt.analysis.stations import valid_range

RIDGE = 30.0
COVARIATE_WEIGHT = 0.2  # The clock and the other quantities weigh less than the city's own history.
GAIN_PRIOR_HOURS = 25


def city_mean(values: Floats) -> Decomposition:
    """Average the sites. Offsets are removed and new sites fade in, so that gaps do not shift the mean."""
    plain = across_sites(values)
    level = by_sites(lambda own: own - ewma(own - plain, SLOW_HOURS), values)
    hours_known = by_sites(
        lambda own: np.isfinite(own).cumsum(axis=0, dtype=float).clip(max=SLOW_HOURS), values
    )
    return Decomposition.of(across_sites(level, hours_known))


def gains(values: Floats, city: Floats) -> Floats:
    """Return each site's slope on the city's mean as (site,), shrunk towards 1."""
    return np.concatenate([_slopes(values[:, sites], city) for sites in blocks(*values.T.shape)])


def _slopes(values: Floats, city: Floats) -> Floats:
    known = np.isfinite(values)
    hours = np.maximum(known.sum(axis=0), 1)
    own, shared = (np.where(known, table, 0) for table in (values, city))
    own, shared = (np.where(known, table - table.sum(axis=0) / hours, 0) for table in (own, shared))
    own_squares, products, shared_squares = (
        np.einsum("ts,ts->s", a, b) for a, b in ((own, own), (own, shared), (shared, shared))
    )
    noise = np.maximum(own_squares - products**2 / (shared_squares + MIN_SCALE), 0) / hours
    prior = GAIN_PRIOR_HOURS * noise + MIN_SCALE
    return np.asarray(np.where(hours < DAY // 2, 1, (products + prior) / (shared_squares + prior)))


def changes(history: History, city: Decomposition, horizons: Sequence[int]) -> Floats:
    """Forecast the change in the city's mean from every hour, as (horizon, time)."""
    covariates = (
        COVARIATE_WEIGHT
        * np.hstack(
            [*_clock_covariates(city), *(city.scale * covariate for covariate in _other_covariates(history))]
        ).T
    )

    def regressors(rows: Rows) -> Regressors:
        at_origins = covariates[:, rows.hour]
        return ((baseline, np.vstack([own, at_origins])) for baseline, own in city.regressors(rows, horizons))

    training = city.values[: history.training_hours]
    examples = sample(training, len(training))
    now, scale = examples.of(city.now), examples.of(city.scale)
    fits = fit_ridge(regressors(examples), training, examples, now, scale, horizons, RIDGE)
    every = regressors(Rows(*np.indices(city.values.shape).reshape(2, -1)))
    return np.array(
        [baseline + fit @ features for fit, (baseline, features) in zip(fits, every, strict=True)]
    )


def record(history: History, city: Decomposition, horizons: Sequence[int]) -> weather.CityRecord:
    horizons = sorted({*horizons, *weather.TRIAL_HORIZONS})
    return weather.CityRecord(
        history.cube.times.astype("datetime64[h]").astype(np.int64),
        city.values[:, 0],
        dict(zip(horizons, city.now.T + changes(history, city, horizons), strict=True)),
        history.weather,
        valid_range(history.quantity) == (0, np.inf),
    )


def changes_with_weather(history: History, city: Decomposition, horizons: Sequence[int]) -> Floats:
    """As `changes`, and corrected by the weather forecast where there is one that helps."""
    if not history.weather or (history.weather_model and not history.weather_model.by_horizon):
        return changes(history, city, horizons)
    past = record(history, city, horizons)
    model = history.weather_model or weather.fit(past, history.training_hours)
    usual = np.array([past.usual[horizon] for horizon in horizons]) - city.now.T
    return np.asarray(usual + weather.corrections(model, past, horizons, history.training_hours - 1))


def _clock_covariates(city: Decomposition) -> Iterator[Floats]:
    """A departure lasts longer at some hours than at others, and longer upwards than downwards."""
    angle = 2 * np.pi * np.arange(len(city.values))[:, None] / DAY
    for factor in (city.scale, *city.departures()):
        yield np.abs(factor)
        for turns in (1, 2):
            yield from (factor * np.sin(turns * angle), factor * np.cos(turns * angle))


def _other_covariates(history: History) -> Iterator[Floats]:
    """Yield how unusual each other quantity is across the city. A rising wind, say, clears the air."""
    for mean in history.other_means:
        fresh = ages(mean) < DAY
        for departure in Decomposition.of(mean).departures():
            usual = ewma(np.where(fresh, np.abs(departure), np.nan), SLOW_HOURS) + MIN_SCALE
            yield np.where(fresh, 2 * departure / usual, 0)
