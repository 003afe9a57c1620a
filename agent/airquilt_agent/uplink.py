"""The node's side of delivery. It owns no socket: the agent hands it messages and the time."""

import logging
import math
import secrets
from collections.abc import Callable

from airquilt_agent.cache import Cache
from airquilt_agent.clock import Anchor, Clock, with_round_trip
from airquilt_agent.outbox import Flight, Outbox, to_blocks, to_runs
from airquilt_agent.protocol import ranges, topics
from airquilt_agent.protocol.messages import (
    HEARTBEAT_S,
    Advice,
    Batch,
    Command,
    Health,
    Heartbeat,
    Message,
    Receipt,
    Reply,
    Routine,
    decode,
    encode,
)
from airquilt_agent.protocol.signing import KEY_REFUSALS, Refused, TooLarge, seal, unseal

log = logging.getLogger(__name__)

ANCHORS = "anchors of "
HEARTBEAT_MS = int(HEARTBEAT_S * 1000)
RECEIPT_PATIENCE_MS = 3000
NEWS_DELAY_MS = 5000
FIRST_RETRY_MS, LAST_RETRY_MS = 1000, 16_000
MAX_OPEN_HEARTBEATS = 8
MAX_ASKS = 200  # Streams per heartbeat; a card with more is asked about in several.


