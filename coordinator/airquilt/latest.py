"""What each node reads now, corrected and flagged as its hours are."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from airquilt.overlay import Cells, Overlay, found_faults, in_words
from airquilt.settings import load_settings
from airquilt.store import Store, flags, health
from airquilt.times import HOUR_MS
from airquilt_agent.protocol.quantities import QUANTITIES, analysis_unit, conversion, parse_label, units_of

if TYPE_CHECKING:
    from airquilt.fleet import Member

STALE_MS = 2 * HOUR_MS  # A channel this far behind its node has stopped: twice the longest interval.


class Value(NamedTuple):
    """In the unit of analysis. With a `flag` other than "outside calibration" it is not to be used."""

    value: float
    unit: str
    time_ms: int
    flag: str = ""


Values = dict[str, Value]  # By quantity.


def latest_values(store: Store, members: Sequence["Member"]) -> dict[int, Values]:
    """By node. Nodes with the same quantities from the same hours are worked out together."""
    overlay, examined = Overlay(store, {member.node.id for member in members}), flags.examined_hour(store)
    chosen, reference_c = health.chosen_channels(store), load_settings(store).aqi.reference_c
    alike: defaultdict[tuple[tuple[str, int], ...], list[tuple[Member, Values]]] = defaultdict(list)
    for member in members:
        if raw := _as_read(member, chosen, reference_c):
            newest_ms = max(value.time_ms for value in raw.values())
            for name in sorted(overlay.needs(member.node.id) - raw.keys()):
                raw[name] = Value(math.nan, units_of(name)[0] if name in QUANTITIES else "", newest_ms)
            # A reading too new to have been examined takes the flag of the last hour that was.
            hours = tuple((name, min(value.time_ms // HOUR_MS, examined)) for name, value in raw.items())
            alike[hours].append((member, raw))
    return dict(
        found for hours, group in alike.items() for found in _laid(store, overlay, dict(hours), group)
    )


def _as_read(member: "Member", chosen: dict[tuple[int, str], str], reference_c: float) -> Values:
    newest_ms = max((each.start_ms for each in member.channels if each.start_ms is not None), default=0)
    raw: Values = {}
    for channel, heard_ms, start_ms, numbers in member.channels:
        if start_ms is None or max(newest_ms - start_ms, (member.heard_ms or 0) - heard_ms) > STALE_MS:
            continue
        for text, number in numbers.items():
            label = parse_label(text)
            if label.quantity not in raw and chosen.get((member.node.id, label.quantity), channel) == channel:
                gain, offset = conversion(label, reference_c)
                raw[label.quantity] = Value(number * gain + offset, analysis_unit(label), start_ms)
    return raw


def _laid(
    store: Store, overlay: Overlay, hours: dict[str, int], group: list[tuple["Member", Values]]
) -> Iterator[tuple[int, Values]]:
    """`hours` says, for each of the group's quantities, which hour's faults count."""
    quantities, first = list(hours), min(hours.values())
    stays = [member.deployment.id if member.deployment else 0 for member, _ in group]
    found = found_faults(store, first, max(hours.values()), quantities, stays)
    found = found[[hour - first for hour in hours.values()], range(len(quantities))][None]
    numbers = np.array([[value.value for value in raw.values()] for _, raw in group]).T[None]
    start_ms = np.array([[value.time_ms for value in raw.values()] for _, raw in group]).T[None]
    cells = Cells(start_ms, 0, quantities, [member.node.id for member, _ in group])
    laid = overlay.lay(cells, numbers, found, unexamined=slice(None))
    by_node = zip(laid.values[0].T.tolist(), in_words(laid.flag, laid.outside)[0].T.tolist(), strict=True)
    for (member, raw), (values, words) in zip(group, by_node, strict=True):
        yield (
            member.node.id,
            {
                quantity: Value(value, given.unit, given.time_ms, word)
                for (quantity, given), value, word in zip(raw.items(), values, words, strict=True)
                if not math.isnan(value)
            },
        )
