"""The `airquilt-sim` command, and `airquilt demo`."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from airquilt.cli.commands import existing_file
from airquilt.cli.stores import data_option, opened
from airquilt.cli.terminal import say
from airquilt_agent.protocol.console import PlainErrors, start_logging, stop_on_signals
from airquilt_agent.protocol.version import __version__
from airquilt_sim.boards.command import board
from airquilt_sim.boards.sysfs import sysfs
from airquilt_sim.devices.command import device
from airquilt_sim.feeds.command import feeds

DEMO_NODES, DEMO_DAYS, DEMO_INTERVAL_S = 30, 14, 5
DEMO_REFERENCES = 3
MAX_FLEET = 2000  # Each takes a pseudo-terminal, of which Linux gives 4,096.

seed_option = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Chooses the city.")


@click.group(cls=PlainErrors, commands=[device, feeds, sysfs, board])
@click.version_option(__version__)
def simulate() -> None:
    """Stand in for airquilt's hardware."""


@simulate.command()
@click.option("--nodes", "count", type=click.IntRange(1, MAX_FLEET), default=DEMO_NODES, metavar="N")
@click.option(
    "--days", type=click.IntRange(0, 400), default=DEMO_DAYS, metavar="N", help="Of history to start with."
)
@click.option("--interval", type=click.FloatRange(0, 3600), default=60, metavar="S")
@click.option(
    "--references",
    type=click.IntRange(0, DEMO_REFERENCES),
    default=0,
    metavar="N",
    help="Make this many of them references, and the others uncalibrated.",
)
@click.option("--fault", is_flag=True, help="Make one NO2 sensor read far too low.")
@click.option("--fire", is_flag=True, help="Light a fire beside one particle sensor.")
@seed_option
@data_option
def fleet(
    count: int, days: int, interval: float, references: int, fault: bool, fire: bool, seed: int, data: Path
) -> None:
    """Enrol a simulated city in a running coordinator, and run its boards and agents."""
    from airquilt_sim import town
    from airquilt_sim.fleet import running
    from airquilt_sim.troubles import BROKEN, FIRE

    troubles = [BROKEN] * fault + [FIRE] * fire
    start_logging()
    stop = stop_on_signals()
    with opened(data) as store:
        town.populate(store, seed, count, days=days, references=references, troubles=troubles)
        nodes = town.live_nodes(store, seed, count, interval_s=interval, troubles=troubles)
    with running(nodes) as children:
        say(f"{len(nodes)} nodes are running. Ctrl-C stops them.")
        while not stop.wait(1):
            for child in children:
                child.revive()


@simulate.command()
@click.argument("recording", type=click.Path(exists=True, path_type=Path))
@click.option("--stations", type=existing_file, help="Default: stations.csv in the RECORDING folder.")
@click.option("--timezone", metavar="TZ", help="The zone of times that state none.")
@click.option("--broker", metavar="URL", help="Default: the one that `serve` uses.")
@click.option("--no-wait", is_flag=True, help="Stop once all is delivered, without waiting for advice.")
@data_option
def replay(
    recording: Path, stations: Path | None, broker: str | None, no_wait: bool, data: Path, **options: Any
) -> None:
    """Deliver a RECORDING, a readings file or a folder with one, through agents to a running coordinator."""
    from airquilt_sim.replay import Replay

    stop = stop_on_signals()
    if recording.is_dir():
        stations = stations or next(recording.glob("stations.csv"), None)
        if not (found := sorted(recording.glob("readings.csv*"))):
            raise click.UsageError(
                f"{recording} has no readings.csv or readings.csv.gz; name the file itself"
            )
        recording = found[0]
    with opened(data) as store:
        job = Replay(store, recording, stations, say)
        job.load(**options)
        job.deliver(stop, broker, await_advice=not no_wait)


@click.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Default: a temporary folder.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The page's. Default: any free one."
)
@click.option(
    "--mqtt-port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@seed_option
def demo(data: Path | None, port: int, mqtt_port: int, no_browser: bool, seed: int) -> None:
    """Run the whole system on a simulated city, with sensors to correct, a broken one and a local fire."""
    import webbrowser

    from airquilt.runtime.supervisor import Coordinator, Options
    from airquilt_sim import town
    from airquilt_sim.fleet import running
    from airquilt_sim.troubles import BROKEN, FIRE, WORN

    troubles = [BROKEN, FIRE, WORN]
    start_logging()
    stop = stop_on_signals()
    with ExitStack() as stack:
        data = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="airquilt-demo-")))
        store = stack.enter_context(opened(data, create=True))
        say(f"Building a city of {DEMO_NODES} nodes with {DEMO_DAYS} days of history, in {data}.")
        town.populate(store, seed, DEMO_NODES, days=DEMO_DAYS, references=DEMO_REFERENCES, troubles=troubles)
        is_public = town.open_to_residents(store)
        coordinator = stack.enter_context(Coordinator(Options(data, port, mqtt_port)))
        if stop.is_set():
            return
        nodes = town.live_nodes(store, seed, DEMO_NODES, interval_s=DEMO_INTERVAL_S, troubles=troubles)
        stack.enter_context(running(nodes))
        link = coordinator.login_link()
        click.echo(f"The demo is running. Log in at {link}")
        if is_public:
            say(f"The site for residents is at {coordinator.url}/public")
        say(f"Its broker is at {coordinator.broker_url}. Ctrl-C stops everything.")
        # With no desktop, a text browser would take over the terminal.
        desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if desktop and sys.stdout.isatty() and not no_browser:
            webbrowser.open(link)
        coordinator.run(stop)


def main() -> None:
    simulate()
