"""Says why a selection matches nothing."""

from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, HOUR_MS, iso
from airquilt.services.exports.measured import chosen_deployments
from airquilt.store import Store, glance, hours
from airquilt.store.readings import Selection


def why_empty(store: Store, what: str, selection: Selection, *, in_use: bool) -> str:
    """Name the first part of the selection that rules everything out."""
    if what not in ("readings", "hourly"):
        narrowed = selection.sites or selection.quantities or selection[:2] != (ALWAYS_MS, FOREVER_MS)
        kind = {"forecast": "forecasts, which cover the next 24 hours,", "map": "maps"}.get(what, what)
        return (
            f"no {kind} match that period, site and quantity"
            if narrowed
            else f"there is nothing in {what} yet"
        )
    nodes = {deployment.node_id for deployment in chosen_deployments(store, selection)}
    spans = [span for node in nodes if (span := glance.hours_of(store, node))]
    whose = ", ".join(selection.sites) or "the network"
    if not spans:
        return f"{whose} has no hourly values yet"
    held = set[str]().union(*(hours.quantities_of(store, node) for node in nodes))
    if selection.quantities and held.isdisjoint(selection.quantities):
        return (
            f"{whose} has no readings of {', '.join(selection.quantities)}; it has {', '.join(sorted(held))}"
        )
    whole = Period(min(first for first, _ in spans) * HOUR_MS, (max(last for _, last in spans) + 1) * HOUR_MS)
    if selection.to_ms <= whole.start_ms or selection.from_ms >= whole.end_ms:
        return f"{whose} has no readings in that period; they run from {iso(whole.start_ms)} to {iso(whole.end_ms)}"
    if in_use:
        return f"{whose} has no such values in use in that period: it has a gap then, or all are faulty or excluded"
    return f"{whose} has a gap in such readings in that period"
