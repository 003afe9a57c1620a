"""Finds the networks that the accuracy benchmarks read, which are not distributed with airquilt."""

import sys
from pathlib import Path

FILES = ("readings.csv.gz", "stations.csv")
REMEDY = "The data is not distributed with airquilt; docs/figures.md says how to lay out yours."


def files_of(folder: Path) -> tuple[Path, Path]:
    """One network's readings and stations."""
    readings, stations = (folder / name for name in FILES)
    if not (readings.is_file() and stations.is_file()):
        sys.exit(f"{folder} needs {' and '.join(FILES)}. {REMEDY}")
    return readings, stations


def folders_in(networks: Path) -> list[Path]:
    found = sorted(path.parent for path in networks.glob(f"*/{FILES[0]}"))
    return found or sys.exit(f"{networks} has no folder with {' and '.join(FILES)}. {REMEDY}")
