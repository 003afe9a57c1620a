"""Puts a recorded network into real agents' caches, with its original times, for them to deliver."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from airquilt.core.times import ALWAYS_MS, now_ms
from airquilt.formats.chunks import UNDATED
from airquilt.formats.readings import Chunk, read_readings
from airquilt.formats.sites import read_sites
from airquilt.services.cycle import is_due
from airquilt.services.nodes import enrolment
from airquilt.store import Store, arrivals, health, network, results
from airquilt.store.imports import as_site_list
from airquilt.store.network import Site
from airquilt_agent.cache import Cache, Reading
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.fleet import SimulatedNode, running

MARK = "replayed"
TICK_S = 0.2
STALL_S = 60


class Replay:
    """The stream is named after the file, so that a second replay repeats the first and adds nothing."""

    def __init__(
        self, store: Store, readings: Path, stations: Path | None, say: Callable[[str], None]
    ) -> None:
        self._store, self._path, self._say = store, readings, say
        self._sites = {site.name: site for site in as_site_list(read_sites(stations))} if stations else {}
        with readings.open("rb") as file:
            self._stream = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        self._counts: dict[str, int] = {}

    def load(self, **options: Any) -> None:
        """Enrol a node for each station, and fill its cache. The file is checked whole before that."""
        store = self._store
        places = {chunk.station: chunk.place for chunk in read_readings(self._path, **options)}
        with store.writing():
            replayed = store.get(MARK, {})
            for name, place in places.items():
                if replayed.get(name) != self._stream:
                    if network.find_node(store, name):
                        raise InputError(
                            f"{store.folder} has a node '{name}' already; replay into a new --data folder"
                        )
                    network.enrol(
                        store,
                        name,
                        self._sites.get(name, Site(name, *place)),
                        since_ms=ALWAYS_MS,
                        now_ms=now_ms(),
                    )
            store.put(MARK, replayed | dict.fromkeys(places, self._stream))
        for chunk in read_readings(self._path, **options):
            node, first = network.get_node(store, chunk.station), self._counts.get(chunk.station, 0)
            self._state(node).mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(Cache(self._state(node), str(node.address), "replay", math.inf)) as cache:
                cache.resume(self._stream, first)
                cache.add(_readings(chunk))
            if cache.problem:
                raise InputError(cache.problem)
            self._counts[chunk.station] = first + len(chunk.values)
        self._say(f"{sum(self._counts.values()):,} readings are in the caches of {len(self._counts)} agents.")

    def deliver(self, stop: threading.Event, broker: str | None, *, await_advice: bool) -> None:
        store = self._store
        nodes = [network.get_node(store, name) for name in self._counts]
        override = {"broker": broker} if broker else {}
        agents = [
            SimulatedNode(enrolment.node_settings(store, node) | override, self._state(node))
            for node in nodes
        ]
        with running(agents):
            self._await_delivery(stop, nodes)
            if await_advice:
                self._await_advice(stop, nodes)

    def _state(self, node: network.Node) -> Path:
        return self._store.folder.absolute() / "simulated" / str(node.address)

    def _await_delivery(self, stop: threading.Event, nodes: list[network.Node]) -> None:
        total, stored, idle_s = sum(self._counts.values()), 0, 0.0
        while stored < total:
            _pause(stop)
            streams = arrivals.find_streams(self._store, [(node.id, self._stream) for node in nodes])
            before, stored = stored, sum(ranges.size(stream.held) for stream in streams.values())
            if (idle_s := 0 if stored > before else idle_s + TICK_S) > STALL_S:
                raise InputError(
                    f"delivery has stalled at {stored:,} of {total:,} readings; check that "
                    f"`airquilt serve --data {self._store.folder}` is running, then replay again"
                )
        self._say(f"The coordinator holds all {total:,}.")

    def _await_advice(self, stop: threading.Event, nodes: list[network.Node]) -> None:
        self._say("Waiting for its analysis.")
        while is_due(self._store):
            _pause(stop)
        if (advice := results.latest_advice(self._store)) is None:
            self._say(f"There is no advice: it is {results.waiting_for(self._store, 'advice')}.")
            return
        for _ in range(round(2 * STALL_S / TICK_S)):
            pulses = health.pulses(self._store)
            if all(node.id in pulses and pulses[node.id].advice_version >= advice.version for node in nodes):
                self._say(f"All {len(nodes)} nodes have confirmed advice {advice.version}.")
                return
            _pause(stop)
        raise InputError("not every node has confirmed the advice; `airquilt node list` shows which")


def _pause(stop: threading.Event) -> None:
    if stop.wait(TICK_S):
        raise InputError("stopped before the end; replay again to go on")


def _readings(chunk: Chunk) -> Iterator[Reading]:
    """As from a boot that never reached the coordinator, but whose clock was set."""
    labels = [str(label) for label in chunk.labels]
    for start_ms, period_ms, row in zip(
        chunk.start_ms.tolist(), chunk.period_ms.tolist(), chunk.values.tolist(), strict=True
    ):
        names, values = zip(
            *((label, v) for label, v in zip(labels, row, strict=True) if v == v), strict=True
        )
        yield Reading(
            chunk.channel, names, values, period_ms, 0, start_ms, clock_set=chunk.standing != UNDATED
        )
