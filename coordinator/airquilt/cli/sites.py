"""Commands for sites, and the options that describe one."""

from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.changes import tell
from airquilt.cli.commands import airquilt, together
from airquilt.cli.terminal import asking, show_rows

if TYPE_CHECKING:
    from airquilt.store import Store

reference_option = click.option(
    "--reference/--low-cost",
    default=None,
    help="A reference instrument counts for more, wherever it is moved.",
)
site_options = together(
    click.option("--lat", type=float, metavar="Y"),
    click.option("--lon", type=float, metavar="X"),
    reference_option,
    click.option("--indoor/--outdoor", default=None, help="An indoor site is left out of maps."),
)


@airquilt.group()
def site() -> None:
    """List sites, and correct what is known of one."""


@site.command("list")
def list_sites(store: "Store", style: str) -> None:
    """Show each site. As CSV, this is a stations file."""
    from airquilt.store import network

    sites = network.sites(store)
    basics = ("station", "lat", "lon", "reference", "indoor")
    features = sorted({name for each in sites for name in each.features} - {*basics})
    rows = [{**s.features, **vars(s), "station": s.name} for s in sites]
    show_rows((*basics, *features), rows, style, brief=basics)


@site.command("set")
@click.argument("site", metavar="NAME")
@site_options
def set_site(store: "Store", yes: bool, **options: Any) -> None:
    """Correct a site, for all of its history. For a node that really moved, use `node move`."""
    from airquilt.services.nodes import deploying

    tell(asking(deploying.correct_site, store, yes=yes, **options))
