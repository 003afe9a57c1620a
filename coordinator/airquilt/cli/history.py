"""Commands that say why a period's air was as it was, and what changed."""

import calendar
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.common import format_option, say, show_rows, with_store
from airquilt.cli.periods import AskedPeriod, period_options
from airquilt.cli.progress import progress
from airquilt.core.times import iso, local

if TYPE_CHECKING:
    from airquilt.services.history.loading import About
    from airquilt.services.history.summary import Summary
    from airquilt.store import Store

WEEKDAYS, MONTHS, HOURS = [*calendar.day_abbr], calendar.month_abbr[1:], [f"{h:02}:00" for h in range(24)]
SLOTS = {
    "hour": HOURS,
    "weekday": WEEKDAYS,
    "month": MONTHS,
    "week_hour": [f"{day} {hour}" for day in WEEKDAYS for hour in HOURS],
}


def _quantity_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    from airquilt.services.requests import quantity_name

    return quantity_name(name) if name else None


quantity_option = click.option(
    "--quantity", metavar="NAME", callback=_quantity_name, help="Default: the period's first pollutant."
)


def heading(about: "About") -> str:
    start, end = (local(ms, about.timezone) for ms in (about.start_ms, about.end_ms))
    return f"{about.quantity} in {about.unit}{about.basis and ', '}{about.basis}, from {start} to {end}."


def with_summary(command: Callable[..., None]) -> Callable[..., None]:
    """The options of a period's summary, which the command receives in their place."""

    @period_options
    @quantity_option
    @click.option(
        "--site", "--station", "sites", multiple=True, metavar="NAME", help="Default: all outdoors."
    )
    @format_option
    @with_store
    @wraps(command)
    def summarised(
        store: "Store", asked: AskedPeriod, quantity: str | None, sites: tuple[str, ...], **others: Any
    ) -> None:
        from airquilt.services.history.summary import SummaryRequest, summarise

        with progress() as saying:
            summary = summarise(store, SummaryRequest(asked.period(store), quantity, sites), saying)
        say(heading(summary))
        command(summary, **others)

    return summarised


@click.command()
@click.option("--by", type=click.Choice([*SLOTS]), multiple=True, help="Default: hour, weekday and month.")
@with_summary
def cycles(summary: "Summary", by: tuple[str, ...], style: str) -> None:
    """Show the mean by local hour, weekday and month, with 90% intervals."""
    rows = [
        {"by": name, "slot": slot, "mean": mean, "low": low, "high": high}
        for name in by or ("hour", "weekday", "month")
        for cycle in [summary.cycles[name]]
        for slot, mean, low, high in zip(SLOTS[name], cycle.mean, cycle.low, cycle.high, strict=True)
        if mean is not None
    ]
    show_rows(("by", "slot", "mean", "low", "high"), rows, style)


@click.command("calendar")
@with_summary
def calendar_command(summary: "Summary", style: str) -> None:
    """Show each day's mean."""
    if style != "table":
        show_rows(("date", "mean"), [{"date": day.date, "mean": day.mean} for day in summary.calendar], style)
        return
    months: dict[str, dict[str, str]] = {}
    for day in summary.calendar:
        row = months.setdefault(day.date[:7], {"month": day.date[:7]})
        row[str(int(day.date[8:]))] = "-" if day.mean is None else f"{day.mean:.0f}"
    show_rows(("month", *map(str, range(1, 32))), [*months.values()], style)


@click.command()
@with_summary
def episodes(summary: "Summary", style: str) -> None:
    """List the worst episodes, with their peak hour and worst site."""
    from msgspec.structs import asdict

    def written(ms: int) -> str:
        return local(ms, summary.timezone) if style == "table" else iso(ms)

    rows = [
        asdict(e) | {"from": written(e.start_ms), "to": written(e.end_ms), "peak": written(e.peak_ms)}
        for e in summary.episodes
    ]
    columns = ("from", "to", "hours", "mean", "peak", "highest", "site", "site_mean", "site_unconfirmed")
    brief = [name for name in columns if name != "to" and any(row[name] for row in rows)]
    show_rows(columns, rows, style, brief=brief, empty="No day of that period stands out.")


@click.command()
@with_summary
def rose(summary: "Summary", style: str) -> None:
    """Show the air in the wind from each direction: a pollution rose."""
    from msgspec.structs import asdict

    if not summary.rose:
        raise click.ClickException(
            "that period has no wind to go by; import wind directions, or run `airquilt feed add open-meteo`"
        )
    say(f"The wind is that of {summary.wind}.")
    show_rows(("direction", "share", "mean", "high_share"), [*map(asdict, summary.rose)], style)


@click.command()
@click.option("--date", required=True, metavar="DAY", help="The first day after the change.")
@click.option(
    "--site", "--station", "sites", multiple=True, required=True, metavar="NAME", help="Where it was made."
)
@period_options
@quantity_option
@format_option
@with_store
def change(
    store: "Store", date: str, sites: tuple[str, ...], asked: AskedPeriod, quantity: str | None, style: str
) -> None:
    """Compare before and after a date, with the rest of the network as the control."""
    from msgspec.structs import asdict

    from airquilt.services.history.comparison import ComparisonRequest, compare_periods
    from airquilt.services.typed_times import time_ms

    with progress() as saying:
        request = ComparisonRequest(time_ms(store, date, 0), sites, asked.period(store), quantity)
        found = compare_periods(store, request, saying)
    say(heading(found))
    figures = ("before", "after", "expected", "control_before", "control_after", "effect", "low", "high")
    show_rows(("quantity", *figures, "unit", "controls", "outcome"), [asdict(found)], style, brief=figures)
    say(found.sentence)
    if found.too_short:
        say(f"Left out, with under a week on one side of the date: {', '.join(found.too_short)}.")


COMMANDS = (cycles, calendar_command, episodes, rose, change)
