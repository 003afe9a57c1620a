"""The command that shows whether the coordinator believes its clock."""

from typing import TYPE_CHECKING

import click

from airquilt.cli.commands import airquilt
from airquilt.cli.terminal import say, show_rows
from airquilt.core.times import iso

if TYPE_CHECKING:
    from airquilt.store import Store


@airquilt.command()
@click.option("--accept", is_flag=True, help="Tell the coordinator that this machine's time is right.")
def clock(store: "Store", accept: bool, style: str) -> None:
    """Show whether the coordinator believes this machine's clock."""
    from airquilt.store import clock as stored_clock

    if accept:
        stored_clock.accept(store)
    record = stored_clock.look(store)
    row = {
        "time": iso(record.checked.wall_ms),
        "believed": not record.doubt,
        "time_service": record.checked.synchronised,
        "retention_counts_from": None if record.doubt else iso(record.proven_ms),
        "doubt": record.doubt,
    }
    show_rows(list(row), [row], style)
    if record.doubt:
        say("Readings wait on their nodes. Set the clock or, if it is right, run `airquilt clock --accept`.")
