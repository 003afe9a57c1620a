"""Commands for alerts, and for the operator's verdicts on readings."""

from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, period_options, quantities_option
from airquilt.cli.terminal import asking, say, show_rows
from airquilt.core.rows import columns_of
from airquilt.core.times import now_ms

if TYPE_CHECKING:
    from airquilt.store import Store

COLUMNS = ("id", "state", "cause", "node", "since", "opened", "updated", "closed", "snoozed_until", "message")


@airquilt.group(invoke_without_command=True)
@click.option("--all", "everything", is_flag=True, help="Closed ones too.")
def alerts(store: "Store", everything: bool, style: str) -> None:
    """Show what needs attention."""
    from airquilt.services.alerts.conditions import with_clues
    from airquilt.services.alerts.handling import MAX_CLOSED, alert_rows

    rows = asking(alert_rows, store, closed=MAX_CLOSED if everything else 0)
    show_rows(
        COLUMNS,
        [row | {"message": with_clues(row)} for row in rows],
        style,
        brief=("id", "state", "cause", "node", "message"),
        empty="No open alerts. `airquilt serve` raises them; `airquilt faults` needs no server.",
    )


@alerts.command()
@click.argument("number", type=int)
@click.option("--undo", is_flag=True, help="Take the acknowledgement back.")
def ack(store: "Store", number: int, undo: bool) -> None:
    """Acknowledge an alert. It stays open until its cause is gone."""
    from airquilt.store.alerts import acknowledge, unacknowledge

    if undo:
        unacknowledge(store, number)
    else:
        acknowledge(store, number, now_ms=now_ms())
    say(f"Alert {number} is {'no longer ' * undo}acknowledged.")


@alerts.command()
@click.argument("number", type=int)
@click.option("--hours", type=click.IntRange(0, 100_000), default=24, help="0 ends a snooze. Default: 24.")
def snooze(store: "Store", number: int, hours: int) -> None:
    """Hear nothing of this node and cause for a while."""
    from airquilt.services.alerts import handling

    until = asking(handling.snooze, store, number=number, hours=hours)["snoozed_until"]
    say(f"Alert {number} is snoozed until {until}." if until else f"Alert {number} is not snoozed.")


@alerts.command()
@click.argument("number", type=int)
@click.argument("answer", type=click.Choice(["real", "fault"]))
@click.option("--note", default="", help="Why.")
def answer(store: "Store", **options: Any) -> None:
    """Say whether an alert's readings are real air or a fault, until they recover."""
    from airquilt.services.alerts import handling

    ruling, *_ = asking(handling.answer, store, **options)
    say(f"Your answer is in force; `airquilt verdicts --undo {ruling['id']}` takes it back.")


def _add_verdict_command(name: str, summary: str, *, good: bool) -> None:
    @airquilt.command(name, help=summary)
    @click.argument("node")
    @click.option("--from", "start", required=True, metavar="TIME")
    @click.option("--to", "end", metavar="TIME", help="Default: until further notice.")
    @quantities_option()
    @click.option("--note", default="", help="Why.")
    def command(store: "Store", **options: Any) -> None:
        from airquilt.services.alerts.handling import judge

        for row in asking(judge, store, good=good, **options):
            say(f"Verdict {row['id']} is in force; `airquilt verdicts --undo {row['id']}` takes it back.")


_add_verdict_command("exclude", "Leave a period of a node's readings out of analysis.", good=False)
_add_verdict_command("restore", "Use a period of a node's readings, whatever was flagged.", good=True)


@airquilt.command()
@click.option("--undo", type=int, metavar="N", help="Take a verdict back.")
def verdicts(store: "Store", undo: int | None, style: str) -> None:
    """List the periods that have been excluded or restored."""
    from airquilt.quality.verdicts import VERDICT_COLUMNS, verdict_rows
    from airquilt.store import overlays

    if undo is not None:
        overlays.undo_verdict(store, undo, now_ms=now_ms())
    show_rows(VERDICT_COLUMNS, verdict_rows(store), style, empty="No verdict is in force.")


@airquilt.command()
@period_options
def warnings(store: "Store", style: str, **options: Any) -> None:
    """Show tomorrow's chance of air over a daily limit, and how earlier warnings turned out."""
    from airquilt.services.air_warnings import WarningRow, warning_record
    from airquilt.services.requests import During

    record = warning_record(store, During.model_construct(**options).period(store))
    brief = [column for column in columns_of(WarningRow) if column not in ("limits", "made")]
    empty = "No day has been forecast. `airquilt serve` does that, once it has a week of live readings."
    show_rows(WarningRow, record["days"], style, brief=brief, empty=empty)
