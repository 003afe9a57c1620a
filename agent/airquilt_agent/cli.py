"""The `airquilt-agent` command. Commands import what they need, so that each starts quickly."""

import csv
import json
import logging
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

import click

from airquilt_agent.protocol.console import PlainErrors, start_logging, stop_on_signals
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.version import __version__

log = logging.getLogger(__name__)

SERVICE_STATE = Path("/var/lib/airquilt-agent")
SERVICE_CONFIG = Path("/etc/airquilt/node.toml")
# sqlite-utils and paho load these wherever they are installed, which would double the agent's memory.
UNWANTED_IMPORTS = ("numpy", "pandas", "dns")
OWN_PROCESS = object()

config_file = click.Path(exists=True, dir_okay=False, path_type=Path)
state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: SERVICE_STATE if SERVICE_STATE.is_dir() else Path.home() / ".local/state/airquilt-agent",
    help=f"The agent's folder. Default: {SERVICE_STATE} if it exists, else ~/.local/state/airquilt-agent.",
)
board_option = click.option(
    "--board", "boards", multiple=True, metavar="DRIVER:PORT", help="A board, in place of those in the file."
)
broker_option = click.option("--broker", metavar="URL", help="The broker, in place of the file's.")


@click.group(cls=PlainErrors)
@click.version_option(__version__)
def agent() -> None:
    """Read serial boards, cache their readings and deliver them to an airquilt coordinator."""


@agent.command()
@click.option("--config", required=True, type=config_file, help="The file from `airquilt node add`.")
@state_option
@board_option
@click.option(
    "--interval", type=float, metavar="S", help="Seconds to average over; 0 keeps every sample. Default: 60."
)
@broker_option
def run(
    config: Path, state: Path, boards: tuple[str, ...], interval: float | None, broker: str | None
) -> None:
    """Run until stopped."""
    from airquilt_agent.config import load_config

    start_logging()
    settings = load_config(config, boards=boards, interval_s=interval, broker=broker)
    if click.get_current_context().obj is OWN_PROCESS and _create_cache(state):
        # Or sqlite-utils would keep 3 MiB for as long as the agent runs.
        os.execv(sys.executable, sys.orig_argv)

    from airquilt_agent.agent import Agent
    from airquilt_agent.protocol.watchdog import Watchdog
    from airquilt_agent.status import answering

    stop = stop_on_signals()
    if config.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        with suppress(OSError):  # It holds the key, and copying a file often loosens its mode.
            config.chmod(0o600)
    if not settings.boards:
        log.warning("no board is configured; add a [[board]] to %s, or pass --board", config)
    with Agent(settings, state.absolute()) as running, answering(state, running.status):
        log.info("%s is running; its cache is in %s", settings.name, state)
        running.run(stop, Watchdog().feed)


def _create_cache(state: Path) -> bool:
    """Whether it has made one. If it cannot, the agent will say why."""
    import sqlite3

    from airquilt_agent.cache.file import CACHE_NAME, CacheFile, take_folder

    with suppress(OSError, sqlite3.Error, InputError), take_folder(state):
        if not any(state.glob("*.db*")):
            CacheFile(state / CACHE_NAME).close()
            return True
    return False


@agent.command()
@state_option
# So that `run`'s line can be reused.
@click.option("--config", type=config_file, hidden=True, expose_value=False)
@click.option("--format", "style", type=click.Choice(["table", "csv", "json"]), default="table")
def status(state: Path, style: str) -> None:
    """Show the backlog, the boards and the latest advice."""
    from airquilt_agent.status import describe, live_status, stored_status

    found = live_status(state) or stored_status(state)
    if style == "json":
        click.echo(json.dumps(found, indent=2))
    elif style == "csv":
        csv.writer(sys.stdout).writerows([("item", "value"), *describe(found)])
    else:
        _print_rows(describe(found))


@agent.command()
@click.option("--config", type=config_file, help=f"The node's file. Default: {SERVICE_CONFIG} if it exists.")
@state_option
@board_option
@broker_option
@click.option(
    "--listen", type=click.FloatRange(0, 600), default=12, metavar="S", help="Seconds to wait for a board."
)
def doctor(
    config: Path | None, state: Path, boards: tuple[str, ...], broker: str | None, listen: float
) -> None:
    """Check ports, permissions, clock, disk, broker and key. Exits with 1 if something is wrong."""
    from airquilt_agent.doctor import examine

    logging.disable()
    config = config or (SERVICE_CONFIG if SERVICE_CONFIG.exists() else None)
    healthy = True
    for finding in examine(config, state, boards, broker, listen):
        click.echo(f"{finding.verdict:8}{finding.subject}: {finding.text}")
        healthy &= finding.verdict != "PROBLEM"
    sys.exit(0 if healthy else 1)


def _print_rows(rows: list[tuple[str, str]]) -> None:
    width = max(len(heading) for heading, _ in rows)
    for heading, text in rows:
        click.echo(f"{heading:{width}}  {text}")


def main() -> None:
    for name in UNWANTED_IMPORTS:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    agent(obj=OWN_PROCESS)
