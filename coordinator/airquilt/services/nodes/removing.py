"""Removing a node, once the operator knows how much goes with it."""

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.times import DAY_MS, as_datetime
from airquilt.formats.wording import count
from airquilt.services.alerts.review import close_alerts_of
from airquilt.services.nodes.requests import Removal
from airquilt.store import Store, network, removal, results
from airquilt.store.answers import Answer
from airquilt.store.compaction import compact


def remove_node(store: Store, asked: Removal, *, now_ms: int) -> int:
    """Return how many readings went."""
    node = network.get_node(store, asked.node)
    if asked.confirm:
        removed = removal.remove(store, node.name, lambda: close_alerts_of(store, node.name, now_ms=now_ms))
        results.forget(store, Answer)  # They hold its position and its values.
        return removed.readings
    compact(store)
    readings, *days = removal.holding(store, node)
    dates = dict.fromkeys(f"{as_datetime(day * DAY_MS):%Y-%m-%d}" for day in days if day is not None)
    raise NeedsConfirmation(
        f"This deletes {node.name} with its {count(readings, 'reading')}"
        + (f" from {' to '.join(dates)} (UTC)" if dates else "")
        + ", and its calibrations, verdicts and alerts. It cannot be undone."
        + (" To keep its readings, revoke it instead." if node.key and readings else "")
    )
