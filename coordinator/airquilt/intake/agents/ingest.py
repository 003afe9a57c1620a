"""The coordinator's side of delivery: check, commit, and only then answer. It owns no socket."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from airquilt.core.times import DAY_MS, FUTURE_SLACK_MS, HOUR_MS, now_ms
from airquilt.intake.agents import decoding
from airquilt.intake.agents.clock_check import Hearing
from airquilt.store import Store, arrivals, health, network, results
from airquilt.store.arrivals import REDATED_MS, SENT_AGAIN, Arrival, Beat, Speaker, Stream, StreamKey
from airquilt.store.network import Node
from airquilt.store.staleness import changed
from airquilt_agent.protocol import machine, ranges, topics
from airquilt_agent.protocol.messages import (
    HEARTBEAT_S,
    Advice,
    Batch,
    Command,
    Heartbeat,
    Message,
    Receipt,
    Reply,
    Routine,
)
from airquilt_agent.protocol.ranges import Ranges
from airquilt_agent.protocol.signing import KEY_REFUSALS, Refused, TooLarge, seal, unseal

log = logging.getLogger(__name__)

ONLINE_MS = 3000 * HEARTBEAT_S
NODES_PER_COMMIT = 250  # Where workers write side by side, so that one waits only briefly for another's node.
MAX_COMMIT_BYTES = 5_000_000  # Once expanded. It bounds memory, and how long other writers wait.
REMEMBERED_AGENTS = 8
MAX_LAG_MS = 600_000  # No worker is taken to be further behind another than this.

Messages = Sequence[tuple[str, bytes]]  # Topics and payloads.
Outgoing = tuple[str, bytes]


@dataclass
class _Mail:
    """Messages that are opened and checked."""

    batches: list[tuple[StreamKey, decoding.DecodedBatch]] = field(default_factory=list)
    heartbeats: list[tuple[Node, Heartbeat]] = field(default_factory=list)
    receipted: list[tuple[Node, decoding.Receipted]] = field(default_factory=list)
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    turned_away: dict[str, str] = field(default_factory=dict)  # The reason, by a known node's address.
    messages: int = 0

    def read(self, letters: list[tuple[Node, str, bytes]]) -> Self:
        for node, kind, body in letters:
            try:
                if kind == Routine.kind:
                    routine = decoding.read_routine(body)
                    self.batches.append(((node.id, routine.stream), routine))
                elif kind == Batch.kind:
                    batch = decoding.read_batch(body)
                    self.batches.append(((node.id, batch.stream), batch))
                    self.receipted.append((node, batch))
                elif kind == Heartbeat.kind:
                    self.heartbeats.append((node, decoding.read_heartbeat(body)))
                else:
                    raise Refused("unknown kind of message")
            except Refused as refusal:
                self.refusals[node.name, str(refusal)] += 1
        return self


class Ingest:
    """Idempotent and independent of order: a stream's held ranges commit together with its readings."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._hearing = Hearing(store)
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
                outgoing += _sealed(self._news(node, pulse.advice_version, pulse.command_version))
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
        if (now := self._hearing.believed_time(mail.heartbeats, now_ms)) is None:
            return []  # Nodes keep their readings, and go on asking.
        store, heard_ms = self._store, now.wall_ms
        with store.writing(nodes=nodes):
            beating = [(node.id, heartbeat.stream) for node, heartbeat in mail.heartbeats]
            streams = arrivals.open_streams(
                store, dict.fromkeys([*(key for key, _ in mail.batches), *beating])
            )
            fresh = self._take_batches(mail, streams, heard_ms)
            past_changed = self._take_heartbeats(mail, streams, heard_ms)
            arrivals.save_streams(store, streams.values())
            asked = {(node.id, token) for node, heartbeat in mail.heartbeats for token in heartbeat.asks}
            streams |= arrivals.find_streams(store, asked - streams.keys())
            arrivals.count_refusals(store, mail.refusals, now_ms=heard_ms)
            rows = [row for arrival in fresh if arrival.dated for row in arrival.rows]
            lag_s = max(0, heard_ms - max(row[0] + row[1] for row in rows)) / 1000 if rows else None
            readings = sum(len(arrival.rows) for arrival in fresh)
            arrivals.count_traffic(store, messages=mail.messages, readings=readings, lag_s=lag_s)
            # An hour that may have been analysed has changed.
            if past_changed or (rows and min(rows)[0] < heard_ms - heard_ms % HOUR_MS):
                changed(store)
        for name, reason in mail.refusals:
            log.warning("refused a message%s: %s", name and f" for {name}", reason)
        return self._answers(mail, streams, now.offset_ms + machine.uptime_ms())

    def _answers(self, mail: _Mail, streams: dict[StreamKey, Stream], time_ms: int) -> list[Outgoing]:
        receipts: dict[int, tuple[Node, Receipt]] = {}
        for node, batch in mail.receipted:
            _, receipt = receipts.setdefault(node.id, (node, Receipt([], {})))
            receipt.nonces.append(batch.nonce)
            receipt.held[batch.stream] = streams[node.id, batch.stream].held
        answers: list[tuple[Node, Message]] = [*receipts.values()]
        for node, heartbeat in mail.heartbeats:
            asked = {token: streams.get((node.id, token)) for token in heartbeat.asks}
            held = {token: stream.held if stream else [] for token, stream in asked.items()}
            answers.append((node, Reply(heartbeat.nonce, time_ms, held, takes_routine=True)))
            answers += self._news(node, heartbeat.advice_version, heartbeat.command_version)
        hints = [(topics.down(at, topics.REFUSAL), why.encode()) for at, why in mail.turned_away.items()]
        return _sealed(answers) + hints

    def _open(self, messages: Messages) -> Iterator[_Mail]:
        """Signatures first, then contents: one job at a time stays in the processor's cache."""
        mail, size = _Mail(), 0
        letters: list[tuple[Node, str, bytes]] = []
        for topic, payload in messages:
            if size > MAX_COMMIT_BYTES:
                yield mail.read(letters)
                mail, size, letters = _Mail(), 0, []
            mail.messages += 1
            address, kind = topics.node_and_kind(topic)
            node = self._nodes.get(address)
            try:
                if node is None or node.key is None:
                    raise Refused("revoked key" if node else "unknown node")
                letters.append((node, kind, body := unseal(node.key, topic, payload)))
                size += len(body)
            except Refused as refusal:
                mail.refusals[node.name if node else "", str(refusal)] += 1
                if node and kind == Heartbeat.kind and str(refusal) in KEY_REFUSALS:
                    mail.turned_away[address] = str(refusal)
        yield mail.read(letters)

    def _take_batches(self, mail: _Mail, streams: dict[StreamKey, Stream], heard_ms: int) -> list[Arrival]:
        """Store what is new in the batches, and add it to what their streams hold."""
        horizon_ms = heard_ms + FUTURE_SLACK_MS
        found: defaultdict[tuple[int, str, tuple[str, ...], bool], list[tuple[float, ...]]] = defaultdict(
            list
        )

        def take(node_id: int, runs: list[decoding.Run], spans: Ranges, stream: float) -> None:
            for run in runs:
                for first, stop in spans:
                    for row in run.rows:
                        if first <= row[0] < stop:
                            kind = node_id, run.channel, run.labels, run.dated and row[1] <= horizon_ms
                            found[kind].append((row[1], row[2], stream, *row[3:]))

        for key, batch in mail.batches:
            node_id, stream = key[0], streams[key]
            stream.held, new = ranges.add(stream.held, (batch.first, batch.stop))
            if stream.recalled and (again := ranges.intersection(new, stream.recalled)):
                wanted = _on_days(batch.runs, arrivals.damaged_days(self._store, node_id))
                take(node_id, wanted, again, stream.id + SENT_AGAIN)
                new = ranges.difference(new, again)
            if new and isinstance(batch, decoding.Receipted) and batch.problem:
                arrivals.set_aside(self._store, node_id, batch.problem, batch.body, now_ms=heard_ms)
            take(node_id, batch.runs, new, stream.id)
        fresh = [Arrival(*kind, rows) for kind, rows in found.items()]
        arrivals.add(self._store, fresh, now_ms=heard_ms)
        return fresh

    def _take_heartbeats(self, mail: _Mail, streams: dict[StreamKey, Stream], heard_ms: int) -> bool:
        """Returns whether they change what analysis takes from the past, as a new clone does."""
        beats, spoke_before, found_clone = [], [], False
        for node, heartbeat in mail.heartbeats:
            stream = streams[node.id, heartbeat.stream]
            if heartbeat.beat > stream.beat:  # A replayed heartbeat must not make a dead node look alive.
                beats.append(Beat(node.id, stream.id, heartbeat))
                spoke_before.append(stream.beat > 0)
                stream.beat = heartbeat.beat
        lasts = arrivals.record_heartbeats(self._store, beats, now_ms=heard_ms)
        for beat, spoke, last in zip(beats, spoke_before, lasts, strict=True):
            speaker = Speaker(beat.stream, heard_ms, arrivals.started_ms(beat.heartbeat, heard_ms))
            if other := self._clone_of(beat.node, speaker, last if spoke else None):
                start_ms = max(speaker.started_ms, other.started_ms)
                found_clone |= arrivals.open_clone_period(
                    self._store, beat.node, start_ms=start_ms, other_heard_ms=other.heard_ms
                )
        started = [
            beat for beat, last in zip(beats, lasts, strict=True) if not last or last.stream != beat.stream
        ]
        return arrivals.rank_channels(self._store, started) or found_clone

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

    def _news(self, node: Node, advice_version: int, command_version: int) -> Iterator[tuple[Node, Message]]:
        if self._advice and self._advice.version > advice_version:
            body: Mapping[str, Any] = self._advice.body
            move = next((move for move in body["moves"] if move["node"] == node.name), None)
            yield node, Advice(self._advice.version, body["sites"], move)
        if node.command_version > command_version:
            yield node, Command(node.command_version, node.interval_s)


def _on_days(runs: list[decoding.Run], days: set[int]) -> list[decoding.Run]:
    """Only the readings of these UTC days, and those that may have been on them when they were first dated."""

    def wanted(row: tuple[float, ...]) -> bool:
        return (row[1] - REDATED_MS) // DAY_MS in days or (row[1] + REDATED_MS) // DAY_MS in days

    return [msgspec.structs.replace(run, rows=[*filter(wanted, run.rows)]) for run in runs]


def _sealed(messages: Iterable[tuple[Node, Message]]) -> list[Outgoing]:
    outgoing = []
    for node, message in messages:
        if node.address and node.key:
            topic = topics.down(node.address, message.kind)
            try:
                outgoing.append((topic, seal(node.key, topic, msgspec.json.encode(message))))
            except TooLarge:
                log.warning("a %s for %s is too large to send", message.kind, node.name)
    return outgoing
