"""Corrects the forecast of the city's mean by a weather forecast, as far as that has helped on the record.

For each horizon, with z the city's mean and u its forecast without weather (square roots, for an amount),

    z[t + h] = u + βᵀ·x + γᵀ·max(W·x + b, 0).

The features x are the recent levels, the time of day and of the week, and the forecast weather at the target,
in the hours that lead up to it, and now. W and b are drawn once at random, which makes the last term a kernel
ridge regression that can learn, say, that only a north wind clears the air.

Weeks of the record are left out in turn. They choose the penalty and the share of the correction that is
applied, and there is no model at all unless it was clearly better there.

A horizon's fit costs O(examples·features²), with at most `MAX_EXAMPLES`, whatever the size of the network.

Source: random features are from Rahimi and Recht, "Weighted sums of random kitchen sinks", 2008.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.forecasting.decomposition import SLOW_HOURS
from airquilt.analysis.forecasting.tables import (
    DAY,
    MIN_SCALE,
    daily_profile,
    day_before,
    earlier,
    ewma,
    held,
)
from airquilt.analysis.model import Floats, Ints
from airquilt_agent.protocol.errors import InputError

Weather = Mapping[str, Floats]  # By name, as (hour of issue, lead − 1).

MIN_DAYS = 14  # Fewer hold too few changes of weather to tell skill from luck.
MAX_EXAMPLES = 8000
FOLDS, SPELL_HOURS = 5, 7 * DAY
PENALTIES = (10.0, 100.0, 1000.0)
RANDOM_FEATURES = 200
MEMORIES = (3, 8, 24)  # In hours: how long the air remembers the weather before the target.
MAX_DEVIATIONS = 4  # A feature is cut here, so that weather beyond the record's is not extrapolated far.
TRIAL_HORIZONS = (6, 12, 24)
STANDARD_ERRORS = 2  # By which the trial must beat the forecast without weather.
# These act by their own value. The others are split into the season and the departure from it.
ABSOLUTE = ("humidity", "wind_east", "wind_north", "wind_speed")


class CityRecord(NamedTuple):
    """The city's mean as (time,), with its forecasts without weather by horizon. Hours count from 1970."""

    hours: Ints
    mean: Floats
    usual: Mapping[int, Floats]
    weather: Weather
    is_amount: bool


class Regression(NamedTuple):
    """`weights` is (feature, fold + 1): those fitted without each fold, and then with all."""

    centre: Floats
    spread: Floats
    weights: Floats
    variance: float
    share: float


class WeatherModel(NamedTuple):
    """It takes these `names` of the weather, and has a regression for each horizon that it improves."""

    names: list[str]
    by_horizon: dict[int, Regression]


NO_MODEL = WeatherModel([], {})


def checked(weather: Mapping[str, ArrayLike], hours: int) -> Weather:
    tables = {name: np.asarray(table, np.float64) for name, table in weather.items()}
    for name, table in tables.items():
        if table.ndim != 2 or len(table) != hours or not table.shape[1]:
            raise InputError(
                f"the weather's {name} has shape {table.shape}; give it as (time, lead - 1), with a row for each "
                f"of the cube's {hours} hours, and NaN where no forecast was issued"
            )
    return {name: np.where(np.isfinite(table), table, np.nan) for name, table in tables.items()}


def fit(record: CityRecord, training_hours: int) -> WeatherModel:
    """For each horizon of `record.usual`, which must have the `TRIAL_HORIZONS`."""
    counts = {name: np.isfinite(table[:training_hours, 0]).sum() for name, table in record.weather.items()}
    names = sorted(name for name, count in counts.items() if count > 0.8 * max(counts.values()))
    features = _Features(record, names)
    trials = {horizon: _fit(features, horizon, training_hours) for horizon in TRIAL_HORIZONS}
    gains = np.sum([trial[1] for trial in trials.values() if trial], axis=0).reshape(-1)
    gains = gains[gains != 0]
    if len(gains) < 2 or gains.mean() <= STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)):
        return NO_MODEL
    fits = trials | {h: _fit(features, h, training_hours) for h in record.usual if h not in trials}
    return WeatherModel(names, {horizon: each[0] for horizon, each in fits.items() if each})


def corrections(
    model: WeatherModel, record: CityRecord, horizons: Sequence[int], first_origin: int
) -> Floats:
    """What to add to each usual forecast, as (horizon, time). It is 0 where no weather forecast was issued.

    Hours before `first_origin` get it from a fit that has not seen them, so that their errors are honest.
    """
    found = np.zeros((len(horizons), len(record.hours)))
    if not record.weather.keys() >= {*model.names}:
        return found
    features = _Features(record, model.names)
    folds = np.where(np.arange(len(record.hours)) < first_origin, _folds(record.hours), FOLDS)
    for row, horizon in zip(found, horizons, strict=True):
        if (regression := model.by_horizon.get(horizon)) and horizon <= features.leads:
            design = _design(features.at(horizon), regression.centre, regression.spread)
            steps = (design @ regression.weights)[np.arange(len(folds)), folds]
            row[:] = regression.share * np.nan_to_num(features.change(horizon, steps, regression.variance))
    return found


