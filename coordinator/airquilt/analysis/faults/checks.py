"""Every check in order, on one window. What an earlier one flags is hidden from the later ones."""

import numpy as np

from airquilt.analysis.faults.corroboration import corroborated, lone_peaks, towering
from airquilt.analysis.faults.findings import CERTAIN, Finding
from airquilt.analysis.faults.following import detached
from airquilt.analysis.faults.hmm import weigh
from airquilt.analysis.faults.levels import compare_levels, turned_vanes
from airquilt.analysis.faults.nodes import node_faults
from airquilt.analysis.faults.parameters import HMM, LOCAL
from airquilt.analysis.faults.plausibility import spare_the_air
from airquilt.analysis.faults.prediction import Scale, predict
from airquilt.analysis.faults.rules import attenuated_signal, flat_lines, impossible
from airquilt.analysis.faults.scatter import departures
from airquilt.analysis.faults.series import Singles, blanked, filled
from airquilt.analysis.faults.shapes import name_shapes
from airquilt.analysis.faults.states import FINE, ROUGH
from airquilt.analysis.faults.sun import sun_heated
from airquilt.analysis.faults.window import Window
from airquilt.analysis.model import Bools


def check(window: Window) -> tuple[Finding, Singles]:
    """What is wrong, and what each value was expected to be."""
    found = impossible(window)
    if not window.knows(window.values).any():
        return found, np.full_like(window.values, np.nan)
    possible = blanked(window.values, found.flagged)
    found = found.otherwise(flat_lines(window, possible))
    vanes, bearing = turned_vanes(window, window.without(possible, found.flagged))

    possible[:, window.rows("wind_direction")] = np.nan
    possible[..., window.sites.indoor] = np.nan  # Nothing predicts a room.
    values = window.without(possible, found.flagged)
    consensus = window.consensus(values * window.gain) / window.gain
    found = found.otherwise(node_faults(window, values, consensus)).otherwise(vanes)
    found = found.otherwise(attenuated_signal(window, values, consensus))

    values = window.without(values, found.flagged)
    sensors, expected = _sensor_faults(window, values, consensus)
    found = found.otherwise(sun_heated(window, values, consensus)).otherwise(sensors)
    adrift = detached(window, window.without(values, found.flagged), consensus)
    unlike = adrift.otherwise(towering(window, values, consensus))
    np.copyto(expected, consensus, where=unlike.flagged & ~found.flagged)
    return spare_the_air(window, found.otherwise(unlike), expected, consensus), filled(expected, bearing)


def _sensor_faults(window: Window, values: Singles, consensus: Singles) -> tuple[Finding, Singles]:
    """Series that depart from what is expected of them, now or ever since their first value."""
    levels = compare_levels(window, values, consensus)
    out_of_range = levels.out_of_range > 0
    odds, expected = _departing(window, window.without(values, out_of_range), levels.suspect, consensus)
    odds = np.maximum(odds, levels.out_of_range)
    expected = filled(blanked(expected, out_of_range), consensus).clip(
        window.trait("lowest"), window.trait("highest")
    )
    kinds = name_shapes(values, expected, odds > 0, live=window.live)
    return Finding(odds, kinds), expected


def _departing(
    window: Window, values: Singles, suspect: Bools, consensus: Singles
) -> tuple[Singles, Singles]:
    """The log odds of a fault, and the prediction. A rough round first finds what must not be relied on."""
    scale = Scale.of(window, values)
    actual = scale.reduce(values)
    stands_out = ~(values < consensus + LOCAL.plain_share * window.trait("skewed") * consensus)
    # At first a sensor's series may not predict each other, since they can be wrong together.
    for states, mates in ((ROUGH, ~window.same_sensor), (FINE, ~window.same_quantity)):
        suspect = suspect & ~window.trusted
        expected = predict(window, scale, blanked(actual, suspect), mates)
        found = departures(window, scale, actual, expected, suspect)
        odds = weigh(found, states, live=window.live)
        peaks = lone_peaks(window, found) & stands_out
        by_neighbours, by_any = corroborated(window, found, (odds > HMM.doubt_odds) | peaks)
        local = (peaks | (by_any & (odds > 0) & (actual - expected > LOCAL.local_spreads))) & ~by_neighbours
        odds[by_any] = LOCAL.shared_odds
        odds[local] = np.maximum(odds[local], LOCAL.peak_odds)
        suspect = odds > HMM.doubt_odds
    return odds.clip(max=CERTAIN), scale.restore(expected)
