"""What can be taken out of the store, as tables. The command line and the API both stream these."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, NamedTuple

from airquilt.analysis.faults.findings import IN_USE
from airquilt.formats.export import Table
from airquilt.services.exports.credits import credited
from airquilt.services.exports.emptiness import why_empty
from airquilt.services.exports.measured import hourly_table, readings_table
from airquilt.services.exports.results import advice_table, alerts_table, forecast_table, maps_table
from airquilt.store import Store, network
from airquilt.store.readings import Selection
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import quantity_named

TABLES: dict[str, Callable[[Store, Selection], Table]] = {
    "readings": readings_table,
    "hourly": hourly_table,
    "map": maps_table,
    "forecast": forecast_table,
    "advice": advice_table,
    "alerts": alerts_table,
}


class ExportRequest(NamedTuple):
    """`in_use` leaves out the rows of readings and hourly values that are faulty or excluded."""

    what: str
    selection: Selection
    in_use: bool = False


def export_or_reason(store: Store, asked: ExportRequest) -> tuple[Table, str]:
    """The table and, if it has no row, why not. This reads up to its first row."""
    table = export(store, asked.what, asked.selection)
    pieces = (piece for piece in table.pieces if len(piece[0]))
    if asked.in_use and "flag" in table.columns:
        pieces = (kept for piece in pieces if len((kept := _in_use(piece, table.columns.index("flag")))[0]))
    if (first := next(pieces, None)) is None:
        return replace(table, pieces=[]), why_empty(store, asked.what, asked.selection, in_use=asked.in_use)
    return replace(table, pieces=chain([first], pieces)), ""


def _in_use(piece: Sequence[Sequence[Any]], flag: int) -> Sequence[Sequence[Any]]:
    kept = [mark in IN_USE for mark in piece[flag]]
    return [list(compress(cells, kept)) for cells in piece]


def export(store: Store, what: str, selection: Selection) -> Table:
    """Mistakes in the selection are raised here, before the first row."""
    if selection.from_ms >= selection.to_ms:
        raise InputError("the period ends before it starts; check its two times")
    sites = [
        (network.find_node(store, name) or network.get_site(store, name)).name for name in selection.sites
    ]
    quantities = [quantity_named(name) or name for name in selection.quantities]
    return credited(store, TABLES[what](store, selection._replace(sites=sites, quantities=quantities)))


def prepare(
    store: Store, what: str, selection: Selection, say: Callable[[str], None] = lambda _: None
) -> None:
    """Do the work that `serve` has not got to, or is not there to do, so that the export is whole and current."""
    from airquilt.quality import examination
    from airquilt.services import analysis_input, cycle

    if what in ("readings", "hourly"):
        if examination.is_far_behind(store):
            say("Looking for faults in the new readings first.")
        analysis_input.catch_up(store, selection.from_ms, selection.to_ms)
    elif what != "alerts":
        cycle.cycle_if_due(store, lambda: say("Running an analysis cycle first."))
