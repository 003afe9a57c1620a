"""The default: a forecast for the city, plus one for each site's difference from it.

All sites share one regression for their differences. A second serves sites whose daily cycle rests on
only a few days. It is fitted on pieces of the others' records, each taken as if it were a new site.
"""

from collections.abc import Sequence

import numpy as np

from airquilt.analysis.forecasting import city
from airquilt.analysis.forecasting.past import Model, Past
from airquilt.analysis.forecasting.ridge import learn
from airquilt.analysis.forecasting.tables import DAY, Rows, sample
from airquilt.analysis.forecasting.track import Design, Track
from airquilt.analysis.model import Floats

RIDGE = 60.0
NEWCOMER_RIDGE = 30.0
YOUTH_DAYS = (6, 12)  # When a site starts and finishes moving from one regression to the other.
PIECES = 200
PIECE_DAYS = 8
PIECE_EXAMPLES = 8000
MAX_PACES = 10  # The most that a neighbour's departure counts for, so that a fault stays its own.


def fit(past: Past, horizons: Sequence[int]) -> Model:
    course = city.common_course(past.values)
    city_changes = city.changes(past, course, horizons)
    gains = city.gains(past.training, course.now[: past.training_hours])
    sites = Track(past.values - gains * course.now)
    nearby = _nearby(past, sites)
    # A site's departure from its usual lead over the city grows and shrinks with the city's level.
    swells = np.tanh(city_changes / (MAX_PACES * course.pace.T))

    def design(rows: Rows) -> Design:
        around, departure = [rows.of(table) for table in nearby], sites.departure(rows)
        for (guess, own), swell in zip(sites.design(rows, horizons), swells, strict=True):
            yield guess, np.vstack([own, *around, departure * swell[rows.hour]])

    examples = past.examples
    usual = learn(design(examples), sites, examples, horizons, past.training_hours, RIDGE)
    young = _newcomer_weights(past, sites, horizons)
    own = slice(young.shape[-1])

    def predict(rows: Rows) -> Floats:
        days = rows.of(sites.days)
        youth = np.interp(days, YOUTH_DAYS, [1, 0])
        shared = gains[rows.site] * (rows.of(course.now) + city_changes[:, rows.hour])
        means: Floats = rows.of(sites.now) + shared
        for mean, old, new, (guess, features) in zip(means, usual, young, design(rows), strict=True):
            lasting, passing = new @ features[own]
            mean += guess + old @ features + youth * (lasting + passing / days - old[own] @ features[own])
        return means

    return Model(predict, past.neighbours)


def _nearby(past: Past, sites: Track) -> list[Floats]:
    """The mean departures of each site's neighbours, carried over in paces."""
    shares = sites.pace / np.maximum(past.neighbours.sum(axis=1), 1)
    tables = []
    for departure in sites.departures():
        paces = np.where(past.age == 0, departure / sites.pace, 0).clip(-MAX_PACES, MAX_PACES)
        tables.append(np.multiply((past.neighbours @ paces.T).T, shares, order="C"))
    return tables


def _newcomer_weights(past: Past, sites: Track, horizons: Sequence[int]) -> Floats:
    """Weights of a site's own features as (horizon, 2, feature). The second set is divided by its days."""
    length = min(PIECE_DAYS * DAY, past.training_hours)
    hour, site = np.random.default_rng(0).permutation(past.examples, axis=1)[:, :PIECES]
    starts = np.minimum(hour - (DAY - 1), past.training_hours - length)
    pieces = Track(sites.values[starts + np.arange(length)[:, None], site])
    examples = sample(pieces.values, PIECE_EXAMPLES)
    days = examples.of(pieces.days)
    design = ((guess, np.vstack([own, own / days])) for guess, own in pieces.design(examples, horizons))
    return learn(design, pieces, examples, horizons, length, NEWCOMER_RIDGE).reshape(len(horizons), 2, -1)
