"""The `board` command: one simulated board, for trying an agent without hardware."""

import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import click

from airquilt_agent.protocol.console import stop_on_signals
from airquilt_sim.boards.devices import DEVICES
from airquilt_sim.boards.port import FAULTS, VirtualPort

_HINT = f"Type a fault to switch it on or off ({', '.join(FAULTS)}), or clear, unplug or plug."
_LOOK_EVERY_S = 0.2


@click.command(epilog=f"Drivers: {', '.join(DEVICES)}.\n\n{_HINT}")
@click.argument("driver", type=click.Choice(list(DEVICES)), default="json", metavar="[DRIVER]")
@click.option(
    "--link", type=click.Path(path_type=Path), help="Make this link, as a stable name for the port."
)
@click.option("--seed", type=int, default=0, metavar="N", help="Chooses the city and the noise.")
@click.option("--every", type=float, default=1.0, metavar="S", help="Seconds between readings. Default: 1.")
@click.option(
    "--warm-up", type=click.FloatRange(0), metavar="S", help="Default: as long as the real board's."
)
@click.option(
    "--fault", "faults", type=click.Choice(list(FAULTS)), multiple=True, help="Start with this fault."
)
def board(
    driver: str, link: Path | None, seed: int, every: float, warm_up: float | None, faults: tuple[str, ...]
) -> None:
    """Run a simulated board on a pseudo-terminal, and print the port's path."""
    from airquilt_sim.city import City

    stop = stop_on_signals()
    city = City(seed)
    sensor = city.sensor(city.sites(1), 0)
    port = VirtualPort(
        driver, lambda: sensor(time.time()), link=link, seed=seed, every_s=every, warm_up_s=warm_up
    )
    port.faults.update(faults)
    with port:
        click.echo(port.path)
        click.echo(_HINT, err=True)
        for word in typed_words(stop):
            click.echo(_obey(port, word), err=True)


def _obey(port: VirtualPort, word: str) -> str:
    if word == "unplug":
        port.unplug()
        return "unplugged"
    if word == "plug":
        port.plug()
        return f"plugged in at {port.path}"
    if word == "clear":
        port.faults.clear()
    elif word in FAULTS:
        port.faults ^= {word}
    else:
        return _HINT
    return "; ".join(f"{name}: {FAULTS[name]}" for name in sorted(port.faults)) or "no faults"


def typed_words(stop: threading.Event) -> Iterator[str]:
    """What the operator types, until a stop. The end of input is not a stop."""
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # A background job's read then fails, and does not halt it.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keys:
        while not stop.is_set():
            if not select.select([keys], [], [], _LOOK_EVERY_S)[0]:
                continue
            try:
                typed = keys.read(4096)
            except OSError:
                typed = b""
            if not typed:
                stop.wait(_LOOK_EVERY_S)
            yield from typed.decode(errors="replace").lower().split()
