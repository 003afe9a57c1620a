"""The `node` commands that say where a node is, and since when."""

from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.changes import tell
from airquilt.cli.enrolment import make_output_private, print_node_file
from airquilt.cli.nodes import node
from airquilt.cli.sites import site_options
from airquilt.cli.terminal import asking, show_rows
from airquilt.core.times import iso_or_none, now_ms
from airquilt.services.typed_times import time_ms

if TYPE_CHECKING:
    from airquilt.store import Store

at_option = click.option("--at", "--since", "at", metavar="TIME", help="When it happened. Default: now.")


@node.command()
@click.argument("node", metavar="NAME")
@site_options
@click.option("--site", metavar="NAME", help="A new or existing site. Default: NAME-2, NAME-3 and so on.")
@at_option
def move(store: "Store", yes: bool, **options: Any) -> None:
    """Put a node at another site. Its earlier readings stay with the earlier one."""
    from airquilt.services.nodes import deploying

    tell(asking(deploying.move, store, yes=yes, **options))


@node.command()
@click.argument("node", metavar="OLD")
@click.argument("new")
@at_option
def swap(store: "Store", new: str, yes: bool, **options: Any) -> None:
    """Put NEW in OLD's place. If NEW is not enrolled yet, print its file."""
    from airquilt.services.nodes import deploying
    from airquilt.store import network

    if not (known := network.find_node(store, new)):
        make_output_private()
    change = asking(deploying.swap, store, new=new, yes=yes, **options)
    if not known:
        print_node_file(store, new)
    tell(change)


@node.command()
@click.argument("name")
def history(store: "Store", name: str, style: str) -> None:
    """Show where a node has been, and when."""
    from airquilt.store import network

    rows = [
        {**vars(d.site), "site": d.site.name, "from": iso_or_none(d.start_ms), "to": iso_or_none(d.end_ms)}
        for d in network.deployments(store, network.get_node(store, name).id)
    ]
    show_rows(("site", "lat", "lon", "from", "to"), rows, style, empty=f"{name} has never been at a site.")


@node.command()
@click.argument("node", metavar="NAME")
@click.argument("at", metavar="TIME")
@click.option("--was", metavar="TIME", help="The time to correct, from `node history`. Default: the latest.")
def redate(store: "Store", **options: Any) -> None:
    """Say that a node's last start, move or swap really happened at TIME."""
    from airquilt.services.nodes import deploying

    tell(asking(deploying.redate, store, **options))


@node.command()
@click.argument("name")
@click.argument("time")
def since(store: "Store", name: str, time: str) -> None:
    """Say that a node was at its first site from TIME."""
    from airquilt.services.nodes import deploying

    tell(deploying.start(store, name, since_ms=time_ms(store, time, 0), now_ms=now_ms()))
