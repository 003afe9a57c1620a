"""Commands that run the cycle's own steps, and print what they find."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airquilt.cli.common import (
    data_option,
    format_option,
    opened,
    quantity_names,
    say,
    show,
    show_rows,
    time_ms,
)
from airquilt.cli.periods import AskedPeriod, period_options
from airquilt.cli.progress import progress
from airquilt.core.rows import columns_of
from airquilt.core.times import DAY_MS, FOREVER_MS, HOUR_MS, iso
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.core.executors import Mapper
    from airquilt.services.analysis_input import AnalysisInput
    from airquilt.store import Store

BRIEF_HORIZONS = (1, 6, 24)

quantity_option = click.option(
    "--quantity", "quantities", multiple=True, metavar="NAME", callback=quantity_names
)
at_option = click.option("--at", metavar="TIME", help="The hour to end with. Default: the newest.")
days_option = click.option(
    "--days", type=click.IntRange(1, 20_000), metavar="N", help="How far back. Default: 30."
)


@contextmanager
def on_all_cores(store: "Store") -> "Iterator[Mapper]":
    """The `map` that a cycle would run its tasks with."""
    from multiprocessing import active_children

    from airquilt.core.executors import task_runner
    from airquilt.store.network import nodes

    with task_runner(len(nodes(store))) as map_tasks:
        try:
            yield map_tasks
        except KeyboardInterrupt:  # The pool would finish its tasks first.
            for worker in active_children():
                worker.terminate()
            raise


def analysis_input_at(
    store: "Store", at: str | None, days: int | None = None, map_tasks: "Mapper" = map
) -> "AnalysisInput":
    from airquilt.analysis.model import NotEnoughData
    from airquilt.services.analysis_input import load_analysis_input
    from airquilt.store import hours

    until_ms = time_ms(store, at, FOREVER_MS) + HOUR_MS
    try:
        return load_analysis_input(store, until_ms=until_ms, days=days, map_tasks=map_tasks)
    except NotEnoughData:
        if at is None or (span := hours.span(store)) is None:
            raise
        first_day = iso(span[0] * DAY_MS)[:10]
        raise InputError(f"no readings are as early as {at}; they start on {first_day}") from None


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also those of the last 30 days that are over.")
@period_options
@data_option
@format_option
def faults(everything: bool, asked: AskedPeriod, data: Path, style: str) -> None:
    """List the sensors at fault, and those whose high readings are unconfirmed, with the evidence."""
    from msgspec.structs import asdict

    from airquilt.quality.examination import trace_starts
    from airquilt.quality.verdicts import findings
    from airquilt.services.history.faults import FaultsRequest, faults_of

    with opened(data) as store:
        if period := asked.period(store):
            with progress() as saying:
                episodes = faults_of(store, FaultsRequest(period), saying)
        else:
            trace_starts(store, analysis_input_at(store, None, 1).settings)
            episodes = [e for e in findings(store) if everything or (e.ongoing and e.answer != "real")]
    rows = [
        {**asdict(e), "quantities": " ".join(e.quantities), "from": iso(e.start_ms), "to": iso(e.end_ms)}
        | {"clues": " ".join(clue["sentence"] for clue in e.clues)}
        for e in episodes
    ]
    columns = ("node", "site", "quantities", "kind", "from", "to", "ongoing", "evidence", "clues", "answer")
    brief = (
        "node",
        "kind",
        "from" if period else "ongoing",
        "evidence",
        *(key for key in columns[-2:] if any(row[key] for row in rows)),
    )
    show_rows(columns, rows, style, brief=brief, empty=f"No sensor {'was' if period else 'is'} at fault.")


@click.command()
@quantity_option
@click.option("--site", "--station", "sites", multiple=True, metavar="NAME")
@click.option("--method", metavar="NAME", help="pooled (the default), entity-knn or naive.")
@click.option("--skill", is_flag=True, help='Show how recent forecasts fared against "same as now".')
@at_option
@data_option
@format_option
def forecast(
    quantities: list[str],
    sites: tuple[str, ...],
    method: str | None,
    skill: bool,
    at: str | None,
    data: Path,
    style: str,
) -> None:
    """Forecast each site 1 to 24 hours ahead, with 90% intervals."""
    from airquilt.services.exports.results import forecast_rows
    from airquilt.services.freshness import current
    from airquilt.services.maps.layers import SiteForecasts
    from airquilt.services.results import SkillRow
    from airquilt.store.network import get_site
    from airquilt.store.readings import Selection

    with opened(data) as store:
        names = [get_site(store, name).name for name in sites]
        found = None if at or skill else current(store, SiteForecasts).get("")
        if not found or method not in (None, found.method) or {*quantities} - {*found.quantities}:
            from airquilt.services.forecast_weather import load_weather
            from airquilt.services.forecasts import make_forecasts, skill_rows

            inputs = analysis_input_at(store, at)
            weather = load_weather(store, inputs)
            if skill:
                scores = skill_rows(inputs, quantities, method=method, weather=weather)
                wanted = set[str | None](names) or {None}
                show_rows(columns_of(SkillRow), [row for row in scores if row["site"] in wanted], style)
                return
            found = make_forecasts(inputs, quantities, method=method, weather=weather)
    selection = Selection(sites=names, quantities=quantities)
    if style == "table" and not names:
        brief = "station", "quantity", "time", "horizon", "value", "low", "high", "unit", "basis"
        show(forecast_rows(found, selection, BRIEF_HORIZONS), style, brief=brief)
        say("For every hour, and the sites borrowed from, add --site NAME or --format csv.")
    else:
        show(forecast_rows(found, selection), style)


@click.command()
@quantity_option
@data_option
@format_option
def trends(quantities: list[str], data: Path, style: str) -> None:
    """Show each site's long-term change per year, from similar sites too."""
    from airquilt.analysis.entity_knn.trend import MIN_YEARS
    from airquilt.services.analysis_input import catch_up
    from airquilt.services.results import TrendRow
    from airquilt.services.trends import trend_rows

    with opened(data) as store:
        catch_up(store)
        rows = [row for row in trend_rows(store) if not quantities or row["quantity"] in quantities]
    brief = [column for column in columns_of(TrendRow) if column != "neighbours"]
    empty = f"Waiting for whole days of {', '.join(quantities) or 'readings'}."
    short = [row for row in rows if row["per_year"] is None]
    if style != "table":
        show_rows(columns_of(TrendRow), rows, style)
    elif len(short) < len(rows) or not rows:
        show_rows(brief, [row for row in rows if row["per_year"] is not None], style, empty=empty)
    if short:
        say(
            f"There is no trend yet in {', '.join(dict.fromkeys(row['quantity'] for row in short))} at "
            f"{len({row['site'] for row in short}):,} of the sites. It takes {MIN_YEARS:g} years to tell one from "
            f"the seasons, and the longest of those records has {max(row['years'] or 0 for row in short):.1f}. "
            "`airquilt cycles` shows the months so far, and `airquilt change` what changed after a date."
        )


@click.command()
@quantity_option
@data_option
@format_option
def evaluate(quantities: list[str], data: Path, style: str) -> None:
    """Cross-validate every method on this network."""
    from airquilt.services.evaluation import EvaluationRow, evaluation_rows

    with opened(data) as store, on_all_cores(store) as map_tasks:
        show_rows(columns_of(EvaluationRow), evaluation_rows(store, quantities, say, map_tasks), style)
    say("The baseline is IDW for maps, and a site's own data for trends.")


COMMANDS = (faults, forecast, trends, evaluate)
