"""What the benchmarks of delivery and scale share: realistic readings, a broker, and CPU clocks."""

import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

LABELS = ("temperature (°C)", "humidity (%)", "light (lx)", "noise (dBA)", "co (ppm)", "no2 (ppb)")
# Level, slow wander, minute-to-minute noise, and the decimals that the agent keeps.
CHARACTER = (
    (15, 0.03, 0.05, 3),
    (60, 0.1, 0.3, 3),
    (9000, 60, 80, 3),
    (58, 0.1, 2, 3),
    (0.4, 0.003, 0.02, 5),
    (22, 0.2, 2, 3),
)


def minute_values(seed: int) -> Iterator[tuple[float, ...]]:
    """Six quantities, as minute means at the agent's full resolution."""
    chance, drifts = random.Random(seed), [0.0] * len(CHARACTER)
    while True:
        drifts = [
            0.999 * drift + chance.gauss(0, wander)
            for drift, (_, wander, _, _) in zip(drifts, CHARACTER, strict=True)
        ]
        yield tuple(
            round(abs(level + drift + chance.gauss(0, noise)), decimals)
            for drift, (level, _, noise, decimals) in zip(drifts, CHARACTER, strict=True)
        )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(check: Callable[[], object], seconds: float = 900, every_s: float = 0.1) -> None:
    deadline_s = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(every_s)


@contextmanager
def started(*command: object, **options: object) -> Iterator[psutil.Popen]:
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with psutil.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


@contextmanager
def mosquitto(folder: Path) -> Iterator[int]:
    """On loopback, with room for any backlog. Gives its port."""
    port, config = free_port(), folder / "mosquitto.conf"
    settings = ("allow_anonymous true", "max_queued_messages 0", "set_tcp_nodelay true", "log_type error")
    config.write_text("\n".join((f"listener {port} 127.0.0.1", *settings, "")))
    with started(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", config):
        wait_for(lambda: listens(port))
        yield port


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def peak_mib(process: psutil.Process) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))
