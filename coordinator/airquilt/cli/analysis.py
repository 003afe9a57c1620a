"""Commands that run the cycle's own steps, and print what they find."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airquilt.cli.common import (
    data_option,
    format_option,
    opened,
    placed_format_option,
    quantity_names,
    say,
    show,
    show_rows,
    time_ms,
)
from airquilt.core.rows import columns_of
from airquilt.core.times import DAY_MS, FOREVER_MS, HOUR_MS, iso, local, to_ms
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.core.executors import Mapper
    from airquilt.services.analysis_input import AnalysisInput
    from airquilt.services.maps.layers import Layer
    from airquilt.store import Store

quantity_option = click.option(
    "--quantity", "quantities", multiple=True, metavar="NAME", callback=quantity_names
)
at_option = click.option("--at", metavar="TIME", help="The hour to end with. Default: the newest.")
days_option = click.option(
    "--days", type=click.IntRange(1, 20_000), metavar="N", help="How far back. Default: 30."
)


@contextmanager
def _on_all_cores(store: "Store") -> "Iterator[Mapper]":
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


def _analysis_input(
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


@click.command("map")
@quantity_option
@click.option(
    "--method", type=click.Choice(["kriging", "aqinf", "aqinf-cv", "idw"]), help="Default: the network's."
)
@click.option(
    "--cell", "cell_m", type=click.IntRange(10, 1_000_000), metavar="M", help="A cell's side, in metres."
)
@at_option
@data_option
@placed_format_option
def map_command(
    quantities: list[str], method: str | None, cell_m: int | None, at: str | None, data: Path, style: str
) -> None:
    """Infer concentrations, the AQI and their uncertainty on a grid."""
    import numpy as np

    from airquilt.services.exports.results import map_table
    from airquilt.services.maps.estimation import make_maps
    from airquilt.services.maps.layers import AQI

    with opened(data) as store, _on_all_cores(store) as map_tasks:
        inputs = _analysis_input(store, at, map_tasks=map_tasks)
        layers = make_maps(
            inputs, quantities or None, method=method, cell_m=cell_m, hours=1, map_tasks=map_tasks
        )
    index = layers[0] if layers[0].name == AQI else None
    shown = [layer for layer in layers if layer.name in quantities or (not quantities and layer is not index)]
    if style == "table":
        grid = layers[0].grid
        say(
            f"{local(inputs.last * HOUR_MS, inputs.settings.timezone)}, in {len(grid):,} cells of {grid.cell_m:g} m."
        )
        _summarise(shown if index is None or index in shown else [index, *shown])
        if marked := int(np.any([layer.unconfirmed[0] for layer in layers], axis=0).sum()):
            say(f"Unconfirmed readings show in {marked:,} of the cells; `airquilt faults` lists them.")
        say("For every cell, add --format csv or geojson.")
    else:
        show(map_table(shown, index, [inputs.last]), style)


def _summarise(layers: "list[Layer]") -> None:
    import numpy as np

    from airquilt.cli.picture import draw
    from airquilt.formats.values import plain

    if sys.stdout.isatty() and layers[0].name == "aqi":
        draw(layers[0])
    rows = []
    for layer in layers:
        known = np.isfinite(layer.mean[0])
        values, widths = layer.mean[0][known], (layer.high - layer.low)[0][known]
        figures = [*np.quantile(values, [0, 0.5, 1]), np.median(widths) / 2] if known.any() else [np.nan] * 4
        rows.append(
            {"quantity": layer.name, "unit": layer.unit, "known cells": int(known.sum())}
            | {
                name: plain(x, 4)
                for name, x in zip(("lowest", "median", "highest", "± (90%)"), figures, strict=True)
            }
        )
    show_rows(list(rows[0]), rows, "table")


@click.command()
@click.option("--method", type=click.Choice(["hosvd", "mpca"]), default="hosvd")
@click.option("--patterns", is_flag=True, help="Show the daily patterns instead.")
@days_option
@at_option
@data_option
@format_option
def outliers(method: str, patterns: bool, days: int | None, at: str | None, data: Path, style: str) -> None:
    """List the network's unusual hours, with what contributed."""
    from msgspec.structs import asdict

    from airquilt.services.patterns import find_patterns

    with opened(data) as store:
        inputs = _analysis_input(store, at, days)
    if days:
        say(f"From {local(to_ms(inputs.cube.times[0]), inputs.settings.timezone)}.")
    found = find_patterns(inputs.cube, method, inputs.settings.timezone)
    if patterns:
        rows = [
            {
                **asdict(p),
                "usual_hours": " ".join(
                    str(hour) for hour, share in enumerate(p.by_hour) if (share or 0) >= 0.5
                ),
            }
            for p in found.patterns
        ]
        show_rows(("description", "share", "usual_hours"), rows, style)
        return
    rows = [
        {**asdict(event), "from": iso(event.start_ms), "to": iso(event.end_ms)}
        | {
            key: ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
            for key, shares in (("quantities", event.quantities), ("sites", event.sites))
        }
        for event in found.events
    ]
    columns = ("from", "to", "hours", "statistic", "severity", "quantities", "sites")
    show_rows(columns, rows, style, empty=f"None of the {len(inputs.cube.times):,} hours was unusual.")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also those of the last 30 days that are over.")
