"""A day's first cycle and the routine ones after it, as `serve` runs them, beside those of another checkout.

Usage: uv run python benchmarks/cycle.py NODES [CHECKOUT]

Each checkout makes its own simulated city, and its clock is then put back and moved on an hour at a time. Time is
the CPU's, of the process and its workers. Memory is the highest sum of theirs that was seen during the cycle.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

CYCLES = 4


def resident_mib() -> float:
    total, own = 0, psutil.Process()
    for process in (own, *own.children()):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 2**20


def cycles(folder: Path, nodes: int) -> None:
    from airquilt.store import Store

    try:
        from airquilt.analysis.learned import Learned
        from airquilt.core.executors import task_runner
        from airquilt.services.cycle import cycle_if_due

        kept = {"learned": Learned()}
    except ModuleNotFoundError:  # Release 0.2.
        task_runner = import_module("airquilt.cycle.executors").task_runner
        cycle_if_due, kept = import_module("airquilt.cycle.run").cycle_if_due, {}
    real_ns, sizes = time.time_ns, [0.0]
    noon_ns = (real_ns() // (86_400 * 10**9) * 86_400 - 12 * 3600) * 10**9  # Yesterday's.

    def watch() -> None:
        while True:
            sizes.append(resident_mib())
            time.sleep(0.2)

    threading.Thread(target=watch, daemon=True).start()
    with Store(folder) as store:
        for hour in range(CYCLES):
            shift_ns = noon_ns + hour * 3600 * 10**9 - real_ns()
            time.time_ns = lambda shift_ns=shift_ns: real_ns() + shift_ns
            began_s, seen = sum(os.times()[:4]), len(sizes)
            with task_runner(nodes) as map_tasks:
                cycle_if_due(store, map_tasks=map_tasks, **kept)
            seconds, name = sum(os.times()[:4]) - began_s, "routine" if hour else "first"
            print(f"  {name}: {seconds:.1f} s, {max(sizes[seen:]):,.0f} MiB", flush=True)


def main(nodes: str, *others: str) -> None:
    for checkout in (Path(each).resolve() for each in (Path(__file__).resolve().parents[1], *others)):
        paths = os.pathsep.join(
            str(checkout / part) for part in ("agent", "coordinator", "simulators", "benchmarks")
        )
        env = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
        with tempfile.TemporaryDirectory() as folder:
            print(checkout.name, flush=True)
            make = f"import measuring, pathlib; measuring.city_store(pathlib.Path('data'), {nodes}, days=33)"
            for arguments in (("-c", make), (str(Path(__file__).resolve()), "--cycles", "data", nodes)):
                subprocess.run([sys.executable, *arguments], cwd=folder, env=env, check=True)


if __name__ == "__main__":
    if sys.argv[1] == "--cycles":
        cycles(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(*sys.argv[1:])
