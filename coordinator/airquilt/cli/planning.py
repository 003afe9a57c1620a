"""The commands that advise where sensors should go, and follow the advice through."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import click

from airquilt.cli.commands import airquilt, existing_file, format_option, quantities_option
from airquilt.cli.stores import opened
from airquilt.cli.terminal import asking, say, show, show_rows
from airquilt.core.limit_names import LimitsName
from airquilt.core.rows import columns_of
from airquilt.core.times import now_ms
from airquilt.formats.export import Table, point
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.store import Store
    from airquilt.store.results import Placement

CURVE_WIDTH = 20
GOALS = {
    "map": "For the best map of {}, by {}. Gains are cuts in the map's error.",
    "exposure": "For the best estimate of exposure to {}, by {}. Gains are cuts in its error.",
    "limit": "To find places over a limit of {}, by {}. Gains are cuts in the map's error.",
    "districts": "For fair cover of {}, by {}. Gains are cuts in the error, with all districts counted alike.",
}


def _limit(_context: click.Context, _option: click.Parameter, text: str | None) -> str | float | None:
    if text is None or text in get_args(LimitsName):
        return text
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise click.BadParameter(f"give a number above 0, or one of {', '.join(get_args(LimitsName))}")


@airquilt.command()
@click.option(
    "-k", "--count", type=int, metavar="N", help="How many new sensors. Default: 5, or what --budget buys."
)
@click.option("--goal", type=click.Choice(list(GOALS)), help="What the new sensors are for. Default: map.")
@click.option(
    "--limit",
    callback=_limit,
    metavar="SET|MEAN",
    help="For --goal limit: a set of yearly limits, such as eu-2030, or a mean in µg/m³.",
)
@click.option("--budget", type=float, metavar="SUM", help="The most that the new sites may cost in all.")
@click.option(
    "--site-cost", type=float, metavar="SUM", help="The cost of a site that has none in a 'cost' column."
)
@click.option("--method", type=click.Choice(["gem-kriging", "gem-aqinf"]), help="Default: gem-kriging.")
@quantities_option(help="Default: the main pollutants.")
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
@format_option("table", "csv", "json", "geojson")
def place(data: Path, fresh: bool, save: bool, style: str, **terms: Any) -> None:
    """Rank sites for new sensors, and name nodes that would do more elsewhere."""
    from airquilt.formats.sites import read_area, read_sites
    from airquilt.services.placement.in_force import adopt, take_stock
    from airquilt.services.placement.plan import Outline, Plan, as_places, implied_by, load_plan
    from airquilt.services.placement.planning_input import recent_input
    from airquilt.services.placement.trial import draft_of
    from airquilt.store.settings import checked

    notes: list[str] = []
    given = {name: value for name, value in terms.items() if value not in (None, ())}
    given |= implied_by(given)
    if "area" in given:
        given["area"] = Outline.of(read_area(given["area"]))
    for name in ("candidates", "targets"):
        if file := given.get(name):
            given[name] = as_places(read_sites(file, notes=notes), file.name)
    with opened(data, create=bool(given.keys() & {"area", "candidates", "targets"})) as store:
        take_stock(store, recent := recent_input(store))
        plan = checked(Plan, ({} if fresh else dict(load_plan(store))) | given)
        found = draft_of(store, recent, plan).finished()
        if save:
            adopt(store, plan, found)
            notes.append("The plan is saved, and its advice goes to the nodes.")
    _show_advice(found, style)
    say(*notes)


def _show_advice(found: "Placement", style: str) -> None:
    from airquilt.analysis.placement.reasons import percent
    from airquilt.services.placement.rows import AdviceRow, advice_rows

    rows = advice_rows(found)
    if style != "table":
        show(Table.of(columns_of(AdviceRow), rows, point), style)
    else:
        most = max((row["total_gain"] or 0 for row in rows), default=0) or 1
        shown = [
            {
                "action": f"move {row['node']}" if row["node"] else f"add {row['rank']}",
                **{key: row[key] for key in ("site", "lat", "lon", "cost", "reason")},
                "gain": percent(row["gain"]),
                "in all": row["total_gain"]
                and f"{percent(row['total_gain']):>6} " + "█" * round(CURVE_WIDTH * row["total_gain"] / most),
                "holds": None if row["confidence"] is None else f"{row['confidence']:.0%}",
            }
            for row in rows
        ]
        cost = ["cost"] if any(row["cost"] is not None for row in rows) else []
        columns = ("action", "site", "lat", "lon", *cost, "gain", "in all", "holds", "reason")
        show_rows(columns, shown, style)
        for site in found["sites"]:
            if (details := found.get("details", {}).get(site["site"])) and details["alternatives"]:
                others = "; ".join(f"{o['site']} ({o['distance_m']:,.0f} m)" for o in details["alternatives"])
                say(f"As good as site {site['rank']}: {others}.")
    say(GOALS[found.get("goal", "map")].format(", ".join(found["quantities"]), found["method"]))
    say(*found.get("notes", ()))
    if beside := found.get("colocation"):
        say(f"{beside['site']}: {beside['reason']}")


@airquilt.group()
def advice() -> None:
    """Follow the advice in force through: what was installed or rejected, and what came of it."""


@advice.command("installed")
@click.argument("site")
@click.option(
    "--node", metavar="NAME", help="The node that was installed, if it stands over 100 m from the site."
)
@click.option("--note", default="", help="A remark to keep with the site.")
def installed(store: "Store", **options: str | None) -> None:
    """Mark an advised site as installed, and plan the rest around it."""
    _decide(store, state="installed", **options)


@advice.command("rejected")
@click.argument("site")
@click.option("--note", default="", help="Why it cannot be used.")
def rejected(store: "Store", **options: str) -> None:
    """Mark an advised site, or a move's, as one that cannot be used, and plan again without it."""
    _decide(store, state="rejected", **options)


