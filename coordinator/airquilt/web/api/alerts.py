"""Alerts, and the operator's verdicts on readings."""

from airquilt.core.times import now_ms
from airquilt.quality.verdicts import VerdictRow, verdict_rows
from airquilt.services.air_warnings import WarningRecord, warning_record
from airquilt.services.alerts import handling
from airquilt.services.alerts.conditions import describe
from airquilt.services.alerts.handling import Judgement
from airquilt.services.requests import During, OfNode
from airquilt.store import alerts, overlays
from airquilt.store.alerts import AlertRow
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("alerts", __name__)
blueprint.get("/alerts", role="viewer")(handling.alert_rows)
blueprint.post("/alerts/<int:number>/snooze", role="editor")(handling.snooze)
blueprint.post("/alerts/<int:number>/answer", role="editor")(handling.answer)


@blueprint.post("/alerts/<int:number>/acknowledge", role="editor")
def acknowledge(number: int) -> AlertRow:
    """Acknowledge an alert. It stays until its cause is gone."""
    alerts.acknowledge(store(), number, now_ms=now_ms())
    return describe(alerts.get_alert(store(), number), now_ms())


@blueprint.delete("/alerts/<int:number>/acknowledge", role="editor")
def unacknowledge(number: int) -> AlertRow:
    """Take an acknowledgement back, so that the alert is open again."""
    alerts.unacknowledge(store(), number)
    return describe(alerts.get_alert(store(), number), now_ms())


@blueprint.get("/warnings", role="viewer")
def list_warnings(asked: During) -> WarningRecord:
    """Tomorrow's chance of air over a daily limit, and what was said of earlier days beside what came."""
    return warning_record(store(), asked.period(store()))


@blueprint.post("/node/exclude", role="editor")
def exclude(asked: Judgement) -> list[VerdictRow]:
    """Leave a period of a node's readings out of analysis."""
    return handling.judge(store(), asked, good=False)


@blueprint.post("/node/restore", role="editor")
def restore(asked: Judgement) -> list[VerdictRow]:
    """Use a period of a node's readings, whatever was flagged."""
    return handling.judge(store(), asked, good=True)


@blueprint.get("/verdicts", role="viewer")
def list_verdicts(asked: OfNode) -> list[VerdictRow]:
    """The periods that have been excluded or restored. A later one overrides an earlier."""
    return [row for row in verdict_rows(store()) if asked.node in (None, row["node"])]


@blueprint.delete("/verdicts/<int:number>", role="editor")
def undo_verdict(number: int) -> None:
    """Take a verdict back."""
    overlays.undo_verdict(store(), number, now_ms=now_ms())
