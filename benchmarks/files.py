"""Times import and export through the command, beside sqlite-utils storing and printing the same rows.

    python benchmarks/files.py [--stations 120] [--hours 35064] [--shapes wide long one-column workbook]

Figures are values a second of CPU time, start-up included. The peer takes at most the first PEER_ROWS rows.
For a workbook of the first WORKBOOK_ROWS rows, the peer is openpyxl, which only reads them.
"""

import argparse
import csv
import os
import subprocess
import sys
from datetime import datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xlsxwriter

PROGRAMS = Path(sys.executable).parent
LABELS = ["pm25", "pm10", "no2_ppb", "co_ppb", "o3_ppb", "so2_ppb", "temperature", "humidity", "pressure"]
LABELS += ["wind_speed", "wind_direction"]
PEER_ROWS = WORKBOOK_ROWS = 100_000
READ_WORKBOOK = """import sys, openpyxl
for row in openpyxl.load_workbook(sys.argv[1], read_only=True).active.values: pass"""
ROLL_UP = """import sys, pathlib, airquilt.store.compaction as s
s.compact(s.Store(pathlib.Path(sys.argv[1])))"""


def write_table(path: Path, shape: str, stations: int, hours: int) -> int:
    """Returns the number of values in each row."""
    labels, random = LABELS[:1] if shape == "one-column" else LABELS, np.random.default_rng(0)
    with path.open("w") as file:
        file.write(f"time,station,{'quantity,value' if shape == 'long' else ','.join(labels)}\n")
        for hour in range(hours):
            stamp = f"{np.datetime64('2013-03-01T00:00:00') + np.timedelta64(hour, 'h')}Z"
            for station, row in enumerate(random.gamma(2, 30, (stations, len(labels))).round(1).tolist()):
                cells = map("{},{}".format, labels, row) if shape == "long" else [",".join(map(str, row))]
                file.writelines(f"{stamp},s{station},{text}\n" for text in cells)
    return 1 if shape == "long" else len(labels)


def cost(*command: object) -> tuple[float, int]:
    """CPU seconds and peak megabytes."""
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def report(
    what: str,
    values: int,
    used: tuple[float, int],
    peer_rate: float | None = None,
    peer: str = "sqlite-utils",
) -> None:
    ratio = f"{values / used[0] / peer_rate:6.1f} × {peer}" if peer_rate else ""
    print(f"{what:20}{values:>12,} values{values / used[0]:>12,.0f} /s{used[1]:>5} MB{ratio}", flush=True)


def measure_workbook(folder: Path, stations: int, hours: int) -> None:
    hours, book = min(hours, WORKBOOK_ROWS // stations), folder / "all.xlsx"
    values = write_table(table := folder / "all.csv", "wide", stations, hours) * stations * hours
    with (
        table.open() as lines,
        xlsxwriter.Workbook(book, {"default_date_format": "yyyy-mm-dd hh:mm"}) as saved,
    ):
        sheet, rows = saved.add_worksheet(), csv.reader(lines)
        sheet.write_row(0, 0, next(rows))
        for at, (time, station, *cells) in enumerate(rows, 1):
            sheet.write_row(at, 0, [datetime.fromisoformat(time[:-1]), station, *map(float, cells)])
    peer_rate = values / cost(sys.executable, "-c", READ_WORKBOOK, book)[0]
    used = cost(PROGRAMS / "airquilt", "import", book, "--timezone", "UTC", "--data", folder / "data")
    report("import workbook", values, used, peer_rate, "openpyxl")


def measure(folder: Path, shape: str, stations: int, hours: int) -> None:
    table, sample, data, peer = (folder / name for name in ("all.csv", "some.csv", "data", "peer.db"))
    per_row = write_table(table, shape, stations, hours)
    values = stations * hours * (1 if shape == "one-column" else len(LABELS))
    with table.open() as lines:
        sample.write_text("".join(islice(lines, PEER_ROWS + 1)))
    sampled = min(PEER_ROWS * per_row, values)
    peer_rate = sampled / cost(PROGRAMS / "sqlite-utils", "insert", peer, "t", sample, "--csv")[0]
    report(f"import {shape}", values, cost(PROGRAMS / "airquilt", "import", table, "--data", data), peer_rate)
    report("  hourly roll-up", values, cost(sys.executable, "-c", ROLL_UP, data))
    if shape == "long":  # The peer then holds a row for each value, as an export does.
        peer_rate = sampled / cost(PROGRAMS / "sqlite-utils", "rows", peer, "t", "--csv")[0]
        for what in ("readings", "hourly"):
            used = cost(PROGRAMS / "airquilt", "export", what, "--as-is", "--data", data)
            report(f"export {what}", values, used, peer_rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=120)
    parser.add_argument("--hours", type=int, default=35_064)
    parser.add_argument("--shapes", nargs="+", default=["wide", "long", "one-column", "workbook"])
    options = parser.parse_args()
    for shape in options.shapes:
        with TemporaryDirectory() as folder:
            if shape == "workbook":
                measure_workbook(Path(folder), options.stations, options.hours)
            else:
                measure(Path(folder), shape, options.stations, options.hours)


if __name__ == "__main__":
    main()
