"""The process that keeps watch between cycles: it raises alerts, sends them, and publishes for other tools."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from airquilt.alerts.notify import send_by_apprise, send_on_mqtt
from airquilt.alerts.review import BrokerState, review
from airquilt.mqtt.home_assistant import BIRTH, BIRTH_TOPIC
from airquilt.mqtt.publisher import Publisher
from airquilt.store import Store
from airquilt.store.database import STORAGE_ERRORS
from airquilt.times import now_ms
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker, Connection

log = logging.getLogger(__name__)

EVERY_S = 1.0
REST_RATIO = 20  # In a large network it looks less often, to take no more than a twentieth of a core.


def run_watch(stop: threading.Event, folder: Path, broker: Broker) -> None:
    with Store(folder) as store, store.leadership("watch", stop) as leading:
        if not leading:
            return
        forgotten = threading.Event()
        connection = Connection(
            broker,
            f"airquilt-watch-{secrets.token_hex(4)}",
            BIRTH_TOPIC,
            on_ready=forgotten.set,
            on_message=lambda _, payload: forgotten.set() if payload == BIRTH else None,
            will=(topics.STATUS, b"offline"),
        )
        publisher = Publisher(store, partial(connection.publish, retain=True))
        state = BrokerState(connection.problem, now_ms())

        def look() -> None:
            nonlocal state
            connection.revive()
            problem = connection.problem
            state = BrokerState(problem, state.since_ms if bool(problem) == bool(state.problem) else now_ms())
            review(store, state, now_ms=now_ms())
            if connection.ready:
                if forgotten.is_set():
                    forgotten.clear()
                    publisher.start_over()
                publisher.update(now_ms())
                send_on_mqtt(store, connection.deliver)

        # A mail server may take its time, so Apprise has a thread of its own.
        threading.Thread(target=_keep_sending, args=(stop, folder), daemon=True).start()
        with connection:
            _repeat(stop, look)
            connection.publish(topics.STATUS, b"offline", retain=True)


def _keep_sending(stop: threading.Event, folder: Path) -> None:
    with Store(folder) as store:
        _repeat(stop, partial(send_by_apprise, store))


def _repeat(stop: threading.Event, work: Callable[[], None]) -> None:
    rest_s = 0.0
    while not stop.wait(rest_s):
        began_s = time.thread_time()
        try:
            work()
        except STORAGE_ERRORS as error:
            log.error("cannot keep alerts up to date (%s)", error)
        rest_s = max(EVERY_S, min(REST_RATIO * (time.thread_time() - began_s), 30))
