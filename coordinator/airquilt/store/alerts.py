"""Alerts, and the notices that carry them out."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypedDict

from sqlalchemy import func, select

from airquilt.core import times
from airquilt.store import activity
from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt.store.schema.alerts import alerts
from airquilt.store.schema.alerts import notices as queue

MAX_ID = 2**63


class Clue(TypedDict):
    points_to: Literal["event", "fault"]
    sentence: str


class Subject(TypedDict, total=False):
    """What to chart for an alert, where there is something, and what speaks for each answer to it."""

    node: str
    sites: list[str]
    quantities: list[str]
    kinds: list[str]
    clues: list[Clue]


class Evidence(Subject, total=False):
    end_ms: int


class Alert(NamedTuple):
    """`node` is empty for the whole network. `told` is whether its opening has been sent out."""

    id: int
    cause: str
    node: str
    message: str
    evidence: Evidence
    start_ms: int
    opened_ms: int
    updated_ms: int
    closed_ms: int | None
    acknowledged_ms: int | None
    snoozed_ms: int
    told: bool


AlertState = Literal["open", "acknowledged", "snoozed", "closed"]


class ShownEvidence(Subject, total=False):
    until: str


class AlertRow(TypedDict):
    """An alert as the API, MQTT and exports give it."""

    id: int
    state: AlertState
    cause: str
    node: str | None
    message: str
    since: str
    opened: str
    updated: str
    closed: str | None
    snoozed_until: str | None
    evidence: ShownEvidence


class AlertChange(AlertRow):
    change: Literal["opened", "closed"]


class Digest(TypedDict):
    change: Literal["digest"]
    text: str


Told = AlertChange | Digest


class Notice(NamedTuple):
    id: int
    target: str
    body: Told
    attempts: int
    due_ms: int


_ALERTS = select(*alerts.c[Alert._fields])


def open_alerts(store: Store) -> list[Alert]:
    """Those about the air come first, since people breathe it; then the newest."""
    order = alerts.c.cause.not_in(["surge", "aqi", "unconfirmed"]), alerts.c.opened_ms.desc(), alerts.c.id
    return store.records(Alert, _ALERTS.filter_by(closed_ms=None).order_by(*order))


def closed_alerts(
    store: Store, *, since_ms: int, limit: int, cause: str | None = None, node: str | None = None
) -> list[Alert]:
    """Those closed last come first."""
    query = _ALERTS.where(alerts.c.closed_ms >= since_ms, alerts.c.cause == (cause or alerts.c.cause))
    query = query if node is None else query.filter_by(node=node)
    return store.records(Alert, query.order_by(alerts.c.closed_ms.desc(), alerts.c.id).limit(limit))


def get_alert(store: Store, number: int) -> Alert:
    if 0 < number < MAX_ID and (found := store.records(Alert, _ALERTS.filter_by(id=number))):
        return found[0]
    raise NotFound(f"there is no alert {number}; `airquilt alerts` lists them")


def add(
    store: Store, cause: str, node: str, message: str, evidence: Evidence, start_ms: int, now_ms: int
) -> Alert:
    """A snooze outlasts its alert, so that a trouble that comes and goes stays quiet."""
    snoozed_ms = store.run(select(func.max(alerts.c.snoozed_ms)).filter_by(cause=cause, node=node)).scalar()
    dates = {"start_ms": start_ms, "opened_ms": now_ms, "updated_ms": now_ms, "snoozed_ms": snoozed_ms or 0}
    return get_alert(
        store, store.add(alerts, cause=cause, node=node, message=message, evidence=evidence, **dates)
    )


def update(store: Store, alert: Alert) -> None:
    """Write all but what the operator sets."""
    names = ("id", "message", "evidence", "start_ms", "updated_ms", "closed_ms", "told")
    store.update(alerts, {name: getattr(alert, name) for name in names})


def delete(store: Store, alert: Alert) -> None:
    store.run(alerts.delete().filter_by(id=alert.id))


def acknowledge(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing():
        if not (alert := get_alert(store, number)).acknowledged_ms:
            store.update(alerts, {"id": alert.id, "acknowledged_ms": now_ms})
            activity.note(store, f"Acknowledged {_named(alert)}.")


def unacknowledge(store: Store, number: int) -> None:
    with store.writing():
        if (alert := get_alert(store, number)).acknowledged_ms:
            store.update(alerts, {"id": alert.id, "acknowledged_ms": None})
            activity.note(store, f"Took back the acknowledgement of {_named(alert)}.")


def _named(alert: Alert) -> str:
    return f"alert {alert.id} ({alert.cause}{' at ' * bool(alert.node)}{alert.node})"


def snooze(store: Store, number: int, *, until_ms: int) -> None:
    with store.writing():
        alert, length_ms = get_alert(store, number), until_ms - times.now_ms()
        store.run(alerts.update().filter_by(cause=alert.cause, node=alert.node).values(snoozed_ms=until_ms))
        snoozed = f"Snoozed {_named(alert)} for {times.duration(max(length_ms, 0))}."
        activity.note(store, snoozed if length_ms > 0 else f"Ended the snooze of {_named(alert)}.")


def queue_notices(store: Store, targets: Iterable[str], body: Told, *, now_ms: int) -> None:
    store.run_many(queue.insert(), [{"target": target, "body": body, "due_ms": now_ms} for target in targets])


def notices(store: Store, target: str, limit: int) -> list[Notice]:
    """Oldest first."""
    query = select(*queue.c[Notice._fields]).filter_by(target=target).order_by(queue.c.id).limit(limit)
    return store.records(Notice, query)


def notice_targets(store: Store) -> dict[str, int]:
    """Each target that has notices waiting, with how often they have failed."""
    return dict(store.run(select(queue.c.target, func.max(queue.c.attempts)).group_by(queue.c.target)).all())


def drop_notices(store: Store, done: Iterable[Notice]) -> None:
    store.run(queue.delete().where(queue.c.id.in_([notice.id for notice in done])))


def postpone(store: Store, notice: Notice, *, until_ms: int) -> None:
    store.run(queue.update().filter_by(id=notice.id).values(attempts=queue.c.attempts + 1, due_ms=until_ms))
