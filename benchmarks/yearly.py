"""Times `airquilt stats` and `airquilt report` for a year, as whole commands.

Usage: uv run python benchmarks/yearly.py NETWORKS [NODES]

The first `stats` after an import also looks for faults in the whole year, and is given by itself.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measuring import city_store, cpu_of_command
from public_networks import files_of

from airquilt.core.times import DAY_MS, iso, now_ms

RUNS = 3
ZONES = {"madrid2012": "Europe/Madrid", "krakow2017": "Europe/Warsaw"}


def cpu_s(data: Path, *arguments: object) -> float:
    return cpu_of_command(*arguments, "--data", data)


def typical(data: Path, *arguments: object) -> str:
    runs = [cpu_s(data, *arguments) for _ in range(RUNS)]
    return f"{statistics.median(runs):.1f} ({min(runs):.1f} to {max(runs):.1f})"


def report(name: str, data: Path, *period: str) -> None:
    stats = "stats", *period, "--limits", "eu-2030", "--format", "csv"
    cells = f"{cpu_s(data, *stats):.1f}", typical(data, *stats), typical(data, "report", *period)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(networks: str, nodes: str = "1000") -> None:
    print("| CPU seconds | The first `stats` | `stats` | `report` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, zone in ZONES.items():
            readings, stations = files_of(Path(networks, name))
            (data := Path(folder, name)).mkdir()
            cpu_s(data, "import", readings, "--stations", stations)
            cpu_s(data, "config", "timezone", zone)
            report(name, data)
        if int(nodes):
            city_store(data := Path(folder, "city"), int(nodes), days=365)
            start, end = (iso(now_ms() - days * DAY_MS)[:10] for days in (365, 0))
            report(f"{int(nodes):,} simulated nodes", data, "--from", start, "--to", end)


if __name__ == "__main__":
    main(*sys.argv[1:])
