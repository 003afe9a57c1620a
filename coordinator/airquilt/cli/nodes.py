"""Commands for nodes."""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from io import UnsupportedOperation
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from airquilt.cli.changes import changes, tell
from airquilt.cli.common import (
    confirming,
    data_option,
    existing_file,
    format_option,
    opened,
    say,
    show_rows,
    time_ms,
    yes_option,
)
from airquilt.cli.sites import given, reference_option, site_options
from airquilt.core.times import FUTURE_SLACK_MS, duration, iso_or_none, now_ms
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.store import Store
    from airquilt.store.network import Node

NODE_COLUMNS = (
    *("name", "state", "site", "lat", "lon", "last_seen", "backlog", "dropped", "clock_set", "clock_error_s"),
    *("interval_s", "free_bytes", "version", "advice_version", "advice_confirmed", "aqi", "category", "note"),
)
NODE_BRIEF = ("name", "state", "site", "lat", "lon", "last_seen", "backlog", "aqi", "advice_confirmed")

name_argument = click.argument("name")
at_option = click.option("--at", "--since", "at", metavar="TIME", help="When it happened. Default: now.")
board_option = click.option(
    "--board", "boards", multiple=True, metavar="DRIVER:PORT", help="A board to name in the file."
)


def _print_file(store: "Store", name: str) -> None:
    from airquilt.services.nodes.enrolment import node_file
    from airquilt.store.network import get_node

    click.echo(node_file(store, get_node(store, name)), nl=False)
    _mind_the_broker(store)


def _make_output_private() -> None:
    """The shell makes a file that anyone can read. This comes first, so that a refusal changes nothing."""
    with suppress(UnsupportedOperation):  # Standard output need not be a file at all.
        mode = os.fstat(sys.stdout.fileno()).st_mode
        if stat.S_ISREG(mode) and mode & (stat.S_IRWXG | stat.S_IRWXO):
            try:
                os.fchmod(sys.stdout.fileno(), 0o600)
            except PermissionError:  # Under `sudo -u`, the file is another user's.
                raise InputError(
                    "others could read the node's key in that file, and this user cannot change that; "
                    "run chmod 600 on the file, and then this command again"
                ) from None


def _mind_the_broker(store: "Store") -> None:
    """A forgotten --data makes a new store, whose keys the running coordinator would refuse."""
    if not store.get("broker"):
        say(
            f"`airquilt serve` has not run in {store.folder}, so node files name the broker on this machine. "
            "Check --data; once it runs, `airquilt node file NAME` prints a file with its broker."
        )


def _boards(texts: Sequence[str]) -> list[dict[str, str]]:
    from airquilt_agent.protocol.console import board_table

    return list(map(board_table, texts))


def _enrol(
    store: "Store",
    wanted: Sequence[tuple[str, str, dict[str, Any]]],
    since: str | None,
    boards: list[dict[str, str]],
    *,
    yes: bool,
) -> list["Node"]:
    from airquilt.services.nodes.deploying import enrol

    since_ms = time_ms(store, since, now_ms())
    nodes = confirming(
        partial(enrol, store, wanted, since_ms=since_ms, now_ms=now_ms(), boards=boards), yes=yes
    )
    if (ahead_ms := since_ms - now_ms()) > FUTURE_SLACK_MS:
        say(f"That start is {duration(ahead_ms)} in the future; `airquilt node since` corrects it.")
    return nodes


@click.group()
def node() -> None:
    """Enrol, list, move, swap, rename and remove nodes."""


@node.command()
@name_argument
@site_options
@click.option("--site", metavar="NAME", help="A new or existing site. Default: one named like the node.")
@click.option("--since", metavar="TIME", help="Since when it has been there. Default: now.")
@board_option
@yes_option
@data_option
def add(
    name: str,
    site: str | None,
    since: str | None,
    boards: tuple[str, ...],
    yes: bool,
    data: Path,
    **place: Any,
) -> None:
    """Enrol a node, and print its TOML file."""
    from airquilt.store import network

    site, tables = site or name, _boards(boards)
    _make_output_private()
    with opened(data, create=True) as store:
        _enrol(store, [(name, site, given(place))], since, tables, yes=yes)
        _print_file(store, name)
        if network.get_site(store, site).lat is None:
            say(f"{site} has no position, so it stays off the map until `airquilt site set` gives it one.")