@data_option
@format_option
def faults(everything: bool, data: Path, style: str) -> None:
    """List the sensors at fault, and those whose high readings are unconfirmed, with the evidence."""
    from msgspec.structs import asdict

    from airquilt.quality.examination import trace_starts
    from airquilt.quality.verdicts import findings

    with opened(data) as store:
        trace_starts(store, _analysis_input(store, None, 1).settings)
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
        "ongoing",
        "evidence",
        *(key for key in columns[-2:] if any(row[key] for row in rows)),
    )
    show_rows(columns, rows, style, brief=brief, empty="No sensor is at fault.")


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
    from airquilt.services.forecasts import CHECKED_HORIZONS, make_forecasts, skill_rows
    from airquilt.services.results import SkillRow
    from airquilt.store.network import get_site
    from airquilt.store.readings import Selection

    with opened(data) as store:
        names = [get_site(store, name).name for name in sites]
        inputs = _analysis_input(store, at)
    if skill:
        scores, wanted = skill_rows(inputs, quantities, method=method), set[str | None](names) or {None}
        show_rows(columns_of(SkillRow), [row for row in scores if row["site"] in wanted], style)
        return
    table = forecast_rows(
        make_forecasts(inputs, quantities, method=method), Selection(sites=names, quantities=quantities)
    )
    if style == "table" and not names:
        rows = [row for row in table.rows() if row["horizon"] in CHECKED_HORIZONS]
        show_rows(("station", "quantity", "time", "horizon", "value", "low", "high", "unit"), rows, style)
        say("For every hour, and the sites borrowed from, add --site NAME or --format csv.")
    else:
        show(table, style)


@click.command()
@quantity_option
@data_option
@format_option
def trends(quantities: list[str], data: Path, style: str) -> None:
    """Show each site's long-term change per year, from similar sites too."""
    from airquilt.services.analysis_input import catch_up
    from airquilt.services.results import TrendRow
    from airquilt.services.trends import trend_rows

    with opened(data) as store:
        catch_up(store)
        rows = [row for row in trend_rows(store) if not quantities or row["quantity"] in quantities]
    brief = [column for column in columns_of(TrendRow) if column != "neighbours"]
    empty = f"Waiting for whole days of {', '.join(quantities) or 'readings'}."
    show_rows(columns_of(TrendRow), rows, style, brief=brief, empty=empty)


@click.command()
@quantity_option
@data_option
@format_option
def evaluate(quantities: list[str], data: Path, style: str) -> None:
    """Cross-validate every method on this network."""
    from airquilt.services.evaluation import EvaluationRow, evaluation_rows

    with opened(data) as store, _on_all_cores(store) as map_tasks:
        show_rows(columns_of(EvaluationRow), evaluation_rows(store, quantities, say, map_tasks), style)
    say("The baseline is IDW for maps, and a site's own data for trends.")


COMMANDS = (map_command, outliers, faults, forecast, trends, evaluate)
