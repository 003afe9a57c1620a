"""A connection to one broker, on which what other tools read is kept up to date."""

import secrets
import threading
from contextlib import ExitStack
from functools import partial

from airquilt.services.publishing.home_assistant import BIRTH, BIRTH_TOPIC
from airquilt.services.publishing.publisher import Publisher
from airquilt.store import Store
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker, Connection


class Outlet:
    """It starts to connect at once. Setting `forgotten` has it say everything again."""

    def __init__(self, store: Store, broker: Broker, *, guest: bool = False) -> None:
        self.forgotten = forgotten = threading.Event()
        self.connection = Connection(
            broker,
            f"airquilt-watch-{secrets.token_hex(4)}",
            BIRTH_TOPIC,
            on_ready=forgotten.set,
            on_message=lambda _, payload: forgotten.set() if payload == BIRTH else None,
            will=(topics.STATUS, b"offline"),
        )
        self.publisher = Publisher(
            store, partial(self.connection.publish, retain=True), guest_at=broker.url if guest else ""
        )
        self._open = ExitStack()
        self._open.enter_context(self.connection)

    def update(self, now_ms: int) -> None:
        self.connection.revive()
        if self.connection.ready:
            if self.forgotten.is_set():
                self.forgotten.clear()
                self.publisher.start_over()
            self.publisher.update(now_ms)

    def close(self) -> None:
        with self._open:
            self.connection.publish(topics.STATUS, b"offline", retain=True)
