"""A node's real cache and uplink joined to the real ingest, over a wire and a clock that the test controls."""

import math
from contextlib import ExitStack

from airquilt.core.times import ALWAYS_MS, now_ms
from airquilt.intake.agents.ingest import Ingest
from airquilt.store import Store, network
from airquilt.store.compaction import compact
from airquilt.store.readings import Selection, runs
from airquilt_agent.cache import Cache, Reading
from airquilt_agent.protocol.messages import Health
from airquilt_agent.uplink import Uplink


class FakeClock:
    """Uptime follows the real clock, plus what the test skips. The wall clock is `error_ms` ahead."""

    def __init__(self, boot="boot", error_ms=0, is_set=True):
        self.boot, self.error_ms, self._is_set = boot, error_ms, is_set
        self._booted_ms = now_ms() - 10_000_000
        self.skipped_ms = 0

    def uptime_ms(self):
        return now_ms() - self._booted_ms + self.skipped_ms

    def wall_offset_ms(self):
        return self._booted_ms + self.error_ms

    def is_set(self):
        return self._is_set


class Node:
    def __init__(self, wire, name, folder, clock, limit_mb):
        self.record = network.get_node(wire.store, name)
        self.folder, self.clock, self.limit_mb, self._wire = folder, clock, limit_mb, wire
        folder.mkdir(exist_ok=True)
        self.start()

    def start(self):
        self.cache = Cache(self.folder, self.record.address, self.clock.boot, self.limit_mb)
        self.cache.belong_to(self.record.name)
        self.health = Health("test", 0, 0, "", 10**9, True, 0, 60, [])
        self.uplink = Uplink(
            self.record.address, self.record.key, self.cache, self.clock, self._send, self._health
        )

    def _send(self, topic, payload):
        self._wire.up.append((topic, payload))

    def _health(self):
        self.health.backlog, self.health.dropped = self.cache.backlog, self.cache.dropped
        return self.health

    def crash(self, clock=None):
        """Lose all that was not committed, and start again; with a `clock`, in a new boot."""
        self.cache._file.close()
        self.clock = clock or self.clock
        self.start()

    def measure(self, *values, ago_ms=0, label="pm25 (ug/m3)", channel="json"):
        uptime_ms = self.clock.uptime_ms() - ago_ms
        wall_ms = uptime_ms + self.clock.wall_offset_ms()
        self.cache.add(
            Reading(channel, (label,), (v,), 0, uptime_ms, wall_ms, self.clock.is_set()) for v in values
        )
        self.cache.commit()


class Wire(ExitStack):
    """`up` and `down` hold the messages on their way."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.nodes, self.up, self.down = folder, [], [], []
        self.open(folder / "data")

    def open(self, data):
        self.store = self.enter_context(Store(data, create=True))
        self.ingest = Ingest(self.store)

    def node(self, name="a", *, clock=None, folder=None, limit_mb=math.inf):
        if not network.find_node(self.store, name):
            network.enrol(self.store, name, network.Site(name, 50, 20), since_ms=ALWAYS_MS, now_ms=now_ms())
        node = Node(self, name, folder or self.folder / name, clock or FakeClock(), limit_mb)
        self.callback(lambda: node.cache._file.close())
        self.nodes.append(node)
        return node

    def step(self, meddle=lambda messages: messages):
        """One round trip. `meddle` may drop, repeat or reorder what travels each way."""
        for node in self.nodes:
            node.uplink.pump()
        arriving, self.up = meddle(self.up), []
        self.down += self.ingest.refresh() + self.ingest.handle(arriving)
        arriving, self.down = meddle(self.down), []
        for topic, payload in arriving:
            for node in self.nodes:
                if node.record.address in topic:
                    node.uplink.receive(topic, payload)

    def skip(self, seconds):
        for node in self.nodes:
            node.clock.skipped_ms += 1000 * seconds

    def drain(self, meddle=lambda messages: messages, *, skipping_s=0, steps=500):
        for step in range(steps):
            self.step(meddle)
            if step > 1 and not any(node.cache.backlog for node in self.nodes):
                return
            self.skip(skipping_s)
        raise AssertionError("the backlog did not drain")

    def stored(self):
        """As (value, start_ms, flag), by value."""
        compact(self.store)
        return sorted(
            (value, start_ms, run.flag)
            for run in runs(self.store, Selection())
            for value, start_ms in zip(
                run.readings.values[:, 0].tolist(), run.readings.start_ms.tolist(), strict=True
            )
        )

    def values(self):
        return [value for value, _, _ in self.stored()]
