"""Alerts, and the operator's verdicts on readings."""

from typing import Literal

from pydantic import Field

from airquilt.core.times import ALWAYS_MS, FOREVER_MS, HOUR_MS, now_ms, parse_time
from airquilt.quality.verdicts import VerdictRow, answer_alert, pass_verdict, verdict_rows
from airquilt.services.air_warnings import WarningRecord, warning_record
from airquilt.services.alerts.review import describe
from airquilt.services.requests import Ask, Name, Note, OneNode, Quantities, Time
from airquilt.store import alerts, overlays
from airquilt.store.alerts import AlertRow, AlertState
from airquilt.web.api.periods import AnyPeriod
from airquilt.web.api.routes import Routes
from airquilt.web.context import store, time_ms, zone

MAX_CLOSED = 200

blueprint = Routes("alerts", __name__)


class OfNode(Ask):
    node: Name | None = None


class AlertQuery(OfNode):
    state: AlertState | None = None


class Snooze(Ask):
    hours: float = Field(default=24, ge=0, le=100_000, description="0 ends a snooze.")


class Answer(Ask):
    answer: Literal["real", "fault"] = Field(description="Whether the air is so, or the sensor is wrong.")
    note: Note = ""


class Judgement(OneNode):
    start: Time = Field(alias="from")
    end: Time | None = Field(default=None, alias="to", description="Default: until further notice.")
    quantities: Quantities = Field(default=[], description="Default: all.")
    note: Note = ""


@blueprint.get("/alerts")
def list_alerts(asked: AlertQuery) -> list[AlertRow]:
    """Those whose cause is still there, bad air first and then by age, and then the last 200 that closed."""
    found = alerts.open_alerts(store()) + alerts.closed_alerts(store(), since_ms=ALWAYS_MS, limit=MAX_CLOSED)
    rows = (describe(alert, now_ms()) for alert in found if asked.node in (None, alert.node))
    return [row for row in rows if asked.state in (None, row["state"])]


@blueprint.post("/alerts/<int:number>/acknowledge")
def acknowledge(number: int) -> AlertRow:
    """Acknowledge an alert. It stays until its cause is gone."""
    alerts.acknowledge(store(), number, now_ms=now_ms())
    return describe(alerts.get_alert(store(), number), now_ms())


@blueprint.post("/alerts/<int:number>/snooze")
def snooze(number: int, asked: Snooze) -> AlertRow:
    """Hear nothing of this node and cause for a while."""
    alerts.snooze(store(), number, until_ms=now_ms() + int(asked.hours * HOUR_MS))
    return describe(alerts.get_alert(store(), number), now_ms())


@blueprint.post("/alerts/<int:number>/answer")
def answer(number: int, asked: Answer) -> list[VerdictRow]:
    """Say whether the readings behind an `unconfirmed` or a `fault` alert are real. It holds until they recover."""
    numbers = answer_alert(store(), number, real=asked.answer == "real", note=asked.note)
    return [row for row in verdict_rows(store()) if row["id"] in numbers]


@blueprint.get("/warnings")
def list_warnings(asked: AnyPeriod) -> WarningRecord:
    """Tomorrow's chance of air over a daily limit, and what was said of earlier days beside what came."""
    return warning_record(store(), asked.period())


@blueprint.post("/node/exclude")
def exclude(asked: Judgement) -> list[VerdictRow]:
    """Leave a period of a node's readings out of analysis."""
    return _judge(asked, good=False)


@blueprint.post("/node/restore")
def restore(asked: Judgement) -> list[VerdictRow]:
    """Use a period of a node's readings, whatever was flagged."""
    return _judge(asked, good=True)


def _judge(asked: Judgement, *, good: bool) -> list[VerdictRow]:
    period = parse_time(asked.start, zone()), time_ms(asked.end, FOREVER_MS)
    numbers = pass_verdict(store(), asked.node, asked.quantities, *period, good=good, note=asked.note)
    return [row for row in verdict_rows(store()) if row["id"] in numbers]


@blueprint.get("/verdicts")
def list_verdicts(asked: OfNode) -> list[VerdictRow]:
    """The periods that have been excluded or restored. A later one overrides an earlier."""
    return [row for row in verdict_rows(store()) if asked.node in (None, row["node"])]


@blueprint.delete("/verdicts/<int:number>")
def undo_verdict(number: int) -> None:
    """Take a verdict back."""
    overlays.undo_verdict(store(), number, now_ms=now_ms())
