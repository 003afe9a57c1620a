"""Whether the last cycle's results still hold, so that a command may show them. Light to import."""

from typing import TypeVar

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.store import Store, results
from airquilt.store.compaction import has_arrivals
from airquilt.store.results import CycleReport, Result

R = TypeVar("R", bound=Result)


def is_outdated(store: Store, last: CycleReport) -> bool:
    """Analysis takes finished hours, so only a new hour, or a change to earlier ones, outdates a cycle."""
    running = now_ms() // HOUR_MS
    young = last.hour_ms in (None, running * HOUR_MS)
    changed = (last.revision, last.started_ms // HOUR_MS) != (store.revision, running)
    return changed or (young and has_arrivals(store))


def current(store: Store, kind: type[R]) -> dict[str, R]:
    """The stored results of a kind, by variant. None are given if working them out now could give others."""
    with store.snapshot():
        last = results.load(store, CycleReport)
        if last is None or last.error or is_outdated(store, last):
            return {}
        return {
            name: found
            for name in results.variants(store, kind)
            if (found := results.load(store, kind, name))
        }
