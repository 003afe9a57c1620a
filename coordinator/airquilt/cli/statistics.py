"""Commands that say how a year, or any period, was."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from airquilt.cli.common import existing_file, format_option, quantity_names, say, show, show_rows, with_store
from airquilt.cli.periods import AskedPeriod, period_options
from airquilt.cli.progress import progress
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

limits_option = click.option(
    "--limits",
    type=click.Choice(get_args(LimitsName)),
    default=DEFAULT_LIMITS,
    show_default=True,
    help="What to judge by.",
)
quantities_option = click.option(
    "--quantity", "quantities", multiple=True, metavar="NAME", callback=quantity_names, help="Default: all."
)
sites_option = click.option(
    "--site", "--station", "sites", multiple=True, metavar="NAME", help="Default: all."
)


def _subject_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--rural", metavar="SITE", help="The site that the heat island is measured against."),
        click.option(
            "--areas",
            "areas_file",
            type=existing_file,
            metavar="FILE",
            help="Districts and places to rank, in place of those that have been added.",
        ),
        quantities_option,
        limits_option,
    ):
        command = option(command)
    return command


def _read_areas(file: Path | None) -> "tuple[Area, ...] | None":
    if file is None:
        return None
    from airquilt.formats.areas import read_areas

    notes: list[str] = []
    areas = read_areas(file, notes=notes)
    for note in notes:
        say(note)
    return tuple(areas)


@click.command()
@period_options
@_subject_options
@sites_option
@format_option
@with_store
def stats(
    store: "Store",
    asked: AskedPeriod,
    limits: LimitsName,
    quantities: list[str],
    areas_file: Path | None,
    rural: str | None,
    sites: tuple[str, ...],
    style: str,
) -> None:
    """Hold each site's year against the limits. Default: the latest calendar year."""
    from airquilt.services.statistics.rows import statistics_table
    from airquilt.services.statistics.sites import StatisticsRequest, site_statistics
    from airquilt.store.areas import area_names

    period, areas = asked.period(store), _read_areas(areas_file)
    with progress() as doing:
        found = site_statistics(
            store, StatisticsRequest(period, limits, tuple(quantities), sites, rural), doing
        )
        rows, notes = found.rows, []
        if areas or (area_names(store) and not sites):
            from airquilt.services.statistics.exposure import ExposureRequest, area_exposures, exposure_rows

            ranked = area_exposures(store, ExposureRequest(period, limits, tuple(quantities), areas), doing)
            rows, notes = [*rows, *exposure_rows(ranked)], ranked.notes
    say(f"{found.period}, by standard time in {found.timezone}, against {found.limits_title}.")
    if style == "table":
        _show_for_people([row for row in rows if sites or row.statistic in HEADLINES or row.verdict])
        notes += [] if sites else ["For every figure, add --site NAME or --format csv."]
    else:
        show(statistics_table(rows), style)
    for note in notes:
        say(note)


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


@click.command()
@period_options
@_subject_options
@click.option("--place", metavar="NAME", help="The city's name, for the title.")
@with_store
def report(
    store: "Store",
    asked: AskedPeriod,
    limits: LimitsName,
    quantities: list[str],
    areas_file: Path | None,
    rural: str | None,
    place: str | None,
) -> None:
    """Write a year's report as one HTML file, to standard output."""
    if sys.stdout.isatty():
        raise click.UsageError("the report is a web page; send it to a file, by adding > report.html")
    from airquilt.services.report import ReportRequest, write_report

    request = ReportRequest(
        asked.period(store), limits, tuple(quantities), _read_areas(areas_file), rural, place
    )
    with progress() as doing:
        found = write_report(store, request, doing)
    sys.stdout.write(found.html)
    for note in found.notes:
        say(note)


@click.command()
@period_options
@click.option(
    "--quantity", multiple=True, metavar="NAME", callback=quantity_names, help="Default: a pollutant."
)
@sites_option
@format_option
@with_store
def fill(store: "Store", asked: AskedPeriod, quantity: list[str], sites: tuple[str, ...], style: str) -> None:
    """Estimate the hours that sites missed, with 90% intervals. Default: the last 30 days."""
    from airquilt.services.statistics.gaps import GapsRequest, fill_gaps, filled_table

    if len(quantity) > 1:
        raise click.UsageError("gaps are filled in one quantity at a time")
    with progress() as doing:
        found = fill_gaps(store, GapsRequest(asked.period(store), next(iter(quantity), None), sites), doing)
    if style != "table":
        show(filled_table(found), style)
        return
    rows = [
        {"station": each.site, "node": each.node, "quantity": found.quantity}
        | {
            "measured hours": len(each.value) - each.value.count(None) - estimated,
            "estimated hours": estimated,
        }
        for each in found.series
        for estimated in [len(each.low) - each.low.count(None)]
    ]
    show_rows(("station", "node", "quantity", "measured hours", "estimated hours"), rows, style)
    say("For every hour, add --format csv. Nothing was stored.")


COMMANDS = (stats, report, fill)
