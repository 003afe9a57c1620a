"""Listens for devices on our brokers and the operator's, on a thread of the ingest process."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from airquilt.core.times import now_ms
from airquilt.intake.devices.publications import Publication, Publications
from airquilt.intake.devices.receiver import MAX_BODY_BYTES
from airquilt.services.devices.setup import is_embedded
from airquilt.store import Store, devices
from airquilt.store.database import STORAGE_ERRORS
from airquilt.store.devices import LISTENING, OWN_BROKER
from airquilt_agent.protocol.connection import Broker, Connection

log = logging.getLogger(__name__)

TICK_S = 0.25
MAX_GROUP = 1000
MAX_QUEUED_BYTES, MESSAGE_OVERHEAD_BYTES = 100_000_000, 300
LONG_AWAY_MS = 10 * 60_000  # After a shorter break, a queued message is dated by its arrival all the same.
CATCHING_UP_S = 2.0  # A broker's queue has run out once it pauses for this long,
MAX_CATCHING_UP_S = 60.0  # or after this long.

Acknowledge = Callable[[], object]


class _Inbox:
    """Messages on their way from the network threads."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[tuple[Publication, Acknowledge]] = queue.SimpleQueue()
        self._lock, self._bytes = threading.Lock(), 0

    def put(self, publication: Publication, acknowledge: Acknowledge) -> None:
        with self._lock:
            if self._bytes < MAX_QUEUED_BYTES:
                self._bytes += len(publication.body) + MESSAGE_OVERHEAD_BYTES
                self._queue.put((publication, acknowledge))

    def take_group(self) -> list[tuple[Publication, Acknowledge]]:
        group = []
        with suppress(queue.Empty):
            group.append(self._queue.get(timeout=TICK_S))
            while len(group) < MAX_GROUP:
                group.append(self._queue.get_nowait())
        with self._lock:
            self._bytes -= sum(len(publication.body) + MESSAGE_OVERHEAD_BYTES for publication, _ in group)
        return group


class _Link(Connection):
    """It acknowledges only what is committed. With `qos` 1 its session outlasts it, so a broker keeps the rest."""

    def __init__(
        self,
        number: int,
        broker: Broker,
        client_id: str,
        inbox: _Inbox,
        filters: set[str],
        *,
        qos: int,
        heard_ms: int,
    ) -> None:
        super().__init__(broker, client_id, "the devices' topics", on_message=lambda *_: None)
        self._number, self._inbox, self._heard_ms = number, inbox, heard_ms
        self._filters, self._qos = filters, qos
        self._queued_until_s = self._queued_at_most_s = 0.0

    def listen_to(self, filters: set[str]) -> None:
        before, self._filters = self._filters, filters
        if before - filters:
            self._client.unsubscribe(sorted(before - filters))
        if filters - before:
            self._client.subscribe([(topic, self._qos) for topic in sorted(filters - before)])

    def _new_client(self) -> Client:
        return Client(
            CallbackAPIVersion.VERSION2, self._client_id, clean_session=not self._qos, manual_ack=True
        )

    def _connecting(self, *_: object) -> None:
        super()._connecting()
        self._client.on_message = self._arrived

    def _connected(self, client: Client, data: object, flags: object, code: ReasonCode, _: object) -> None:
        if code.is_failure:
            super()._connected(client, data, flags, code, None)
            return
        if (
            isinstance(flags, ConnectFlags)
            and flags.session_present
            and now_ms() - self._heard_ms > LONG_AWAY_MS
        ):
            self._queued_until_s = time.monotonic() + CATCHING_UP_S
            self._queued_at_most_s = time.monotonic() + MAX_CATCHING_UP_S
        if self._filters:
            client.subscribe([(topic, self._qos) for topic in sorted(self._filters)])
        else:
            self.ready, self.problem = True, ""

    def _subscribed(self, client: Client, data: object, at: int, codes: list[ReasonCode], _: object) -> None:
        """A broker may keep some of the usual topics from this login, and still give the devices' own."""
        if not self.ready:
            super()._subscribed(client, data, at, sorted(codes, key=lambda code: code.is_failure), None)

    def _arrived(self, client: Client, _data: object, message: MQTTMessage) -> None:
        self._heard_ms, now_s = now_ms(), time.monotonic()
        if queued := message.qos > 0 and now_s < self._queued_until_s:
            self._queued_until_s = min(now_s + CATCHING_UP_S, self._queued_at_most_s)
        body = bytes(message.payload[: MAX_BODY_BYTES + 1])
        publication = Publication(
            self._number, message.topic, body, self._heard_ms, bool(message.retain), queued
        )
        self._inbox.put(publication, partial(client.ack, message.mid, message.qos))


