"""What speaks for a local event and what for a fault, when a sensor reads more than its neighbours explain."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from airquilt.analysis.faults.findings import Kind, Marks
from airquilt.analysis.faults.joining import Episode
from airquilt.analysis.faults.parameters import EPISODES
from airquilt.analysis.faults.sentences import amount, name_of
from airquilt.analysis.faults.traits import is_pollutant, sensor_of, traits_of
from airquilt.analysis.model import Bools, Cube, Floats

COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


class Clue(NamedTuple):
    points_to: Literal["event", "fault"]
    sentence: str


def clues(cube: Cube, found: Marks, episode: Episode, column: int, twin: Floats | None = None) -> list[Clue]:
    """For an unconfirmed episode at the site in `column`. `twin` is the (2, time) values of its two instruments."""
    row = cube.quantities.index(episode.reading.quantity)
    during = (episode.first <= cube.times) & (cube.times <= episode.last)
    own = Marks(found.kind[..., column], found.expected[..., column])
    hours = during & (own.kind[:, row] == Kind.UNCONFIRMED)
    values, expected = cube.values[..., column], own.expected.astype(np.float64)
    result = [
        *_other_quantities(cube.quantities, row, values[hours], expected[hours]),
        *_second_instrument(twin, hours),
        *_shape(np.where(hours, values[:, row], np.nan), expected[:, row], episode.reading.quantity),
        *_wind(cube, column, hours),
    ]
    if own.flagged[during, row].any():
        result.append(Clue("fault", "In between, the sensor has also given values that no air explains."))
    return result


def _other_quantities(quantities: list[str], row: int, values: Floats, expected: Floats) -> Iterator[Clue]:
    """`values` and `expected` are the episode's, as (hour, quantity)."""
    own = quantities[row]
    for other, quantity in enumerate(quantities):
        known = np.isfinite(values[:, other] + expected[:, other])
        if other == row or not (is_pollutant(own) and is_pollutant(quantity) and known.any()):
            continue
        value, usual = values[known, other].mean(), expected[known, other].mean()
        risen = value - usual > EPISODES.rise_share * abs(usual) + traits_of(quantity).slight
        if (own, quantity) in (("pm1", "pm25"), ("pm25", "pm10")) and 1.2 * value < values[known, row].mean():
            yield Clue("fault", f"{name_of(quantity)} reads less than {name_of(own)}, which is a part of it.")
        elif risen:
            source = (
                "which the same sensor measures"
                if sensor_of(quantity) == sensor_of(own)
                else "from another sensor"
            )
            yield Clue(
                "event", f"{name_of(quantity)}, {source}, is up by {amount(value - usual, quantity)} too."
            )


def _second_instrument(twin: Floats | None, hours: Bools) -> Iterator[Clue]:
    if twin is not None and np.isfinite(twin[:, hours]).all(axis=0).mean() > 0.5:
        yield Clue("event", "Both of the node's instruments show it.")


def _shape(values: Floats, expected: Floats, quantity: str) -> Iterator[Clue]:
    excess = values - expected
    if np.isfinite(np.diff(excess)).sum() < EPISODES.shape_hours:
        return

    known = np.isfinite(excess)
    least, typical, most = np.quantile(excess[known], (0.1, 0.5, 0.9))
    varies = known.sum() >= 2 * EPISODES.shape_hours and np.ptp(expected[known]) > 0
    if np.nanmedian(np.abs(np.diff(excess))) <= EPISODES.steady_step * abs(typical):
        yield Clue("fault", f"The excess stays near {amount(typical, quantity)}, like an offset.")
    elif varies and np.corrcoef(excess[known], expected[known])[0, 1] > EPISODES.in_step:
        yield Clue("fault", "The excess rises and falls in step with the neighbours, like a wrong gain.")
    else:
        ends = f"{amount(least, quantity)} and {amount(most, quantity)}"
        yield Clue("event", f"The excess swings between {ends}, as a plume does.")


def _wind(cube: Cube, column: int, hours: Bools) -> Iterator[Clue]:
    """From the site's own vane, or else from the whole network's."""

    def measured(quantity: str) -> Floats:
        series = cube.series(quantity)[hours] if quantity in cube.quantities else np.empty((0, column + 1))
        series = series[:, column] if np.isfinite(series[:, column]).any() else series
        return np.asarray(series[np.isfinite(series)])

    speeds, bearings = measured("wind_speed"), np.radians(measured("wind_direction"))
    if len(speeds) and np.median(speeds) < EPISODES.calm_m_s:
        yield Clue("event", "The air is calm, so smoke or dust would stay where it is made.")
    elif len(bearings):
        mean = np.exp(1j * bearings).mean()
        if abs(mean) > EPISODES.steady_wind:
            side = COMPASS[round(4 * np.angle(mean) / np.pi) % 8]
            yield Clue("event", f"The wind keeps coming from the {side}, so look for a source on that side.")
        elif abs(mean) < 0.5 and hours.sum() >= EPISODES.shape_hours:
            yield Clue("fault", "The excess is there whichever way the wind blows.")
