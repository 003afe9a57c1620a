"""Each node as the operator sees it: where it is, how it is doing, and what it reads now."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from msgspec import Meta

from airquilt.core.times import iso, iso_or_none
from airquilt.formats.values import plain
from airquilt.services.nodes.latest import latest_values
from airquilt.services.nodes.members import State, members
from airquilt.services.results import SiteIndices
from airquilt.store import Store, results
from airquilt.store.network import Source
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.messages import BoardHealth


class Reading(TypedDict):
    value: float | None
    unit: str
    flag: str
    basis: Annotated[str, Meta(description="What the value rests on, such as uncorrected.")]


class LatestReading(Reading):
    time: str


class NodeRow(TypedDict):
    name: str
    source: Source
    kind: Annotated[str, Meta(description="That of a device, or else the source.")]
    state: State
    site: str | None
    lat: float | None
    lon: float | None
    reference: bool
    indoor: bool
    last_seen: str | None
    backlog: Annotated[int | None, Meta(description="Readings on the node that have no receipt.")]
    dropped: int | None
    clock_set: bool | None
    clock_error_s: Annotated[float | None, Meta(description="How far the node's clock is ahead.")]
    interval_s: float | None
    free_bytes: int | None
    version: str | None
    boards: list[BoardHealth]
    interval_pending: bool
    advice_version: int | None
    advice_confirmed: bool
    aqi: int | None
    category: str | None
    dominant: str | None
    aqi_unconfirmed: Annotated[
        bool, Meta(description="It rests on values that may be a local event or a fault.")
    ]
    aqi_basis: str
    aqi_lacks: Annotated[list[str], Meta(description="Pollutants with too few recent hours to count.")]
    aqi_time: str | None
    latest: Annotated[dict[str, LatestReading], Meta(description="Corrected values, by quantity.")]
    note: str


def current_indices(store: Store) -> SiteIndices | None:
    """An index of the standard that was in force before means nothing on today's scale."""
    found = results.load(store, SiteIndices)
    return found if found and found.standard == load_settings(store).standard else None


def node_rows(
    store: Store,
    *,
    now_ms: int,
    name: str | None = None,
    among: Sequence[str] | None = None,
    latest: bool = True,
) -> list[NodeRow]:
    """List every node, or those that are named, as `airquilt node list` and the API give them.

    The `latest` values take most of the time, so a caller that shows none can leave them empty.
    """
    listed = members(store, now_ms=now_ms, name=name, among=among)
    values = latest_values(store, listed) if latest else {}
    advice, found = results.latest_advice(store), current_indices(store)
    indices = found.deployments if found else {}
    rows: list[NodeRow] = []
    for member in listed:
        node, pulse = member.node, member.pulse
        site, said = member.deployment and member.deployment.site, pulse.health if pulse else None
        air = indices.get(member.deployment.id) if member.deployment else None
        rows.append(
            {
                "name": node.name,
                "source": node.source,
                "kind": member.kind,
                "state": member.state,
                "site": site.name if site else None,
                "lat": site.lat if site else None,
                "lon": site.lon if site else None,
                "reference": node.reference,
                "indoor": bool(site and site.indoor),
                "last_seen": iso_or_none(member.heard_ms),
                "backlog": said.backlog if said else None,
                "dropped": said.dropped if said else None,
                "clock_set": said.clock_set if said else None,
                "clock_error_s": said.clock_error_s if said else None,
                "interval_s": said.interval_s if said else None,
                "free_bytes": said.free_bytes if said else None,
                "version": said.version if said else None,
                "boards": said.boards if said else [],
                "interval_pending": node.command_version > (pulse.command_version if pulse else 0),
                "advice_version": (pulse.advice_version or None) if pulse else None,
                "advice_confirmed": bool(pulse and advice and pulse.advice_version >= advice.version),
                "aqi": air.aqi if air else None,
                "category": air.category if air else None,
                "dominant": air.dominant if air else None,
                "aqi_unconfirmed": bool(air and air.unconfirmed),
                "aqi_basis": air.basis if air else "",
                "aqi_lacks": [*air.lacks] if air else [],
                "aqi_time": iso(found.hour_ms) if found and air else None,
                "latest": {
                    quantity: {
                        "value": plain(v.value, 7),
                        "unit": v.unit,
                        "time": iso(v.time_ms),
                        "flag": v.flag,
                        "basis": v.basis,
                    }
                    for quantity, v in values.get(node.id, {}).items()
                },
                "note": node.note,
            }
        )
    return rows
