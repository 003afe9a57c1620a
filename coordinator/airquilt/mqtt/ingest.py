"""The coordinator's side of delivery: check, commit, and only then answer. It owns no socket."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from airquilt.mqtt import decoding
from airquilt.store import Store, arrivals, health, network, results
from airquilt.store.arrivals import Speaker
from airquilt.store.network import Node
from airquilt.times import FOREVER_MS, HOUR_MS, now_ms
from airquilt_agent.protocol import ranges, topics
from airquilt_agent.protocol.messages import (
    HEARTBEAT_S,
    Advice,
    Batch,
    Command,
    Heartbeat,
    Message,
    Receipt,
    Reply,
    encode,
)
from airquilt_agent.protocol.signing import Refused, TooLarge, seal, unseal

log = logging.getLogger(__name__)

ONLINE_MS = 3000 * HEARTBEAT_S
NODES_PER_COMMIT = 32  # Where workers write side by side, so that one waits only briefly for another's node.
REMEMBERED_AGENTS = 8
MAX_LAG_MS = 600_000  # No worker is taken to be further behind another than this.


class Outgoing(NamedTuple):
    topic: str
    payload: bytes


@dataclass
class _Tally:
    """What a group of messages has brought so far."""

    heard_ms: int
    receipts: dict[str, Receipt] = field(default_factory=dict)
    readings: int = 0
    found_clone: bool = False
    oldest_ms: float = FOREVER_MS
    newest_ms: float = 0

    def count(self, arrival: arrivals.Arrival) -> None:
        self.readings += len(arrival.rows)
        if arrival.dated:
            self.oldest_ms = min(self.oldest_ms, min(arrival.rows)[0])
            self.newest_ms = max(self.newest_ms, sum(max(arrival.rows)[:2]))


class Ingest:
    """Idempotent and independent of order: a stream's held ranges commit together with its readings."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version: int | None = None
        self._nodes: dict[str, Node] = {}
        self._advice: results.Advice | None = None
        self._speakers: dict[int, list[Speaker]] = {}  # By node, the latest last.

    def refresh(self) -> list[Outgoing]:
        """Take up keys, commands and advice that other processes have stored, and push what is new."""
        if (version := network.directory_version(self._store)) == self._version:
            return []
        known, advice = self._nodes, self._advice
        nodes = {node.address: node for node in network.nodes(self._store) if node.address}
        self._nodes, self._advice = nodes, results.latest_advice(self._store)
        self._version = version
        commanded = {node.id for at, node in self._nodes.items() if at in known and node != known[at]}
        if advice == self._advice and not commanded:
            return []
        outgoing: list[Outgoing] = []
        pulses = health.pulses(self._store)
        for node in self._nodes.values():
            pulse = pulses.get(node.id)
            if (
                pulse
                and now_ms() - pulse.heard_ms < ONLINE_MS
                and (advice != self._advice or node.id in commanded)
            ):
                outgoing += self._sealed(node, self._news(node, pulse.advice_version, pulse.command_version))
        return outgoing

    def handle(self, messages: Sequence[tuple[str, bytes]]) -> list[Outgoing]:
        """Store a group of messages, and return the answers. If it raises, nothing is receipted."""
        if not self._store.writes_in_parallel:
            return self._commit(messages, None)
        of_node: defaultdict[int, list[tuple[str, bytes]]] = defaultdict(list)
        for message in messages:
            node = self._nodes.get(topics.node_and_kind(message[0])[0])
            of_node[node.id if node else 0].append(message)
        ids, outgoing = list(of_node), []
        for at in range(0, len(ids) or 1, NODES_PER_COMMIT):
            nodes = ids[at : at + NODES_PER_COMMIT]
            outgoing += self._commit([message for node_id in nodes for message in of_node[node_id]], nodes)
        return outgoing

    def _commit(self, messages: Sequence[tuple[str, bytes]], nodes: list[int] | None) -> list[Outgoing]:
        refusals: Counter[tuple[str, str]] = Counter()
        heartbeats: list[tuple[Node, Heartbeat, dict[str, ranges.Ranges]]] = []
        heard_ms = now_ms()
        tally = _Tally(heard_ms)
        with self._store.writing(nodes=nodes):
            for topic, payload in messages:
                address, kind = topics.node_and_kind(topic)
                node = self._nodes.get(address)
                try:
                    if node is None or node.key is None:
                        raise Refused("revoked key" if node else "unknown node")
                    body = unseal(node.key, topic, payload)
                    if kind == Batch.kind:
                        self._take_batch(node, body, tally)
                    elif kind == Heartbeat.kind:
                        heartbeat = decoding.read_heartbeat(body)
                        heartbeats.append((node, heartbeat, self._take_heartbeat(node, heartbeat, tally)))
                    else:
                        raise Refused("unknown kind of message")
                except Refused as refusal:
                    refusals[node.name if node else "", str(refusal)] += 1
            arrivals.count_refusals(self._store, refusals, now_ms=heard_ms)
            lag_s = max(0, heard_ms - tally.newest_ms) / 1000 if tally.newest_ms else None
            arrivals.count_traffic(self._store, messages=len(messages), readings=tally.readings, lag_s=lag_s)
            # An hour that may have been analysed has changed.
            if tally.found_clone or tally.oldest_ms < heard_ms - heard_ms % HOUR_MS:
                self._store.revise()
        for name, reason in refusals:
            log.warning("refused a message%s: %s", name and f" for {name}", reason)
        outgoing: list[Outgoing] = []
        # Replies go first: each tells of the moment at which its heartbeat was read, and a receipt of a later one.
        for node, heartbeat, held in heartbeats:
            news = self._news(node, heartbeat.advice_version, heartbeat.command_version)
            outgoing += self._sealed(node, [Reply(heartbeat.nonce, now_ms(), held), *news])
        for address, receipt in tally.receipts.items():
            outgoing += self._sealed(self._nodes[address], [receipt])
        return outgoing

    def _take_batch(self, node: Node, body: bytes, tally: _Tally) -> None:
        heard_ms = tally.heard_ms
        batch, whole = decoding.read_batch(body)
        stream = arrivals.open_stream(self._store, node.id, batch.stream)
        held = stream.held
        if new := ranges.difference([(batch.first, batch.stop)], held):
            problem = "" if whole else "a block has the wrong form"
            for block in batch.blocks:
                try:
                    found, unsound = decoding.arrivals(block, stream.id, new, now_ms=heard_ms)
                except decoding.BadBlock as error:
                    problem = str(error)
                    continue
                problem = "a reading has an impossible time or value" if unsound else problem
                for arrival in found:
                    arrivals.add(self._store, node.id, arrival, now_ms=heard_ms)
                    tally.count(arrival)
            if problem:
                arrivals.set_aside(self._store, node.id, problem, body, now_ms=heard_ms)
            held = ranges.union(held, new)
            arrivals.hold(self._store, stream, held)
        receipt = tally.receipts.setdefault(node.address or "", Receipt([], {}))
        receipt.nonces.append(batch.nonce)
        receipt.held[batch.stream] = held

    def _take_heartbeat(self, node: Node, heartbeat: Heartbeat, tally: _Tally) -> dict[str, ranges.Ranges]:
        stream = arrivals.open_stream(self._store, node.id, heartbeat.stream)
        if heartbeat.beat > stream.beat:  # A replayed heartbeat must not make a dead node look alive.
            last = arrivals.record_heartbeat(self._store, node.id, stream, heartbeat, now_ms=tally.heard_ms)
            speaker = Speaker(stream.id, tally.heard_ms, arrivals.started_ms(heartbeat, tally.heard_ms))
            if other := self._clone_of(node.id, speaker, last if stream.beat else None):
                start_ms = max(speaker.started_ms, other.started_ms)
                tally.found_clone |= arrivals.open_clone_period(
                    self._store, node.id, start_ms=start_ms, other_heard_ms=other.heard_ms
                )
        return arrivals.held(self._store, node.id, heartbeat.asks)

    def _clone_of(self, node: int, speaker: Speaker, last: Speaker | None) -> Speaker | None:
        """An agent that was restarted never speaks again, so one that speaks after its successor is a clone.

        A worker hears its own messages in their order. Another may lag, so `last`, which any worker may
        have heard, counts only if the two agents have run together for longer than a lag explains.
        """
        before = self._speakers.get(node, [])
        others = [other for other in before if other.stream != speaker.stream]
        self._speakers[node] = [*others, speaker][-REMEMBERED_AGENTS:]
        if len(others) < len(before) and before[-1].stream != speaker.stream:
            return before[-1]
        if last and last.stream != speaker.stream:
            return last if last.heard_ms - max(speaker.started_ms, last.started_ms) > MAX_LAG_MS else None
        return None

    def _news(self, node: Node, advice_version: int, command_version: int) -> Iterator[Message]:
        if self._advice and self._advice.version > advice_version:
            body = self._advice.body
            move = next((move for move in body["moves"] if move["node"] == node.name), None)
            yield Advice(self._advice.version, body["sites"], move)
        if node.command_version > command_version:
            yield Command(node.command_version, node.interval_s)

    def _sealed(self, node: Node, messages: Iterable[Message]) -> Iterator[Outgoing]:
        if node.address and node.key:
            for message in messages:
                topic = topics.down(node.address, message.kind)
                try:
                    yield Outgoing(topic, seal(node.key, topic, encode(message)))
                except TooLarge:
                    log.warning("a %s for %s is too large to send", message.kind, node.name)
