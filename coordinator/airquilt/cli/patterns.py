"""The network's unusual hours, and its kinds of day."""

from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.analysis import analysis_input_at, at_option
from airquilt.cli.commands import airquilt, period_options, quantities_option
from airquilt.cli.terminal import as_row, progress, say, show_rows
from airquilt.core.times import HOUR_MS, iso, local, to_ms

if TYPE_CHECKING:
    from airquilt.services.results import Patterns, PeakValue
    from airquilt.store import Store

MOST_SHOWN = 20


@airquilt.command()
@click.option("--method", type=click.Choice(["hosvd", "mpca"]), default="hosvd")
@click.option("--patterns", is_flag=True, help="Show the kinds of day and of hour instead.")
@click.option("--days", type=click.IntRange(1, 20_000), metavar="N", help="How far back. Default: 30.")
@at_option
@period_options
@quantities_option()
def outliers(
    store: "Store", patterns: bool, days: int | None, at: str | None, style: str, **options: Any
) -> None:
    """List the network's unusual hours, worst first, with what was read."""
    from airquilt.services.freshness import current
    from airquilt.services.history.requests import PatternsRequest
    from airquilt.services.results import Patterns

    asked = PatternsRequest.model_construct(**options)
    if (period := asked.period(store)) and (days or at):
        raise click.UsageError("give either a period, or --days and --at")
    show = _show_patterns if patterns else _show_events
    if not (period or days or at or asked.quantities) and (
        stored := current(store, Patterns).get(asked.method)
    ):
        show(stored, style)
        return
    from airquilt.services.history.unusual import patterns_of

    if period is None:
        inputs = analysis_input_at(store, at, days)
        asked.start, asked.end = iso(to_ms(inputs.cube.times[0])), iso((inputs.last + 1) * HOUR_MS)
        del inputs
    with progress() as saying:
        found = patterns_of(store, asked, saying)
    if period or days:
        say(f"From {local(found.first_ms, found.timezone or 'UTC')}.")
    show(found, style)


def _show_events(found: "Patterns", style: str) -> None:
    written = partial(local, zone=found.timezone or "UTC") if style == "table" else iso
    rows = [
        as_row(event, written)
        | {"at_the_peak": "; ".join(map(_in_words, event.values[: 2 if style == "table" else None]))}
        | {
            key: ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
            for key, shares in (("quantities", event.quantities), ("sites", event.sites))
        }
        for event in found.events
    ]
    columns = ("from", "to", "hours", "statistic", "severity", "quantities", "sites", "peak", "peak_ratio")
    shown = rows[:MOST_SHOWN] if style == "table" else rows
    empty = f"None of the {len(found.chart.q):,} hours was unusual."
    brief = ("peak", "hours", "severity", "at_the_peak")
    show_rows((*columns, "at_the_peak"), shown, style, brief=brief, empty=empty)
    if len(shown) < len(rows):
        say(f"For the {len(rows) - len(shown)} lesser ones too, add --format csv.")


def _in_words(value: "PeakValue") -> str:
    amount = f"{value.value:g} {value.unit}".rstrip()
    if value.site is None:
        return f"{value.quantity} {value.direction} across the network: {amount}, usually {value.usual:g}"
    return f"{value.quantity} {value.direction} at {value.site}: {amount}, elsewhere {value.usual:g}"


def _show_patterns(found: "Patterns", style: str) -> None:
    days = [
        {
            "of": "day",
            "description": ", ".join(f"{m.direction} {m.quantity} ({m.value:g} {m.unit})" for m in kind.marks)
            or "near the average",
            "share": kind.share,
            "season": kind.season,
            "peak": f"{kind.leading} at {kind.peak_hour:02}:00",
        }
        for kind in found.days
    ]
    written = _as_ranges if style == "table" else lambda hours: " ".join(map(str, hours))
    hours = [
        {"of": "hour", "description": p.description, "share": p.share, "season": p.season}
        | {"usual_hours": written(p.usual_hours)}
        for p in found.patterns
    ]
    show_rows(
        ("description", "share", "usual_hours", "of", "season", "peak"),
        [*days, *hours],
        style,
        brief=("of", "share", "description", "season", "peak", "usual_hours"),
    )


def _as_ranges(hours: list[int]) -> str:
    runs = [[hour for _, hour in run] for _, run in groupby(enumerate(hours), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]:02}:00 to {run[-1] + 1:02}:00" for run in runs) or "any"
