"""The weather forecasts that ours lean on, and what a year of the record has taught about them."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from airquilt.analysis.forecasting import learn_weather
from airquilt.analysis.forecasting.weather import NO_MODEL, Weather, WeatherModel
from airquilt.analysis.model import NotEnoughData
from airquilt.analysis.stations import mappable
from airquilt.core.periods import Period
from airquilt.quality.query import query
from airquilt.services.analysis_input import AnalysisInput
from airquilt.store import Store, results, weather
from airquilt.store.results import Result
from airquilt.store.staleness import edits

LEADS = 49  # From just after midnight to the end of tomorrow, on which the clocks may go back.
RECORD_DAYS = 400
RECORD_SITES = 50  # More do not change the city's mean.


class WeatherModels(Result):
    """By quantity, as learned by `hour`. Later hours of that UTC day use them, while their `basis` holds."""

    kind = "weather models"
    models: dict[str, WeatherModel]
    hour: int = 0
    basis: str = ""


class ForecastWeather(NamedTuple):
    """`issued` has a row for each hour of the analysis input's cube."""

    issued: Weather
    models: dict[str, WeatherModel]

    def helps(self, quantity: str) -> bool:
        model = self.models.get(quantity, NO_MODEL)
        return bool(model.by_horizon) and all(
            name in self.issued and np.isfinite(self.issued[name][-1, 0]) for name in model.names
        )


NO_WEATHER = ForecastWeather({}, {})


def load_weather(store: Store, inputs: AnalysisInput) -> ForecastWeather:
    """What the weather does is learned once a day, and again after an edit or when earlier forecasts arrive."""
    issued = weather.as_issued(store, inputs.period, LEADS)
    if not issued:
        return NO_WEATHER
    quantities, known = list(filter(mappable, inputs.cube.quantities)), results.load(store, WeatherModels)
    day, standard = inputs.last // 24, inputs.settings.standard
    record = inputs.period.start_ms, edits(store), weather.issues_before(store, 24 * day)
    basis = json.dumps([day, quantities, standard, *record])
    if not known or known.basis != basis or known.hour > inputs.last:
        results.save(store, known := WeatherModels(_learn(store, inputs, quantities), inputs.last, basis))
    return ForecastWeather(issued, known.models)


def _learn(store: Store, inputs: AnalysisInput, quantities: list[str]) -> dict[str, WeatherModel]:
    """Each from the outdoor sites that have measured it for longest."""
    issued = weather.as_issued(store, Period.of_hours(inputs.last - 24 * RECORD_DAYS, inputs.last), LEADS)
    unknown = int(np.isfinite([table[:, 0] for table in issued.values()]).any(axis=0).argmax())
    issued = {name: table[unknown:] for name, table in issued.items()}
    period = Period.of_hours(inputs.last - 24 * RECORD_DAYS + unknown, inputs.last)
    models = dict.fromkeys(quantities, NO_MODEL)
    sharing = defaultdict(list)  # Quantities that have the same sites are loaded together.
    for quantity in quantities:
        measuring = np.isfinite(inputs.cube.series(quantity)).any(axis=0) & ~inputs.cube.sites.indoor
        by_age = sorted(np.flatnonzero(measuring).tolist(), key=lambda at: inputs.deployments[at].start_ms)
        sharing[tuple(by_age[:RECORD_SITES])].append(quantity)
    for columns, sharers in sharing.items():
        record = query(store, period, [inputs.deployments[at] for at in columns], quantities).clean
        for quantity in sharers:
            leads = LEADS if quantity in inputs.settings.aqi.pollutants else 24
            with suppress(NotEnoughData):
                models[quantity] = learn_weather(record, quantity, range(1, leads + 1), issued)
    return models
