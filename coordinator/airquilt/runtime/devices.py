"""Listens for devices on the operator's brokers, on a thread of the ingest process."""

import logging
import secrets
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from airquilt.core.times import now_ms
from airquilt.intake.devices.committer import Inbox
from airquilt.intake.devices.logins import Verdict
from airquilt.intake.devices.publications import Publication, Publications
from airquilt.intake.devices.receiver import MAX_BODY_BYTES
from airquilt.services.devices.listeners import listeners
from airquilt.store import Store, devices
from airquilt.store.database import STORAGE_ERRORS
from airquilt.store.devices import LISTENING, OWN_BROKER
from airquilt_agent.protocol.connection import Broker, Connection

log = logging.getLogger(__name__)

LONG_AWAY_MS = 10 * 60_000  # After a shorter break, a queued message is dated by its arrival all the same.
CATCHING_UP_S = 2.0  # A broker's queue has run out once it pauses for this long,
MAX_CATCHING_UP_S = 60.0  # or after this long.

_parsed = lru_cache(Broker.parse)  # It is asked for at each step, and checking a CA is slow.


class _Link(Connection):
    """It acknowledges only what is committed, and its session outlasts it, so that the broker keeps the rest."""

    def __init__(
        self, number: int, broker: Broker, client_id: str, inbox: Inbox[Publication, Verdict], heard_ms: int
    ) -> None:
        super().__init__(broker, client_id, "the devices' topics", on_message=lambda *_: None)
        self._number, self._inbox, self._heard_ms = number, inbox, heard_ms
        self.filters: set[str] = set()
        self._queued_until_s = self._queued_at_most_s = 0.0

    def listen_to(self, filters: set[str]) -> None:
        before, self.filters = self.filters, filters
        if before - filters:
            self._client.unsubscribe(sorted(before - filters))
        self._subscribe(filters - before)

    def _subscribe(self, filters: set[str]) -> None:
        if filters:
            self._client.subscribe([(topic, 1) for topic in sorted(filters)])

    def _new_client(self) -> Client:
        return Client(CallbackAPIVersion.VERSION2, self._client_id, clean_session=False, manual_ack=True)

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
        self._subscribe(self.filters)
        if not self.filters:
            self.ready, self.problem = True, ""

    def _subscribed(self, client: Client, data: object, at: int, codes: list[ReasonCode], _: object) -> None:
        """A broker may keep some of the usual topics from this login, and still give the devices' own."""
        if not self.ready:
            super()._subscribed(client, data, at, sorted(codes, key=lambda code: code.is_failure), None)

    def _arrived(self, client: Client, _data: object, message: MQTTMessage) -> None:
        def acknowledge(verdict: Future[Verdict]) -> None:
            if verdict.result() != Verdict.UNAVAILABLE:
                client.ack(message.mid, message.qos)

        self._heard_ms, now_s = now_ms(), time.monotonic()
        if queued := message.qos > 0 and now_s < self._queued_until_s:
            self._queued_until_s = min(now_s + CATCHING_UP_S, self._queued_at_most_s)
        body = bytes(message.payload[: MAX_BODY_BYTES + 1])
        publication = Publication(
            self._number, message.topic, body, self._heard_ms, bool(message.retain), queued
        )
        self._inbox.submit(publication).add_done_callback(acknowledge)


class _Links:
    """One to each of the operator's brokers. That includes the network's `own`, unless `serve` runs it."""

    def __init__(self, store: Store, own: Broker) -> None:
        self._store, self._publications = store, Publications(store)
        self._own = {} if listeners(store)["own"] else {OWN_BROKER: own}
        self._inbox: Inbox[Publication, Verdict] = Inbox(Verdict.UNAVAILABLE)
        self._links: dict[int, _Link] = {}
        self._problems: dict[int, str] = {}
        with store.writing():
            store.put("device listener", client_id := store.get("device listener") or secrets.token_hex(6))
        if not self._own:
            store.put(LISTENING, now_ms())
        self._client_id = f"airquilt-{client_id}"

    def step(self) -> None:
        """Devices cannot send again, so a group that could not be stored is tried until it is."""
        self._follow_brokers()
        self._inbox.answer(self._publications.handle(self._inbox.group()))
        for number, link in self._links.items():
            link.revive()
            if not link.untried and link.problem != self._problems.get(number):
                self._report(number, link.problem)

    def close(self) -> None:
        self._keep_only({})

    def _follow_brokers(self) -> None:
        stored = devices.brokers(self._store)
        wanted = self._own | {b.id: _parsed(b.url, b.username, b.password, b.ca) for b in stored}
        discovering = {OWN_BROKER, *(broker.id for broker in stored if broker.discover)}
        self._keep_only(wanted)
        for number, broker in wanted.items():
            filters = self._publications.directory.filters(number, discover=number in discovering)
            if link := self._links.get(number):
                link.listen_to(filters)
            else:
                heard_ms = devices.last_heard_ms(self._store, number)
                link = _Link(number, broker, f"{self._client_id}{number or ''}", self._inbox, heard_ms)
                link.filters = filters
                self._links[number] = link.__enter__()

    def _keep_only(self, wanted: dict[int, Broker]) -> None:
        for number in [number for number, link in self._links.items() if wanted.get(number) != link.broker]:
            self._links.pop(number).__exit__()
            self._problems.pop(number, None)

    def _report(self, number: int, problem: str) -> None:
        if number != OWN_BROKER:
            devices.report_link(self._store, number, problem, now_ms=now_ms())
        elif not problem:
            self._store.put(LISTENING, now_ms())
        self._problems[number] = problem


def listen_for_devices(stop: threading.Event, folder: Path, own: Broker) -> None:
    """One process does this for the whole network, and the others stand by."""
    try:
        with Store(folder) as store:
            while not stop.is_set():
                lost = threading.Event()
                try:
                    with store.leadership("devices", lost), closing(_Links(store, own)) as links:
                        _listen(stop, lost, links)
                except STORAGE_ERRORS as error:
                    log.error("cannot listen for devices (%s)", error)
                    stop.wait(1)
    finally:
        stop.set()  # So that the process is started again.


def _listen(stop: threading.Event, lost: threading.Event, links: _Links) -> None:
    while not stop.is_set() and not lost.is_set():
        try:
            links.step()
        except STORAGE_ERRORS as error:
            log.error("cannot store what devices publish (%s); it waits in memory", error)
            stop.wait(1)