@node.command("add-many")
@click.argument("file", type=existing_file)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder for the files."
)
@click.option("--since", metavar="TIME", help="Since when they have been there. Default: now.")
@board_option
@yes_option
@data_option
def add_many(
    file: Path, out: Path, since: str | None, boards: tuple[str, ...], yes: bool, data: Path
) -> None:
    """Enrol a node for each row of a CSV with name, lat and lon: all of them or none."""
    from airquilt.core.private_files import write_private
    from airquilt.formats.sites import read_sites
    from airquilt.services.nodes.enrolment import node_file
    from airquilt.store.imports import as_site_list

    notes: list[str] = []
    sites, tables = as_site_list(read_sites(file, notes=notes)), _boards(boards)
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    paths = [out / f"{quote(site.name, safe=' ')[:240]}.toml" for site in sites]
    if len({str(path).casefold() for path in paths}) < len(paths):
        raise click.ClickException("two names would share a file; make them differ by more than letter case")
    if taken := next((path for path in paths if path.exists()), None):
        raise click.ClickException(f"{taken} exists and may hold a key; choose another --out")
    # A file with no such column does not say that a stored site is outdoors.
    places = [given(vars(site) | {"name": None, "indoor": site.indoor or None}) for site in sites]
    wanted = [(site.name, site.name, place) for site, place in zip(sites, places, strict=True)]
    with opened(data, create=True) as store:
        nodes = _enrol(store, wanted, since, tables, yes=yes)
        for enrolled, path in zip(nodes, paths, strict=True):
            write_private(path, node_file(store, enrolled))
        _mind_the_broker(store)
    say("\n".join([*notes, f"Enrolled {len(nodes)} nodes. Their files are in {out}."]))


@node.command("list")
@data_option
@format_option
def list_nodes(data: Path, style: str) -> None:
    """Show each node's site, state and backlog."""
    from airquilt.services.nodes.fleet import node_rows

    with opened(data) as store:
        rows = node_rows(store, now_ms=now_ms())
    columns = list(rows[0]) if rows and style == "json" else NODE_COLUMNS
    show_rows(
        columns, rows, style, brief=NODE_BRIEF, empty="No nodes yet. Enrol one with `airquilt node add`."
    )


@node.command("file")
@name_argument
@data_option
def print_file(name: str, data: Path) -> None:
    """Print a node's file again, with today's broker."""
    _make_output_private()
    with opened(data) as store:
        _print_file(store, name)


@node.command()
@name_argument
@site_options
@click.option("--site", metavar="NAME", help="A new or existing site. Default: NAME-2, NAME-3 and so on.")
@at_option
@yes_option
@data_option
def move(name: str, site: str | None, at: str | None, yes: bool, data: Path, **place: Any) -> None:
    """Put a node at another site. Its earlier readings stay with the earlier one."""
    from airquilt.services.nodes import deploying

    if site is None and place["lat"] is None:
        raise click.UsageError("say where to, with --lat and --lon or with --site")
    with opened(data) as store:
        at_ms = time_ms(store, at, now_ms())
        work = partial(deploying.move, store, name, site, given(place), at_ms=at_ms, now_ms=now_ms())
        tell(confirming(work, yes=yes))


@node.command()
@click.argument("old")
@click.argument("new")
@at_option
@yes_option
@data_option
def swap(old: str, new: str, at: str | None, yes: bool, data: Path) -> None:
    """Put NEW in OLD's place. If NEW is not enrolled yet, print its file."""
    from airquilt.services.nodes import deploying
    from airquilt.store import network

    with opened(data) as store:
        if not (known := network.find_node(store, new)):
            _make_output_private()
        at_ms = time_ms(store, at, now_ms())
        change = confirming(partial(deploying.swap, store, old, new, at_ms=at_ms, now_ms=now_ms()), yes=yes)
        if not known:
            _print_file(store, new)
    tell(change)


@node.command()
@name_argument
@format_option
@data_option
def history(name: str, style: str, data: Path) -> None:
    """Show where a node has been, and when."""
    from airquilt.store import network

    with opened(data) as store:
        rows = [
            {
                **vars(d.site),
                "site": d.site.name,
                "from": iso_or_none(d.start_ms),
                "to": iso_or_none(d.end_ms),
            }
            for d in network.deployments(store, network.get_node(store, name).id)
        ]
    show_rows(("site", "lat", "lon", "from", "to"), rows, style, empty=f"{name} has never been at a site.")


