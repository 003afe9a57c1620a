"""What was read in an event's peak hour, beside what it is to be compared with."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Cube, Floats
from airquilt.analysis.outliers.levels import LEVEL
from airquilt.analysis.outliers.monitoring import Monitoring
from airquilt.analysis.outliers.summaries import Event, main_shares


class Departure(NamedTuple):
    """A site's value beside the median site's in that hour.

    With no `column`, it is the median site's value beside its usual one at that hour of the day.
    """

    column: int | None
    quantity: str
    value: float
    usual: float


def departures(event: Event, cube: Cube, typical: Floats, monitoring: Monitoring) -> list[Departure]:
    """The most telling first: single sites where Q found the event, and otherwise the network as a whole."""
    peak = cube.hour(event.peak)
    if event.statistic == LEVEL:
        rows = [cube.quantities.index(quantity) for quantity in event.quantities]
        columns = [cube.sites.ids.index(site) for site in event.sites]
    else:
        chart = monitoring.q if event.statistic == "q" else monitoring.t2
        rows = [*map(cube.quantities.index, main_shares(cube.quantities, chart.by_quantity[peak]))]
        columns = [*map(cube.sites.ids.index, main_shares(cube.sites.ids, chart.by_site[peak]))]
    rows = [row for row in rows if np.isfinite(typical[peak, row])]
    if not rows:
        return []
    usual = np.nanmedian(typical[peak % 24 :: 24, rows], axis=0)
    whole = [
        Departure(None, cube.quantities[row], typical[peak, row], each)
        for row, each in zip(rows, usual, strict=True)
    ]
    scale = np.nanstd(typical[:, rows], axis=0) + 1e-9
    single = []
    for column in columns:
        apart = np.abs(cube.values[peak, rows, column] - typical[peak, rows]) / scale
        if np.isfinite(apart).any():
            row = rows[np.nanargmax(apart)]
            single.append(
                Departure(column, cube.quantities[row], cube.values[peak, row, column], typical[peak, row])
            )
    return single or whole if event.statistic == "q" else whole + single
