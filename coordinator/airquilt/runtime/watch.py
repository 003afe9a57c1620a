"""The process that keeps watch between cycles: it raises alerts, sends them, publishes, and polls the feeds."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from airquilt.core.processes import report_progress
from airquilt.core.times import now_ms
from airquilt.runtime.feeds import Pollers
from airquilt.services.alerts.digest import queue_due_digests
from airquilt.services.alerts.notify import send_by_apprise, send_on_mqtt
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.alerts.surges import Lookout
from airquilt.services.publishing.assistant_link import AssistantLink
from airquilt.services.publishing.outlet import Outlet
from airquilt.store import Store
from airquilt.store.database import STORAGE_ERRORS
from airquilt_agent.protocol.connection import Broker

log = logging.getLogger(__name__)

EVERY_S = 1.0
REST_RATIO = 20  # In a large network it looks less often, to take no more than a twentieth of a core.


def run_watch(stop: threading.Event, folder: Path, broker: Broker) -> None:
    with Store(folder) as store, store.leadership("watch", stop) as leading:
        if not leading:
            return
        # A mail server may take its time, so Apprise has a thread of its own.
        threading.Thread(target=_keep_sending, args=(stop, folder), daemon=True).start()
        with (
            closing(Outlet(store, broker)) as outlet,
            closing(AssistantLink(store, on_withdrawn=outlet.forgotten.set)) as assistant,
            closing(Pollers(store)) as pollers,
        ):
            connection = outlet.connection
            state = BrokerState(connection.problem, now_ms())

            lookout = Lookout(store)

            def look() -> None:
                nonlocal state
                report_progress()
                pollers.update()
                problem = connection.problem
                if (
                    bool(problem) != bool(state.problem) or state.since_ms > now_ms()
                ):  # A clock may come back.
                    state = BrokerState(problem, now_ms())
                try:
                    lookout.look_if_due(now_ms())
                    review(store, BrokerState(problem, state.since_ms), now_ms=now_ms())
                except STORAGE_ERRORS:
                    # Ingest cannot store either, so nodes get time to return, as after a broker's failure.
                    state = BrokerState(problem, now_ms())
                    raise
                outlet.update(now_ms())
                if connection.ready:
                    send_on_mqtt(store, connection.deliver)
                assistant.update(now_ms())

            _repeat(stop, look)


def _keep_sending(stop: threading.Event, folder: Path) -> None:
    with Store(folder) as store:

        def send() -> None:
            queue_due_digests(store, now_ms=now_ms())
            send_by_apprise(store)

        _repeat(stop, send)


def _repeat(stop: threading.Event, work: Callable[[], None]) -> None:
    rest_s = 0.0
    while not stop.wait(rest_s):
        began_s = time.thread_time()
        try:
            work()
        except STORAGE_ERRORS as error:
            log.error("cannot keep alerts up to date (%s)", error)
        rest_s = max(EVERY_S, min(REST_RATIO * (time.thread_time() - began_s), 30))
