"""The course that all sites share, how strongly each follows it, and its forecast."""

from collections.abc import Iterator, Sequence

import numpy as np

from airquilt.analysis.forecasting.past import Past, plausible
from airquilt.analysis.forecasting.ridge import learn
from airquilt.analysis.forecasting.tables import DAY, STILL, Rows, across_sites, ages, fading_mean, sample
from airquilt.analysis.forecasting.track import SLOW_HOURS, Design, Track
from airquilt.analysis.model import Floats
from airquilt.analysis.stations import mappable

RIDGE = 30.0
HINT_SIZE = 0.2  # The clock and the other quantities get less say than the city's own past.
GAIN_DOUBT_HOURS = 25


def common_course(values: Floats) -> Track:
    """The sites' mean. Each is levelled, and a new one fades in, so that coming and going moves nothing."""
    offsets = fading_mean(values - across_sites(values), SLOW_HOURS)
    standing = np.minimum(np.isfinite(values).cumsum(axis=0, dtype=np.float64), SLOW_HOURS)
    return Track(across_sites(values - offsets, standing))


def gains(values: Floats, city: Floats) -> Floats:
    """Each site's slope on the city, as (site,): near 1, until its own hours show otherwise."""
    known = np.isfinite(values)
    hours = np.maximum(known.sum(axis=0), 1)
    own, shared = (np.where(known, table, 0) for table in (values, city))
    own, shared = (np.where(known, table - table.sum(axis=0) / hours, 0) for table in (own, shared))
    own_squares, products, shared_squares = (
        np.einsum("ts,ts->s", a, b) for a, b in ((own, own), (own, shared), (shared, shared))
    )
    noise = np.maximum(own_squares - products**2 / (shared_squares + STILL), 0) / hours
    doubt = GAIN_DOUBT_HOURS * noise + STILL
    return np.asarray(np.where(hours < DAY // 2, 1, (products + doubt) / (shared_squares + doubt)))


def changes(past: Past, city: Track, horizons: Sequence[int]) -> Floats:
    """The city's forecast change from every hour, as (horizon, time)."""
    hints = HINT_SIZE * np.hstack([*_clock_hints(city), *(city.pace * hint for hint in _other_hints(past))]).T

    def design(rows: Rows) -> Design:
        hinted = hints[:, rows.hour]
        return ((guess, np.vstack([own, hinted])) for guess, own in city.design(rows, horizons))

    examples = sample(city.values[: past.training_hours], past.training_hours)
    fits = learn(design(examples), city, examples, horizons, past.training_hours, RIDGE)
    every = design(Rows(*np.indices(city.values.shape).reshape(2, -1)))
    return np.array([guess + fit @ features for fit, (guess, features) in zip(fits, every, strict=True)])


def _clock_hints(city: Track) -> Iterator[Floats]:
    """A departure lasts longer at some hours than at others, and longer upwards than downwards."""
    angle = 2 * np.pi * np.arange(len(city.values))[:, None] / DAY
    for factor in (city.pace, *city.departures()):
        yield np.abs(factor)
        for turns in (1, 2):
            yield from (factor * np.sin(turns * angle), factor * np.cos(turns * angle))


def _other_hints(past: Past) -> Iterator[Floats]:
    """How unusual each other quantity is across the city: a rising wind clears the air."""
    for quantity in filter(mappable, past.cube.quantities):
        if quantity != past.quantity:
            course = across_sites(plausible(past.cube, quantity))
            fresh = ages(course) < DAY
            for departure in Track(course).departures():
                usual = fading_mean(np.where(fresh, np.abs(departure), np.nan), SLOW_HOURS) + STILL
                yield np.where(fresh, 2 * departure / usual, 0)
