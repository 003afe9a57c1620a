"""What monitoring asks: `/healthz` and `/metrics`."""

import shutil
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from flask import Response
from flask.typing import ResponseReturnValue
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_LATEST
from prometheus_client.registry import Collector

from airquilt.core.times import now_ms
from airquilt.services.nodes.members import State, members
from airquilt.store import Store, alerts, clock, health, results
from airquilt.store.database import FULL_DISK_BYTES, STORAGE_ERRORS
from airquilt.store.results import CycleReport
from airquilt.store.vitals import failing_jobs
from airquilt.web.api.routes import Routes
from airquilt.web.context import folder, store

blueprint = Routes("health", __name__, enable_openapi=False)


@blueprint.get("/healthz", role="anyone")
def healthz() -> ResponseReturnValue:
    """Anyone may ask, so the reason names no path."""
    try:
        if shutil.disk_usage(folder()).free < FULL_DISK_BYTES:
            return {"status": "failing", "error": "the disk is full"}, 503
        if jobs := failing_jobs(folder()):
            return {
                "status": "failing",
                "error": f"the {' and '.join(jobs)} process is hung or keeps ending",
            }, 503
        if doubt := clock.look(store()).doubt:
            return {"status": "failing", "error": f"the coordinator's clock is in doubt: {doubt}"}, 503
    except STORAGE_ERRORS:
        return {"status": "failing", "error": "the store cannot be opened or read"}, 503
    return {"status": "ok"}


@blueprint.get("/metrics", role="viewer")
def metrics() -> Response:
    registry = CollectorRegistry()
    registry.register(_Network(store()))
    return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


class _Network(Collector):
    """All of it comes from the store, so any web process gives the same answer."""

    def __init__(self, opened: Store) -> None:
        self._store = opened

    def collect(self) -> Iterator[Metric]:
        yield from self._ingest()
        yield from self._nodes()
        doubted = clock.look(self._store).doubt or clock.other_doubts(self._store)
        yield _gauge("clock_in_doubt", "1 while a coordinator's clock is not believed.", bool(doubted))
        if cycle := results.load(self._store, CycleReport):
            yield _gauge("cycle_seconds", "How long the last analysis cycle took.", cycle.total_s)
            yield _gauge("cycle_timestamp_seconds", "When it ended.", cycle.ended_ms / 1000)
            yield _gauge("cycle_failed", "1 if a part of it failed.", bool(cycle.error))
        yield _gauge(
            "alerts_open", "Alerts whose cause is still there.", len(alerts.open_alerts(self._store))
        )

    def _ingest(self) -> Iterator[Metric]:
        counters = health.counters(self._store)
        for name in ("messages", "readings"):
            yield CounterMetricFamily(
                f"airquilt_ingest_{name}", f"{name.title()} stored.", counters.get(name, 0)
            )
        yield _gauge("ingest_lag_seconds", "The newest reading's age when stored.", counters.get("lag_s", 0))
        refused = sum(refusal.times for refusal in health.refusals(self._store))
        yield CounterMetricFamily("airquilt_ingest_rejects", "Messages refused.", refused)

    def _nodes(self) -> Iterator[Metric]:
        fleet = members(self._store, now_ms=now_ms())
        states = Counter(member.state for member in fleet)
        by_state = GaugeMetricFamily("airquilt_nodes", "Nodes in each state.", labels=["state"])
        for state in get_args(State):
            by_state.add_metric([state], states[state])
        yield by_state
        yield _gauge("nodes_up", "Deployed nodes that have been heard lately.", states["online"])
        backlog = sum(m.pulse.health.backlog for m in fleet if m.pulse and m.node.key)
        yield _gauge("backlog_readings", "Readings that wait on nodes, by their last heartbeats.", backlog)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"airquilt_{name}", meaning, value)
