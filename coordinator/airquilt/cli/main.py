"""The `airquilt` command. Each command imports what it needs, so that all of them start quickly."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from importlib.metadata import entry_points

from airquilt.cli.commands import airquilt as airquilt

MODULES = (  # Each adds its commands to the group.
    *(
        "alerts",
        "analysis",
        "areas",
        "calibration",
        "changes",
        "clock",
        "deployments",
        "devices",
        "enrolment",
    ),
    *("feeds", "files", "history", "maps", "nodes", "patterns", "people", "planning", "public", "running"),
    *("sites", "statistics"),
)

for module in MODULES:
    import_module(f"airquilt.cli.{module}")
for point in entry_points(group="airquilt.commands"):
    airquilt.add_command(point.load(), point.name)


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # On arrays this small, more threads only slow numpy down.
    # Searching the libraries for garbage, as they load and again at the end, would add a third to a short command.
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Node files and exports are UTF-8, whatever the locale.
    airquilt()
