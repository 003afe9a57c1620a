"""Commands for what the public site shows."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from airquilt.cli.commands import airquilt, existing_file
from airquilt.cli.terminal import asking, say, show_rows

if TYPE_CHECKING:
    from airquilt.store import Store


@airquilt.group()
def public() -> None:
    """Choose the sensors and the logo that the public site shows."""


@public.command()
@click.argument("node")
@click.option("--as", "name", metavar="NAME", help="What residents see. Default: the name of its site.")
def show(store: "Store", node: str, name: str | None) -> None:
    """Publish a node's position and readings, for as long as it stays where it is."""
    from airquilt.services.public.choices import show_sensor

    shown = asking(show_sensor, store, node=node, name=name)
    say(f"From the next cycle, the public site shows {shown['name']} at {shown['lat']}, {shown['lon']}.")


@public.command()
@click.argument("node")
def hide(store: "Store", node: str) -> None:
    """Make a node private again."""
    from airquilt.services.public.choices import hide_sensor

    asking(hide_sensor, store, node=node)
    say(f"{node} is private.")


@public.command("list")
def list_public(store: "Store", style: str) -> None:
    """Show the nodes that are public."""
    from airquilt.services.public.choices import PublicRow, public_rows

    empty = "Every node is private; `airquilt public show` publishes one."
    show_rows(PublicRow, public_rows(store), style, empty=empty)


@public.command()
@click.argument("file", type=existing_file, required=False)
@click.option("--remove", is_flag=True, help="Show the network's name alone.")
def logo(store: "Store", file: Path | None, remove: bool) -> None:
    """Put a logo, as a PNG of at most 40 kB, beside the network's name."""
    from airquilt.services.public.choices import set_logo

    if remove == (file is not None):
        raise click.UsageError("give either a file or --remove")
    set_logo(store, file.read_bytes() if file else None)
    say("The logo is removed." if remove else "The logo is set.")
