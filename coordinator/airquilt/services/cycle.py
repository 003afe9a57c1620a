"""One analysis cycle. Each part stores its result as it finishes, and none can stop the others."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Cube, NotEnoughData
from airquilt.analysis.outliers import METHODS
from airquilt.analysis.outliers.growth import since_growth
from airquilt.core.executors import Mapper
from airquilt.core.memory import release_freed_memory
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.quality.examination import older_days_due
from airquilt.quality.verdicts import Faults
from airquilt.services import forecasts
from airquilt.services.air_warnings import keep_record
from airquilt.services.alerts.thresholds import Breaches, find_breaches
from airquilt.services.analysis_input import AnalysisInput, load_analysis_input
from airquilt.services.forecast_weather import NO_WEATHER, load_weather
from airquilt.services.freshness import is_outdated
from airquilt.services.land_use import LAND_USE
from airquilt.services.maps.estimation import make_maps
from airquilt.services.maps.layers import Layer, SiteForecasts
from airquilt.services.maps.recent import RecentValues, deployed, recent_values, site_indices
from airquilt.services.patterns import find_patterns
from airquilt.services.placement.decisions import load_decisions
from airquilt.services.placement.in_force import renew, take_stock
from airquilt.services.placement.plan import load_plan
from airquilt.services.placement.planning_input import recent_input
from airquilt.services.public.air import PublicAir
from airquilt.services.public.making import publish
from airquilt.services.results import Patterns, SiteIndices, Skill, Trends
from airquilt.services.trends import trend_rows
from airquilt.store import Store, glance, network, results
from airquilt.store.areas import load_areas
from airquilt.store.network import Deployment
from airquilt.store.results import CycleReport, Rest, Result
from airquilt.store.settings import load_settings
from airquilt.store.staleness import edits
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

PARTS = ("sites", "forecasts", "maps", "advice", "patterns", "public", "skill")
OF_THE_RECENT_WEEKS = (
    SiteIndices,
    RecentValues,
    SiteForecasts,
    Layer,
    PublicAir,
    Patterns,
    Skill,
    Faults,
    Breaches,
)
MAX_COPIED_BYTES = 120e6  # Tasks that each need all of a larger cube run here, one by one, to bound memory.
# What changes slowly is done in every cycle while it takes a second, and beyond that rests in proportion.
QUICK_S, REST_RATIO = 1.0, 500
KEEP_FROM_NODES = 300  # A smaller network takes seconds to learn anew, so each of its cycles does.


def is_due(store: Store) -> bool:
    if (last := results.load(store, CycleReport)) is None:
        return True
    trends_can_follow = last.days_to_examine and not _days_to_examine(store, last)
    return is_outdated(store, last) or bool(trends_can_follow)


def _days_to_examine(store: Store, report: CycleReport) -> int:
    return 0 if report.hour_ms is None else len(older_days_due(store, report.hour_ms // HOUR_MS))


def cycle_if_due(
    store: Store,
    announce: Callable[[], None] = lambda: None,
    map_tasks: Mapper = map,
    learned: Learned | None = None,
) -> None:
    """Only one cycle runs at a time, whichever process asks. `learned` carries fits from one to the next."""
    with store.lock("cycle"):
        if is_due(store):
            announce()
            Cycle(store, map_tasks, learned).run()


def _patterns(
    cube: Cube, deployments: list[Deployment], zone: str, learned: Learned, method: str
) -> Patterns:
    return find_patterns(since_growth(cube), deployments, method, zone, learned)


class Cycle:
    def __init__(self, store: Store, map_tasks: Mapper = map, learned: Learned | None = None) -> None:
        self._store, self._map_tasks = store, map_tasks
        kept = learned and learned.renew(edits(store)).part("since the last edit")
        self._learned = kept if glance.node_count(store) >= KEEP_FROM_NODES else None
        before = results.load(store, CycleReport)
        self.report = CycleReport(store.revision, now_ms(), daily=before.daily if before else {})

    def run(self) -> None:
        inputs = None
        with self._part("input"):
            inputs = load_analysis_input(self._store, map_tasks=self._map_tasks, learned=self._learned)
        if inputs:
            self.report.hour_ms = inputs.last * HOUR_MS
            self._analyse(inputs)
        elif waiting := self.report.waiting.get("input"):
            self.report.waiting = dict.fromkeys(PARTS, waiting)
            results.forget(self._store, *OF_THE_RECENT_WEEKS)
            with self._part("advice"):
                self._advise(recent_input(self._store))
        with self._part("trends"):
            self._trends()
        self.report.ended_ms = now_ms()
        results.save(self._store, self.report)

    def _analyse(self, inputs: AnalysisInput) -> None:
        store, map_tasks, ahead = self._store, self._map_tasks, None
        weather, models = NO_WEATHER, self._models(inputs)
        map_whole_cube = map_tasks if inputs.cube.values.nbytes <= MAX_COPIED_BYTES else map
        with self._part("sites"):
            results.save(
                store, site_indices(inputs), recent_values(inputs, deployed(inputs, now_ms=now_ms()))
            )
            results.save(store, find_breaches(store, inputs.settings, inputs.last))
        with self._part("forecasts", SiteForecasts):
            weather = load_weather(store, inputs)
            found = forecasts.make_forecasts(
                inputs, weather=weather, map_tasks=map_whole_cube, learned=models.part("forecasts")
            )
            results.save(store, found)
            keep_record(store, inputs, found, now_ms=now_ms())
            ahead = forecasts.by_quantity(found)
        with self._part("maps", Layer):
            layers = make_maps(inputs, ahead=ahead, map_tasks=map_tasks, learned=models.part("maps"))
            results.save(store, *layers, replacing=Layer)
            del layers
        with self._part("advice"):
            take_stock(store, inputs)
            terms = load_plan(store), load_decisions(store), load_areas(store), network.deployments(store)
            models.part("advice").renew(*terms).once("given", lambda: self._advise(inputs))
        with self._part("patterns", Patterns):
            work = partial(_patterns, inputs.cube, inputs.deployments, inputs.settings.timezone)
            for patterns in models.part("patterns").map(map_whole_cube, work, [*METHODS], METHODS):
                results.save(store, patterns)
        with self._part("public", PublicAir):
            publish(
                store,
                inputs,
                self.report.revision,
                weather,
                map_tasks,
                self._learned and models.part("public"),
            )
        with self._part("skill", Skill):
            scored = partial(forecasts.skill_rows, inputs, weather=weather)
            self._daily(models, Skill, lambda: Skill(forecasts.DEFAULT_METHOD, scored()))

    def _models(self, inputs: AnalysisInput) -> Learned:
        """They last for the UTC day, unless examination has found its earlier hours changed."""
        if self._learned is None:
            return Learned()
        cube, land_use = inputs.cube, results.load_asset(self._store, LAND_USE)
        basis = inputs.last // 24, cube.times[:1].tobytes(), cube.quantities, inputs.deployments
        return self._learned.part("models").renew(*basis, inputs.settings, hash(land_use))

    def _advise(self, inputs: AnalysisInput) -> None:
        if found := renew(self._store, inputs):
            log.info("new advice: %d sites and %d moves", len(found["sites"]), len(found["moves"]))

    def _trends(self) -> None:
        """Examining years of imported days here would hold up the next hour, so that is done between cycles."""
        days, standard = _days_to_examine(self._store, self.report), load_settings(self._store).standard
        kept = (self._learned or Learned()).part("trends")
        kept.renew(days, standard, (self.report.hour_ms or 0) // DAY_MS)
        if days:
            self.report.days_to_examine = days
            self.report.daily.pop(Trends.kind, None)
            self.report.waiting["trends"] = f"waiting for older days to be examined for faults ({days} to go)"
        else:
            self._daily(kept, Trends, lambda: Trends(standard, trend_rows(self._store)))

    def _daily(self, kept: Learned, made: type[Result], work: Callable[[], Result]) -> None:
        """Done again when the analysed day changes, and in between as its cost allows, unless it is `kept`."""
        if kept.get(made.kind):
            return
        day, last = (self.report.hour_ms or 0) // DAY_MS, self.report.daily.pop(made.kind, None)
        if not (
            last and last.day == day and now_ms() < last.again_ms and results.variants(self._store, made)
        ):
            began_s = time.process_time()
            results.save(self._store, work())
            rest_s = REST_RATIO * max(time.process_time() - began_s - QUICK_S, 0)
            last = Rest(day, now_ms() + round(1000 * rest_s))
            kept.keep(made.kind, True)
        self.report.daily[made.kind] = last

    @contextmanager
    def _part(self, name: str, makes: type[Result] | None = None) -> Iterator[None]:
        """A part that is waiting drops its earlier result; one that fails keeps it, and says so."""
        began_s = time.monotonic()
        self.report.waiting.pop(name, None)
        try:
            yield
        except NotEnoughData as waiting:
            self.report.waiting[name] = str(waiting)
            if makes:
                results.forget(self._store, makes)
        except Exception as error:
            log.error(
                "the %s of the analysis cycle failed: %s",
                name,
                error,
                exc_info=not isinstance(error, InputError),
            )
            self.report.error = self.report.error or f"{name}: {error or type(error).__name__}"
        release_freed_memory()
        self.report.seconds[name] = round(time.monotonic() - began_s, 3)
