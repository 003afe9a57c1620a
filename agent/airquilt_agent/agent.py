"""The running agent. Boards and the broker have threads; all else happens in one loop."""

import logging
import queue
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Self

from airquilt_agent.boards.base import Sample
from airquilt_agent.cache import Cache, Reading
from airquilt_agent.cache.file import take_folder
from airquilt_agent.clock import Clock
from airquilt_agent.config import Config
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Connection
from airquilt_agent.protocol.messages import BROKEN_STATES, Advice, Command, Health
from airquilt_agent.protocol.signing import MAX_MESSAGE_BYTES
from airquilt_agent.protocol.version import __version__
from airquilt_agent.sampler import Mean, Sampler
from airquilt_agent.status import Status
from airquilt_agent.sysfs import link_for
from airquilt_agent.uplink import Uplink

log = logging.getLogger(__name__)

TICK_S = 0.25
COMMIT_GAP_MS = 250  # Samples that come faster than this share a commit.
LAZY_COMMIT_MS = 90_000  # Receipts wait for the next reading's commit, but no longer than this.
FAREWELL_MS = 2000
MAX_QUEUED = 2000
STATUS_PATIENCE_S = 10


class Agent:
    """Entering it takes the state folder, and opens the cache, the boards and the connection."""

    def __init__(self, config: Config, state: Path, clock: Clock | None = None) -> None:
        self._config, self._state, self._clock = config, state, clock or Clock()
        self._work: queue.Queue[Callable[[], None]] = queue.Queue(MAX_QUEUED)
        self._links = [link_for(board, self._on_sample) for board in config.boards]
        self._broken = [False] * len(self._links)
        self._committed_ms = 0
        self._fresh: list[Mean] = []

    def __enter__(self) -> Self:
        config, clock = self._config, self._clock
        with ExitStack() as stack:
            stack.enter_context(take_folder(self._state))
            self._cache = stack.enter_context(
                closing(Cache(self._state, config.id, clock.boot, config.cache_mb))
            )
            self._cache.belong_to(config.name)
            self._connection = Connection(
                config.broker,
                f"{config.id}-{self._cache.stream.token}",  # So that clones do not throw each other off.
                topics.down(config.id, "+"),
                on_ready=lambda: self._work.put(self._uplink.connected, timeout=5),
                on_message=self._on_message,
            )
            self._uplink = Uplink(
                config.id, config.key, self._cache, clock, self._connection.publish, self._health
            )
            self._sampler = Sampler(self._interval_ms(), clock.uptime_ms(), self._offset_ms())
            stack.enter_context(self._connection)
            for link in self._links:
                link.start()
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Keep the unfinished interval, and give it a moment to be delivered."""
        with self._resources:
            for link in self._links:
                link.stopping.set()
            deadline_ms = self._clock.uptime_ms() + FAREWELL_MS
            while any(link.is_alive() for link in self._links) and self._clock.uptime_ms() < deadline_ms:
                self._take_work(0.05)
            self._take_work(0)
            self._fresh += self._sampler.finish(self._clock.uptime_ms())
            self._commit()
            self._uplink.hurry()
            while self._cache.backlog and self._in_touch() and self._clock.uptime_ms() < deadline_ms:
                self.step(0.05)

    def run(self, stop: threading.Event, on_step: Callable[[], None] = lambda: None) -> None:
        while not stop.is_set():
            self.step(TICK_S)
            on_step()

    def step(self, wait_s: float) -> None:
        self._take_work(wait_s)
        now_ms = self._clock.uptime_ms()
        if self._sampler.interval_ms != self._interval_ms():
            self._fresh += self._sampler.finish(now_ms)
            self._sampler = Sampler(self._interval_ms(), now_ms, self._offset_ms())
        if self._work.empty():  # Otherwise samples of the ending interval may still be queued.
            self._fresh += self._sampler.advance(now_ms, self._offset_ms())
        lazy_ms = max(LAZY_COMMIT_MS, 1.5 * self._sampler.interval_ms)
        if now_ms - self._committed_ms >= (COMMIT_GAP_MS if self._fresh else lazy_ms):
            self._commit()
        if (broken := [link.health.state in BROKEN_STATES for link in self._links]) != self._broken:
            self._broken = broken
            self._uplink.has_news()
        self._connection.revive()
        if self._connection.ready:
            self._uplink.pump()

    def status(self) -> Status:
        """Ask from any thread but the one that runs the agent."""
        answer: queue.SimpleQueue[Status] = queue.SimpleQueue()
        self._work.put(lambda: answer.put(self._status()), timeout=STATUS_PATIENCE_S)
        return answer.get(timeout=STATUS_PATIENCE_S)

    def _take_work(self, wait_s: float) -> None:
        try:
            self._work.get(timeout=wait_s)()
        except queue.Empty:
            return
        for _ in range(self._work.qsize()):
            self._work.get_nowait()()

    def _on_sample(self, channel: str, sample: Sample) -> None:
        self._work.put(partial(self._take_sample, channel, sample, self._clock.uptime_ms()))

    def _on_message(self, topic: str, payload: bytes) -> None:
        # Whatever the coordinator says, it says again; so a flood is dropped before it can crowd out samples.
        if len(payload) <= MAX_MESSAGE_BYTES and self._work.qsize() < MAX_QUEUED // 10:
            self._work.put(partial(self._uplink.receive, topic, payload), timeout=5)

    def _take_sample(self, channel: str, sample: Sample, uptime_ms: int) -> None:
        self._fresh += self._sampler.add(channel, sample.values, uptime_ms, self._offset_ms())

    def _commit(self) -> None:
        if self._fresh:
            wall_offset_ms, clock_set = self._clock.wall_offset_ms(), self._clock.is_set()
            self._cache.add(
                Reading(
                    channel,
                    tuple(map(str, values)),
                    tuple(values.values()),
                    period_ms,
                    start_ms,
                    start_ms + wall_offset_ms,
                    clock_set,
                )
                for channel, start_ms, period_ms, values in self._fresh
            )
            self._fresh = []
        self._cache.commit()
        self._committed_ms = self._clock.uptime_ms()

    def _interval_ms(self) -> int:
        commanded = self._uplink.kept(Command).get("interval_s")
        return round(1000 * (commanded if isinstance(commanded, int | float) else self._config.interval_s))

    def _offset_ms(self) -> int:
        anchor = self._uplink.newest_anchor()
        return anchor.offset_ms if anchor else self._clock.wall_offset_ms()

    def _in_touch(self) -> bool:
        return self._connection.ready and self._uplink.in_touch

    def _health(self) -> Health:
        measured = self._uplink.newest_anchor()
        return Health(
            __version__,
            self._uplink.backlog,
            self._cache.dropped,
            self._cache.problem,
            shutil.disk_usage(self._state).free,
            self._clock.is_set(),
            (self._clock.wall_offset_ms() - measured.offset_ms) / 1000 if measured else None,
            self._sampler.interval_ms / 1000,
            [replace(link.health) for link in self._links],
        )

    def _status(self) -> Status:
        silence = "the coordinator does not answer; check that it runs, and that this node's file is current"
        return {
            "node": self._config.name,
            "running": True,
            "connected": self._in_touch(),
            "problem": ""
            if self._in_touch()
            else self._connection.problem or self._uplink.refusal or silence,
            **asdict(self._health()),
            "advice": self._uplink.kept(Advice) or None,
        }
