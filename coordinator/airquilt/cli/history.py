"""Commands that say why a period's air was as it was, and what changed."""

import calendar
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, period_options, quantity_option, sites_option, together
from airquilt.cli.terminal import as_row, asking, say, show_rows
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


def heading(about: "About") -> str:
    start, end = (local(ms, about.timezone) for ms in (about.start_ms, about.end_ms))
    return f"{about.quantity} in {about.unit}{about.basis and ', '}{about.basis}, from {start} to {end}."


def _summary(store: "Store", **options: Any) -> "Summary":
    from airquilt.services.history.summary import summarise

    say(heading(summary := asking(summarise, store, **options)))
    return summary


summary_options = together(period_options, quantity_option, sites_option(help="Default: all outdoors."))


@airquilt.command()
@click.option("--by", type=click.Choice([*SLOTS]), multiple=True, help="Default: hour, weekday and month.")
@summary_options
def cycles(store: "Store", by: tuple[str, ...], style: str, **options: Any) -> None:
    """Show the mean by local hour, weekday and month, with 90% intervals."""
    summary = _summary(store, **options)
    rows = [
        {"by": name, "slot": slot, "mean": mean, "low": low, "high": high}
        for name in by or ("hour", "weekday", "month")
        for cycle in [summary.cycles[name]]
        for slot, mean, low, high in zip(SLOTS[name], cycle.mean, cycle.low, cycle.high, strict=True)
        if mean is not None
    ]
    show_rows(("by", "slot", "mean", "low", "high"), rows, style, credit=store)


@airquilt.command("calendar")
@summary_options
def calendar_command(store: "Store", style: str, **options: Any) -> None:
    """Show each day's mean."""
    summary = _summary(store, **options)
    if style != "table":
        show_rows(("date", "mean"), [*map(as_row, summary.calendar)], style, credit=store)
        return
    months: dict[str, dict[str, str]] = {}
    for day in summary.calendar:
        row = months.setdefault(day.date[:7], {"month": day.date[:7]})
        row[str(int(day.date[8:]))] = "-" if day.mean is None else f"{day.mean:.0f}"
    show_rows(("month", *map(str, range(1, 32))), [*months.values()], style)


@airquilt.command()
@summary_options
def episodes(store: "Store", style: str, **options: Any) -> None:
    """List the worst episodes, with their peak hour and worst site."""
    summary = _summary(store, **options)
    written = partial(local, zone=summary.timezone) if style == "table" else iso
    rows = [as_row(episode, written) for episode in summary.episodes]
    columns = ("from", "to", "hours", "mean", "peak", "highest", "site", "site_mean", "site_unconfirmed")
    brief = [name for name in columns if name != "to" and any(row[name] for row in rows)]
    show_rows(columns, rows, style, brief=brief, empty="No day of that period stands out.", credit=store)


@airquilt.command()
@summary_options
def rose(store: "Store", style: str, **options: Any) -> None:
    """Show the air in the wind from each direction: a pollution rose."""
    summary = _summary(store, **options)
    if not summary.rose:
        raise click.ClickException(
            "that period has no wind to go by; import wind directions, or run `airquilt feed add open-meteo`"
        )
    say(f"The wind is that of {summary.wind}.")
    show_rows(("direction", "share", "mean", "high_share"), [*map(as_row, summary.rose)], style, credit=store)


@airquilt.command()
@click.option("--date", required=True, metavar="DAY", help="The first day after the change.")
@sites_option(required=True, help="Where it was made.")
@period_options
@quantity_option
def change(store: "Store", style: str, **options: Any) -> None:
    """Compare before and after a date, with the rest of the network as the control."""
    from airquilt.services.history.comparison import FIGURES, compare_periods

    say(heading(found := asking(compare_periods, store, **options)))
    show_rows(
        ("quantity", *FIGURES, "unit", "controls", "outcome"),
        [as_row(found)],
        style,
        brief=FIGURES,
        credit=store,
    )
    say(found.sentence)
    if found.too_short:
        say(f"Left out, with under a week on one side of the date: {', '.join(found.too_short)}.")
