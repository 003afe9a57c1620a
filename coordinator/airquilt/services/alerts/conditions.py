"""Something that is wrong right now, in a sentence with its evidence."""

from dataclasses import dataclass, field

from airquilt.store import alerts

MANY_NODES = 4  # So many that fail together have one cause.
_SIDES = {"event": "a local event", "fault": "a fault"}

Standing = dict[tuple[str, str], alerts.Alert]  # The open alerts, by cause and node.


@dataclass(frozen=True)
class Condition:
    """One that is not `fresh` is never sent out."""

    cause: str
    node: str
    message: str
    start_ms: int
    evidence: alerts.Evidence = field(default_factory=alerts.Evidence)
    fresh: bool = True


def with_clues(alert: alerts.AlertRow) -> str:
    """A described alert's message and what speaks for each answer, for where there is only text."""
    clues = alert["evidence"].get("clues", ())
    return " ".join(
        [alert["message"], *(f"For {_SIDES[clue['points_to']]}: {clue['sentence']}" for clue in clues)]
    )
