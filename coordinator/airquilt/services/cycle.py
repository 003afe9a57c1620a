"""One analysis cycle. Each part stores its result as it finishes, and none can stop the others."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from airquilt.analysis.model import NotEnoughData
from airquilt.analysis.outliers import METHODS
from airquilt.core.executors import Mapper
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.quality.examination import older_days_due
from airquilt.services import forecasts
from airquilt.services.analysis_input import AnalysisInput, load_analysis_input
from airquilt.services.maps.estimation import make_maps
from airquilt.services.maps.layers import PUBLIC_MAP, save_forecasts, save_layers
from airquilt.services.maps.public import public_maps
from airquilt.services.maps.recent import save_recent, site_indices
from airquilt.services.patterns import find_patterns
from airquilt.services.placement import advice
from airquilt.services.trends import trend_rows
from airquilt.store import Store, results
from airquilt.store.compaction import has_arrivals
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

PARTS = ("sites", "forecasts", "maps", "advice", "patterns", "public", "skill")
MAX_COPIED_BYTES = 120e6  # Tasks that each need all of a larger cube run here, one by one, to bound memory.
# What changes slowly is done in every cycle while it takes a second, and beyond that rests in proportion.
QUICK_S, REST_RATIO = 1.0, 500


def is_due(store: Store) -> bool:
    """Analysis takes finished hours, so only a new hour, or a change to earlier ones, calls for a cycle."""
    if (last := results.load(store, "cycle")) is None:
        return True
    running = now_ms() // HOUR_MS
    young = last.body["hour_ms"] in (None, running * HOUR_MS)
    changed = (last.body["revision"], last.body["started_ms"] // HOUR_MS) != (store.revision, running)
    trends_can_follow = last.body.get("days_to_examine") and not _days_to_examine(store, last.body)
    return changed or bool(trends_can_follow) or (young and has_arrivals(store))


def _days_to_examine(store: Store, report: dict[str, Any]) -> int:
    return 0 if report["hour_ms"] is None else len(older_days_due(store, report["hour_ms"] // HOUR_MS))


def cycle_if_due(store: Store, announce: Callable[[], None] = lambda: None, map_tasks: Mapper = map) -> None:
    """Only one cycle runs at a time, whichever process asks."""
    with store.lock("cycle"):
        if is_due(store):
            announce()
            Cycle(store, map_tasks).run()


class Cycle:
    def __init__(self, store: Store, map_tasks: Mapper = map) -> None:
        self._store, self._map_tasks = store, map_tasks
        before = results.load(store, "cycle")
        self.report: dict[str, Any] = {
            "revision": store.revision,
            "started_ms": now_ms(),
            "hour_ms": None,
            "error": "",
            "waiting": {},
            "seconds": {},
            "daily": before.body["daily"] if before else {},
        }

    def run(self) -> None:
        inputs = None
        with self._part("survey"):
            inputs = load_analysis_input(self._store, map_tasks=self._map_tasks)
        if inputs:
            self.report["hour_ms"] = inputs.last * HOUR_MS
            self._analyse(inputs)
        elif waiting := self.report["waiting"].get("survey"):
            self.report["waiting"] = dict.fromkeys(PARTS, waiting)
            for prefix in ("sites", "forecasts", "map ", "public map ", "patterns ", "skill", "faults"):
                results.forget(self._store, prefix, but=[])
            with self._part("advice"):
                self._advise(advice.input_for_planning(self._store))
        with self._part("trends"):
            self._trends()
        self.report["total_s"] = (now_ms() - self.report["started_ms"]) / 1000
        self._save("cycle", self.report)

    def _analyse(self, inputs: AnalysisInput) -> None:
        store, map_tasks, ahead = self._store, self._map_tasks, None
        map_whole_cube = map_tasks if inputs.cube.values.nbytes <= MAX_COPIED_BYTES else map
        with self._part("sites"):
            self._save("sites", site_indices(inputs))
            save_recent(store, inputs, now_ms=now_ms())
        with self._part("forecasts", stored_as="forecasts"):
            found = forecasts.make_forecasts(inputs, map_tasks=map_whole_cube)
            save_forecasts(store, found, now_ms=now_ms())
            ahead = forecasts.by_quantity(found)
        with self._part("maps", stored_as="map "):
            save_layers(store, make_maps(inputs, ahead=ahead, map_tasks=map_tasks), now_ms=now_ms())
        with self._part("advice"):
            self._advise(inputs)
        with self._part("patterns", stored_as="patterns "):
            zones = [inputs.settings.timezone] * len(METHODS)
            for patterns in map_whole_cube(find_patterns, [inputs.cube] * len(METHODS), METHODS, zones):
                self._save(f"patterns {patterns['method']}", patterns)
        with self._part("public", stored_as=PUBLIC_MAP):
            layers = public_maps(store, inputs, map_tasks) if inputs.settings.public_view else []
            save_layers(store, layers, prefix=PUBLIC_MAP, now_ms=now_ms())
        with self._part("skill", stored_as="skill"):
            self._daily("skill", lambda: forecasts.skill_rows(inputs))

    def _advise(self, inputs: AnalysisInput) -> None:
        if found := advice.renew(self._store, inputs):
            log.info("new advice: %d sites and %d moves", len(found["sites"]), len(found["moves"]))

    def _trends(self) -> None:
        """Examining years of imported days here would hold up the next hour, so that is done between cycles."""
        if days := _days_to_examine(self._store, self.report):
            self.report["days_to_examine"] = days
            self.report["daily"].pop("trends", None)
            self.report["waiting"]["trends"] = (
                f"waiting for older days to be examined for faults ({days} to go)"
            )
        else:
            self._daily("trends", lambda: trend_rows(self._store))

    def _daily(self, kind: str, work: Callable[[], object]) -> None:
        """Done again when the analysed day changes, and in between as often as its cost allows."""
        day, last = (self.report["hour_ms"] or 0) // DAY_MS, self.report["daily"].pop(kind, None)
        stands = (
            last and last["day"] == day and now_ms() < last["again_ms"] and results.kinds(self._store, kind)
        )
        if not stands:
            began_s = time.process_time()
            self._save(kind, work())
            rest_s = REST_RATIO * max(time.process_time() - began_s - QUICK_S, 0)
            last = {"day": day, "again_ms": now_ms() + round(1000 * rest_s)}
        self.report["daily"][kind] = last

    def _save(self, kind: str, body: object) -> None:
        results.save(self._store, kind, body, now_ms=now_ms())

    @contextmanager
    def _part(self, name: str, stored_as: str | None = None) -> Iterator[None]:
        """A part that is waiting drops its earlier result; one that fails keeps it, and says so."""
        began_s = time.monotonic()
        self.report["waiting"].pop(name, None)
        try:
            yield
        except NotEnoughData as waiting:
            self.report["waiting"][name] = str(waiting)
            if stored_as:
                results.forget(self._store, stored_as, but=[])
        except Exception as error:
            log.error(
                "the %s of the analysis cycle failed: %s",
                name,
                error,
                exc_info=not isinstance(error, InputError),
            )
            self.report["error"] = self.report["error"] or f"{name}: {error or type(error).__name__}"
        self.report["seconds"][name] = round(time.monotonic() - began_s, 3)
