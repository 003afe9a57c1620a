"""Faults of a whole node that show in the rhythm of its day: a wrong clock, and being taken indoors."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, NOTHING, Finding, Kind
from airquilt.analysis.faults.parameters import NODES
from airquilt.analysis.faults.series import Singles, change, delayed, mean, sustained
from airquilt.analysis.faults.window import Window


def node_faults(window: Window, values: Singles, consensus: Singles) -> Finding:
    """One result for each site, as (time, 1, site), from its changes and its neighbours', in tolerances."""
    own, theirs = change(values, NODES.span_hours), change(consensus, NODES.span_hours)
    usual = window.learn("usual swing", lambda: mean(np.abs(theirs[window.past])))
    tolerance = NODES.tolerance * np.maximum(usual, window.trait("slight") / 2) + 1e-6
    own, theirs = own / tolerance, theirs / tolerance
    return _wrong_clock(window, own, theirs).otherwise(_indoors(window, own, theirs, values - consensus))


def _misfit(own: Singles, theirs: Singles) -> Singles:
    """Minus the log likelihood of a heavy-tailed difference, in which large changes may differ by more."""
    return np.log(1 + np.square(own - theirs) / (1 + NODES.tolerance**2 * np.abs(own * theirs)))


def _wrong_clock(window: Window, own: Singles, theirs: Singles) -> Finding:
    """The site's quantities follow the neighbours' better some hours earlier or later than on time."""
    on_time = np.minimum(_misfit(own, theirs), NODES.worst_misfit)
    out_of_step = window.smoothed(mean(on_time.swapaxes(0, 1)), 24) > NODES.out_of_step
    several = window.count_sensors(window.knows(own)) >= 2  # One alone may lag for reasons of its own.
    columns = np.flatnonzero(out_of_step.any(axis=0) & several)
    own, theirs, on_time = (np.take(each, columns, axis=2) for each in (own, theirs, on_time))

    def evidence(lag: int) -> Singles:
        # Live, a node that is ahead of its neighbours can be matched only once they have caught up.
        wait = max(-lag, 0) if window.live else 0
        lagged = _misfit(delayed(own, wait), delayed(theirs, lag + wait))
        return mean((delayed(on_time, wait) - lagged - NODES.clock_margin).swapaxes(0, 1))

    by_lag = np.stack(
        [evidence(lag) for lag in (*NODES.shade_lags, *NODES.lags)], axis=1
    )  # (time, lag, site)
    spells = sustained(by_lag[:, len(NODES.shade_lags) :], NODES.clock_cost, live=window.live).max(axis=1)
    beats_shade = window.smoothed(by_lag, 24).argmax(axis=1) >= len(NODES.shade_lags)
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
    sheltered = _misfit(own, theirs) - _misfit(own, NODES.room_response * theirs) - NODES.indoor_margin
    contrast = np.minimum(np.abs(excess[:, row]) / NODES.room_contrast_c, 1) * 2 - 1
    no_room = (temperature < NODES.room_c[0]) | (temperature > NODES.room_c[1])
    evidence = np.where(no_room, -NODES.indoor_cost / 4, sheltered + NODES.indoor_margin * contrast)
    each = sustained(evidence, NODES.indoor_cost, live=window.live)
    odds = np.where(window.knows(own), each, np.inf).min(axis=1, keepdims=True)
    judged = ~np.isnan(contrast) & window.knows(own).any(axis=0)
    return Finding(np.where(judged, odds, -CERTAIN), Kind.INDOORS)
