"""Each node as the operator sees it: where it is, how it is doing, and what it reads now."""

from dataclasses import dataclass
from typing import Any, Literal

from airquilt.formats.values import plain
from airquilt.latest import latest_values
from airquilt.settings import load_settings
from airquilt.store import Store, health, network, results
from airquilt.store.health import Latest, Pulse
from airquilt.store.network import Deployment, Node
from airquilt.times import iso, iso_or_none

HEARTBEAT_FIELDS = ("backlog", "dropped", "clock_set", "clock_error_s", "interval_s", "free_bytes", "version")

# `waiting` has never been heard, `spare` is at no site, and `imported` is known only from files.
State = Literal["online", "silent", "waiting", "spare", "revoked", "imported"]


@dataclass(frozen=True)
class Member:
    node: Node
    deployment: Deployment | None
    pulse: Pulse | None
    channels: list[Latest]
    heard_ms: int | None
    state: State

    @property
    def in_service(self) -> bool:
        return self.deployment is not None and self.state != "revoked"


def members(store: Store, *, now_ms: int, name: str | None = None) -> list[Member]:
    """All by name, or the one of this `name`."""
    with store.snapshot():
        nodes = [network.get_node(store, name)] if name else network.nodes(store)
        only = nodes[0].id if name else None
        pulses, latest = health.pulses(store, only), health.latest(store, only)
        current = {d.node_id: d for d in network.deployments(store, only) if d.start_ms <= now_ms < d.end_ms}
    patience_ms = 60_000 * load_settings(store).silent_minutes
    found = []
    for node in nodes:
        pulse, channels = pulses.get(node.id), latest.get(node.id, [])
        heard_ms = max((heard.heard_ms for heard in (pulse, *channels) if heard), default=None)
        state: State
        if node.key is None:
            state = "revoked" if node.address else "imported"
        elif heard_ms is None:
            state = "waiting"
        elif node.id not in current:
            state = "spare"
        else:
            state = "online" if now_ms - heard_ms < patience_ms else "silent"
        found.append(Member(node, current.get(node.id), pulse, channels, heard_ms, state))
    return found


def node_rows(
    store: Store, *, now_ms: int, name: str | None = None, latest: bool = True
) -> list[dict[str, Any]]:
    """Every node, or the one of this name, as `airquilt node list` and the API give it.

    The `latest` values take most of the time, so a caller that shows none can leave them empty.
    """
    listed = members(store, now_ms=now_ms, name=name)
    values = latest_values(store, listed) if latest else {}
    advice, found = results.latest_advice(store), results.load(store, "sites")
    # An index of the standard that was in force before means nothing on today's scale.
    current = found and found.body["standard"] == load_settings(store).standard
    indices = found.body["deployments"] if found and current else {}
    rows = []
    for member in listed:
        node, pulse = member.node, member.pulse
        site, said = member.deployment and member.deployment.site, pulse.health if pulse else {}
        air = indices.get(str(member.deployment.id), {}) if member.deployment else {}
        rows.append(
            {
                "name": node.name,
                "state": member.state,
                "site": site.name if site else None,
                "lat": site.lat if site else None,
                "lon": site.lon if site else None,
                "reference": node.reference,
                "indoor": bool(site and site.indoor),
                "last_seen": iso_or_none(member.heard_ms),
                **{key: said.get(key) for key in HEARTBEAT_FIELDS},
                "boards": said.get("boards", []),
                "interval_pending": node.command_version > (pulse.command_version if pulse else 0),
                "advice_version": (pulse.advice_version or None) if pulse else None,
                "advice_confirmed": bool(pulse and advice and pulse.advice_version >= advice.version),
                **{key: air.get(key) for key in ("aqi", "category", "dominant")},
                "aqi_unconfirmed": air.get("unconfirmed", False),
                "aqi_time": iso(found.body["hour_ms"]) if found and air else None,
                "latest": {
                    quantity: {
                        "value": plain(v.value, 7),
                        "unit": v.unit,
                        "time": iso(v.time_ms),
                        "flag": v.flag,
                    }
                    for quantity, v in values.get(node.id, {}).items()
                },
                "note": node.note,
            }
        )
    return rows
