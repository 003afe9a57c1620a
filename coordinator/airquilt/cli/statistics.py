"""Commands that say how a year, or any period, was."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from airquilt.cli.commands import (
    airquilt,
    existing_file,
    period_options,
    quantities_option,
    quantity_option,
    sites_option,
    together,
)
from airquilt.cli.terminal import asking, say, show, show_rows
from airquilt.core.limit_names import DEFAULT_LIMITS, LimitsName

if TYPE_CHECKING:
    from airquilt.core.areas import Area
    from airquilt.services.statistics.rows import StatisticRow
    from airquilt.store import Store

# For people, these stand for the rest.
HEADLINES = (
    *("capture", "mean", "estimated_mean", "rank", "people_over"),
    *("tropical_nights", "heat_index_max", "heat_island", "night_median"),
)


def _read_areas(
    _context: click.Context, _option: click.Parameter, file: Path | None
) -> "tuple[Area, ...] | None":
    if file is None:
        return None
    from airquilt.formats.areas import read_areas

    notes: list[str] = []
    areas = read_areas(file, notes=notes)
    say(*notes)
    return tuple(areas)


limits_options = together(
    period_options,
    click.option(
        "--limits",
        type=click.Choice(get_args(LimitsName)),
        default=DEFAULT_LIMITS,
        help=f"What to judge by. Default: {DEFAULT_LIMITS}.",
    ),
    quantities_option(),
)
subject_options = together(
    limits_options,
    click.option(
        "--areas",
        type=existing_file,
        callback=_read_areas,
        metavar="FILE",
        help="Districts and places to rank, in place of those that have been added.",
    ),
    click.option("--rural", metavar="SITE", help="The site that the heat island is measured against."),
)


@airquilt.command()
@subject_options
@sites_option()
def stats(store: "Store", areas: "tuple[Area, ...] | None", style: str, **options: Any) -> None:
    """Hold each site's year against the limits. Default: the latest calendar year."""
    from airquilt.services.statistics.rows import statistics_table
    from airquilt.services.statistics.sites import site_statistics
    from airquilt.store.areas import area_names

    found, sites = asking(site_statistics, store, **options), options["sites"]
    rows, notes = found.rows, []
    if areas or (area_names(store) and not sites):
        from airquilt.services.statistics.exposure import area_exposures, exposure_rows

        ranked = asking(area_exposures, store, areas=areas, **options)
        rows, notes = rows + [row for each in ranked.rankings for row in exposure_rows(each)], ranked.notes
    say(f"{found.period}, by standard time in {found.timezone}, against {found.limits_title}.")
    if style == "table":
        _show_for_people([row for row in rows if sites or row.statistic in HEADLINES or row.verdict])
        notes += [] if sites else ["For every figure, add --site NAME or --format csv."]
    else:
        show(statistics_table(rows), style, credit=store)
    say(*notes)


def _show_for_people(rows: "list[StatisticRow]") -> None:
    from airquilt.formats.wording import figure

    shown: list[dict[str, Any]] = [
        {
            "station": row.station,
            "quantity": row.quantity,
            "statistic": row.statistic,
            "value": figure(row.value)
            + ("" if row.low is None else f" ({figure(row.low)} to {figure(row.high)})"),
            "limit": "" if row.limit is None else f"{row.limit:g}",
            "verdict": row.verdict,
            "unit": row.unit + ("" if row.threshold is None else f" over {row.threshold:g}"),
            "note": "; ".join(filter(None, [row.rests_on.replace(" ", ", ") * bool(row.verdict), row.note])),
        }
        for row in rows
    ]
    show_rows(list(shown[0]), shown, "table")


@airquilt.command()
@subject_options
@click.option("--place", metavar="NAME", help="The city's name, for the title.")
def report(store: "Store", **options: Any) -> None:
    """Write a year's report as one HTML file, to standard output."""
    if sys.stdout.isatty():
        raise click.UsageError("the report is a web page; send it to a file, by adding > report.html")
    from airquilt.services.report import write_report

    found = asking(write_report, store, **options)
    sys.stdout.write(found.html)
    say(*found.notes)


@airquilt.command()
@period_options
@quantity_option
@sites_option()
def fill(store: "Store", style: str, **options: Any) -> None:
    """Estimate the hours that sites missed, with 90% intervals. Default: the last 30 days."""
    from airquilt.services.statistics.gaps import fill_gaps, filled_table

    found = asking(fill_gaps, store, **options)
    if style != "table":
        show(filled_table(found), style, credit=store)
        return
    rows = []
    for each in found.series:
        known, estimated = (len(values) - values.count(None) for values in (each.value, each.low))
        hours = {"measured hours": known - estimated, "estimated hours": estimated}
        rows.append({"station": each.site, "node": each.node, "quantity": found.quantity} | hours)
    show_rows(("station", "node", "quantity", "measured hours", "estimated hours"), rows, style)
    say("For every hour, add --format csv. Nothing was stored.")
