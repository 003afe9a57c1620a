"""Keeps the stored fault flags and corrections up to date: the recent weeks at each change, and older days once."""

from collections.abc import Iterator

import numpy as np

from airquilt.analysis import faults
from airquilt.analysis.faults.findings import Kind, Kinds
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Cube, Sites
from airquilt.core.executors import Mapper
from airquilt.core.memory import release_freed_memory
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS, now_ms
from airquilt.quality.assessment import correction_report
from airquilt.quality.automatic import Automatic
from airquilt.quality.correcting import Fits, fit_corrections, keep_corrections
from airquilt.quality.episodes import EDGE_MS, dated, list_episodes
from airquilt.quality.hourly import Hourly
from airquilt.quality.query import query
from airquilt.quality.rulings import follow_rulings
from airquilt.quality.verdicts import Faults
from airquilt.store import Store, flags, results, series
from airquilt.store.compaction import compact
from airquilt.store.settings import Settings

WINDOW_DAYS = 30
CONTEXT_DAYS = 5  # Older days are judged with this much on either side.
EVERY_DAY = range(ALWAYS_MS // DAY_MS, FOREVER_MS // DAY_MS)


def first_day(last: int) -> int:
    """Where the recent weeks begin, when they end with hour `last`."""
    return last // 24 - WINDOW_DAYS


def is_far_behind(store: Store) -> bool:
    compact(store)
    return len(flags.unexamined(store)) > WINDOW_DAYS


def examine_recent(
    store: Store,
    settings: Settings,
    last: int,
    revision: int,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
) -> Hourly | None:
    """Return what was examined: nothing, if this `revision` already has been, up to a finished hour `last`.

    What is `learned` must see every change, also one that a command has examined first.
    """
    with store.lock("examine"):
        if learned is None and store.get("examined") == {"revision": revision, "hour": last}:
            return None
        days, finished = range(first_day(last), last // 24 + 1), last < now_ms() // HOUR_MS
        fits, found = _examine(store, days, 24 * days.start, last, map_tasks, learned)
        hourly, report = fits.hourly, correction_report(fits, found.kind, settings.aqi.reference_c)
        hourly.overlay.automatic = Automatic(store, days)
        with hourly.cleaned():
            episodes = list_episodes(store, hourly, found, follow_rulings(store, hourly, found.kind))
        episodes = dated(store, episodes, days.start, settings.timezone)
        with store.writing():
            results.save(store, Faults(last * HOUR_MS, episodes, settings.timezone), report)
            store.put("examined", {"revision": revision if finished else None, "hour": last})
        return hourly


def trace_starts(store: Store, settings: Settings) -> None:
    """Examine older days for as long as an episode reaches back to them."""
    while found := results.load(store, Faults):
        last = found.hour_ms // HOUR_MS
        earliest = min(
            (episode.start_ms for episode in found.episodes if episode.ongoing),
            default=FOREVER_MS,
        )
        if not examine_older(store, settings, last, range((earliest - EDGE_MS) // DAY_MS, first_day(last))):
            break


def older_days_due(store: Store, last: int) -> list[int]:
    """The finished days, outside the recent weeks, that have changed since they were examined."""
    recent, today = range(first_day(last), last // 24 + 1), (now_ms() // HOUR_MS - 1) // 24
    return [day for day in flags.unexamined(store) if day not in recent and day < today]


def examine_older(
    store: Store, settings: Settings, last: int, among: range = EVERY_DAY, map_tasks: Mapper = map
) -> bool:
    """Examine one stretch of the `older_days_due` that are `among` these. Return if there was one.

    Stretches lie on a fixed calendar, so that flags do not depend on the order in which data came.
    """
    with store.lock("examine"):
        due = [day for day in older_days_due(store, last) if day in among]
        recent, finished = range(first_day(last), last // 24 + 1), now_ms() // HOUR_MS - 1
        if not due:
            return False
        start = max(due) - max(due) % WINDOW_DAYS
        if max(due) < recent.start:
            days = range(start, min(start + WINDOW_DAYS, recent.start))
        else:
            days = range(max(start, recent.stop), min(start + WINDOW_DAYS, finished // 24))
        span = 24 * (days.start - CONTEXT_DAYS), min(24 * (days.stop + CONTEXT_DAYS) - 1, finished)
        _examine(store, days, *span, map_tasks)
        if (found := results.load(store, Faults)) and store.get("examined"):
            episodes = dated(store, found.episodes, recent.start, settings.timezone)
            results.save(store, Faults(found.hour_ms, episodes, settings.timezone))
        return True


def stuck_beneath(hourly: Hourly, map_tasks: Mapper = map, learned: Learned | None = None) -> Bools:
    """A stuck reading still moves once it is corrected for the weather, so it is also judged as it came.

    No position is used, so the public map can take the result too.
    """
    mixed = np.zeros(hourly.flag.shape, np.bool_)
    for (row, column), spells in hourly.sources.items():
        for times, inputs in spells:
            mixed[times, row, column] = row in inputs and len(inputs) > 1
    if not mixed.any():
        return mixed
    rows, columns = np.flatnonzero(mixed.any(axis=(0, 2))), np.flatnonzero(mixed.any(axis=(0, 1)))
    cells, nowhere = (slice(None), rows[:, None], columns), np.full(len(columns), np.nan)
    unusable = np.isnan(hourly.corrected.values[cells]) | (hourly.flag[cells] > 0)
    cube = Cube(
        hourly.raw.times,
        [hourly.raw.quantities[row] for row in rows],
        Sites([str(column) for column in columns], nowhere, nowhere),
        np.where(unusable, np.nan, hourly.raw.values[cells]),
    )
    kept = learned and learned.part("beneath")
    kind = faults.examine_on(cube, trusted=hourly.trusted[cells], map_tasks=map_tasks, learned=kept).kind
    mixed[cells] &= np.isin(kind, (Kind.STUCK, Kind.SATURATED, Kind.FROZEN))
    return mixed


def _examine(
    store: Store, days: range, first: int, last: int, map_tasks: Mapper, learned: Learned | None = None
) -> tuple[Fits, faults.Marks]:
    series.pack(store, Period.of_hours(first, last).days)
    due = {day: changes for day, changes in flags.unexamined(store).items() if day in days}
    hourly = query(store, Period.of_hours(first, last), with_faults=False)
    gain = fit_corrections(store, hourly, days).gains
    with hourly.cleaned() as cube:
        found = faults.examine_on(
            cube, trusted=hourly.trusted, gain=gain, map_tasks=map_tasks, learned=learned
        )
    release_freed_memory()
    stuck = stuck_beneath(hourly, map_tasks, learned)
    stuck[stuck] = np.isin(found.kind[stuck], (Kind.NONE, Kind.UNCONFIRMED))
    # The evidence names the number that it is stuck at.
    found.kind[stuck], hourly.corrected.values[stuck] = Kind.STUCK, hourly.raw.values[stuck]
    flags.replace(store, days.start, days.stop - 1, _day_flags(hourly, found.kind, days))
    keep_corrections(store, fits := fit_corrections(store, hourly, days, found.kind), days)
    flags.mark_examined(store, due, last)
    return fits, found


def _day_flags(hourly: Hourly, kinds: Kinds, days: range) -> Iterator[flags.DayFlags]:
    """A value's flag goes to each channel that it came from."""
    means, first = hourly.means, hourly.span[0]
    by_day: dict[tuple[int, int, int, str], list[str]] = {}

    def mark(time: int, row: int, column: int, channel: int, kind: int) -> None:
        day, hour = divmod(first + time, 24)
        if day in days:
            key = day, means.deployments[column].id, channel, means.cube.quantities[row]
            by_day.setdefault(key, [""] * 24)[hour] = faults.KINDS[kind]

    times, rows, columns = np.nonzero(kinds)
    cells = times, rows, columns, means.source[times, rows, columns], kinds[times, rows, columns]
    for time, row, column, source, kind in zip(*(part.tolist() for part in cells), strict=True):
        mark(time, row, column, means.channels[column][source], kind)
    for (row, column, channels, values), failed in zip(means.twins, hourly.failed, strict=True):
        own = np.where(failed, Kind.TWIN, kinds[:, row, column] * ~np.isnan(values))
        for twin, time in np.argwhere(own).tolist():
            mark(time, row, column, channels[twin], own[twin, time])
    return (flags.DayFlags(*key, words) for key, words in by_day.items())
