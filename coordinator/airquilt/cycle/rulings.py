"""Keeps each of the operator's rulings in force for as long as its episode goes on."""

from airquilt.analysis.faults.series import median
from airquilt.analysis.faults.traits import traits_of
from airquilt.hourly import Hourly
from airquilt.store import Store, overlays
from airquilt.store.overlays import Verdict
from airquilt.times import DAY_MS, HOUR_MS
from airquilt.verdicts import Episode, answers

LONG_MS = 7 * DAY_MS  # Detection may take a departure that has lasted longer for the sensor's usual level.


def follow_episodes(store: Store, hourly: Hourly, episodes: list[Episode]) -> None:
    for ruling in overlays.verdicts(store):
        if ruling.lasting:
            own = [episode for episode in episodes if answers(ruling, episode)]
            end_ms = max([ruling.end_ms, *(episode["end_ms"] for episode in own)])
            lasting = any(episode["ongoing"] for episode in own)
            if (
                not lasting
                and not ruling.good
                and end_ms - ruling.start_ms > LONG_MS
                and _still_off(hourly, ruling)
            ):
                lasting, end_ms = True, max(end_ms, (hourly.span[1] - 23) * HOUR_MS)
            if (end_ms, lasting) != (ruling.end_ms, True):
                overlays.follow(store, ruling, end_ms, lasting=lasting)


def _still_off(hourly: Hourly, ruling: Verdict) -> bool:
    """Whether the last day keeps half of the lead over the network's median that the ruled period had."""
    cube, (first, last) = hourly.clean, hourly.span
    here = [
        at
        for at, d in enumerate(hourly.deployments)
        if d.node_id == ruling.node_id and d.end_ms > last * HOUR_MS
    ]
    if not here or ruling.quantity not in cube.quantities:
        return False
    series = cube.series(ruling.quantity)
    lead = series[:, here[-1]] - median(series.T)
    ruled = lead[max(ruling.start_ms // HOUR_MS - first, 0) : max(ruling.end_ms // HOUR_MS - first, 1)]
    before, lately = median(ruled), median(lead[-24:])
    return bool(abs(before) > traits_of(ruling.quantity).slight and lately / before > 0.5)
