"""Short commands stay short only while they leave the large libraries unloaded."""

import subprocess
import sys

import pytest

from records import enrol

LARGE = {"flask", "httpx", "pandas", "pyarrow", "scipy.linalg", "scipy.signal", "scipy.sparse", "tensorly"}
PROGRAM = """
import atexit, sys
from airquilt.cli.main import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


@pytest.mark.parametrize("command", ["--help", "alerts", "config", "node list", "warnings"])
def test_a_short_command_loads_no_large_library(store, command):
    enrol(store, "a")
    arguments = [sys.executable, "-c", PROGRAM, *command.split(), "--data", store.folder]
    loaded = subprocess.run(arguments[: 4 if command == "--help" else None], capture_output=True, check=True)
    assert LARGE.intersection(loaded.stderr.decode().split()) == set()