@node.command()
@name_argument
@click.argument("time")
@click.option("--was", metavar="TIME", help="The time to correct, from `node history`. Default: the latest.")
@data_option
def redate(name: str, time: str, was: str | None, data: Path) -> None:
    """Say that a node's last start, move or swap really happened at TIME."""
    from airquilt.services.nodes import deploying

    with opened(data) as store:
        was_ms = time_ms(store, was, 0) if was else None
        tell(deploying.redate(store, name, was_ms=was_ms, at_ms=time_ms(store, time, 0), now_ms=now_ms()))


@node.command("set")
@name_argument
@reference_option
@data_option
def set_node(name: str, reference: bool | None, data: Path) -> None:
    """Say what kind of instrument a node is, for all of its history."""
    from airquilt.services.nodes import deploying

    if reference is None:
        raise click.UsageError("give --reference or --low-cost")
    with opened(data) as store:
        tell(deploying.set_reference(store, name, reference, now_ms=now_ms()))


@node.command()
@name_argument
@click.argument("new")
@data_option
def rename(name: str, new: str, data: Path) -> None:
    """Give a node a NEW name. It keeps its readings, and its file goes on working."""
    from airquilt.store import renaming

    with opened(data) as store:
        site_too = renaming.rename(store, name, new)
    say(f"{name} is now called {new}{', and so is its site' * site_too}.")


@node.command()
@name_argument
@yes_option
@data_option
def remove(name: str, yes: bool, data: Path) -> None:
    """Delete a node with all of its readings. It says how many, and asks first."""
    from airquilt.intake.files import counted
    from airquilt.services.nodes.removing import remove_node

    with opened(data) as store:
        readings = confirming(partial(remove_node, store, name), yes=yes)
    say(f"Removed {name} and {counted(readings, 'reading')}.")


@node.command()
@name_argument
@data_option
def revoke(name: str, data: Path) -> None:
    """Refuse a node's key from now on. Its readings stay."""
    from airquilt.store import network

    with opened(data) as store:
        network.revoke(store, name)
    say(f"{name} is revoked. `airquilt node rekey` would let it in again, with a new key.")


@node.command()
@name_argument
@data_option
def rekey(name: str, data: Path) -> None:
    """Give a node a new key in place of its old one, and print its file."""
    from airquilt.store import network

    _make_output_private()
    with opened(data) as store:
        network.rekey(store, name)
        _print_file(store, name)


@node.command()
@name_argument
@click.argument("seconds", type=float, required=False)
@data_option
def interval(name: str, seconds: float | None, data: Path) -> None:
    """Change a node's interval from here. With no SECONDS, it goes back to its own."""
    from airquilt.store import network

    with opened(data) as store:
        network.command_interval(store, name, seconds, now_ms=now_ms())
    say(f"{name} will take this up as soon as it is in touch.")


@node.command()
@name_argument
@click.argument("time")
@data_option
def since(name: str, time: str, data: Path) -> None:
    """Say that a node was at its first site from TIME."""
    from airquilt.services.nodes import deploying

    with opened(data) as store:
        tell(deploying.start(store, name, since_ms=time_ms(store, time, 0), now_ms=now_ms()))


@node.command()
@name_argument
@click.argument("quantity")
@click.argument("channel")
@data_option
def use(name: str, quantity: str, channel: str, data: Path) -> None:
    """Take QUANTITY from this CHANNEL alone, where several boards measure it."""
    from airquilt.services.nodes import deploying

    with opened(data) as store:
        tell(deploying.use_channel(store, name, quantity, channel, now_ms=now_ms()))


@node.command()
@name_argument
@data_option
def resolve(name: str, data: Path) -> None:
    """Say that a node's clone is gone, so that its new readings count again."""
    from airquilt.store.health import resolve_clones

    with opened(data) as store:
        resolve_clones(store, name, now_ms=now_ms())
    say(f"The readings of {name} count again from the next hour.")


@node.command()
@name_argument
@click.argument("text")
@data_option
def note(name: str, text: str, data: Path) -> None:
    """Keep a note on a node."""
    from airquilt.store import network

    with opened(data) as store:
        network.set_note(store, name, text)


COMMANDS = (node, changes)
