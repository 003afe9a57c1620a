"""Faults of a whole node that show in the rhythm of its day: a wrong clock, and being taken indoors."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, NOTHING, Finding, Kind
from airquilt.analysis.faults.series import Singles, change, delayed, mean, sustained
from airquilt.analysis.faults.window import Window

SPAN_HOURS = 2  # Changes are taken over this long, to lift them above a sensor's noise.
TOLERANCE = 0.4  # A healthy site's changes match its neighbours' to this share of their usual size.

SHADE_LAGS = (-1, 1)  # Shade alone can shift a site's day by an hour.
LAGS = (*range(-12, -1), *range(2, 13))
CLOCK_MARGIN = 0.35  # By how much a lag must fit better, hour after hour.
CLOCK_COST = 6.0
WORST_MISFIT = 2.0  # So that a lag must fit well, and not merely better.
OUT_OF_STEP = 0.7  # The mean misfit over a day from which lags are worth trying.

ROOM_TEMPERATURES = (10, 33)
ROOM_RESPONSE = 0.1  # The share of a change outdoors that reaches a room.
ROOM_CONTRAST_C = 5.0
INDOOR_MARGIN = 0.3
INDOOR_COST = 10.0


def node_faults(window: Window, values: Singles, consensus: Singles) -> Finding:
    """One result for each site, as (time, 1, site), from its changes and its neighbours', in tolerances."""
    own, theirs = change(values, SPAN_HOURS), change(consensus, SPAN_HOURS)
    tolerance = TOLERANCE * np.maximum(mean(np.abs(theirs[window.past])), window.trait("slight") / 2) + 1e-6
    own, theirs = own / tolerance, theirs / tolerance
    return _wrong_clock(window, own, theirs).otherwise(_indoors(window, own, theirs, values - consensus))


def _misfit(own: Singles, theirs: Singles) -> Singles:
    """Minus the log likelihood of a heavy-tailed difference, in which large changes may differ by more."""
    return np.log(1 + np.square(own - theirs) / (1 + TOLERANCE**2 * np.abs(own * theirs)))


def _wrong_clock(window: Window, own: Singles, theirs: Singles) -> Finding:
    """The site's quantities follow the neighbours' better some hours earlier or later than on time."""
    on_time = np.minimum(_misfit(own, theirs), WORST_MISFIT)
    out_of_step = window.smoothed(mean(on_time.swapaxes(0, 1)), 24) > OUT_OF_STEP
    several = window.count_sensors(window.knows(own)) >= 2  # One alone may lag for reasons of its own.
    columns = np.flatnonzero(out_of_step.any(axis=0) & several)
    own, theirs, on_time = (np.take(each, columns, axis=2) for each in (own, theirs, on_time))

    def evidence(lag: int) -> Singles:
        # Live, a node that is ahead of its neighbours can be matched only once they have caught up.
        wait = max(-lag, 0) if window.live else 0
        lagged = _misfit(delayed(own, wait), delayed(theirs, lag + wait))
        return mean((delayed(on_time, wait) - lagged - CLOCK_MARGIN).swapaxes(0, 1))

    by_lag = np.stack([evidence(lag) for lag in (*SHADE_LAGS, *LAGS)], axis=1)  # (time, lag, site)
    spells = sustained(by_lag[:, len(SHADE_LAGS) :], CLOCK_COST, live=window.live).max(axis=1)
    beats_shade = window.smoothed(by_lag, 24).argmax(axis=1) >= len(SHADE_LAGS)
    seen = np.logical_or.accumulate(out_of_step[:, columns]) if window.live else True
    odds = np.full(window.values[:, :1].shape, -CERTAIN)
    odds[:, 0, columns] = np.where((spells > 0) & beats_shade & seen, spells, -CERTAIN)
    return Finding(odds, Kind.CLOCK)


def _indoors(window: Window, own: Singles, theirs: Singles, excess: Singles) -> Finding:
    """Temperature and humidity both stop following the weather, at the warmth of a room."""
    if "temperature" not in window.quantities:
        return NOTHING
    climate, row = window.rows("temperature", "humidity"), window.rows("temperature")
    own, theirs, temperature = own[:, climate], theirs[:, climate], window.values[:, row]
    sheltered = _misfit(own, theirs) - _misfit(own, ROOM_RESPONSE * theirs) - INDOOR_MARGIN
    contrast = np.minimum(np.abs(excess[:, row]) / ROOM_CONTRAST_C, 1) * 2 - 1
    no_room = (temperature < ROOM_TEMPERATURES[0]) | (temperature > ROOM_TEMPERATURES[1])
    evidence = np.where(no_room, -INDOOR_COST / 4, sheltered + INDOOR_MARGIN * contrast)
    each = sustained(evidence, INDOOR_COST, live=window.live)
    odds = np.where(window.knows(own), each, np.inf).min(axis=1, keepdims=True)
    judged = ~np.isnan(contrast) & window.knows(own).any(axis=0)
    return Finding(np.where(judged, odds, -CERTAIN), Kind.INDOORS)
