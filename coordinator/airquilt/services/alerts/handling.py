"""What an operator asks about alerts and says of readings, by a command or through the API."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from airquilt.core.times import ALWAYS_MS, FOREVER_MS, HOUR_MS
from airquilt.quality.verdicts import VerdictRow, answer_alert, pass_verdict, verdict_rows
from airquilt.services.alerts.conditions import describe
from airquilt.services.requests import Ask, Note, OfNode, OneNode, OptionalTime, Quantities, Time
from airquilt.services.typed_times import time_ms
from airquilt.store import Store, alerts
from airquilt.store.alerts import AlertRow, AlertState

MAX_CLOSED = 500


class AlertQuery(OfNode):
    state: AlertState | None = None
    closed: int = Field(default=200, ge=0, le=MAX_CLOSED, description="How many of the last to close.")


class Snooze(Ask):
    hours: float = Field(default=24, ge=0, le=100_000, description="0 ends a snooze.")


class Answer(Ask):
    answer: Literal["real", "fault"] = Field(description="Whether the air is so, or the sensor is wrong.")
    note: Note = ""


class Judgement(OneNode):
    start: Time = Field(alias="from")
    end: OptionalTime = Field(default=None, alias="to", description="Default: until further notice.")
    quantities: Quantities = Field(default=[], description="Default: all.")
    note: Note = ""


def alert_rows(store: Store, asked: AlertQuery, *, now_ms: int) -> list[AlertRow]:
    """The alerts whose cause is still there, bad air first and then by age, and then the last that closed."""
    found = alerts.open_alerts(store)
    found += alerts.closed_alerts(store, since_ms=ALWAYS_MS, limit=asked.closed, node=asked.node)
    rows = (describe(alert, now_ms) for alert in found if asked.node in (None, alert.node))
    return [row for row in rows if asked.state in (None, row["state"])]


def snooze(store: Store, number: int, asked: Snooze, *, now_ms: int) -> AlertRow:
    """Hear nothing of this node and cause for a while."""
    alerts.snooze(store, number, until_ms=now_ms + int(asked.hours * HOUR_MS))
    return describe(alerts.get_alert(store, number), now_ms)


def answer(store: Store, number: int, asked: Answer) -> list[VerdictRow]:
    """Say whether the readings behind an `unconfirmed` or a `fault` alert are real. It holds until they recover."""
    return _rows(store, answer_alert(store, number, real=asked.answer == "real", note=asked.note))


def judge(store: Store, asked: Judgement, *, good: bool) -> list[VerdictRow]:
    period = time_ms(store, asked.start, ALWAYS_MS), time_ms(store, asked.end, FOREVER_MS)
    return _rows(
        store, pass_verdict(store, asked.node, asked.quantities, *period, good=good, note=asked.note)
    )


def _rows(store: Store, numbers: Collection[int]) -> list[VerdictRow]:
    return [row for row in verdict_rows(store) if row["id"] in numbers]
