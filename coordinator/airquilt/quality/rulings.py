"""Keeps each of the operator's rulings in force for as long as its episode goes on."""

from collections import defaultdict

import numpy as np

from airquilt.analysis.faults.findings import FAMILIES, Kinds
from airquilt.analysis.faults.joining import DAILY, spells
from airquilt.analysis.faults.traits import sensor_of, traits_of
from airquilt.analysis.gaps import median
from airquilt.analysis.model import Bools
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.quality.hourly import Hourly
from airquilt.store import Store, overlays
from airquilt.store.overlays import Verdict

LONG_MS = 7 * DAY_MS  # Detection may take a departure that has lasted longer for the sensor's usual level.


def follow_rulings(store: Store, hourly: Hourly, kinds: Kinds) -> Bools:
    """Move the end of each lasting ruling on, or close it. Return the marked cells that rulings answer."""
    cube, first = hourly.clean, hourly.span[0]
    answered, columns = np.zeros(kinds.shape, np.bool_), defaultdict(list)
    for column, deployment in enumerate(hourly.deployments):
        columns[deployment.node_id].append((column, deployment))
    start_ms = (first + np.arange(len(cube.times))) * HOUR_MS
    for ruling in (verdict for verdict in overlays.verdicts(store) if verdict.answers):
        rows = np.flatnonzero([sensor_of(name) == sensor_of(ruling.quantity) for name in cube.quantities])
        # A ruling stays with the place where its episode began.
        here = [
            (column, d)
            for column, d in columns[ruling.node_id]
            if d.start_ms - HOUR_MS < ruling.start_ms < d.end_ms
        ]
        end_ms, lasting = ruling.end_ms, False
        for column, deployment in here[-1:]:
            marked = np.isin(kinds[:, rows, column], FAMILIES[ruling.answers])
            if ruling.lasting:
                daily = ruling.good and bool(np.isin(kinds[:, rows, column][marked], DAILY).any())
                for cells, ongoing in spells(marked, ~np.isnan(cube.values[:, rows, column]), daily=daily):
                    times = start_ms[cells.any(axis=1)]
                    if times[0] < ruling.end_ms and ruling.start_ms <= times[-1]:
                        end_ms, lasting = max(end_ms, int(times[-1]) + HOUR_MS), ongoing
                if (
                    not (lasting or ruling.good)
                    and end_ms - ruling.start_ms > LONG_MS
                    and _still_off(hourly, ruling, column)
                ):
                    end_ms, lasting = max(end_ms, int(start_ms[-1]) - DAY_MS), True
                if deployment.end_ms <= start_ms[-1] + HOUR_MS:
                    end_ms, lasting = min(end_ms, deployment.end_ms), False
            during = (ruling.start_ms <= start_ms) & (start_ms < end_ms)
            answered[:, rows, column] |= marked & during[:, None]
        if ruling.lasting and (end_ms, lasting) != (ruling.end_ms, True):
            overlays.follow(store, ruling, end_ms, lasting=lasting)
    return answered


def _still_off(hourly: Hourly, ruling: Verdict, column: int) -> bool:
    """Whether the last day keeps half of the lead over the network's median that the ruled period had."""
    cube, first = hourly.clean, hourly.span[0]
    if ruling.quantity not in cube.quantities:
        return False
    series = cube.series(ruling.quantity)
    lead = series[:, column] - median(series.T)
    ruled = lead[max(ruling.start_ms // HOUR_MS - first, 0) : max(ruling.end_ms // HOUR_MS - first, 1)]
    before, lately = median(ruled), median(lead[-24:])
    return bool(abs(before) > traits_of(ruling.quantity).slight and lately / before > 0.5)