def _decide(store: "Store", **options: str | None) -> None:
    from airquilt.services.placement.decisions import Decide, decide
    from airquilt.store.settings import checked

    decision = decide(store, checked(Decide, options), now_ms=now_ms())
    say(f"{decision.site} is marked as {decision.state}.")
    _plan_again(store)


@advice.command("undo")
@click.argument("site")
def undo(store: "Store", site: str) -> None:
    """Forget that a site was installed or rejected, and plan again."""
    from airquilt.services.placement import decisions

    asking(decisions.undo, store, site=site)
    _plan_again(store)


def _plan_again(store: "Store") -> None:
    from airquilt.services.placement.in_force import advice_in_force, renew
    from airquilt.services.placement.planning_input import recent_input

    try:
        found = renew(store, recent_input(store)) or advice_in_force(store)
    except InputError as why:
        say(f"There is no new advice: {why}.")
    else:
        if found:
            _show_advice(found, "table")


@advice.command("list")
def list_decisions(store: "Store", style: str) -> None:
    """List the installed and rejected sites, with the gain that came beside the gain that was promised."""
    from airquilt.services.placement.follow_up import DecisionRow, decision_rows
    from airquilt.services.placement.in_force import take_stock
    from airquilt.services.placement.planning_input import recent_input

    take_stock(store, recent_input(store))
    brief = ("site", "state", "time", "outcome", "note")
    empty = "No advised site has been installed or rejected yet."
    show_rows(DecisionRow, decision_rows(store), style, brief=brief, empty=empty)


@advice.command("sheet")
@format_option("html", "gpx")
def sheet(store: "Store", style: Literal["html", "gpx"]) -> None:
    """Write the installer's sheet of the advice in force, as a page to print or as GPX waypoints."""
    from airquilt.services.placement.installer import AskForInstaller, for_installer

    sys.stdout.write(for_installer(store, AskForInstaller(format=style)))
