"""Each node with its deployment, its last heartbeat and the state that those give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from airquilt.core.feed_kinds import FeedKind
from airquilt.intake.devices.pace import patience_of
from airquilt.intake.feeds.kinds import FEEDS
from airquilt.store import Store, devices, feeds, health, network
from airquilt.store.channels import Channel
from airquilt.store.devices import Pace
from airquilt.store.health import Pulse
from airquilt.store.network import Deployment, Node
from airquilt.store.node_index import Entry
from airquilt.store.settings import load_settings

# `waiting` has never been heard, `spare` is at no site, and `imported` is known only from files or a removed feed.
State = Literal["online", "silent", "waiting", "spare", "revoked", "imported"]


@dataclass(frozen=True)
class Member:
    node: Node
    deployment: Deployment | None
    pulse: Pulse | None
    channels: list[Channel]
    heard_ms: int | None
    state: State
    patience_ms: float  # For how long it may be unheard before it is silent.
    kind: str  # Of device or feed, or else its source.
    audible_ms: int  # Since when a device could have been heard.

    @property
    def in_service(self) -> bool:
        return self.deployment is not None and self.state != "revoked"


class Hearing(NamedTuple):
    state: State
    heard_ms: int | None
    patience_ms: float


def hearing(node: Entry, pace: Pace | None, feed: FeedKind | None, least_ms: float, now_ms: int) -> Hearing:
    """`least_ms` is the network's patience with a node that is unheard."""
    heard_ms = max(node.beat_ms or 0, node.delivered_ms or 0, (pace.heard_ms or 0) if pace else 0) or None
    patience_ms = patience_of(pace.pace_ms, least_ms) if pace else least_ms
    if feed:  # Its history keeps arriving after it has stopped.
        heard_ms, patience_ms = node.latest_ms or None, FEEDS[feed].quiet_ms
    state: State
    if not node.has_key and not feed:
        state = "revoked" if node.address else "imported"
    elif heard_ms is None:
        state = "waiting"
    elif node.deployment is None:
        state = "spare"
    else:
        state = "online" if now_ms - heard_ms < patience_ms else "silent"
    return Hearing(state, heard_ms, patience_ms)


def members(
    store: Store, *, now_ms: int, name: str | None = None, among: Sequence[str] | None = None
) -> list[Member]:
    """List all the nodes by name, or the one of this `name`, or those `among` a few names."""
    among = [name] if name else among
    pulses: dict[int, Pulse] = {}
    latest: dict[int, list[Channel]] = {}
    paces: dict[int, Pace] = {}
    deployments: list[Deployment] = []
    with store.snapshot():
        nodes = network.nodes(store) if among is None else [network.get_node(store, each) for each in among]
        for only in [None] if among is None else [node.id for node in nodes]:
            pulses |= health.pulses(store, only)
            latest |= health.latest(store, only)
            paces |= devices.paces(store, only)
            deployments += network.deployments(store, only)
        polled = feeds.polled_nodes(store)
    current = {d.node_id: d for d in deployments if d.start_ms <= now_ms < d.end_ms}
    least_ms = 60_000 * load_settings(store).silent_minutes
    found = []
    for node in nodes:
        pulse, channels, here = pulses.get(node.id), latest.get(node.id, []), current.get(node.id)
        pace, feed = paces.get(node.id), polled.get(node.id)
        entry = Entry(
            node.id,
            node.name,
            node.note,
            node.key is not None,
            node.address,
            here.id if here else None,
            here.site.name if here else None,
            pulse.heard_ms if pulse else None,
            max((each.heard_ms or 0 for each in channels), default=None),
            max((each.latest_ms or 0 for each in channels), default=None),
        )
        state, heard_ms, patience_ms = hearing(entry, pace, feed, least_ms, now_ms)
        kind, audible_ms = (pace.kind, pace.audible_ms) if pace else (feed or node.source, 0)
        found.append(Member(node, here, pulse, channels, heard_ms, state, patience_ms, kind, audible_ms))
    return found
