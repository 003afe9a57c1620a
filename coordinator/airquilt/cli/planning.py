"""The command that advises where sensors should go."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.common import (
    data_option,
    existing_file,
    opened,
    placed_format_option,
    quantity_names,
    say,
    show,
)
from airquilt.core.rows import columns_of
from airquilt.formats.export import Table, point

if TYPE_CHECKING:
    from airquilt.services.exports.results import AdviceRow

CURVE_WIDTH = 20


@click.command()
@click.option("-k", "--count", type=int, metavar="N", help="How many new sensors. Default: 5.")
@click.option("--method", type=click.Choice(["gem-kriging", "gem-aqinf"]), help="Default: gem-kriging.")
@click.option(
    "--quantity", "quantities", multiple=True, callback=quantity_names, help="Default: the main pollutants."
)
@click.option("--area", type=existing_file, help="GeoJSON polygons to plan in. Default: around the sensors.")
@click.option(
    "--candidates", type=existing_file, help="CSV or GeoJSON of possible sites. Default: the area's cells."
)
@click.option(
    "--targets", type=existing_file, help="CSV or GeoJSON of the places where the map should be right."
)
@click.option(
    "--weight",
    type=str.casefold,
    metavar="COLUMN",
    help="The column of the targets, or candidates, that weighs them.",
)
@click.option("--require", "required", multiple=True, metavar="SITE", help="A candidate that must be used.")
@click.option("--forbid", "forbidden", multiple=True, metavar="SITE", help="A candidate that must not be.")
@click.option(
    "--spacing", "spacing_m", type=float, metavar="M", help="The least distance to another sensor, in metres."
)
@click.option("--moves", type=int, metavar="N", help="How many nodes may be advised to move. Default: 3.")
@click.option("--fresh", is_flag=True, help="Start from the defaults, not from the saved plan.")
@click.option(
    "--save", is_flag=True, help="Advise by this plan from now on, and push the advice to the nodes."
)
@data_option
@placed_format_option
def place(
    area: Path | None,
    candidates: Path | None,
    targets: Path | None,
    fresh: bool,
    save: bool,
    data: Path,
    style: str,
    **terms: Any,
) -> None:
    """Rank sites for new sensors, and name nodes that would do more elsewhere."""
    from shapely.geometry import mapping

    from airquilt.formats.sites import read_area, read_sites
    from airquilt.services.exports.results import AdviceRow, advice_rows
    from airquilt.services.placement import advice
    from airquilt.services.placement.plan import Plan, as_places, load_plan
    from airquilt.store.settings import checked

    notes: list[str] = []
    given = {name: value for name, value in terms.items() if value not in (None, (), [])}
    given |= {"area": mapping(read_area(area))} if area else {}
    for name, file in (("candidates", candidates), ("targets", targets)):
        given |= {name: as_places(read_sites(file, notes=notes), file.name)} if file else {}
    with opened(data, create=bool(area or candidates or targets)) as store:
        plan = checked(Plan, ({} if fresh else load_plan(store).model_dump()) | given)
        found = advice.advise(advice.input_for_planning(store), plan, advice.advice_in_force(store))
        if save:
            advice.adopt(store, plan, found)
            notes.append("The plan is saved, and its advice goes to the nodes.")
    if len(found["sites"]) < plan.count:
        notes.append(f"The spacing leaves room for only {len(found['sites'])} of the {plan.count} sensors.")
    rows = advice_rows(found)
    if style == "table":
        _show_for_people(rows)
    else:
        show(Table.of(columns_of(AdviceRow), rows, point), style)
    say(
        "\n".join(
            [
                f"By {found['method']}, for {', '.join(found['quantities'])}. Gains are cuts in the map's error.",
                *notes,
            ]
        )
    )


def _show_for_people(rows: "list[AdviceRow]") -> None:
    most = max((row["total_gain"] or 0 for row in rows), default=0) or 1
    shown = [
        {
            "action": f"move {row['node']}" if row["node"] else f"add {row['rank']}",
            **{key: row[key] for key in ("site", "lat", "lon", "reason")},
            "gain": f"{row['gain']:.1%}",
            "in all": row["total_gain"]
            and f"{row['total_gain']:5.1%} " + "█" * round(CURVE_WIDTH * row["total_gain"] / most),
        }
        for row in rows
    ]
    show(Table.of(("action", "site", "lat", "lon", "gain", "in all", "reason"), shown), "table")


COMMANDS = (place,)
