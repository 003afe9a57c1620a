"""The `airquilt` command. Each command imports what it needs, so that all of them start quickly."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from importlib.metadata import entry_points

import click

from airquilt_agent.protocol.console import PlainErrors
from airquilt_agent.protocol.version import __version__

MODULES = (  # Each lists its `COMMANDS`.
    *("alerts", "analysis", "areas", "calibration", "clock", "devices", "feeds", "files", "history", "maps"),
    *("nodes", "patterns", "people", "planning", "public", "running", "sites", "statistics"),
)


@click.group(cls=PlainErrors)
@click.version_option(__version__)
def airquilt() -> None:
    """Run a network of air sensors. Try `airquilt demo` first."""


for module in MODULES:
    for command in import_module(f"airquilt.cli.{module}").COMMANDS:
        airquilt.add_command(command)
for point in entry_points(group="airquilt.commands"):
    airquilt.add_command(point.load(), point.name)


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # On arrays this small, more threads only slow numpy down.
    # Searching the libraries for garbage, as they load and again at the end, would add a third to a short command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Node files and exports are UTF-8, whatever the locale.
    airquilt()
