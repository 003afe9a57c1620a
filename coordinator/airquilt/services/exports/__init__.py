"""What can be taken out of the store, as tables. The command line and the API both stream these."""

from collections.abc import Callable

from airquilt.formats.export import Table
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


def export(store: Store, what: str, selection: Selection) -> Table:
    """Mistakes in the selection are raised here, before the first row."""
    if selection.from_ms >= selection.to_ms:
        raise InputError("the period ends before it starts; check its two times")
    sites = [
        (network.find_node(store, name) or network.get_site(store, name)).name for name in selection.sites
    ]
    quantities = [quantity_named(name) or name for name in selection.quantities]
    return TABLES[what](store, selection._replace(sites=sites, quantities=quantities))


def prepare(
    store: Store, what: str, selection: Selection, say: Callable[[str], None] = lambda _: None
) -> None:
    """Do the work that `serve` has not got to, or is not there to do, so that the export is whole and current."""
    from airquilt.quality import examination
    from airquilt.services import analysis_input, cycle

    if what in ("readings", "hourly"):
        if examination.is_far_behind(store):
            say("Looking for faults in the new readings first; --as-is skips that.")
        analysis_input.catch_up(store, selection.from_ms, selection.to_ms)
    elif what != "alerts":
        cycle.cycle_if_due(store, lambda: say("Running an analysis cycle first."))
