"""The `node` commands that give out keys and files."""

import json
import os
import stat
import sys
from contextlib import suppress
from io import UnsupportedOperation
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from airquilt.cli.commands import existing_file
from airquilt.cli.devices import await_first_message, print_setup, route_options, text_or_json
from airquilt.cli.nodes import node
from airquilt.cli.sites import site_options
from airquilt.cli.stores import opened
from airquilt.cli.terminal import asking, at_terminal, say
from airquilt.core.times import FUTURE_SLACK_MS, duration, now_ms
from airquilt.intake.devices.kinds import NAMES
from airquilt.services.typed_times import time_ms
from airquilt_agent.protocol.console import board_table
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.store import Store

board_option = click.option(
    "--board",
    "boards",
    multiple=True,
    metavar="DRIVER:PORT",
    callback=lambda _context, _option, texts: [text for text in texts if board_table(text)],
    help="A board to name in the file.",
)


def print_node_file(store: "Store", name: str, style: str = "text") -> None:
    """For a device, what to type into it."""
    from airquilt.services.nodes.enrolment import node_file, node_settings
    from airquilt.store.network import get_node

    if (found := get_node(store, name)).source == "device":
        print_setup(store, name, style)
        return
    as_json = style == "json"
    click.echo(
        json.dumps(node_settings(store, found), indent=2) if as_json else node_file(store, found), nl=as_json
    )
    _mind_the_broker(store)


def make_output_private() -> None:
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


def _mind_the_start(store: "Store", since: str | None) -> None:
    if (ahead_ms := time_ms(store, since, 0) - now_ms()) > FUTURE_SLACK_MS:
        say(f"That start is {duration(ahead_ms)} in the future; `airquilt node since` corrects it.")


@node.command()
@click.argument("name")
@click.option(
    "--kind", type=click.Choice(["agent", *NAMES], case_sensitive=False), help="Default: agent, our own."
)
@site_options
@click.option("--site", metavar="NAME", help="A new or existing site. Default: one named like the node.")
@click.option("--since", metavar="TIME", help="Since when it has been there. Default: now.")
@board_option
@route_options
@click.option("--wait/--no-wait", default=None, help="For a device's first message. Default: at a terminal.")
@text_or_json
def add(data: Path, style: str, wait: bool | None, yes: bool, **options: Any) -> None:
    """Enrol a node. Print an agent's TOML file, or what to type into a device."""
    from airquilt.services.devices import enrolling
    from airquilt.store import network

    make_output_private()
    with opened(data, create=True) as store:
        added = asking(enrolling.enrol, store, yes=yes, **options)
        _mind_the_start(store, options["since"])
        print_node_file(store, added.name, style)
        if (site := network.deployments(store, added.id)[0].site).lat is None:
            say(
                f"{site.name} has no position, so it stays off the map until `airquilt site set` gives it one."
            )
        watched = style == "text" and at_terminal() and sys.stdout.isatty() and store.get("page")
        if added.source == "device" and (watched if wait is None else wait):
            await_first_message(store, added.name)


@node.command("add-many")
@click.argument("file", type=existing_file)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder for the files."
)
@click.option("--since", metavar="TIME", help="Since when they have been there. Default: now.")
@board_option
def add_many(file: Path, out: Path, data: Path, yes: bool, **options: Any) -> None:
    """Enrol a node for each row of a CSV with name, lat and lon: all of them or none."""
    from airquilt.core.private_files import write_private
    from airquilt.formats.sites import read_sites
    from airquilt.services.nodes import deploying
    from airquilt.services.nodes.enrolment import node_file
    from airquilt.store.imports import as_site_list

    notes: list[str] = []
    sites = as_site_list(read_sites(file, notes=notes))
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    paths = [out / f"{quote(site.name, safe=' ')[:240]}.toml" for site in sites]
    if len({str(path).casefold() for path in paths}) < len(paths):
        raise click.ClickException("two names would share a file; make them differ by more than letter case")
    if taken := next((path for path in paths if path.exists()), None):
        raise click.ClickException(f"{taken} exists and may hold a key; choose another --out")
    with opened(data, create=True) as store:
        nodes = asking(deploying.enrol_sites, store, sites=sites, yes=yes, **options)
        _mind_the_start(store, options["since"])
        for enrolled, path in zip(nodes, paths, strict=True):
            write_private(path, node_file(store, enrolled))
        _mind_the_broker(store)
    say("\n".join([*notes, f"Enrolled {len(nodes)} nodes. Their files are in {out}."]))


@node.command("file")
@click.argument("name")
@text_or_json
def print_file(store: "Store", name: str, style: str) -> None:
    """Print a node's file again, or what to type into a device, with today's addresses."""
    make_output_private()
    print_node_file(store, name, style)


@node.command()
@click.argument("name")
def revoke(store: "Store", name: str) -> None:
    """Refuse a node's key from now on. Its readings stay."""
    from airquilt.store import network

    network.revoke(store, name)
    say(f"{name} is revoked. `airquilt node rekey` would let it in again, with a new key.")


@node.command()
@click.argument("name")
def rekey(store: "Store", name: str) -> None:
    """Give a node a new key in place of its old one, and print its file."""
    from airquilt.services.devices import enrolling

    make_output_private()
    enrolling.rekey(store, name)
    print_node_file(store, name)
