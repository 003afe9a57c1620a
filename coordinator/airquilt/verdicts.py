"""The operator's own word on which readings are good, which overrides detection."""

from collections.abc import Sequence
from typing import Any

from airquilt.store import Store, hours, network, overlays
from airquilt.store.settle import settle
from airquilt.times import iso, iso_or_none, now_ms
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES

VERDICT_COLUMNS = ("id", "node", "verdict", "quantity", "from", "to", "made", "note")


def pass_verdict(
    store: Store,
    name: str,
    quantities: Sequence[str],
    start_ms: int,
    end_ms: int,
    *,
    good: bool,
    note: str = "",
) -> list[int]:
    """One record for each quantity, or one for all. Return their numbers."""
    node = network.get_node(store, name)
    if {*quantities} - {*QUANTITIES}:
        settle(store)  # A board's own quantity may be new.
    given = hours.quantities_of(store, node.id)
    if unknown := [
        quantity for quantity in quantities if quantity not in given and quantity not in QUANTITIES
    ]:
        raise InputError(
            f"{name} has no readings of {unknown[0]}; it has {', '.join(sorted(given)) or 'none yet'}"
        )
    with store.writing():
        return [
            overlays.add_verdict(
                store, name, quantity, start_ms, end_ms, good=good, note=note, now_ms=now_ms()
            )
            for quantity in quantities or [""]
        ]


def verdict_rows(store: Store) -> list[dict[str, Any]]:
    return [
        {
            "id": verdict.id,
            "node": verdict.node,
            "verdict": "restored" if verdict.good else "excluded",
            "quantity": verdict.quantity or None,
            "from": iso_or_none(verdict.start_ms),
            "to": iso_or_none(verdict.end_ms),
            "made": iso(verdict.made_ms),
            "note": verdict.note,
        }
        for verdict in overlays.verdicts(store)
    ]
