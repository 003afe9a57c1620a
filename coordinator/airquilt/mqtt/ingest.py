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
from airquilt.times import FOREVER_MS, FUTURE_SLACK_MS, HOUR_MS, now_ms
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
MAX_COMMIT_BYTES = 5_000_000  # Once expanded. It bounds memory, and how long other writers wait.
REMEMBERED_AGENTS = 8
MAX_LAG_MS = 600_000  # No worker is taken to be further behind another than this.

Messages = Sequence[tuple[str, bytes]]  # Topics and payloads.


class Outgoing(NamedTuple):
    topic: str
    payload: bytes


@dataclass
class _Mail:
    """Messages that are opened and checked. Batches are by node and stream, to share their writes."""

    parcels: defaultdict[tuple[str, str], list[decoding.Parcel]] = field(
        default_factory=lambda: defaultdict(list)
    )
    heartbeats: list[tuple[Node, Heartbeat]] = field(default_factory=list)
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    messages: int = 0
    size: int = 0


@dataclass
class _Tally:
    """What a group of messages has brought so far."""

    heard_ms: int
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

    def handle(self, messages: Messages) -> list[Outgoing]:
        """Store a group of messages, and return the answers. If it raises, nothing is receipted."""
        outgoing: list[Outgoing] = []
        for share, nodes in self._shares(messages):
            for mail in self._open(share):
                outgoing += self._commit(mail, nodes)
        return outgoing

    def _shares(self, messages: Messages) -> Iterator[tuple[Messages, list[int] | None]]:
        """Where workers write side by side, a few nodes at a time, with their ids."""
        if not self._store.writes_in_parallel:
            yield messages, None
            return
        of_node: defaultdict[int, list[tuple[str, bytes]]] = defaultdict(list)
        for message in messages:
            node = self._nodes.get(topics.node_and_kind(message[0])[0])
            of_node[node.id if node else 0].append(message)
        ids = list(of_node)
        for at in range(0, len(ids) or 1, NODES_PER_COMMIT):
            nodes = ids[at : at + NODES_PER_COMMIT]
            yield [message for node_id in nodes for message in of_node[node_id]], nodes

    def _commit(self, mail: _Mail, nodes: list[int] | None) -> list[Outgoing]:
        tally = _Tally(heard_ms := now_ms())
        receipts: defaultdict[str, Receipt] = defaultdict(lambda: Receipt([], {}))
        with self._store.writing(nodes=nodes):
            for (address, token), parcels in mail.parcels.items():
                receipts[address].nonces += [parcel.nonce for parcel in parcels]
                receipts[address].held[token] = self._take_parcels(
                    self._nodes[address], token, parcels, tally
                )
            helds = [self._take_heartbeat(node, heartbeat, tally) for node, heartbeat in mail.heartbeats]
            arrivals.count_refusals(self._store, mail.refusals, now_ms=heard_ms)
            lag_s = max(0, heard_ms - tally.newest_ms) / 1000 if tally.newest_ms else None
            arrivals.count_traffic(self._store, messages=mail.messages, readings=tally.readings, lag_s=lag_s)
            # An hour that may have been analysed has changed.
            if tally.found_clone or tally.oldest_ms < heard_ms - heard_ms % HOUR_MS:
                self._store.revise()
        for name, reason in mail.refusals:
            log.warning("refused a message%s: %s", name and f" for {name}", reason)
        outgoing: list[Outgoing] = []
        for address, receipt in receipts.items():
            outgoing += self._sealed(self._nodes[address], [receipt])
        for (node, heartbeat), held in zip(mail.heartbeats, helds, strict=True):
            news = self._news(node, heartbeat.advice_version, heartbeat.command_version)
            outgoing += self._sealed(node, [Reply(heartbeat.nonce, now_ms(), held), *news])
        return outgoing

    def _open(self, messages: Messages) -> Iterator[_Mail]:
        mail = _Mail()
        for topic, payload in messages:
            if mail.size > MAX_COMMIT_BYTES:
                yield mail
                mail = _Mail()
            mail.messages += 1
            address, kind = topics.node_and_kind(topic)
            node = self._nodes.get(address)
            try:
                if node is None or node.key is None:
                    raise Refused("revoked key" if node else "unknown node")
                body = unseal(node.key, topic, payload)
                mail.size += len(body)
                if kind == Batch.kind:
                    parcel = decoding.read_batch(body)
                    mail.parcels[address, parcel.stream].append(parcel)
                elif kind == Heartbeat.kind:
                    mail.heartbeats.append((node, decoding.read_heartbeat(body)))
                else:
                    raise Refused("unknown kind of message")
            except Refused as refusal:
                mail.refusals[node.name if node else "", str(refusal)] += 1
        yield mail

    def _take_parcels(
        self, node: Node, token: str, parcels: list[decoding.Parcel], tally: _Tally
    ) -> ranges.Ranges:
        """Store what is new of one stream's batches, and return the ranges now held."""
        stream, horizon_ms = (
            arrivals.open_stream(self._store, node.id, token),
            tally.heard_ms + FUTURE_SLACK_MS,
        )
        held = stream.held
        found: defaultdict[tuple[str, tuple[str, ...], bool], list[tuple[float, ...]]] = defaultdict(list)
        for parcel in parcels:
            if new := ranges.difference([parcel.span], held):
                held = ranges.union(held, new)
                if parcel.problem:
                    arrivals.set_aside(
                        self._store, node.id, parcel.problem, parcel.body, now_ms=tally.heard_ms
                    )
                for channel, labels, dated, rows in parcel.runs:
                    for first, stop in new:
                        for row in rows:
                            if first <= row[0] < stop:
                                key = channel, labels, dated and row[1] <= horizon_ms
                                found[key].append((row[1], row[2], stream.id, *row[3:]))
        for key, rows in found.items():
            arrivals.add(self._store, node.id, arrival := arrivals.Arrival(*key, rows), now_ms=tally.heard_ms)
            tally.count(arrival)
        if held != stream.held:
            arrivals.hold(self._store, stream, held)
        return held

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