class _Features:
    def __init__(self, record: CityRecord, names: Sequence[str]) -> None:
        self.record = record
        self.leads = min((record.weather[name].shape[1] for name in names), default=0)
        weather = {name: record.weather[name][:, : self.leads] for name in names}
        if "wind_east" in weather and "wind_north" in weather:
            weather["wind_speed"] = np.hypot(weather["wind_east"], weather["wind_north"])
        seasons = {name: ewma(weather[name][:, :1], SLOW_HOURS) for name in names if name not in ABSOLUTE}
        self._weather = [table - seasons.get(name, 0) for name, table in weather.items()]
        level = self.root(record.mean)[:, None]
        now, day = held(level), ewma(level, DAY)
        self._cycle = daily_profile(level - day, 10)
        # What was forecast for the coming hour stands for the weather now.
        lately = [ewma(table[:, :1], memory) for table in self._weather for memory in (1, DAY)]
        lately += seasons.values()
        self._state = np.hstack([now, earlier(now, 1), ewma(level, 4), day, ewma(level, SLOW_HOURS), *lately])

    def root(self, values: Floats) -> Floats:
        return np.sqrt(np.maximum(values, 0)) if self.record.is_amount else values

    def change(self, horizon: int, steps: Floats, variance: float) -> Floats:
        """What `steps` in the root add to the usual forecast."""
        usual = self.record.usual[horizon]
        return (
            np.maximum(self.root(usual) + steps, 0) ** 2 + variance - usual
            if self.record.is_amount
            else steps
        )

    def at(self, horizon: int) -> Floats:
        """As (time, feature), with NaN where no forecast was issued."""
        angles = 2 * np.pi * (self.record.hours[:, None] + horizon) / [DAY, DAY / 2, 7 * DAY, 7 * DAY / 2]
        lead_up = np.exp(np.arange(1 - horizon, 1)[:, None] / [1e-9, *MEMORIES])
        return np.column_stack(
            [
                self._state,
                earlier(self._cycle, -day_before(horizon)),
                self.root(self.record.usual[horizon]),
                np.sin(angles),
                np.cos(angles),
                *(table[:, :horizon] @ (lead_up / lead_up.sum(axis=0)) for table in self._weather),
            ]
        )


def _folds(hours: Ints) -> Ints:
    return hours // SPELL_HOURS % FOLDS


def _design(table: Floats, centre: Floats, spread: Floats) -> Floats:
    linear = ((table - centre) / spread).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    # Stored weights depend on this draw, and only the older generator promises never to change it.
    mixing = np.random.RandomState(0).normal(size=(len(centre) + 1, RANDOM_FEATURES))
    bent = np.maximum(linear @ mixing[1:] / np.sqrt(len(centre)) + mixing[0] / 2, 0)
    return np.hstack([2 * linear, bent, np.ones((len(table), 1))])


def _fit(features: _Features, horizon: int, training_hours: int) -> tuple[Regression, Floats] | None:
    """Also gives the squared error that it saved on left-out examples, for each two days."""
    if horizon > features.leads:
        return None
    record, table = features.record, features.at(horizon)
    origins = np.flatnonzero(np.isfinite(table[: max(training_hours - horizon, 0)]).all(axis=1))
    origins = origins[np.isfinite(record.mean[origins] + record.mean[origins + horizon])]
    if len(origins) < MIN_DAYS * DAY:
        return None
    origins = origins[np.linspace(0, len(origins) - 1, min(len(origins), MAX_EXAMPLES)).astype(int)]
    came, usual, folds = (
        record.mean[origins + horizon],
        record.usual[horizon][origins],
        _folds(record.hours[origins]),
    )
    centre, spread = table[origins].mean(axis=0), table[origins].std(axis=0) + MIN_SCALE
    design, misses = _design(table[origins], centre, spread), features.root(came) - features.root(usual)
    weights, unseen = _cross_validated(design, misses, folds)
    variance, steps = float(np.mean((unseen - misses) ** 2)), np.zeros(len(table))
    steps[origins] = unseen
    change = features.change(horizon, steps, variance)[origins]
    share = float(np.clip((came - usual) @ change / (change @ change + MIN_SCALE), 0, 1))
    saved = (came - usual) ** 2 - (came - usual - share * change) ** 2
    gains = np.bincount(origins // (2 * DAY), saved, training_hours // (2 * DAY) + 1)
    return Regression(centre, spread, weights, variance, share), gains.astype(np.float64)


def _cross_validated(design: Floats, target: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """Ridge weights as in `Regression`, at the best penalty, and each example's prediction without its fold."""
    parts = [np.column_stack([design[folds == fold], target[folds == fold]]) for fold in range(FOLDS)]
    grams = np.array([part.T @ part for part in parts])
    grams = np.concatenate([grams.sum(axis=0) - grams, [grams.sum(axis=0)]])
    trials = []
    for penalty in PENALTIES:
        ridged = grams[:, :-1, :-1] + penalty * np.eye(design.shape[1])
        weights = np.linalg.solve(ridged, grams[:, :-1, -1:])[..., 0].T
        trials.append((weights, (design @ weights)[np.arange(len(folds)), folds]))
    return min(trials, key=lambda trial: float(np.sum((trial[1] - target) ** 2)))
