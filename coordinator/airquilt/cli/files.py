"""Commands that take files in and give them out."""

from pathlib import Path
from typing import Any

import click

from airquilt.cli.common import data_option, existing_file, opened, quantity_names, say, show, time_ms
from airquilt.times import ALWAYS_MS, FOREVER_MS, iso, now_ms


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=existing_file)
@click.option("--stations", type=existing_file, help="A file of the stations' positions and features.")
@click.option("--station", metavar="NAME", help="The station, for a file that names none.")
@click.option("--timezone", metavar="TZ", help="The zone of times that state none, such as Europe/Warsaw.")
@click.option(
    "--unit", "units", multiple=True, metavar="GAS=UNIT", help="A unit that the file leaves out: co=ppm."
)
@click.option(
    "--period", "period_s", type=float, metavar="S", help="What a reading covers. Default: their spacing."
)
@click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order of day, month and year.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--stamps", type=click.Choice(["start", "end"]), help="Which end of its period a time marks.")
@data_option
def import_files(
    files: tuple[Path, ...], stations: Path | None, units: tuple[str, ...], data: Path, **options: Any
) -> None:
    """Store readings from files. Each goes in whole or not at all."""
    from airquilt.formats.readings import read_readings
    from airquilt.formats.sites import read_sites
    from airquilt.store.imports import as_site_list, import_readings

    if wrong := next((text for text in units if "=" not in text), None):
        raise click.UsageError(f"--unit {wrong} must name its quantity, as in co=ppm")
    notes: list[str] = []
    sites = as_site_list(read_sites(stations, notes=notes)) if stations else []
    with opened(data, create=True) as store:
        for file in files:
            chunks = read_readings(
                file, units=dict(text.split("=", 1) for text in units), notes=notes, **options
            )
            done = import_readings(store, file.name, chunks, sites, now_ms=now_ms())
            click.echo(
                f"{file.name}: {done.added:,} values added and {done.known:,} known already, from "
                f"{len(done.stations):,} stations, {iso(int(done.first_ms))} to {iso(int(done.last_ms))}."
            )
            for note in notes + done.notes:
                say(note)
            notes.clear()


@click.command()
@click.argument("what", type=click.Choice(["readings", "hourly", "map", "forecast", "advice", "alerts"]))
@click.option("--from", "start", metavar="TIME")
@click.option("--to", "end", metavar="TIME", help="Up to this time, but not including it.")
@click.option("--site", "--station", "sites", multiple=True, metavar="NAME")
@click.option("--quantity", "quantities", multiple=True, metavar="NAME", callback=quantity_names)
@click.option("--format", "style", type=click.Choice(["csv", "json", "geojson"]), default="csv")
@click.option(
    "--as-is", is_flag=True, help="Give flags and results as stored, without bringing them up to date."
)
@data_option
def export(
    what: str,
    start: str | None,
    end: str | None,
    sites: tuple[str, ...],
    quantities: list[str],
    style: str,
    as_is: bool,
    data: Path,
) -> None:
    """Write readings, hourly values or results to standard output."""
    from airquilt import exports
    from airquilt.store.readings import Selection
    from airquilt.store.settle import settle

    with opened(data) as store:
        selection = Selection(
            time_ms(store, start, ALWAYS_MS), time_ms(store, end, FOREVER_MS), sites, quantities
        )
        if as_is:
            settle(store)
        else:
            exports.prepare(store, what, selection, say)
        show(exports.export(store, what, selection), style)


@click.command()
@click.argument("file", type=existing_file)
@data_option
def landuse(file: Path, data: Path) -> None:
    """Take streets and points of interest from an OpenStreetMap extract."""
    from airquilt.cycle.survey import save_land_use
    from airquilt.formats.osm import read_land_use
    from airquilt.store import network
    from airquilt.store.hours import as_sites

    land_use = read_land_use(file)
    with opened(data, create=True) as store:
        sites = as_sites(network.sites(store))
        covered = int(land_use.bounds.contain(sites.lat, sites.lon).sum())
        if sites.located.any() and not covered:
            raise click.ClickException(
                f"{file.name} covers none of the network's sites; get an extract of this city"
            )
        save_land_use(store, land_use)
    click.echo(
        f"{file.name}: {land_use.pieces.length_km.sum():,.0f} km of streets and {len(land_use.pois):,} points of "
        f"interest, around {covered} of {len(sites)} sites. {land_use.credit}"
    )


COMMANDS = (import_files, export, landuse)
