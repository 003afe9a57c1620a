"""A large network's nodes, quickly: a screenful in full, searched and sorted, or all of them in brief."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct
from pydantic import Field

from airquilt.core.times import iso
from airquilt.services.nodes.fleet import NodeRow, current_indices, node_rows
from airquilt.services.nodes.members import Hearing, State, hearing
from airquilt.services.requests import Ask
from airquilt.store import Store, alerts, devices, feeds, node_index, results
from airquilt.store.network import Source
from airquilt.store.node_index import Entry
from airquilt.store.settings import load_settings

MOST_SHOWN = 200
BY_URGENCY: tuple[State, ...] = ("silent", "waiting", "online", "spare", "imported", "revoked")
Sort = Literal["name", "state", "aqi", "last_seen", "backlog", "clock", "site", "note"]
_DIGITS = re.compile(r"\d+")


class Listing(Ask):
    latest: bool = Field(default=True, description="False leaves `latest` empty, which is quicker.")
    limit: int | None = Field(default=None, ge=1, le=MOST_SHOWN, description="Default: all nodes.")
    offset: int = Field(default=0, ge=0, description="How many to pass over.")
    search: str = Field(
        default="", max_length=200, description="Words that its name, site or note must hold."
    )
    state: State | None = None
    sort: Sort | None = Field(default=None, description="States and numbers have the worst first.")
    reverse: bool = False


class Page(NamedTuple):
    rows: list[NodeRow]
    total: int  # Of the nodes that match.


class BriefNodes(Struct):
    """Each list has an item for each node, by name. They mean what they do in a node's full row."""

    name: list[str]
    source: list[Source]
    state: list[State]
    site: list[str | None]
    lat: list[float | None]
    lon: list[float | None]
    reference: list[bool]
    indoor: list[bool]
    note: list[str]
    advice_confirmed: list[bool]
    aqi: list[int | None]
    dominant: list[str | None]
    aqi_unconfirmed: list[bool]
    aqi_basis: list[str]
    aqi_lacks: list[tuple[str, ...]]
    aqi_time: str | None


def brief_nodes(store: Store, *, now_ms: int) -> BriefNodes:
    """Every node's place, state and AQI, as one list for each field. It is far quicker than their full rows."""
    with store.snapshot():
        found = sorted(node_index.entries(store, now_ms=now_ms), key=lambda each: each.name)
        heard, indices = _hearings(store, found, now_ms), current_indices(store)
        advice = results.latest_advice(store)
    air = [indices.deployments.get(each.deployment or 0) if indices else None for each in found]
    return BriefNodes(
        name=[each.name for each in found],
        source=[each.source for each in found],
        state=[heard[each.id].state for each in found],
        site=[each.site for each in found],
        lat=[each.lat for each in found],
        lon=[each.lon for each in found],
        reference=[each.reference for each in found],
        indoor=[bool(each.indoor) for each in found],
        note=[each.note for each in found],
        advice_confirmed=[bool(advice and (each.advice_version or 0) >= advice.version) for each in found],
        aqi=[each.aqi if each else None for each in air],
        dominant=[each.dominant if each else None for each in air],
        aqi_unconfirmed=[bool(each and each.unconfirmed) for each in air],
        aqi_basis=[each.basis if each else "" for each in air],
        aqi_lacks=[each.lacks if each else () for each in air],
        aqi_time=iso(indices.hour_ms) if indices else None,
    )


def list_nodes(store: Store, asked: Listing, *, now_ms: int) -> Page:
    if asked == Listing(latest=asked.latest):
        return Page(rows := node_rows(store, now_ms=now_ms, latest=asked.latest), len(rows))
    with store.snapshot():
        names = _matching(store, asked, now_ms)
        shown = names[asked.offset :][: asked.limit]
        rows = node_rows(store, now_ms=now_ms, among=shown if asked.limit else None, latest=asked.latest)
    by_name = {row["name"]: row for row in rows}
    return Page([by_name[name] for name in shown], len(names))


def _matching(store: Store, asked: Listing, now_ms: int) -> list[str]:
    found = node_index.entries(store, now_ms=now_ms)
    for word in asked.search.casefold().split():
        found = [each for each in found if word in f"{each.name} {each.site or ''} {each.note}".casefold()]
    heard = _hearings(store, found, now_ms) if asked.state or asked.sort in ("state", "last_seen") else {}
    if asked.state:
        found = [each for each in found if heard[each.id].state == asked.state]
    found.sort(key=lambda each: _natural(each.name))
    if asked.sort is None or asked.sort == "name":
        return [each.name for each in (reversed(found) if asked.reverse else found)]
    found.sort(key=_order(store, asked.sort, heard), reverse=asked.reverse)
    return [each.name for each in found]


def _hearings(store: Store, found: list[Entry], now_ms: int) -> dict[int, Hearing]:
    paces, polled = devices.paces(store), feeds.polled_nodes(store)
    least_ms = 60_000 * load_settings(store).silent_minutes
    return {
        each.id: hearing(each, paces.get(each.id), polled.get(each.id), least_ms, now_ms) for each in found
    }


@lru_cache(maxsize=2**15)
def _natural(text: str) -> str:
    """Puts node 9 before node 10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), text.casefold())


def _order(store: Store, sort: Sort, heard: dict[int, Hearing]) -> Callable[[Entry], float | str]:
    if sort == "state":
        troubled = {alert.node for alert in alerts.open_alerts(store)}
        return lambda each: (
            BY_URGENCY.index(state := heard[each.id].state)
            - len(BY_URGENCY) * (state == "silent" or each.name in troubled)
        )
    if sort == "last_seen":
        return lambda each: heard[each.id].heard_ms or 0
    if sort == "aqi":
        indices = current_indices(store)
        aqi = {number: site.aqi for number, site in indices.deployments.items()} if indices else {}
        return lambda each: -aqi.get(each.deployment or 0, -1)
    if sort in ("backlog", "clock"):
        worst = {
            node: lag.backlog if sort == "backlog" else abs(lag.clock_error_s or 0)
            for node, lag in node_index.lags(store).items()
        }
        return lambda each: -worst.get(each.id, 0)
    return lambda each: _natural(getattr(each, sort) or "")
