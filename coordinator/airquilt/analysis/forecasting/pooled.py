"""The default method forecasts the city's mean, and each site's difference from it.

With c the city's mean, g a site's gain on it, and d = y − g·c the site's difference,

    y[t + h] = g·(c[t] + Δc) + d[t] + Δd, where each Δ = baseline + βᵀ·x.

The baseline repeats the daily cycle and reverts to the mean. The features x are lags, moving averages and
daily profiles, with the other quantities for the city and the neighbours for a site. Each horizon's β comes
from a ridge regression with Huber weights.

All sites share one regression for their differences. A second serves sites with only a few days of history.
It is fitted on segments of the others' records, each taken as if it were a new site.

The tables cost O(hours·sites), and only an `Excerpt` of each is kept. The fit takes at most
`MAX_EXAMPLES` rows, however large the network.

Source: pooling the observations of many sites is the data augmentation of Unnikrishnan and others,
"Entity-level stream classification", 2019, doi:10.1007/s41060-019-00177-1. The rest is our own.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from airquilt.analysis.forecasting import city
from airquilt.analysis.forecasting.decomposition import Decomposition, Regressors
from airquilt.analysis.forecasting.history import History, Model
from airquilt.analysis.forecasting.ridge import fit_ridge
from airquilt.analysis.forecasting.tables import DAY, Rows, abs_changes, sample
from airquilt.analysis.model import Floats

RIDGE = 60.0
NEWCOMER_RIDGE = 30.0
NEWCOMER_DAYS = (6, 12)  # When a site starts and finishes moving from one regression to the other.
SEGMENTS = 200
SEGMENT_DAYS = 8
SEGMENT_EXAMPLES = 8000
MAX_SCALES = 10  # The most that a neighbour's departure counts for, so that a fault stays its own.


def fit(history: History, horizons: Sequence[int]) -> Model:
    city_series = city.city_mean(history.values)
    city_changes = city.changes_with_weather(history, city_series, horizons)
    learned, hours = history.learned, history.training_hours
    gains = learned.once("gains", lambda: city.gains(history.training, city_series.now[:hours]))
    differences, locate = history.values - gains * city_series.now, history.excerpt.locate
    sites, nearby = _decomposed(history, differences)
    # A site's departure from its usual lead over the city grows and shrinks with the city's level.
    level_changes = dict(
        zip(horizons, np.tanh(city_changes / (MAX_SCALES * city_series.scale.T)), strict=True)
    )

    def regressors(rows: Rows, ahead: Sequence[int] = horizons) -> Regressors:
        at = locate(rows)
        around, departure = [at.of(table) for table in nearby], sites.departure(at)
        for (baseline, own), horizon in zip(sites.regressors(at, ahead), ahead, strict=True):
            yield baseline, np.vstack([own, *around, departure * level_changes[horizon][rows.hour]])

    def site_weights(ahead: Sequence[int]) -> Floats:
        rows, at = history.examples, locate(history.examples)
        now, scale = at.of(sites.now), at.of(sites.scale)
        return fit_ridge(regressors(rows, ahead), differences[:hours], rows, now, scale, ahead, RIDGE)

    usual: list[Floats] = learned.each("sites", horizons, site_weights)
    young: list[Floats] = learned.each(
        "newcomers", horizons, partial(_newcomer_weights, history, differences)
    )
    own = slice(young[0].shape[-1])

    def predict(rows: Rows) -> Floats:
        at = locate(rows)
        days = at.of(sites.days)
        newcomer_share = np.interp(days, NEWCOMER_DAYS, [1, 0])
        shared = gains[rows.site] * (rows.of(city_series.now) + city_changes[:, rows.hour])
        means: Floats = at.of(sites.now) + shared
        for mean, old, new, (baseline, features) in zip(means, usual, young, regressors(rows), strict=True):
            constant, decaying = new @ features[own]
            mean += (
                baseline
                + old @ features
                + newcomer_share * (constant + decaying / days - old[own] @ features[own])
            )
        return means

    return Model(predict, history.neighbours)


def _decomposed(history: History, differences: Floats) -> tuple[Decomposition, list[Floats]]:
    """Return excerpts of the sites' decomposition, and of their neighbours' mean departures on their own scale."""
    changes, links = abs_changes(differences), history.neighbours
    scaled = np.empty((3, *differences.T.shape))

    def own(block: slice) -> Decomposition:
        sites = Decomposition.of(differences[:, block].copy(), changes[:, block])
        for table, departure in zip(scaled, sites.departures(), strict=True):
            table[block] = (
                np.where(np.isnan(sites.values), 0, departure / sites.scale).clip(-MAX_SCALES, MAX_SCALES).T
            )
        return sites

    def around(block: slice) -> Iterator[Floats]:
        lenders = links[block]
        return ((lenders @ table).T / np.maximum(lenders.sum(axis=1), 1) for table in scaled)

    sites = Decomposition(*history.excerpt.of(own))
    return sites, [table * sites.scale for table in history.excerpt.of(around)]


def _newcomer_weights(history: History, differences: Floats, horizons: Sequence[int]) -> Floats:
    """Fit a new site's weights, as (horizon, 2, feature). The second set is divided by its days."""
    length = min(SEGMENT_DAYS * DAY, history.training_hours)
    hour, site = np.random.default_rng(0).permutation(history.examples, axis=1)[:, :SEGMENTS]
    starts = np.minimum(hour - (DAY - 1), history.training_hours - length)
    segments = Decomposition.of(differences[starts + np.arange(length)[:, None], site])
    examples = sample(segments.values, SEGMENT_EXAMPLES)
    days = examples.of(segments.days)
    regressors = (
        (baseline, np.vstack([own, own / days])) for baseline, own in segments.regressors(examples, horizons)
    )
    now, scale = examples.of(segments.now), examples.of(segments.scale)
    weights = fit_ridge(regressors, segments.values, examples, now, scale, horizons, NEWCOMER_RIDGE)
    return weights.reshape(len(horizons), 2, -1)
