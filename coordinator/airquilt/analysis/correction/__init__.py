"""A network corrects itself against its reference stations, with no co-location. See docs/correction-model.md.

1. `comparison`: what the sensors of one model say around each reference.
2. `response`: one robust regression of the references on that, and on the weather.
3. `fitting`: a gain for each hour, shrinkage by how far the references agree, and the test on left-out ones.
4. `transfer`: the result, one bent line for each hour, which leaves a hot spot its excess.

A reading x becomes x + a·(g·r(x) − x), with the response r, the hour's gain g and the agreement a, up to the top of
what is usual in that hour. The method is our own, built on Huber's regression and James and Stein's shrinkage.
Its cost is linear in hours and sensors.
"""

import numpy as np

from airquilt.analysis.correction.fitting import NetworkFit
from airquilt.analysis.correction.network import CARRY_DAYS, Outcome, attempt, groups, is_possible, weather_of
from airquilt.analysis.model import Cube
from airquilt_agent.protocol.quantities import POLLUTANTS

STRETCH_HOURS, CONTEXT_HOURS = 30 * 24, 10 * 24  # Sensors age and seasons turn, so a fit serves for a month.


def correct(cube: Cube) -> Cube:
    """Return a copy in which the outdoor sites that are not `reference` are corrected as one sensor model.

    Each pollutant is corrected where references overlap with the sensors, and where that beats the raw values on
    references that are left out. Everything else is returned as it is.
    """
    corrected = Cube(cube.times, cube.quantities, cube.sites, cube.values.copy())
    if cube.sites.reference.any():
        for quantity in set(POLLUTANTS).intersection(cube.quantities):
            _correct_quantity(cube, quantity, corrected)
    return corrected


def _correct_quantity(cube: Cube, quantity: str, corrected: Cube) -> None:
    # For each sensor, this has the start and the result of its last fit.
    last: dict[int, tuple[int, NetworkFit | None]] = {}
    for start in range(0, len(cube.times), STRETCH_HOURS):
        stop = min(start + STRETCH_HOURS, len(cube.times))
        first = max(min(start - CONTEXT_HOURS, stop - STRETCH_HOURS), 0)
        seen = cube.select(hours=slice(first, stop + CONTEXT_HOURS))
        weather, one_model = weather_of(seen, quantity), np.zeros(len(cube.sites), np.int16)
        series = seen.series(quantity)
        for group in groups(quantity, series, cube.sites, one_model, [""], np.zeros(series.shape, np.bool_)):
            columns = group.columns.tolist()
            fitted, earlier = max((last.get(at, (-1, None)) for at in columns), key=lambda pair: pair[0])
            done = attempt(quantity, group, weather, earlier if start - fitted <= 24 * CARRY_DAYS else None)
            if done.outcome in (Outcome.APPLIED, Outcome.NO_GAIN):
                last |= dict.fromkeys(columns, (start, done.fit))
            if done.transfer:
                raw = cube.series(quantity)[start:stop, columns]
                values = done.transfer.select(slice(start - first, stop - first))(raw)
                corrected.series(quantity)[start:stop, columns] = np.where(
                    is_possible(raw, quantity), values, raw
                )
