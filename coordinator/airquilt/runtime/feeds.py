"""Polls each feed in a thread of its own, so that one that hangs holds up no other."""

import logging
import threading
from pathlib import Path

from airquilt.core.feed_kinds import FeedKind
from airquilt.core.times import now_ms
from airquilt.intake.feeds.client import Clock
from airquilt.intake.feeds.kinds import FEEDS
from airquilt.intake.feeds.polling import Poller, Superseded
from airquilt.intake.feeds.stations import client_for
from airquilt.store import Store, clock, feeds
from airquilt.store.database import STORAGE_ERRORS
from airquilt.store.feeds import Subscription
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

LONGEST_REST_S, AFTER_FAILURE_S = 10, 30


class Pollers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: dict[FeedKind, tuple[Subscription, threading.Event]] = {}

    def update(self) -> None:
        """Start, stop and replace threads as the operator has changed the feeds. Call this often."""
        wanted = feeds.subscriptions(self._store)
        for kind, (subscription, stop) in list(self._running.items()):
            if wanted.get(kind) != subscription:
                stop.set()
                del self._running[kind]
        for kind in wanted.keys() - self._running.keys():
            self._running[kind] = order = wanted[kind], threading.Event()
            threading.Thread(target=_keep_polling, args=(self._store.folder, *order), daemon=True).start()

    def close(self) -> None:
        for _, stop in self._running.values():
            stop.set()


def _keep_polling(folder: Path, subscription: Subscription, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            with Store(folder) as store, store.lock(f"feed-{subscription.kind}"):
                if (current := feeds.subscriptions(store).get(subscription.kind)) and current == subscription:
                    _poll(store, current, stop)
        except Superseded:
            return
        except Exception as error:  # A fault in one feed must not end the process that sends alerts.
            expected = isinstance(error, (InputError, *STORAGE_ERRORS))
            log.error(
                "the feed %s cannot go on for now (%s)", subscription.kind, error, exc_info=not expected
            )
        stop.wait(AFTER_FAILURE_S)


def _poll(store: Store, subscription: Subscription, stop: threading.Event) -> None:
    def sleep(seconds: float) -> None:
        if stop.wait(seconds):
            raise Superseded

    feed = FEEDS[subscription.kind]
    with client_for(feed, subscription.key, subscription.settings.url, Clock(now_ms, sleep)) as client:
        poller = Poller(store, feed, subscription, client)
        while True:
            rest_s = LONGEST_REST_S if clock.check(store).doubt else (poller.step() - now_ms()) / 1000
            sleep(max(0, min(rest_s, LONGEST_REST_S)))
