"""How the network stands, in the few facts that every page asks for every few seconds."""

from msgspec import Struct

from airquilt.core.periods import Period
from airquilt.core.roles import Role
from airquilt.core.rows import Span
from airquilt.core.times import HOUR_MS, iso, iso_or_none
from airquilt.services.feeds.listing import Credit, credits
from airquilt.services.maps.layers import STREETS, Layer
from airquilt.services.maps.view import Scale, describe_standard
from airquilt.store import Store, alerts, daily, glance, hours, results
from airquilt.store.results import CycleReport
from airquilt.store.settings import load_settings
from airquilt.store.tokens import Token
from airquilt_agent.protocol.version import __version__


class CycleStatus(Struct):
    made_ms: int
    hour: str | None
    outdated: bool
    error: str
    waiting: dict[str, str]
    total_s: float


class Status(Struct):
    version: str
    role: Role
    user: str | None
    time_ms: int
    timezone: str
    tile_url: str
    tile_credit: str
    credits: list[Credit]
    public_view: bool
    standard: Scale
    nodes: int
    open_alerts: int
    maps: list[str]
    streets: bool
    cycle: CycleStatus | None
    record: Span | None


def network_status(store: Store, asking: Token, *, now_ms: int) -> Status:
    settings, cycle = load_settings(store), results.load(store, CycleReport)
    return Status(
        version=__version__,
        role=asking.role,
        user=asking.person,
        time_ms=now_ms,
        timezone=settings.timezone,
        tile_url=settings.for_browser(asking.role == "admin").tile_url,
        tile_credit=settings.tile_credit,
        credits=credits(store),
        public_view=settings.public_view,
        standard=describe_standard(settings.aqi),
        nodes=glance.node_count(store),
        open_alerts=sum(not a.acknowledged_ms and a.snoozed_ms <= now_ms for a in alerts.open_alerts(store)),
        maps=results.variants(store, Layer),
        streets=glance.has_asset(store, STREETS),
        record=_record(store, cycle, now_ms),
        cycle=_of_cycle(cycle, outdated=cycle.revision != store.revision) if cycle else None,
    )


def _of_cycle(cycle: CycleReport, *, outdated: bool) -> CycleStatus:
    hour = iso_or_none(cycle.hour_ms)
    return CycleStatus(cycle.ended_ms, hour, outdated, cycle.error, cycle.waiting, cycle.total_s)


def _record(store: Store, cycle: CycleReport | None, now_ms: int) -> Span | None:
    """From the first day with hourly values to the newest analysed hour, or else the span of the daily readings."""
    if (days := hours.span(store)) is None:
        sampled = daily.extent(store, Period())
        return None if sampled is None else {"from": iso(sampled.start_ms), "to": iso(sampled.end_ms)}
    whole = Period.of_days(*days)
    end_ms = cycle.hour_ms + HOUR_MS if cycle and cycle.hour_ms else min(whole.end_ms, now_ms)
    return {"from": iso(whole.start_ms), "to": iso(end_ms)}
