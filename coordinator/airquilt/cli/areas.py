"""Commands for districts, and places such as schools."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, existing_file
from airquilt.cli.statistics import limits_options
from airquilt.cli.terminal import asking, say, show_rows

if TYPE_CHECKING:
    from airquilt.store import Store


@airquilt.group()
def area() -> None:
    """Add districts and places such as schools, and rank them by their air."""


@area.command("add")
@click.argument("file", type=existing_file)
@click.option("--name-field", metavar="FIELD", help="The field that holds the name, if it is an unusual one.")
@click.option("--population-field", metavar="FIELD", help="The same for the number of people.")
@click.option("--category", metavar="WORD", help="Take everything as places of this kind, such as school.")
def add(store: "Store", file: Path, **options: str | None) -> None:
    """Add districts from GeoJSON outlines, and places from points or a table. A known name is replaced."""
    from airquilt.formats.areas import AreaOptions
    from airquilt.services.areas import add_areas

    added = add_areas(store, file, AreaOptions(**options))
    say(added["summary"], *added["notes"])


@area.command("list")
def list_areas(store: "Store", style: str) -> None:
    """Show each district and place."""
    from airquilt.services.areas import AreaRow, area_rows

    show_rows(AreaRow, area_rows(store), style, empty="There are none; `airquilt area add` adds some.")


@area.command("remove")
@click.argument("names", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Remove every district and place.")
def remove(store: "Store", names: tuple[str, ...], everything: bool, yes: bool) -> None:
    """Remove districts and places by name."""
    from airquilt.services.areas import remove_areas

    count = asking(remove_areas, store, yes=yes, names=list(names), everything=everything)
    say(f"Removed {count:,}.")


@area.command("rank")
@click.option(
    "--by", type=click.Choice(["mean", "people"]), default="mean", help="People are those above the limit."
)
@limits_options
def rank(store: "Store", by: str, style: str, **options: Any) -> None:
    """Rank them by the mean that their people breathed, with 90% intervals. Default: the latest year."""
    from airquilt.formats.wording import figure
    from airquilt.services.statistics.exposure import area_exposures

    found = asking(area_exposures, store, **options)
    rows = []
    for ranking in found.rankings:
        if by == "people":
            ranking.areas.sort(key=lambda a: (a.kind, -a.people_over.value if a.people_over else 1))
        for each in ranking.areas:
            row: dict[str, object] = {"quantity": ranking.quantity, "kind": each.kind, "name": each.name}
            figures = {"rank": each.rank if by == "mean" else each.people_over_rank, "mean": each.mean}
            for name, ranged in (figures | {"people_over": each.people_over}).items():
                value, low, high = (ranged.value, ranged.low, ranged.high) if ranged else (None, None, None)
                if style == "table":
                    row[name] = ranged and f"{figure(value)} ({figure(low)} to {figure(high)})"
                else:
                    row |= {name: value, f"{name}_low": low, f"{name}_high": high}
            row |= {"population": each.population, "limit": ranking.limit, "unit": ranking.unit}
            rows.append(row | {"rests_on": ranking.rests_on + " unconfirmed" * each.unconfirmed})
    say(f"{found.period}, against {found.limits_title}.")
    show_rows(list(rows[0]) if rows else ["name"], rows, style, credit=store)
    say(*found.notes)
    if not all(ranking.is_annual for ranking in found.rankings):
        say("The readings do not cover a full year, so a mean above the annual limit is not yet a breach.")