class _Listener(ExitStack):
    def __init__(self, store: Store, own: Broker, *, alone: bool) -> None:
        super().__init__()
        self._store, self._own, self._alone = store, own, alone
        self._inbox, self._publications = _Inbox(), Publications(store, guarded=alone)
        self._links: dict[int, _Link] = {}
        self._discovering = {OWN_BROKER}
        self._problems: dict[int, str] = {}
        self._group: list[tuple[Publication, Acknowledge]] = []
        with store.writing():
            store.put("device listener", client_id := store.get("device listener") or secrets.token_hex(6))
        self._client_id = f"airquilt-{client_id}"
        self.callback(self._keep_only, {})

    def step(self) -> None:
        """Devices cannot send again, so a group that could not be stored is tried until it is."""
        self._group = self._group or (self._inbox.take_group() if self._links else [])
        if self._publications.refresh() or not self._links:
            self._follow_brokers()
        self._publications.handle([publication for publication, _ in self._group])
        group, self._group = self._group, []
        for _, acknowledge in group:
            acknowledge()
        for number, link in self._links.items():
            link.revive()
            link.listen_to(self._filters(number))
            if not link.untried and link.problem != self._problems.get(number):
                self._report(number, link.problem)

    def _follow_brokers(self) -> None:
        stored = [] if self._alone else devices.brokers(self._store)
        wanted = {OWN_BROKER: self._own} | {
            b.id: Broker.parse(b.url, b.username, b.password, b.ca) for b in stored
        }
        self._discovering = {OWN_BROKER, *(broker.id for broker in stored if broker.discover)}
        self._keep_only(wanted)
        for number in wanted.keys() - self._links.keys():
            heard_ms, client_id = (
                devices.last_heard_ms(self._store, number),
                f"{self._client_id}{number or ''}",
            )
            # The embedded broker hands what it has queued over as retained, which would be dropped.
            qos = 0 if number == OWN_BROKER and not self._alone and is_embedded(self._store) else 1
            link = _Link(
                number,
                wanted[number],
                client_id,
                self._inbox,
                self._filters(number),
                qos=qos,
                heard_ms=heard_ms,
            )
            self._links[number] = link.__enter__()

    def _filters(self, number: int) -> set[str]:
        return self._publications.filters(number, discover=number in self._discovering)

    def _keep_only(self, wanted: dict[int, Broker]) -> None:
        for number in [number for number, link in self._links.items() if wanted.get(number) != link.broker]:
            self._links.pop(number).__exit__()
            self._problems.pop(number, None)

    def _report(self, number: int, problem: str) -> None:
        if number != OWN_BROKER:
            devices.report_link(self._store, number, problem, now_ms=now_ms())
        elif not problem:
            self._store.put(LISTENING[self._alone], now_ms())
        self._problems[number] = problem


def listen_for_devices(stop: threading.Event, folder: Path, own: Broker, *, alone: bool = False) -> None:
    """One process does this for the network, and for the operator's brokers too, unless `own` is its `alone`."""
    try:
        with Store(folder) as store:
            while not stop.is_set():
                lost = threading.Event()
                try:
                    with store.leadership("plain devices" if alone else "devices", lost):
                        _listen(stop, lost, _Listener(store, own, alone=alone))
                except STORAGE_ERRORS as error:
                    log.error("cannot listen for devices (%s)", error)
                    stop.wait(1)
    finally:
        stop.set()  # So that the process is started again.


def _listen(stop: threading.Event, lost: threading.Event, listener: _Listener) -> None:
    with listener:
        while not stop.is_set() and not lost.is_set():
            try:
                listener.step()
            except STORAGE_ERRORS as error:
                log.error("cannot store what devices publish (%s); it waits in memory", error)
                stop.wait(1)
