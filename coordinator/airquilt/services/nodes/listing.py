"""A screenful of a large network's nodes, searched and sorted. Only those that are shown are loaded in full."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import Field

from airquilt.services.nodes.fleet import NodeRow, current_indices, node_rows
from airquilt.services.nodes.members import Hearing, State, hearing
from airquilt.services.requests import Ask
from airquilt.store import Store, alerts, devices, feeds, health, roster
from airquilt.store.roster import Entry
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
    found = roster.entries(store, now_ms=now_ms)
    for word in asked.search.casefold().split():
        found = [each for each in found if word in f"{each.name} {each.site or ''} {each.note}".casefold()]
    paces, polled = devices.paces(store), feeds.polled_nodes(store)
    least_ms = 60_000 * load_settings(store).silent_minutes
    heard = {
        each.id: hearing(each, paces.get(each.id), polled.get(each.id), least_ms, now_ms) for each in found
    }
    found = [each for each in found if asked.state in (None, heard[each.id].state)]
    found.sort(key=lambda each: _natural(each.name))
    found.sort(key=_order(store, asked.sort or "name", heard), reverse=asked.reverse)
    return [each.name for each in found]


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
            node: pulse.health.backlog if sort == "backlog" else abs(pulse.health.clock_error_s or 0)
            for node, pulse in health.pulses(store).items()
        }
        return lambda each: -worst.get(each.id, 0)
    return lambda each: _natural(getattr(each, sort) or "")
