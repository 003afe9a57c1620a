"""Commands that run the cycle's own steps, and print what they find."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, period_options, quantities_option
from airquilt.cli.terminal import as_row, progress, say, show, show_rows
from airquilt.core.rows import columns_of
from airquilt.core.times import DAY_MS, FOREVER_MS, HOUR_MS, iso
from airquilt.services.typed_times import time_ms
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.core.executors import Mapper
    from airquilt.services.analysis_input import AnalysisInput
    from airquilt.store import Store

BRIEF_HORIZONS = (1, 6, 24)

at_option = click.option("--at", metavar="TIME", help="The hour to end with. Default: the newest.")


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


@airquilt.command()
@click.option("--all", "everything", is_flag=True, help="Also those of the last 30 days that are over.")
@period_options
def faults(store: "Store", everything: bool, style: str, **options: Any) -> None:
    """List the sensors at fault, and those whose high readings are unconfirmed, with the evidence."""
    from airquilt.quality.examination import trace_starts
    from airquilt.quality.verdicts import findings
    from airquilt.services.history.faults import faults_of
    from airquilt.services.history.requests import OfPeriod

    if period := (asked := OfPeriod.model_construct(**options)).period(store):
        with progress() as saying:
            episodes = faults_of(store, asked, saying)
    else:
        trace_starts(store, analysis_input_at(store, None, 1).settings)
        episodes = [e for e in findings(store) if everything or (e.ongoing and e.answer != "real")]
    rows = [
        as_row(e) | {"quantities": " ".join(e.quantities), "clues": " ".join(c["sentence"] for c in e.clues)}
        for e in episodes
    ]
    columns = ("node", "site", "quantities", "kind", "from", "to", "ongoing", "evidence", "clues", "answer")
    filled = [key for key in ("clues", "answer") if any(row[key] for row in rows)]
    brief = ("node", "kind", "from" if period else "ongoing", "evidence", *filled)
    show_rows(columns, rows, style, brief=brief, empty=f"No sensor {'was' if period else 'is'} at fault.")


@airquilt.command()
@click.option("--method", metavar="NAME", help="pooled (the default), entity-knn or naive.")
@click.option("--skill", is_flag=True, help='Show how recent forecasts fared against "same as now".')
@at_option
def forecast(
    store: "Store",
    quantities: tuple[str, ...],
    sites: tuple[str, ...],
    method: str | None,
    skill: bool,
    at: str | None,
    style: str,
) -> None:
    """Forecast each site 1 to 24 hours ahead, with 90% intervals."""
    from airquilt.formats.wording import listed, name_of
    from airquilt.services.freshness import current
    from airquilt.services.maps.forecast_rows import forecast_rows
    from airquilt.services.maps.layers import SiteForecasts
    from airquilt.services.results import SkillRow
    from airquilt.store.network import get_site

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
            show_rows(SkillRow, [row for row in scores if row["site"] in wanted], style)
            return
        found = make_forecasts(inputs, quantities, method=method, weather=weather)
    if style == "table" and not names:
        brief = "station", "quantity", "time", "horizon", "value", "low", "high", "unit", "basis"
        show(forecast_rows(found, names, quantities, horizons=BRIEF_HORIZONS), style, brief=brief)
        say("For every hour, and the sites borrowed from, add --site NAME or --format csv.")
    else:
        show(forecast_rows(found, names, quantities), style, credit=store)
    if style == "table" and found.with_weather:
        say(f"The weather forecast went into {listed([*map(name_of, found.with_weather)])}.")


@airquilt.command()
def trends(store: "Store", quantities: tuple[str, ...], style: str) -> None:
    """Show each site's long-term change per year, from similar sites too."""
    from airquilt.analysis.entity_knn.trend import MIN_YEARS
    from airquilt.services.analysis_input import catch_up
    from airquilt.services.results import TrendRow
    from airquilt.services.trends import trend_rows

    catch_up(store)
    rows = [row for row in trend_rows(store) if not quantities or row["quantity"] in quantities]
    brief = [column for column in columns_of(TrendRow) if column != "neighbours"]
    empty = f"Waiting for whole days of {', '.join(quantities) or 'readings'}."
    short = [row for row in rows if row["per_year"] is None]
    if style != "table":
        show_rows(TrendRow, rows, style, credit=store)
    elif len(short) < len(rows) or not rows:
        show_rows(brief, [row for row in rows if row["per_year"] is not None], style, empty=empty)
    if short:
        say(
            f"There is no trend yet in {', '.join(dict.fromkeys(row['quantity'] for row in short))} at "
            f"{len({row['site'] for row in short}):,} of the sites. It takes {MIN_YEARS:g} years to tell one from "
            f"the seasons, and the longest of those records has {max(row['years'] or 0 for row in short):.1f}. "
            "`airquilt cycles` shows the months so far, and `airquilt change` what changed after a date."
        )


@airquilt.command()
@quantities_option(help="Default: the most widely measured pollutant.")
def evaluate(store: "Store", quantities: tuple[str, ...], style: str) -> None:
    """Cross-validate every method on this network."""
    from airquilt.services.evaluation import EvaluationRow, evaluation_rows

    with on_all_cores(store) as map_tasks:
        show_rows(EvaluationRow, evaluation_rows(store, quantities, say, map_tasks), style)
    say("The baseline is IDW for maps, and a site's own data for trends.")
