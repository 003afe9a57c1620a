"""The analysis process: a cycle whenever one is due, and housekeeping in between."""

import logging
import os
import signal
import threading
import time
from pathlib import Path

from airquilt.analysis.learned import Learned
from airquilt.core.executors import task_runner
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.quality.examination import examine_older
from airquilt.services import cycle
from airquilt.store import Store, clock, glance, results
from airquilt.store.compaction import compact, has_arrivals
from airquilt.store.database import STORAGE_ERRORS
from airquilt.store.results import CycleReport
from airquilt.store.retention_policy import apply_retention
from airquilt.store.scrub import scrub
from airquilt.store.settings import load_settings
from airquilt.store.staleness import changed

log = logging.getLogger(__name__)

TICK_S = 0.5
PATIENCE_S = 20  # While data keeps changing, a cycle waits this long for it to pause.
REST_S = 3
RETRY_S = 120
# Between cycles, compaction only adds the running hour to charts. This keeps it to a thousandth of a core.
COMPACT_EVERY_S, COMPACT_EVERY_S_PER_NODE = 30, 0.36
NICENESS = 5
# Looking for damage takes a two-hundredth of a core at most, and begins again after a day.
SCRUB_REST_RATIO, SCRUB_AGAIN_S = 200, 86_400


def run_analysis(stop: threading.Event, folder: Path, dask: str | None) -> None:
    os.nice(NICENESS)  # Ingest and the page come first.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # All its writes are transactions, so it need not finish.
    with Store(folder) as store, store.leadership("analysis", stop):
        worker = _Worker(store, dask)
        while not stop.is_set():
            try:
                worker.step()
            except STORAGE_ERRORS as error:
                log.error("analysis cannot go on for now (%s)", error)
                stop.wait(10)
            stop.wait(TICK_S)


class _Worker:
    def __init__(self, store: Store, dask: str | None) -> None:
        self._store, self._dask = store, dask
        self._revision = store.revision
        self._due_since_s: float | None = None
        self._next_cycle_s = self._next_compact_s = self._next_scrub_s = 0.0
        self._scrubbing, self._learned = scrub(store), Learned()

    def step(self) -> None:
        store, now_s = self._store, time.monotonic()
        if clock.check(store).doubt:
            return
        last = results.load(store, CycleReport)
        if last and last.error and now_ms() - last.ended_ms > 1000 * max(RETRY_S, 10 * last.total_s):
            self._learned = Learned()
            changed(store)
        if cycle.is_due(store):
            self._due_since_s = self._due_since_s or now_s
            revision, self._revision = self._revision, store.revision
            if now_s >= self._next_cycle_s and (
                revision == self._revision or now_s - self._due_since_s > PATIENCE_S
            ):
                self._cycle()
        elif now_s >= self._next_compact_s and has_arrivals(store):
            compact(store)
            self._note_compacted()
        elif now_s >= self._next_scrub_s:
            self._scrub()
        elif last and last.hour_ms is not None:
            examine_older(store, load_settings(store), last.hour_ms // HOUR_MS)

    def _cycle(self) -> None:
        store, began_s = self._store, time.monotonic()
        if (record := clock.check(store)).doubt:
            return
        apply_retention(store, now_ms=record.proven_ms)
        with task_runner(glance.node_count(store), self._dask) as map_tasks:
            cycle.cycle_if_due(store, map_tasks=map_tasks, learned=self._learned)
        self._due_since_s = None
        self._next_cycle_s = time.monotonic() + max(REST_S, time.monotonic() - began_s)
        self._note_compacted()

    def _scrub(self) -> None:
        began_s = time.process_time()
        if next(self._scrubbing, False):
            rest_s = max(REST_S, SCRUB_REST_RATIO * (time.process_time() - began_s))
        else:
            self._scrubbing, rest_s = scrub(self._store), SCRUB_AGAIN_S
        self._next_scrub_s = time.monotonic() + rest_s

    def _note_compacted(self) -> None:
        rest_s = max(COMPACT_EVERY_S, COMPACT_EVERY_S_PER_NODE * glance.sender_count(self._store))
        self._next_compact_s = time.monotonic() + rest_s
