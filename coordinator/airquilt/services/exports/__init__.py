"""What can be taken out of the store, as tables. The command line and the API both stream these."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

from pydantic import Field

from airquilt.analysis.faults.findings import IN_USE
from airquilt.core.executors import Mapper
from airquilt.core.periods import ALWAYS
from airquilt.formats.export import Table
from airquilt.services.exports.emptiness import why_empty
from airquilt.services.exports.maps import maps_table
from airquilt.services.exports.measured import hourly_table, readings_table
from airquilt.services.exports.results import advice_table, alerts_table, forecast_table
from airquilt.services.feeds.listing import credits
from airquilt.services.history.requests import AtSites, OfQuantities
from airquilt.store import Store, network
from airquilt.store.readings import Selection

TABLES: dict[str, Callable[[Store, Selection], Table]] = {
    "readings": readings_table,
    "hourly": hourly_table,
    "map": maps_table,
    "forecast": forecast_table,
    "advice": advice_table,
    "alerts": alerts_table,
}


class ExportRequest(AtSites, OfQuantities):
    as_is: bool = Field(
        default=False, description="Do not wait for flags and results to be brought up to date."
    )
    in_use: bool = Field(default=False, description="Leave out the values that are faulty or excluded.")

    def selection(self, store: Store) -> Selection:
        return Selection(*(self.period(store) or ALWAYS), self.sites, self.quantities)


def export_or_reason(store: Store, what: str, asked: ExportRequest) -> tuple[Table, str]:
    """Return the table and, if it has no row, why not. This reads up to its first row."""
    table = export(store, what, selection := asked.selection(store))
    pieces = (piece for piece in table.pieces if len(piece[0]))
    if asked.in_use and "flag" in table.columns:
        pieces = (kept for piece in pieces if len((kept := _in_use(piece, table.columns.index("flag")))[0]))
    if (first := next(pieces, None)) is None:
        return replace(table, pieces=[]), why_empty(store, what, selection, in_use=asked.in_use)
    return replace(table, pieces=chain([first], pieces)), ""


def _in_use(piece: Sequence[Sequence[Any]], flag: int) -> Sequence[Sequence[Any]]:
    kept = [mark in IN_USE for mark in piece[flag]]
    return [list(compress(cells, kept)) for cells in piece]


def export(store: Store, what: str, selection: Selection) -> Table:
    """Mistakes in the selection are raised here, before the first row."""
    sites = [
        (network.find_node(store, name) or network.get_site(store, name)).name for name in selection.sites
    ]
    return credited(store, TABLES[what](store, selection._replace(sites=sites)))


def credited(store: Store, table: Table) -> Table:
    """Name every feed in use, as their licences ask, since corrections, maps and forecasts mix their values."""
    return replace(table, attribution="; ".join(f"{each['text']}, {each['link']}" for each in credits(store)))


def prepare(
    store: Store, what: str, asked: ExportRequest, say: Callable[[str], None], map_tasks: Mapper = map
) -> None:
    """Do the work that `serve` has not got to, or is not there to do, so that the export is whole and current."""
    from airquilt.quality import examination
    from airquilt.services import analysis_input, cycle

    if what in ("readings", "hourly"):
        if examination.is_far_behind(store):
            say("Looking for faults in the new readings first.")
        analysis_input.catch_up(store, *(asked.period(store) or ALWAYS))
    elif what != "alerts":
        cycle.cycle_if_due(store, lambda: say("Running an analysis cycle first."), map_tasks)
