"""The `node` commands that list, describe and remove nodes."""

from typing import TYPE_CHECKING

import click

from airquilt.cli.changes import tell
from airquilt.cli.commands import airquilt
from airquilt.cli.sites import reference_option
from airquilt.cli.terminal import asking, say, show_rows
from airquilt.core.times import now_ms
from airquilt.formats.wording import count

if TYPE_CHECKING:
    from airquilt.store import Store

NODE_COLUMNS = (
    *("name", "state", "site", "lat", "lon", "last_seen", "backlog", "dropped", "clock_set", "clock_error_s"),
    *("interval_s", "free_bytes", "version", "advice_version", "advice_confirmed", "aqi", "category", "note"),
)
NODE_BRIEF = ("name", "state", "site", "lat", "lon", "last_seen", "backlog", "aqi", "advice_confirmed")


@airquilt.group()
def node() -> None:
    """Enrol, list, move, swap, rename and remove nodes."""


@node.command("list")
def list_nodes(store: "Store", style: str) -> None:
    """Show each node's site, state and backlog."""
    from msgspec import to_builtins

    from airquilt.services.nodes.fleet import node_rows

    rows = to_builtins(node_rows(store, now_ms=now_ms(), latest=style == "json"))
    if style == "table":  # Only an agent is sent advice.
        rows = [row if row["source"] == "agent" else row | {"advice_confirmed": None} for row in rows]
    columns = list(rows[0]) if rows and style == "json" else NODE_COLUMNS
    show_rows(
        columns, rows, style, brief=NODE_BRIEF, empty="No nodes yet. Enrol one with `airquilt node add`."
    )


@node.command("set")
@click.argument("name")
@reference_option
def set_node(store: "Store", name: str, reference: bool | None) -> None:
    """Say what kind of instrument a node is, for all of its history."""
    from airquilt.services.nodes import deploying

    if reference is None:
        raise click.UsageError("give --reference or --low-cost")
    tell(deploying.set_reference(store, name, reference, now_ms=now_ms()))


@node.command()
@click.argument("name")
@click.argument("new")
def rename(store: "Store", name: str, new: str) -> None:
    """Give a node a NEW name. It keeps its readings, and its file goes on working."""
    from airquilt.store import renaming

    site_too = renaming.rename(store, name, new)
    say(f"{name} is now called {new}{', and so is its site' * site_too}.")


@node.command()
@click.argument("name")
def remove(store: "Store", name: str, yes: bool) -> None:
    """Delete a node with all of its readings. It says how many, and asks first."""
    from airquilt.services.nodes.removing import remove_node

    readings = asking(remove_node, store, node=name, yes=yes)
    say(f"Removed {name} and {count(readings, 'reading')}.")


@node.command()
@click.argument("name")
@click.argument("seconds", type=float, required=False)
def interval(store: "Store", name: str, seconds: float | None) -> None:
    """Change a node's interval from here. With no SECONDS, it goes back to its own."""
    from airquilt.store import network

    network.command_interval(store, name, seconds, now_ms=now_ms())
    say(f"{name} will take this up as soon as it is in touch.")


@node.command()
@click.argument("name")
@click.argument("quantity")
@click.argument("channel")
def use(store: "Store", name: str, quantity: str, channel: str) -> None:
    """Take QUANTITY from this CHANNEL alone, where several boards measure it."""
    from airquilt.services.nodes import deploying

    tell(deploying.use_channel(store, name, quantity, channel, now_ms=now_ms()))


@node.command()
@click.argument("name")
def resolve(store: "Store", name: str) -> None:
    """Say that a node's clone is gone, so that its new readings count again."""
    from airquilt.store.health import resolve_clones

    resolve_clones(store, name, now_ms=now_ms())
    say(f"The readings of {name} count again from the next hour.")


@node.command()
@click.argument("name")
@click.argument("text")
def note(store: "Store", name: str, text: str) -> None:
    """Keep a note on a node."""
    from airquilt.store import network

    network.set_note(store, name, text)
