"""Brings the stored alerts into line with what is wrong now, and queues each change to be told once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from airquilt.core.alert_topics import topics_of
from airquilt.services.air_warnings import bad_air_tomorrow
from airquilt.services.alerts import equipment, findings
from airquilt.services.alerts.conditions import Condition, describe
from airquilt.services.alerts.destinations import MQTT
from airquilt.services.alerts.surges import sudden_bad_air
from airquilt.services.alerts.thresholds import past_thresholds
from airquilt.services.feeds.listing import feed_troubles
from airquilt.services.nodes.members import members
from airquilt.services.publishing.assistant_link import link_troubles
from airquilt.store import Store, alerts, users
from airquilt.store.alerts import Alert
from airquilt.store.settings import Settings, load_settings

BROKER_PATIENCE_MS = 10_000
MAX_EVENTS = 1000


@dataclass(frozen=True)
class BrokerState:
    """`problem` is empty while the broker is connected; it has been as it is since `since_ms`."""

    problem: str
    since_ms: int


def review(store: Store, broker: BrokerState, *, now_ms: int) -> None:
    # All else is judged by the time, so while that is in doubt the other alerts stay as they are.
    if doubt := equipment.wrong_clock(store):
        with store.writing():
            _reconcile(store, load_settings(store), [doubt], now_ms, close_others=False)
        return
    settings, fleet = load_settings(store), members(store, now_ms=now_ms)
    standing = {(alert.cause, alert.node): alert for alert in alerts.open_alerts(store)}
    events_since_ms, events = findings.unusual_events(store, settings, now_ms)
    found = [
        *equipment.node_troubles(fleet, standing, now_ms),
        *equipment.delivery_troubles(store, fleet, settings, now_ms),
        *equipment.coordinator_troubles(store, standing, now_ms),
        *feed_troubles(store, settings),
        *link_troubles(store, settings, standing, now_ms),
        *findings.faults_and_doubts(store, fleet, settings, standing, now_ms),
        *findings.old_calibrations(store, fleet, settings, now_ms),
        *findings.bad_air(store, settings, standing, now_ms),
        *sudden_bad_air(store, settings, standing),
        *past_thresholds(store, settings, standing, now_ms),
        *bad_air_tomorrow(store, settings, now_ms),
        *(event for event, ongoing in events if ongoing),
    ]
    silent = list(equipment.silences(store, fleet, settings, standing, now_ms))
    # After a broker's failure or an outage nodes come back one by one, so none is blamed until all have had time.
    lately_ms = now_ms - round(60_000 * settings.silent_minutes)
    if (
        broker.problem
        or broker.since_ms > lately_ms
        or equipment.nodes_were_cut_off(store, standing, found, since_ms=lately_ms)
    ):
        silent = [condition for condition in silent if (condition.cause, condition.node) in standing]
    if broker.problem and (now_ms - broker.since_ms >= BROKER_PATIENCE_MS or ("broker", "") in standing):
        message = f"The broker is down: {broker.problem}. Nodes keep their readings until it is back."
        found.append(Condition("broker", "", message, broker.since_ms))
    with store.writing():
        _reconcile(store, settings, found + silent, now_ms)
        _record_past_events(
            store, [event for event, ongoing in events if not ongoing], events_since_ms, now_ms
        )


def _reconcile(
    store: Store, settings: Settings, found: list[Condition], now_ms: int, *, close_others: bool = True
) -> None:
    standing = {(alert.cause, alert.node): alert for alert in alerts.open_alerts(store)}
    for now in found:
        stored = standing.pop((now.cause, now.node), None) or alerts.add(
            store, now.cause, now.node, now.message, now.evidence, now.start_ms, now_ms
        )
        alert = stored
        if (now.message, now.evidence) != (stored.message, stored.evidence):
            start_ms = now.start_ms if now.cause in ("fault", "unconfirmed", "event") else stored.start_ms
            alert = alert._replace(
                message=now.message, evidence=now.evidence, start_ms=start_ms, updated_ms=now_ms
            )
        if now.fresh and not alert.told and not alert.acknowledged_ms and alert.snoozed_ms <= now_ms:
            _tell(store, settings, "opened", alert := alert._replace(told=True), now_ms)
        if alert != stored:
            alerts.update(store, alert)
    if close_others:
        _close(store, settings, standing.values(), now_ms)


def close_alerts_of(store: Store, node: str, *, now_ms: int) -> None:
    """Close the alerts of a node that is being removed, within the caller's transaction."""
    own = [alert for alert in alerts.open_alerts(store) if alert.node == node]
    _close(store, load_settings(store), own, now_ms)


def _close(store: Store, settings: Settings, over: Iterable[Alert], now_ms: int) -> None:
    for alert in over:
        alerts.update(store, alert := alert._replace(closed_ms=now_ms))
        if alert.told and alert.snoozed_ms <= now_ms:
            _tell(store, settings, "closed", alert, now_ms)


def _tell(
    store: Store, settings: Settings, change: Literal["opened", "closed"], alert: Alert, now_ms: int
) -> None:
    body: alerts.AlertChange = {"change": change, **describe(alert, now_ms)}
    topics = topics_of(alert.cause, alert.node)
    people = [user.target for user in users.listing(store) if user.destination and topics & {*user.topics}]
    alerts.queue_notices(store, (MQTT, *settings.notify, *people), body, now_ms=now_ms)


def _record_past_events(store: Store, events: list[Condition], since_ms: int, now_ms: int) -> None:
    """Events that were over before anyone could be told are listed as closed alerts. `events` are all since then."""
    listed = alerts.closed_alerts(store, since_ms=since_ms, limit=MAX_EVENTS, cause="event")

    def same(alert: Alert, event: Condition) -> bool:
        return bool(alert.start_ms < event.evidence["end_ms"] and event.start_ms < alert.evidence["end_ms"])

    for alert in listed:  # More data may have shown that it was nothing, or its import was undone.
        if not alert.told and alert.start_ms >= since_ms and not any(same(alert, event) for event in events):
            alerts.delete(store, alert)
    for event in events:
        if not any(same(alert, event) for alert in listed):
            alert = alerts.add(
                store, event.cause, event.node, event.message, event.evidence, event.start_ms, now_ms
            )
            alerts.update(store, alert._replace(closed_ms=event.evidence["end_ms"]))
