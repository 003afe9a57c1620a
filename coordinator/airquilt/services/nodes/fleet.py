"""Each node as the operator sees it: where it is, how it is doing, and what it reads now."""

from typing import Any

from airquilt.core.times import iso, iso_or_none
from airquilt.formats.values import plain
from airquilt.services.nodes.latest import latest_values
from airquilt.services.nodes.members import members
from airquilt.services.results import SiteIndices
from airquilt.store import Store, results
from airquilt.store.settings import load_settings

HEARTBEAT_FIELDS = ("backlog", "dropped", "clock_set", "clock_error_s", "interval_s", "free_bytes", "version")


def node_rows(
    store: Store, *, now_ms: int, name: str | None = None, latest: bool = True
) -> list[dict[str, Any]]:
    """Every node, or the one of this name, as `airquilt node list` and the API give it.

    The `latest` values take most of the time, so a caller that shows none can leave them empty.
    """
    listed = members(store, now_ms=now_ms, name=name)
    values = latest_values(store, listed) if latest else {}
    advice, found = results.latest_advice(store), results.load(store, SiteIndices)
    # An index of the standard that was in force before means nothing on today's scale.
    current = found and found.standard == load_settings(store).standard
    indices = found.deployments if found and current else {}
    rows = []
    for member in listed:
        node, pulse = member.node, member.pulse
        site, said = member.deployment and member.deployment.site, pulse.health if pulse else {}
        air = indices.get(member.deployment.id) if member.deployment else None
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
                "aqi": air.aqi if air else None,
                "category": air.category if air else None,
                "dominant": air.dominant if air else None,
                "aqi_unconfirmed": bool(air and air.unconfirmed),
                "aqi_time": iso(found.hour_ms) if found and air else None,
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
