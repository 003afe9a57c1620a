"""Each node with its deployment, its last heartbeat and the state that those give it."""

from dataclasses import dataclass
from typing import Literal

from airquilt.intake.devices.pace import patience_of
from airquilt.intake.feeds.kinds import FEEDS
from airquilt.store import Store, devices, feeds, health, network
from airquilt.store.channels import Channel
from airquilt.store.health import Pulse
from airquilt.store.network import Deployment, Node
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


def members(store: Store, *, now_ms: int, name: str | None = None) -> list[Member]:
    """All by name, or the one of this `name`."""
    with store.snapshot():
        nodes = [network.get_node(store, name)] if name else network.nodes(store)
        only = nodes[0].id if name else None
        pulses, latest = health.pulses(store, only), health.latest(store, only)
        paces, polled = devices.paces(store, only), feeds.polled_nodes(store)
        current = {d.node_id: d for d in network.deployments(store, only) if d.start_ms <= now_ms < d.end_ms}
    least_ms = 60_000 * load_settings(store).silent_minutes
    found = []
    for node in nodes:
        pulse, channels = pulses.get(node.id), latest.get(node.id, [])
        pace = paces.get(node.id)
        heard_ms = max(
            (heard.heard_ms for heard in (pulse, pace, *channels) if heard and heard.heard_ms), default=None
        )
        patience_ms = patience_of(pace.pace_ms, least_ms) if pace else least_ms
        if feed := polled.get(node.id):  # Its history keeps arriving after it has stopped.
            heard_ms = max((each.latest_ms for each in channels if each.latest_ms), default=None)
            patience_ms = FEEDS[feed].quiet_ms
        state: State
        if node.key is None and not feed:
            state = "revoked" if node.address else "imported"
        elif heard_ms is None:
            state = "waiting"
        elif node.id not in current:
            state = "spare"
        else:
            state = "online" if now_ms - heard_ms < patience_ms else "silent"
        kind, audible_ms = (pace.kind, pace.audible_ms) if pace else (feed or node.source, 0)
        found.append(
            Member(
                node, current.get(node.id), pulse, channels, heard_ms, state, patience_ms, kind, audible_ms
            )
        )
    return found
