"""Commands for sites, and the options that describe one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.changes import tell
from airquilt.cli.common import asking, format_option, show_rows, with_store, yes_option

if TYPE_CHECKING:
    from airquilt.store import Store

reference_option = click.option(
    "--reference/--low-cost",
    default=None,
    help="A reference instrument counts for more, wherever it is moved.",
)


def site_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--indoor/--outdoor", default=None, help="An indoor site is left out of maps."),
        reference_option,
        click.option("--lon", type=float, metavar="X"),
        click.option("--lat", type=float, metavar="Y"),
    ):
        command = option(command)
    return command


@click.group()
def site() -> None:
    """List sites, and correct what is known of one."""


@site.command("list")
@format_option
@with_store
def list_sites(store: "Store", style: str) -> None:
    """Show each site. As CSV, this is a stations file."""
    from airquilt.store import network

    sites = network.sites(store)
    basics = ("station", "lat", "lon", "reference", "indoor")
    features = sorted({name for each in sites for name in each.features} - {*basics})
    show_rows(
        (*basics, *features),
        [{**s.features, **vars(s), "station": s.name} for s in sites],
        style,
        brief=basics,
    )


@site.command("set")
@click.argument("site", metavar="NAME")
@site_options
@yes_option
@with_store
def set_site(store: "Store", **options: Any) -> None:
    """Correct a site, for all of its history. For a node that really moved, use `node move`."""
    from airquilt.services.nodes import deploying, requests

    tell(asking(deploying.correct_site, store, requests.SiteChange, **options))


COMMANDS = (site,)
