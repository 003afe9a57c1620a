"""Commands for sites, and the options that describe one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from airquilt.cli.changes import tell
from airquilt.cli.common import confirming, data_option, format_option, opened, show_rows, yes_option
from airquilt.core.times import now_ms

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


def given(place: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in place.items() if value is not None}


@click.group()
def site() -> None:
    """List sites, and correct what is known of one."""


@site.command("list")
@data_option
@format_option
def list_sites(data: Path, style: str) -> None:
    """Show each site. As CSV, this is a stations file."""
    from airquilt.store import network

    with opened(data) as store:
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
@click.argument("name")
@site_options
@yes_option
@data_option
def set_site(name: str, yes: bool, data: Path, **place: Any) -> None:
    """Correct a site, for all of its history. For a node that really moved, use `node move`."""
    from airquilt.services.nodes.deploying import correct_site

    with opened(data) as store:
        tell(confirming(partial(correct_site, store, name, given(place), now_ms=now_ms()), yes=yes))


COMMANDS = (site,)
