"""What is known around each missing hour, for the network that corrects the autoregression."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from airquilt.analysis.filling.autoregression import Autoregression
from airquilt.analysis.filling.scale import Reals
from airquilt.analysis.gaps import ratio
from airquilt.analysis.model import Bools, Ints

NEIGHBOURS, NAMED_NEIGHBOURS = 6, 3
CYCLE_DAYS = 30  # The daily cycle is that of the days this near.


def nearest_readings(present: Bools) -> tuple[Ints, Ints]:
    """For each (hour, station), the hour of the last reading and of the next, or else the record's end."""
    hours = np.arange(len(present))[:, None]
    return (
        np.maximum.accumulate(np.where(present, hours, 0)),
        np.minimum.accumulate(np.where(present, hours, len(present) - 1)[::-1])[::-1],
    )


def _interpolated(values: Reals) -> Reals:
    hours = np.arange(len(values))
    columns = [
        np.interp(hours, hours[known], own[known])
        for own, known in zip(values.T, np.isfinite(values.T), strict=True)
    ]
    return np.column_stack(columns).astype(np.float32)


def _first_guess(values: Reals) -> Reals:
    """The network's mean, and each station's difference from it, both interpolated in time."""
    counts = np.isfinite(values).sum(axis=1, keepdims=True)
    level = _interpolated(ratio(np.nansum(values, axis=1, keepdims=True), counts))
    return level + _interpolated(values - level)


def _most_alike(path: Reals) -> Ints:
    """As (station, rank). In a small network, a station makes up its own numbers."""
    likeness = np.zeros((path.shape[1],) * 2)
    for part in (path - path.mean(axis=1, keepdims=True), np.diff(path, axis=0)):
        part = part - part.mean(axis=0)
        part /= np.linalg.norm(part, axis=0) + 1e-9
        likeness += part.T @ part
    np.fill_diagonal(likeness, -np.inf)
    return np.argsort(-likeness, axis=1)[:, np.arange(NEIGHBOURS) % max(len(likeness) - 1, 1)]


def _smoothed(values: Reals, hours: int) -> Reals:
    return uniform_filter1d(uniform_filter1d(values, hours, axis=0), hours, axis=0)


def _daily_cycle(path: Reals) -> Reals:
    swings = np.pad(path - _smoothed(path, 15), ((0, -len(path) % 24), (0, 0)))
    by_day = _smoothed(swings.reshape(-1, 24, path.shape[1]), 2 * CYCLE_DAYS + 1)
    return by_day.reshape(swings.shape)[: len(path)]


def describe_gaps(values: Reals, wanted: Bools) -> Reals:
    """Features as (gap, feature) for the `wanted` gaps of (hour, station) values. The first is the estimate."""
    present, guess = np.isfinite(values), _first_guess(values)
    cycle = _daily_cycle(guess)
    # Half of a station's cycle is its own, and half is the network's.
    centre = guess.mean(axis=0) + (cycle + cycle.mean(axis=1, keepdims=True)) / 2
    model = Autoregression.fit(guess - centre, present, np.ones(len(values), np.float32))
    plain = model.bridge(guess - centre, ~present, np.ones_like(guess))
    model = Autoregression.fit(plain, present, model.hour_weights(plain))
    inverse_scale = model.inverse_scale(plain, present)
    path = model.bridge(plain, ~present, inverse_scale)
    surprises, path, plain = model.surprises(path), path + centre, plain + centre

    hour, station = np.nonzero(wanted)
    last, following = (ends[wanted] for ends in nearest_readings(present))
    along = ((hour - last) / np.maximum(following - last, 1)).astype(np.float32)
    alike = _most_alike(path)
    mixing = np.zeros((len(alike),) * 2, np.float32)
    np.add.at(mixing, (alike, np.arange(len(alike))[:, None]), 1 / NEIGHBOURS)
    around, city = path @ mixing, np.broadcast_to(path.mean(axis=1, keepdims=True), path.shape)

    def at(table: Reals, hours: Ints, stations: Ints = station) -> Reals:
        return np.asarray(table[hours.clip(0, len(table) - 1), stations])

    def bulge(table: Reals, stations: Ints = station) -> Reals:
        """How far a table stands above its own straight line across the gap."""
        return np.asarray(
            at(table, hour, stations)
            - (1 - along) * at(table, last, stations)
            - along * at(table, following, stations)
        )

    estimate, weight = path[wanted], present.astype(np.float32)
    levels = np.array([at(path, hour, others) for others in alike[station].T]) - estimate
    bulges = np.array([bulge(path, others) for others in alike[station].T]) - bulge(path)
    guesses = [guess, plain, around, city, np.broadcast_to(np.median(path, axis=1)[:, None], path.shape)]
    guesses += [
        around + _smoothed((path - around) * weight, hours) / (_smoothed(weight, hours) + 1e-3)
        for hours in (9, 59)
    ]
    columns = [
        estimate,
        *(table[wanted] - estimate for table in guesses),
        *(np.log(inverse_scale[wanted]), path.std(axis=1)[hour], np.log(model.precision.diagonal())[station]),
        *(np.log1p(hour - last), np.log1p(following - hour), along),
        *(weight.mean(axis=1)[hour], (weight @ mixing)[wanted]),
        *(np.sin(np.pi / 12 * np.arange(24))[hour % 24], np.cos(np.pi / 12 * np.arange(24))[hour % 24]),
        *(bulge(path), bulge(cycle), bulge(np.broadcast_to(cycle.mean(axis=1, keepdims=True), path.shape))),
        *(at(path, hour + step) - estimate for step in (-1, 1)),
        *(at(path - around, hour + step) + around[wanted] - estimate for step in (-24, 24)),
        *levels[:NAMED_NEIGHBOURS],
        *bulges[:NAMED_NEIGHBOURS],
        *(np.median(levels, axis=0), levels.min(axis=0), levels.max(axis=0)),
        *(np.median(bulges, axis=0), bulges.std(axis=0)),
    ]
    for edge, outward in ((last, -1), (following, 1)):
        own, level = at(path, edge), at(city, edge)
        columns += [own - estimate, own - at(path, edge + outward), own - at(around, edge)]
        columns += [level - at(city, hour), level - at(city, edge + 2 * outward)]
        columns += [at(surprises, edge), at(surprises, edge + outward)]
    return np.stack(columns, axis=1, dtype=np.float32)
