"""The map of an hour, or of a period's mean."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from airquilt.cli.analysis import analysis_input_at, at_option, on_all_cores
from airquilt.cli.commands import airquilt, period_options
from airquilt.cli.output import chosen_style, output_options, write_table
from airquilt.cli.terminal import progress, say, show_rows
from airquilt.core.limit_names import LimitsName
from airquilt.core.times import HOUR_MS, local
from airquilt.services.typed_times import network_zone
from airquilt_agent.protocol.quantities import QUANTITIES

if TYPE_CHECKING:
    from airquilt.analysis.model import Floats
    from airquilt.core.rows import Numbers
    from airquilt.services.history.mean_map import MeanMap
    from airquilt.services.maps.layers import Layer
    from airquilt.store import Store

FIGURES = ("lowest", "median", "highest", "± (90%)")
MORE = "For every cell, add --output with a file that ends in .csv, .geojson, .tif or .nc."


@airquilt.command("map")
@click.option(
    "--method", type=click.Choice(["kriging", "aqinf", "aqinf-cv", "idw"]), help="Default: the network's."
)
@click.option(
    "--cell", "cell_m", type=click.IntRange(10, 1_000_000), metavar="M", help="A cell's side, in metres."
)
@at_option
@period_options
@click.option(
    "--limits",
    type=click.Choice(get_args(LimitsName)),
    help="Whose daily limits a period's days are counted against.",
)
@click.option("--limit", type=float, metavar="X", help="A daily limit of your own, for one --quantity.")
@output_options("table")
def map_command(
    store: "Store",
    quantities: tuple[str, ...],
    at: str | None,
    style: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Infer an hour's concentrations and AQI on a grid, or a period's mean and days over a limit."""
    from airquilt.services.history.requests import MeanMapRequest

    style, asked = chosen_style(style, output, "table"), MeanMapRequest.model_construct(**options)
    method, cell_m = options["method"], options["cell_m"]
    if asked.period(store) is None:
        if asked.limits or asked.limit is not None:
            raise click.UsageError(
                "days over a limit are counted in a period; add --year, or --from and --to"
            )
        _show_hour(store, _layers(store, quantities, method, cell_m, at), quantities, style, output)
    elif at:
        raise click.UsageError("give either --at for one hour, or a period for its mean")
    elif asked.limit is not None and len(quantities) != 1:
        raise click.UsageError("--limit is that of one quantity; name it with --quantity")
    else:
        from airquilt.services.history.mean_map import mean_maps

        with progress() as saying:
            maps = mean_maps(store, asked, quantities, saying, method, cell_m)
        _show_period(store, maps, style, output)


def _show_hour(
    store: "Store", layers: "list[Layer]", quantities: tuple[str, ...], style: str, output: Path | None
) -> None:
    import numpy as np

    from airquilt.cli.picture import draw
    from airquilt.services.exports import credited
    from airquilt.services.exports.maps import map_table
    from airquilt.services.maps.layers import AQI

    index, zone = layers[0] if layers[0].name == AQI else None, network_zone(store)
    hour = layers[0].first + (now := layers[0].now)
    shown = [layer for layer in layers if layer.name in quantities or (not quantities and layer is not index)]
    if style != "table":
        write_table(credited(store, map_table(shown, index, [hour])), style, output, zone)
        return
    grid = layers[0].grid
    say(f"{local(hour * HOUR_MS, zone)}, in {len(grid):,} cells of {grid.cell_m:g} m.")
    if index and sys.stdout.isatty():
        draw(index)
    listed = shown if index is None or index in shown else [index, *shown]
    _summarise([_row(each.name, each.unit, each.mean[now], each.low[now], each.high[now]) for each in listed])
    if marked := int(np.any([layer.unconfirmed[now] for layer in listed], axis=0).sum()):
        say(f"Unconfirmed readings show in {marked:,} of the cells; `airquilt faults` lists them.")
    say(MORE)


def _layers(
    store: "Store", quantities: tuple[str, ...], method: str | None, cell_m: int | None, at: str | None
) -> "list[Layer]":
    """The cycle's own, if they are current and are what is asked for. The AQI comes first."""
    from airquilt.services.freshness import current
    from airquilt.services.maps.layers import AQI, Layer

    stored = {} if at or cell_m else current(store, Layer)
    if (
        stored
        and {*quantities} <= stored.keys()
        and all(method in (None, each.method) for each in stored.values())
    ):
        order = [AQI, *QUANTITIES]
        return sorted(stored.values(), key=lambda each: [*order, each.name].index(each.name))
    from airquilt.services.maps.estimation import make_maps

    with on_all_cores(store) as map_tasks:
        inputs = analysis_input_at(store, at, map_tasks=map_tasks)
        return make_maps(
            inputs, quantities or None, method=method, cell_m=cell_m, hours=1, map_tasks=map_tasks
        )


def _show_period(store: "Store", maps: "list[MeanMap]", style: str, output: Path | None) -> None:
    from airquilt.services.exports import credited
    from airquilt.services.exports.maps import mean_map_table

    first, rows = maps[0], []
    start, end = (local(ms, first.timezone) for ms in (first.start_ms, first.end_ms))
    say(
        f"The mean of {first.hours:,} hours from {start} to {end}, "
        f"in {len(first.grid):,} cells of {first.grid.cell_m:g} m."
    )
    if style != "table":
        write_table(credited(store, mean_map_table(maps)), style, output, first.timezone)
        return
    for each in maps:
        rows.append(_row(each.quantity, each.unit, each.mean.value, each.mean.low, each.mean.high))
        if over := each.days_over:
            name = f"{each.quantity} over {over.limit:g}{over.limit_name and f' ({over.limit_name})'}"
            rows.append(_row(name, f"of {over.days} days", over.value, over.low, over.high))
    _summarise(rows)
    if uncorrected := [each.quantity for each in maps if each.basis == "uncorrected"]:
        say(
            f"These rest on uncorrected sensors, whose shared error no interval allows for: {', '.join(uncorrected)}."
        )
    if marked := len({cell for each in maps for cell in each.unconfirmed_cells}):
        say(
            f"Unconfirmed readings raise {marked:,} of the cells; `airquilt faults` lists them, given the period."
        )
    say(MORE)


def _row(name: str, unit: str, *bands: "Floats | Numbers") -> dict[str, object]:
    import numpy as np

    from airquilt.formats.values import plain

    mean, low, high = (np.array(band, float) for band in bands)
    known = np.isfinite(mean)
    values, widths = mean[known], (high - low)[known]
    figures = [*np.quantile(values, [0, 0.5, 1]), np.median(widths) / 2] if known.any() else [np.nan] * 4
    return {"quantity": name, "unit": unit, "known cells": int(known.sum())} | {
        heading: plain(figure, 4) for heading, figure in zip(FIGURES, figures, strict=True)
    }


def _summarise(rows: list[dict[str, object]]) -> None:
    show_rows(list(rows[0]), rows, "table")
