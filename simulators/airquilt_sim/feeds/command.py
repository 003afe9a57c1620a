"""The `feeds` command: every service that a feed polls, for trying them with no network."""

import click

from airquilt_agent.protocol.console import stop_on_signals
from airquilt_sim.boards.command import typed_words
from airquilt_sim.feeds.faults import FAULTS, KEY, SERVICES

_HINT = f"Type FAULT or SERVICE:FAULT to switch it on or off ({', '.join(FAULTS)}), or clear."


@click.command(epilog=f"Services: {', '.join(SERVICES)}.\n\n{_HINT}")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free one.")
@click.option(
    "--sensors", type=click.IntRange(3, 5000), default=30, metavar="N", help="Low-cost ones. Default: 30."
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Chooses the city.")
@click.option("--fault", "words", multiple=True, metavar="[SERVICE:]FAULT", help="Start with this fault.")
def feeds(port: int, sensors: int, seed: int, words: tuple[str, ...]) -> None:
    """Serve the town search and every feed on loopback, and print their address."""
    from airquilt.intake.feeds.client import URL_VARIABLE
    from airquilt_sim.feeds.replies import TOWN
    from airquilt_sim.feeds.server import StandIn
    from airquilt_sim.feeds.world import World

    stop = stop_on_signals()
    with StandIn(World(seed, sensors), port) as stand_in:
        if not all(_switch(stand_in.faults, word) for word in words):
            raise click.UsageError(f"--fault takes {', '.join(FAULTS)}, alone or after a service and a colon")
        click.echo(stand_in.url)
        click.echo(
            f"Set {URL_VARIABLE} to that. The town is {TOWN}, and the key is {KEY}.\n{_HINT}", err=True
        )
        for word in typed_words(stop):
            known = _switch(stand_in.faults, word)
            on = [
                f"{service}:{fault}"
                for service, faults in stand_in.faults.items()
                for fault in sorted(faults)
            ]
            click.echo((", ".join(on) or "no faults") if known else _HINT, err=True)


def _switch(faults: dict[str, set[str]], word: str) -> bool:
    service, _, fault = word.rpartition(":")
    if service not in ("", *SERVICES) or fault not in ("clear", *FAULTS):
        return False
    for name in [service] if service else SERVICES:
        faults[name] = set() if fault == "clear" else faults[name] ^ {fault}
    return True
