"""What monitoring asks: `/healthz` and `/metrics`."""

import shutil
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from flask import Response
from flask.typing import ResponseReturnValue
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_LATEST
from prometheus_client.registry import Collector

from airquilt.core.times import now_ms
from airquilt.services.nodes.members import State, members
from airquilt.store import alerts, clock, health, results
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
        trouble = _trouble()
    except STORAGE_ERRORS:
        trouble = "the store cannot be opened or read"
    return ({"status": "failing", "error": trouble}, 503) if trouble else {"status": "ok"}


def _trouble() -> str:
    if shutil.disk_usage(folder()).free < FULL_DISK_BYTES:
        return "the disk is full"
    if jobs := failing_jobs(folder()):
        return f"the {' and '.join(jobs)} process is hung or keeps ending"
    return (doubt := clock.look(store()).doubt) and f"the coordinator's clock is in doubt: {doubt}"


@blueprint.get("/metrics", role="viewer")
def metrics() -> Response:
    return Response(generate_latest(_Network()), content_type=CONTENT_TYPE_LATEST)


class _Network(Collector):
    """All of it comes from the store, so any web process gives the same answer."""

    def collect(self) -> Iterator[Metric]:
        counters, refused = health.counters(store()), health.refusals(store())
        yield _counter("ingest_messages", "Messages stored.", counters.get("messages", 0))
        yield _counter("ingest_readings", "Readings stored.", counters.get("readings", 0))
        yield _gauge("ingest_lag_seconds", "The newest reading's age when stored.", counters.get("lag_s", 0))
        yield _counter("ingest_rejects", "Messages refused.", sum(refusal.times for refusal in refused))

        fleet = members(store(), now_ms=now_ms())
        states = Counter(member.state for member in fleet)
        by_state = GaugeMetricFamily("airquilt_nodes", "Nodes in each state.", labels=["state"])
        for state in get_args(State):
            by_state.add_metric([state], states[state])
        yield by_state
        yield _gauge("nodes_up", "Deployed nodes that have been heard lately.", states["online"])
        backlog = sum(m.pulse.health.backlog for m in fleet if m.pulse and m.node.key)
        yield _gauge("backlog_readings", "Readings that wait on nodes, by their last heartbeats.", backlog)

        doubted = clock.look(store()).doubt or clock.other_doubts(store())
        yield _gauge("clock_in_doubt", "1 while a coordinator's clock is not believed.", bool(doubted))
        if cycle := results.load(store(), CycleReport):
            yield _gauge("cycle_seconds", "How long the last analysis cycle took.", cycle.total_s)
            yield _gauge("cycle_timestamp_seconds", "When it ended.", cycle.ended_ms / 1000)
            yield _gauge("cycle_failed", "1 if a part of it failed.", bool(cycle.error))
        yield _gauge("alerts_open", "Alerts whose cause is still there.", len(alerts.open_alerts(store())))


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"airquilt_{name}", meaning, value)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"airquilt_{name}", meaning, value)
