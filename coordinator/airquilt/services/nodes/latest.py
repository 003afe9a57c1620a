"""What each node reads now, corrected and flagged as its hours are."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults import Kind
from airquilt.analysis.faults.findings import TWIN
from airquilt.analysis.faults.twins import carried_on, combined, presumed_failures
from airquilt.core.basis import BASES
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.quality.instruments import Instruments
from airquilt.quality.overlay import Cells, Overlay, in_words
from airquilt.quality.stored_flags import TwinFailures, failed_twins, found_faults
from airquilt.services.nodes.members import Member
from airquilt.store import Store, channels, flags
from airquilt.store.channels import Channel, may_pair
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.quantities import QUANTITIES, analysis_unit, conversion, parse_label, units_of

STALE_MS = 2 * HOUR_MS  # A channel this far behind its node has stopped: twice the longest interval.


class Value(NamedTuple):
    """In the unit of analysis. It is to be used only if its `flag` is one of `IN_USE`."""

    value: float
    unit: str
    time_ms: int
    flag: str = ""
    basis: str = ""
    channel: int = 0


Values = dict[str, Value]  # By quantity.


def latest_values(store: Store, members: Sequence[Member]) -> dict[int, Values]:
    """Return the values by node. Nodes with the same quantities from the same hours are worked out together."""
    days = {each.latest_ms // DAY_MS for m in members for each in m.channels if each.latest_ms is not None}
    overlay, examined = Overlay(store, {m.node.id for m in members}, days), flags.examined_hour(store)
    chosen, reference_c = channels.chosen(store), load_settings(store).aqi.reference_c
    lately = failed_twins(store, examined, examined, {m.deployment.id for m in members if m.deployment})
    alike: defaultdict[tuple[tuple[str, int], ...], list[tuple[Member, Values]]] = defaultdict(list)
    for member in members:
        by_quantity = _as_read(member, chosen, reference_c)
        if raw := {name: _agreed(member, name, each, overlay, lately) for name, each in by_quantity.items()}:
            newest_ms = max(value.time_ms for value in raw.values())
            for name in sorted(overlay.needs(member.node.id) - raw.keys()):
                raw[name] = Value(math.nan, units_of(name)[0] if name in QUANTITIES else "", newest_ms)
            alike[tuple((name, value.time_ms // HOUR_MS) for name, value in raw.items())].append(
                (member, raw)
            )
    # A reading too new to have been examined takes the flag of the last hour that was.
    return dict(
        found
        for hours, group in alike.items()
        for found in _checked(store, overlay, {name: min(hour, examined) for name, hour in hours}, group)
    )


def _as_read(
    member: Member, chosen: dict[tuple[int, str], int], reference_c: float
) -> dict[str, dict[Channel, Value]]:
    """Return the raw values by quantity, and then by channel in order of precedence."""
    newest_ms = max((each.latest_ms for each in member.channels if each.latest_ms is not None), default=0)
    raw: defaultdict[str, dict[Channel, Value]] = defaultdict(dict)
    for channel in member.channels:
        start_ms, silent_ms = channel.latest_ms, (member.heard_ms or 0) - (channel.heard_ms or 0)
        if start_ms is None or max(newest_ms - start_ms, silent_ms) > STALE_MS:
            continue
        for text, number in channel.values.items():
            label = parse_label(text)
            if chosen.get((member.node.id, label.quantity), channel.id) == channel.id:
                gain, offset = conversion(label, reference_c)
                raw[label.quantity].setdefault(
                    channel, Value(number * gain + offset, analysis_unit(label), start_ms, channel=channel.id)
                )
    return raw


def _agreed(
    member: Member, quantity: str, by_channel: dict[Channel, Value], overlay: Overlay, lately: TwinFailures
) -> Value:
    """Twins give their mean, or the one that had not failed in the hour last examined."""
    (channel, first), *others = by_channel.items()
    twin = next((other for other, _ in others if other.kind == channel.kind), None)
    node, deployment = member.node, member.deployment
    if not twin or not deployment or not may_pair(quantity, node.id, node.reference, overlay.unpaired):
        return first
    values = np.array([[first.value], [by_channel[twin].value]])
    known = carried_on([lately[deployment.id, each.id, quantity] for each in (channel, twin)])
    value, neither = combined(values, presumed_failures(quantity, values, known))
    return first._replace(value=float(value[0]), flag=TWIN if neither[0] else "")


def _checked(
    store: Store, overlay: Overlay, hours: dict[str, int], group: list[tuple[Member, Values]]
) -> Iterator[tuple[int, Values]]:
    """`hours` says, for each of the group's quantities, which hour's faults count."""
    quantities, first = list(hours), min(hours.values())
    deployments = [member.deployment.id if member.deployment else 0 for member, _ in group]
    found = found_faults(store, first, max(hours.values()), quantities, deployments)
    found = found[[hour - first for hour in hours.values()], range(len(quantities))][None]
    found[0][np.array([[bool(value.flag) for value in raw.values()] for _, raw in group]).T] = Kind.TWIN
    numbers = np.array([[value.value for value in raw.values()] for _, raw in group]).T[None]
    start_ms = np.array([[value.time_ms for value in raw.values()] for _, raw in group]).T[None]
    givers = [[0, *(value.channel for value in raw.values())] for _, raw in group]
    source = np.broadcast_to(np.arange(1, len(quantities) + 1)[:, None], numbers.shape)
    by = Instruments.of(
        deployments, [member.node.reference for member, _ in group], givers, source, overlay.models
    )
    cells = Cells(start_ms, 0, quantities, [member.node.id for member, _ in group], by)
    checked = overlay.apply_qc(cells, numbers, found, unexamined=slice(None))
    parts = checked.values, in_words(checked.flag, checked.outside), checked.basis
    for (member, raw), *of_node in zip(group, *(part[0].T.tolist() for part in parts), strict=True):
        yield (
            member.node.id,
            {
                quantity: Value(value, given.unit, given.time_ms, word, BASES[basis])
                for (quantity, given), value, word, basis in zip(raw.items(), *of_node, strict=True)
                if not math.isnan(value)
            },
        )