class Uplink:
    """Batches flow only while the coordinator answers heartbeats.

    A batch is never resent on a timer. When its receipt is late a heartbeat follows it, and
    the reply shows what arrived, so a slow link is not sent the same data twice.
    A routine batch asks for no receipt, since the next heartbeat's reply says the same.
    """

    def __init__(
        self,
        node_id: str,
        key: bytes,
        cache: Cache,
        clock: Clock,
        publish: Callable[[str, bytes], None],
        health: Callable[[], Health],
    ) -> None:
        self._node_id, self._key, self._cache, self._clock = node_id, key, cache, clock
        self._publish, self._health = publish, health
        self._outbox = Outbox(cache)
        self._heartbeats: dict[str, int] = {}  # Nonce -> uptime when sent.
        self._beat = 0
        self._started_ms = clock.uptime_ms()
        self._next_protest_ms = 0
        self._news_ms: int | None = None
        self._unasked: list[str] = []
        self.in_touch = False
        self.refusal, self._refused_again = "", False
        self._next_heartbeat_ms, self._retry_ms = 0, FIRST_RETRY_MS
        needed = {ANCHORS + stream.boot for stream in cache.streams}
        for name in [name for name in cache.notes if name.startswith(ANCHORS) and name not in needed]:
            cache.note(name, None)

    @property
    def backlog(self) -> int:
        """The readings that wait, but for routine ones that have just gone out."""
        on_their_way = (
            ranges.intersection([flight.span], flight.stream.waiting)
            for flight in self._outbox.flights.values()
            if flight.routine and self.in_touch
        )
        return self._cache.backlog - sum(map(ranges.size, on_their_way))

    def newest_anchor(self) -> Anchor | None:
        pairs = self._cache.notes.get(ANCHORS + self._clock.boot)
        return Anchor(*pairs[-1]) if pairs else None

    def _anchors(self, boot: str) -> list[Anchor]:
        return [Anchor(*pair) for pair in self._cache.notes.get(ANCHORS + boot) or []]

    def kept(self, kind: type[Advice | Command]) -> dict[str, object]:
        """The newest advice or command for this node, or nothing."""
        note = self._cache.notes.get(kind.kind) or {}
        return dict(note["message"]) if note.get("node") == self._node_id else {}

    def connected(self) -> None:
        self.in_touch = False
        self._next_heartbeat_ms, self._retry_ms = 0, FIRST_RETRY_MS

    def has_news(self) -> None:
        """Bring the next heartbeat forward, but not so far that a loose plug makes a flood of them."""
        self._news_ms = self._news_ms or self._clock.uptime_ms() + NEWS_DELAY_MS

    def hurry(self) -> None:
        """Have all that is out, and the next batch, confirmed at once."""
        self._outbox.last = None
        if len(self._outbox.awaiting_receipt) < len(self._outbox.flights):
            self._next_heartbeat_ms = 0

    def pump(self) -> None:
        """Send what is due. Call this while the broker is connected."""
        now_ms = self._clock.uptime_ms()
        late = any(now_ms - flight.sent_ms > RECEIPT_PATIENCE_MS for flight in self._outbox.awaiting_receipt)
        if now_ms >= min(self._next_heartbeat_ms, self._news_ms or math.inf) or (
            late and not self._heartbeats
        ):
            self._send_heartbeat(now_ms)
        while self.in_touch and (flight := self._outbox.next_flight(now_ms)):
            self._send_batch(flight)

    def receive(self, topic: str, payload: bytes) -> None:
        if topics.node_and_kind(topic)[1] == topics.REFUSAL:
            self._take_refusal(payload)
            return
        try:
            body = unseal(self._key, topic, payload)
            match topics.node_and_kind(topic)[1]:
                case Receipt.kind:
                    self._take_receipt(decode(Receipt, body))
                case Reply.kind:
                    self._take_reply(decode(Reply, body))
                case Advice.kind:
                    self._keep(decode(Advice, body))
                case Command.kind:
                    self._keep(decode(Command, body))
        except Refused as refusal:
            log.warning("ignored a message: %s", refusal)

    def _take_refusal(self, reason: bytes) -> None:
        """Anyone on the broker could send it, so it only explains a silence, and changes nothing."""
        if not self.in_touch and (why := KEY_REFUSALS.get(reason.decode(errors="replace"))):
            if not self.refusal:  # Once, so that a flood of them cannot wear out the card.
                log.warning("%s", why)
            self.refusal, self._refused_again = why, True

    def _send(self, message: Message) -> None:
        topic = topics.up(self._node_id, message.kind)
        self._publish(topic, seal(self._key, topic, encode(message)))

    def _version(self, kind: type[Advice | Command]) -> int:
        version = self.kept(kind).get("version")
        return version if isinstance(version, int) else 0

    def _send_heartbeat(self, now_ms: int) -> None:
        # A true refusal answers every heartbeat, so one that is not repeated must not explain a later silence.
        self.refusal, self._refused_again = self.refusal if self._refused_again else "", False
        if self._heartbeats:
            self.in_touch = False
        if len(self._heartbeats) >= MAX_OPEN_HEARTBEATS:
            del self._heartbeats[next(iter(self._heartbeats))]
        nonce = secrets.token_hex(8)
        self._heartbeats[nonce] = now_ms
        self._next_heartbeat_ms = now_ms + self._retry_ms
        self._retry_ms = min(2 * self._retry_ms, LAST_RETRY_MS)
        self._beat += 1
        self._news_ms = None
        self._unasked = self._unasked or [
            stream.token for stream in reversed(self._cache.streams) if stream.kept
        ]
        flying = [flight.stream.token for flight in self._outbox.flights.values()]
        asks = list(dict.fromkeys(flying + self._unasked[:MAX_ASKS]))
        versions = self._version(Advice), self._version(Command)
        running_s = (now_ms - self._started_ms) / 1000
        stream, wall_ms = self._cache.stream.token, now_ms + self._clock.wall_offset_ms()
        self._send(Heartbeat(nonce, stream, self._beat, running_s, asks, *versions, self._health(), wall_ms))

    def _send_batch(self, flight: Flight) -> None:
        nonce = secrets.token_hex(8)
        if readings := self._cache.read(flight.stream, flight.span):
            token, anchors = flight.stream.token, self._anchors(flight.stream.boot)
            try:
                if flight.routine:
                    self._send(Routine(token, *flight.span, to_runs(readings, anchors)))
                else:
                    self._send(Batch(nonce, token, *flight.span, to_blocks(readings, anchors)))
            except TooLarge:
                if len(readings) > 1:
                    self._outbox.shrink(len(readings))
                    return
        # What could not be read or sent is treated as lost on the way, and so waits its turn.
        if ranges.intersection([flight.span], flight.stream.kept):
            self._outbox.sent(nonce, flight)

    def _take_receipt(self, receipt: Receipt) -> None:
        # A receipt that answers nothing of ours is a replay, or meant for a clone of this card.
        if not [nonce for nonce in receipt.nonces if self._outbox.landed(nonce)]:
            return
        for stream in self._cache.streams:
            if stream.token in receipt.held:
                held = ranges.union(receipt.held[stream.token])
                if ranges.difference(stream.held, held):  # The coordinator may have been restored.
                    self._next_heartbeat_ms = 0
                self._cache.set_held(stream, ranges.union(stream.held, held))

    def _take_reply(self, reply: Reply) -> None:
        now_ms = self._clock.uptime_ms()
        if reply.nonce not in self._heartbeats:
            # If it was meant for a clone of this card, speaking up lets the coordinator see that there are two.
            if now_ms >= self._next_protest_ms:
                self._next_heartbeat_ms, self._next_protest_ms = 0, now_ms + HEARTBEAT_MS
            return
        sent_ms, self.refusal = self._heartbeats.pop(reply.nonce), ""
        self._heartbeats = {nonce: at_ms for nonce, at_ms in self._heartbeats.items() if at_ms > sent_ms}
        for stream in self._cache.streams:
            if stream.token in reply.held:
                # On a card that has become another node, what its former self delivered stays delivered.
                earlier = stream.held if stream.node != self._node_id else []
                self._cache.set_held(stream, ranges.union(earlier, reply.held[stream.token]))
        self._cache.problem_was_heard()
        self._outbox.routine_allowed = reply.takes_routine
        self._outbox.give_up(sent_ms - 1)
        self._unasked = [token for token in self._unasked if token not in reply.held]
        before = self._anchors(self._clock.boot)
        anchors = with_round_trip(
            before,
            sent_ms=sent_ms,
            answered_ms=now_ms,
            true_ms=reply.time_ms,
            wall_offset_ms=self._clock.wall_offset_ms(),
        )
        if anchors != before:
            self._cache.note(ANCHORS + self._clock.boot, anchors)
            self._cache.commit()
        if anchors:  # Without one, this boot's readings would go out undated for good.
            self.in_touch, self._retry_ms = True, FIRST_RETRY_MS
            if not self._heartbeats:
                more_to_say = self._unasked or anchors != before
                # New advice makes all nodes speak at once; the jitter lets them drift apart again.
                rest_ms = HEARTBEAT_MS - secrets.randbelow(HEARTBEAT_MS // 10)
                self._next_heartbeat_ms = now_ms if more_to_say else now_ms + rest_ms

    def _keep(self, message: Advice | Command) -> None:
        if message.version > self._version(type(message)):
            self._cache.note(message.kind, {"node": self._node_id, "message": vars(message)})
            self._cache.commit()
            self._next_heartbeat_ms = 0  # Which confirms it.
            log.info("kept %s %d", message.kind, message.version)
