"""Alerts, and the notices that carry them out."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from airquilt.store.database import Store
from airquilt.store.network import NotFound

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


class Notice(NamedTuple):
    id: int
    target: str
    body: dict[str, Any]
    attempts: int
    due_ms: int


def _select(store: Store, condition: str, values: Sequence[object] = ()) -> list[Alert]:
    rows = store.sql.execute(f"SELECT * FROM alerts WHERE {condition}", values)
    return [Alert._make((*row[:4], json.loads(row[4]), *row[5:-1], bool(row[-1]))) for row in rows]


def open_alerts(store: Store) -> list[Alert]:
    """Those about the air come first, since people breathe it; then the newest."""
    return _select(
        store, "closed_ms IS NULL ORDER BY cause NOT IN ('aqi', 'unconfirmed'), opened_ms DESC, id"
    )


def closed_alerts(store: Store, *, since_ms: int, limit: int, cause: str | None = None) -> list[Alert]:
    """Those closed last come first."""
    condition = "closed_ms >= ? AND cause = coalesce(?, cause) ORDER BY closed_ms DESC, id LIMIT ?"
    return _select(store, condition, (since_ms, cause, limit))


def get_alert(store: Store, number: int) -> Alert:
    if 0 < number < MAX_ID and (found := _select(store, "id = ?", (number,))):
        return found[0]
    raise NotFound(f"there is no alert {number}; `airquilt alerts` lists them")


def add(
    store: Store, cause: str, node: str, message: str, evidence: Evidence, start_ms: int, now_ms: int
) -> Alert:
    """A snooze outlasts its alert, so that a trouble that comes and goes stays quiet."""
    query = """INSERT INTO alerts (cause, node, message, evidence, start_ms, opened_ms, updated_ms, snoozed_ms)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6,
                       (SELECT coalesce(max(snoozed_ms), 0) FROM alerts WHERE cause = ?1 AND node = ?2))
               RETURNING id"""
    row = (cause, node, message, json.dumps(evidence), start_ms, now_ms)
    return get_alert(store, store.sql.execute(query, row).fetchone()[0])


def update(store: Store, alert: Alert) -> None:
    """Write all but what the operator sets."""
    query = """UPDATE alerts SET message = ?, evidence = ?, start_ms = ?, updated_ms = ?, closed_ms = ?, told = ?
               WHERE id = ?"""
    times = alert.start_ms, alert.updated_ms, alert.closed_ms
    store.sql.execute(query, (alert.message, json.dumps(alert.evidence), *times, alert.told, alert.id))


def delete(store: Store, alert: Alert) -> None:
    store.sql.execute("DELETE FROM alerts WHERE id = ?", (alert.id,))


def acknowledge(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing() as sql:
        sql.execute(
            "UPDATE alerts SET acknowledged_ms = ? WHERE id = ?", (now_ms, get_alert(store, number).id)
        )


def snooze(store: Store, number: int, *, until_ms: int) -> None:
    with store.writing() as sql:
        alert = get_alert(store, number)
        sql.execute(
            "UPDATE alerts SET snoozed_ms = ? WHERE cause = ? AND node = ?",
            (until_ms, alert.cause, alert.node),
        )


def queue_notices(store: Store, targets: Iterable[str], body: dict[str, Any], *, now_ms: int) -> None:
    rows = [(target, json.dumps(body), now_ms) for target in targets]
    store.sql.executemany("INSERT INTO notices (target, body, due_ms) VALUES (?, ?, ?)", rows)


def notices(store: Store, target: str, limit: int) -> list[Notice]:
    """Oldest first."""
    rows = store.sql.execute("SELECT * FROM notices WHERE target = ? ORDER BY id LIMIT ?", (target, limit))
    return [Notice(row[0], row[1], json.loads(row[2]), row[3], row[4]) for row in rows]


def notice_targets(store: Store) -> dict[str, int]:
    """Each target that has notices waiting, with how often they have failed."""
    return dict(store.sql.execute("SELECT target, max(attempts) FROM notices GROUP BY target").fetchall())


def drop_notices(store: Store, done: Iterable[Notice]) -> None:
    with store.writing() as sql:
        sql.executemany("DELETE FROM notices WHERE id = ?", [(notice.id,) for notice in done])


def postpone(store: Store, notice: Notice, *, until_ms: int) -> None:
    with store.writing() as sql:
        sql.execute(
            "UPDATE notices SET attempts = attempts + 1, due_ms = ? WHERE id = ?", (until_ms, notice.id)
        )
