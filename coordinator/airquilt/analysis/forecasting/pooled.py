"""The default: a forecast for the city, plus one for each site's difference from it.

The city has one example an hour, so its regression is held close to a rule of thumb. The differences
have one for every site, and share a single regression: a new site is served by what the others taught it.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from airquilt.analysis.forecasting.past import STILL, Model, Past, Rows, outcomes, plausible
from airquilt.analysis.forecasting.tables import DAY, across_sites, ages, fading_mean
from airquilt.analysis.forecasting.track import SLOW_HOURS, Track
from airquilt.analysis.model import Floats
from airquilt.analysis.stations import mappable

CITY_RIDGE = 30.0
SITE_RIDGE = 300.0
HINT_SIZE = 0.3  # Clock and weather get less say than the series' own past.
YOUNG_HOURS = 150  # With fewer hours than this, examples count for much less than their number.
GAIN_DOUBT_HOURS = 100
MAX_PACES = 10  # The most that a neighbour's departure counts for, so that a fault stays its own.
POWER = 1.0
HUBER = 2.0

# For each horizon: a first guess at the change (row,), and features (feature, row) that may improve it.
Design = Callable[[Rows], Iterator[tuple[Floats, Floats]]]


def fit(past: Past, horizons: Sequence[int]) -> Model:
    city = _city(past.values)
    hours = Rows(np.arange(len(past.values)), np.zeros(len(past.values), dtype=np.int64))
    trained = np.unique(past.examples.hour)
    design = _city_design(past, city, horizons)
    city_change = _learn(past, city, design, horizons, Rows(trained, trained * 0), CITY_RIDGE)(hours)

    gains = _gains(past.training, city.now[: past.training_hours])
    sites = Track(past.values - gains * city.now)
    design = _site_design(past, sites, city, city_change, horizons)
    site_change = _learn(past, sites, design, horizons, past.examples, SITE_RIDGE)

    def predict(rows: Rows) -> Floats:
        shared: Floats = gains[rows.site] * (rows.of(city.now) + city_change[:, rows.hour])
        return shared + rows.of(sites.now) + site_change(rows)

    return Model(predict, past.neighbours)


def _city(values: Floats) -> Track:
    """The sites' common course. Each is levelled first, so that one's coming or going moves nothing."""
    offsets = fading_mean(values - across_sites(values), SLOW_HOURS)
    return Track(across_sites(values - offsets))


def _gains(values: Floats, city: Floats) -> Floats:
    """How strongly each site follows the city: near 1, until its own hours show otherwise."""
    known = np.isfinite(values)
    hours = np.maximum(known.sum(axis=0), 1)
    own, shared = (np.where(known, table, 0) for table in (values, city))
    own, shared = (np.where(known, table - table.sum(axis=0) / hours, 0) for table in (own, shared))
    own_squares, products, shared_squares = (
        np.einsum("ts,ts->s", a, b) for a, b in ((own, own), (own, shared), (shared, shared))
    )
    noise = np.maximum(own_squares - products**2 / (shared_squares + STILL), 0) / hours
    doubt = GAIN_DOUBT_HOURS * np.where(hours < DAY // 2, shared_squares + 1, noise) + STILL
    gains: Floats = (products + doubt) / (shared_squares + doubt)
    return gains


def _city_design(past: Past, city: Track, horizons: Sequence[int]) -> Design:
    angle = 2 * np.pi * np.arange(len(past.values))[:, None] / DAY
    clock = [wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)]
    fast, day, slow = city.departures()
    hints = [wave * factor for wave in clock for factor in (city.pace, fast, day, slow)]
    hints += [np.abs(fast), np.abs(slow), city.pace]
    for other in filter(mappable, past.cube.quantities):
        if other != past.quantity:
            track = Track(across_sites(plausible(past.cube, other)))
            fresh = ages(track.values) < DAY
            for departure in track.departures():
                size = fading_mean(np.where(fresh, np.abs(departure), np.nan), SLOW_HOURS) + STILL
                hints.append(np.where(fresh, departure / size, 0) * city.pace * 2)

    def design(rows: Rows) -> Iterator[tuple[Floats, Floats]]:
        state = city.state(rows) + [HINT_SIZE * rows.of(hint) for hint in hints]
        for horizon in horizons:
            guess, outlook = city.outlook(rows, horizon)
            yield guess, np.array(state + outlook)

    return design


def _site_design(
    past: Past, sites: Track, city: Track, city_change: Floats, horizons: Sequence[int]
) -> Design:
    counts = np.maximum(past.neighbours.sum(axis=1), 1)
    nearby = []
    for departure in sites.departures():
        paces = np.where(past.age == 0, departure / sites.pace, 0).clip(-MAX_PACES, MAX_PACES)
        nearby.append(np.multiply((past.neighbours @ paces.T).T, sites.pace / counts, order="C"))

    def design(rows: Rows) -> Iterator[tuple[Floats, Floats]]:
        state = sites.state(rows) + [rows.of(table) for table in nearby]
        departure = rows.of(sites.level) - rows.of(sites.slow)
        for horizon, change in zip(horizons, city_change, strict=True):
            guess, outlook = sites.outlook(rows, horizon)
            # A site's lead over the city grows and shrinks with the city's own level.
            swell = np.tanh(change[rows.hour] / (MAX_PACES * rows.of(city.pace)))
            yield guess, np.array([*state, *outlook, departure * swell])

    return design


def _learn(
    past: Past, track: Track, design: Design, horizons: Sequence[int], examples: Rows, ridge: float
) -> Callable[[Rows], Floats]:
    """Fit a regression for each horizon, and return their prediction of the change as (horizon, row)."""
    now, unit = examples.of(track.now), examples.of(track.pace)
    hours = len(np.unique(examples.hour))
    weights = []
    for horizon, (guess, features) in zip(horizons, design(examples), strict=True):
        missed = outcomes(track.values, examples, horizon, past.training_hours) - now - guess
        # Errors overlap for as many hours as they look ahead.
        penalty = ridge * horizon**POWER * (1 + (YOUNG_HOURS / max(hours - horizon, 1)) ** 2)
        weights.append(_robust_ridge(features / unit, missed / unit, penalty))

    def change(rows: Rows) -> Floats:
        return np.array(
            [guess + w @ features for w, (guess, features) in zip(weights, design(rows), strict=True)]
        )

    return change


def _robust_ridge(features: Floats, target: Floats, penalty: float) -> Floats:
    """Two steps of Huber regression from zero, with `penalty` in units of the residual variance."""
    known = np.isfinite(target)
    target = np.where(known, target, 0)
    weights = np.zeros(len(features))
    for _ in range(2 if known.any() else 0):
        misses = np.abs(target - weights @ features)
        limit = HUBER * np.quantile(misses[known], 0.8) + STILL
        trust = known * limit / np.maximum(misses, limit)
        variance = np.mean(np.minimum(misses[known], limit) ** 2)
        trusted = features * trust
        ridge = (penalty * variance + 1e-3) * np.eye(len(features))
        weights = np.linalg.solve(trusted @ features.T + ridge, trusted @ target)
    return weights
