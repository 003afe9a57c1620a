"""A condition is something that is wrong right now. An alert is its record, which people are shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from airquilt.core.times import HOUR_MS, iso, iso_or_none
from airquilt.store import alerts
from airquilt.store.alerts import Alert, AlertRow, AlertState, ShownEvidence

FRESH_MS = 6 * HOUR_MS  # What analysis finds in older data is shown, but not sent out.
LINGERS_MS = 3 * HOUR_MS  # Bad air or unusual hours that come back sooner than this are the same alert.
MANY_NODES = 4  # So many that fail together have one cause.
_SIDES = {"event": "a local event", "fault": "a fault"}

Standing = dict[tuple[str, str], Alert]  # The open alerts, by cause and node.


@dataclass(frozen=True)
class Condition:
    """One that is not `fresh` is never sent out."""

    cause: str
    node: str
    message: str
    start_ms: int
    evidence: alerts.Evidence = field(default_factory=alerts.Evidence)
    fresh: bool = True


def lingering(standing: Standing, cause: str, end_ms: int) -> Iterator[Condition]:
    """Keep a network's alert open through the first better hours, which run up to `end_ms`."""
    if (alert := standing.get((cause, ""))) and 0 < end_ms - alert.evidence["end_ms"] < LINGERS_MS:
        yield Condition(cause, "", alert.message, alert.start_ms, alert.evidence, fresh=False)


def describe(alert: Alert, now_ms: int) -> AlertRow:
    state: AlertState = (
        "snoozed" if alert.snoozed_ms > now_ms else "acknowledged" if alert.acknowledged_ms else "open"
    )
    evidence = cast(ShownEvidence, {key: value for key, value in alert.evidence.items() if key != "end_ms"})
    if "end_ms" in alert.evidence:
        evidence["until"] = iso(alert.evidence["end_ms"])
    return {
        "id": alert.id,
        "state": state if alert.closed_ms is None else "closed",
        "cause": alert.cause,
        "node": alert.node or None,
        "message": alert.message,
        "since": iso(alert.start_ms),
        "opened": iso(alert.opened_ms),
        "updated": iso(alert.updated_ms),
        "closed": iso_or_none(alert.closed_ms),
        "snoozed_until": iso(alert.snoozed_ms) if alert.snoozed_ms > now_ms else None,
        "evidence": evidence,
    }


def with_clues(alert: AlertRow) -> str:
    """A described alert's message and what speaks for each answer, for where there is only text."""
    clues = alert["evidence"].get("clues", ())
    return " ".join(
        [alert["message"], *(f"For {_SIDES[clue['points_to']]}: {clue['sentence']}" for clue in clues)]
    )
