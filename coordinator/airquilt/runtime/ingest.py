"""The ingest process: joins `Ingest` to the broker."""

import gc
import logging
import queue
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from airquilt.core.processes import report_progress
from airquilt.intake.agents.ingest import Ingest, Outgoing
from airquilt.runtime.bulk_client import BulkConnection
from airquilt.runtime.devices import listen_for_devices
from airquilt.store import Store
from airquilt.store.database import STORAGE_ERRORS
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.signing import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

TICK_S = 0.25
LINGER_S = 0.02
FLOOD = 20  # While this many messages come in each LINGER_S, a group goes on gathering.
MAX_GATHER_S = 1.0
MAX_GROUP_BYTES = 6_000_000
MAX_QUEUED_BYTES = 200_000_000  # Past this, messages are dropped; their nodes will send them again.
MESSAGE_OVERHEAD_BYTES = 300
STOP_PATIENCE_S = 1


class _Arrivals:
    """Messages on their way from the network thread. Each counter has one writer."""

    def __init__(self) -> None:
        # With each message, the count of bytes up to its end.
        self._queue: queue.SimpleQueue[tuple[tuple[str, bytes], int]] = queue.SimpleQueue()
        self._bytes_in = self._bytes_out = 0

    def put(self, topic: str, payload: bytes) -> None:
        if self._bytes_in - self._bytes_out < MAX_QUEUED_BYTES:
            payload = payload[: MAX_MESSAGE_BYTES + 1]  # Enough for it to be refused as too large.
            self._bytes_in += len(topic) + len(payload) + MESSAGE_OVERHEAD_BYTES
            self._queue.put(((topic, payload), self._bytes_in))

    def take_group(self) -> list[tuple[str, bytes]]:
        """Messages in a group share one commit, and those of a node its writes and its receipt."""
        group: list[tuple[str, bytes]] = []
        limit, deadline_s = self._bytes_out + MAX_GROUP_BYTES, time.monotonic() + MAX_GATHER_S
        with suppress(queue.Empty):
            message, self._bytes_out = self._queue.get(timeout=TICK_S)
            group.append(message)
            flooding = True
            while flooding and self._bytes_in < limit:
                before = self._queue.qsize()
                time.sleep(LINGER_S)
                flooding = self._queue.qsize() - before >= FLOOD and time.monotonic() < deadline_s
            while self._bytes_out < limit:
                message, self._bytes_out = self._queue.get_nowait()
                group.append(message)
        return group


def run_ingest(stop: threading.Event, folder: Path, broker: Broker, shared: bool) -> None:
    """With `shared`, the broker deals the messages out among all such workers."""
    listening = threading.Thread(target=listen_for_devices, args=(stop, folder, broker), daemon=True)
    listening.start()
    _ingest(stop, folder, broker, shared)
    listening.join(STOP_PATIENCE_S)  # For what devices have just published. One that stands by never ends.


def _ingest(stop: threading.Event, folder: Path, broker: Broker, shared: bool) -> None:
    topic = ("$share/airquilt/" if shared else "") + topics.up("+", "+")
    client_id = f"airquilt-{secrets.token_hex(6)}"
    connection: BulkConnection | None = None

    def send(messages: list[Outgoing]) -> None:
        if connection:
            connection.publish_all(messages)

    def take(group: list[tuple[str, bytes]], *, even_if_empty: bool = False) -> bool:
        report_progress()
        try:
            send(ingest.refresh())
            if group or even_if_empty:
                send(ingest.handle(group))
        except STORAGE_ERRORS as error:
            log.error("cannot store readings (%s); nodes keep them until this is mended", error)
            stop.wait(1)
            return False
        return True

    gc.set_threshold(1_000_000)  # A group is many small objects with no cycles, and short-lived.
    with Store(folder) as store:
        ingest = Ingest(store)
        while not stop.is_set():
            arrivals = _Arrivals()  # What waited through a failure is stale, and will be sent again.
            with BulkConnection(broker, client_id, topic, on_message=arrivals.put) as connection:
                # One that cannot store leaves its share to the others, or a node might draw it every time.
                while not stop.is_set() and (take(arrivals.take_group()) or not shared):
                    connection.revive()
            while not stop.is_set() and not take([], even_if_empty=True):
                pass
