"""Which departures the air itself could have caused. Those are kept, as unconfirmed."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, SELF_EVIDENT, Finding, Kind
from airquilt.analysis.faults.parameters import LOCAL
from airquilt.analysis.faults.runs import Runs
from airquilt.analysis.faults.series import Singles, filled
from airquilt.analysis.faults.window import Window


def spare_the_air(window: Window, found: Finding, expected: Singles, consensus: Singles) -> Finding:
    """Rename as unconfirmed what a local source could explain. A reference station has only self-evident faults."""
    values, slight = window.values, window.trait("slight")
    present, local = ~np.isnan(values), window.has_local_sources[:, None]
    kind = np.where(found.flagged & present, found.kind, Kind.NONE).astype(np.int8)
    compared = (kind != Kind.NONE) & ~np.isin(kind, SELF_EVIDENT)
    departing = compared & local & (kind != Kind.CLOCK) & (kind != Kind.INDOORS)

    runs = Runs(departing, ~departing & present, live=window.live)
    excess, lead = (
        filled(values[runs.cells] - expected[runs.cells]),
        values[runs.cells] - consensus[runs.cells],
    )
    margin = slight[runs.row, 0]
    above = runs.total(np.maximum(excess, 0)) / (runs.total(np.abs(excess)) + 1e-9)
    share = LOCAL.plain_share * window.trait("skewed")[runs.row, 0]
    plainly_high = excess > share * filled(expected[runs.cells]) + LOCAL.plain_slights * margin
    high, ordinary = np.zeros((2, *values.shape), np.bool_)
    high[runs.cells] = plainly_high | (above >= 1 - LOCAL.lulls)
    # A place that has been bad for weeks is not at fault when it is like its neighbours again.
    ordinary[runs.cells] = (above < LOCAL.lulls) & (runs.mean(filled(lead / (margin + 1e-6), -1e3)) > -1)

    if not window.live:  # The first value of a flat line is no repeat, but is a part of it.
        starts = (
            departing[:-1] & (values[:-1] == values[1:]) & np.isin(kind[1:], (Kind.STUCK, Kind.SATURATED))
        )
        kind[:-1][starts], high[:-1][starts] = kind[1:][starts], False
    pinned = (kind == Kind.SATURATED) & (values >= 0.99 * window.trait("full_scale"))
    runs = Runs(pinned, ~pinned & present, live=window.live)
    high[runs.cells] = runs.length <= LOCAL.off_scale_hours

    kind[high] = Kind.UNCONFIRMED
    cleared = (ordinary | (compared & window.sites.reference)) & ~high
    return Finding(np.where(cleared, -CERTAIN, found.odds), kind)
