"""The command that lists and undoes moves, swaps and corrections."""

from typing import TYPE_CHECKING

import click

from airquilt.cli.commands import airquilt
from airquilt.cli.terminal import say, show_rows

if TYPE_CHECKING:
    from airquilt.store import Store
    from airquilt.store.changes import Change


def tell(change: "Change") -> None:
    say(change.summary)
    if change.number:
        say(f"`airquilt changes --undo {change.number}` takes it back.")


@airquilt.command()
@click.option("--node", metavar="NAME", help="List only those of this node.")
@click.option("--undo", "number", type=int, metavar="N", help="Take change N back.")
def changes(store: "Store", node: str | None, number: int | None, style: str) -> None:
    """List moves, swaps and corrections of nodes and sites, or undo one."""
    from airquilt.services.nodes.deploying import ChangeRow, change_rows
    from airquilt.store.changes import undo

    if number is None:
        show_rows(ChangeRow, change_rows(store, node), style, empty="There is no change to undo.")
    else:
        say(f"This is undone: {undo(store, number).summary}")
