"""Corrections that need no fit: a gain and an offset, or the US EPA's formula."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from airquilt.analysis.calibration import Correction, GainOffset, PlantowerHumidity
from airquilt.analysis.model import Floats
from airquilt.analysis.stations import valid_range
from airquilt.core.basis import Basis
from airquilt.core.periods import Period
from airquilt.core.sensor_models import UNKNOWN, is_corrected_by_maker, is_plantower
from airquilt.core.times import ALWAYS_MS, DAY_MS
from airquilt.quality.examination import WINDOW_DAYS
from airquilt.quality.query import query
from airquilt.services.calibration.choosing import chosen_nodes
from airquilt.services.calibration.records import CalibrationRow, Register, calibration_rows, consequences
from airquilt.services.calibration.requests import ByHand, Chosen, Dated
from airquilt.services.typed_times import time_ms
from airquilt.store import Store, glance, hours, network
from airquilt.store.compaction import compact
from airquilt.store.network import Node
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES

# A correction that cuts this share of so many values to one limit is a slip.
MOST_CUT, FEWEST_VALUES = 0.9, 12
AUTOMATIC = {Basis.FORMULA: "the EPA's formula", Basis.NETWORK_CORRECTED: "the network's correction"}


class Applied(CalibrationRow):
    """The first node's calibration, with the `numbers` of all of them and what the operator should know."""

    numbers: list[int]
    notes: list[str]


class _Recent(NamedTuple):
    """A node's last weeks of readings, with the sensor model and the basis of its latest value of one quantity."""

    signals: dict[str, Floats]
    model: str = UNKNOWN
    basis: Basis = Basis.NONE


def apply_by_hand(store: Store, asked: ByHand) -> Applied:
    """Apply a gain and an offset."""
    signal = None if asked.signal == asked.quantity else asked.signal
    if asked.gain < 0 and not signal:
        raise InputError(
            f"a negative gain would turn {asked.quantity} upside down; give one above 0, or start from a raw signal"
        )
    correction = GainOffset(asked.quantity, asked.gain, asked.offset, signal, stacks=not signal)
    return apply_correction(store, asked, correction, time_ms(store, asked.since, ALWAYS_MS))


def apply_formula(store: Store, asked: Dated) -> Applied:
    """Apply the US EPA's formula for a Plantower's PM2.5."""
    return apply_correction(store, asked, PlantowerHumidity(), time_ms(store, asked.since, ALWAYS_MS))


def apply_correction(
    store: Store, chosen: Chosen, correction: Correction, since_ms: int = ALWAYS_MS
) -> Applied:
    """Apply it to all of these nodes, or to none."""
    if correction.quantity not in QUANTITIES:
        raise InputError(f"'{correction.quantity}' cannot be calibrated; choose from {', '.join(QUANTITIES)}")
    compact(store)
    nodes = chosen_nodes(store, chosen)
    recent = _recent(store, nodes, correction, since_ms)
    calibrated = {
        row["node"]
        for row in calibration_rows(store)
        if row["in_force"] and row["quantity"] == correction.quantity
    }
    notes = [
        note
        for node in nodes
        for note in _checked(store, node, correction, recent[node.id], node.name in calibrated)
    ]
    with store.writing():
        register, versions = Register(store), (correction.for_model(recent[node.id].model) for node in nodes)
        kept = [
            register.keep(node.name, version, version.describe(), since_ms)
            for node, version in zip(nodes, versions, strict=True)
        ]
    first = next(row for row in calibration_rows(store) if row["id"] == kept[0].number)
    notes = [*consequences(store, kept), *dict.fromkeys(notes)]
    return {**first, "numbers": [each.number for each in kept], "notes": notes}


def _recent(store: Store, nodes: list[Node], correction: Correction, since_ms: int) -> dict[int, _Recent]:
    found = {node.id: _Recent({}) for node in nodes}
    deployments = [each for each in network.deployments(store) if each.node_id in found]
    spans = (glance.hours_of(store, node.id) for node in nodes)
    last = max((span[1] // 24 for span in spans if span), default=0)
    first = min(max(last - WINDOW_DAYS, since_ms // DAY_MS), last)
    hourly = query(store, Period.of_days(first, last), deployments, [correction.quantity, *correction.inputs])
    by = hourly.instruments
    for column, deployment in sorted(enumerate(hourly.deployments), key=lambda pair: pair[1].start_ms):
        if np.isfinite(hourly.raw.values[..., column]).any():
            latest = -1 - np.isfinite(hourly.raw.values[::-1, 0, column]).argmax(), 0, column
            found[deployment.node_id] = _Recent(
                {name: hourly.raw.series(name)[:, column] for name in correction.inputs},
                by.models[by.by_place[column, by.source[latest]]],
                Basis(hourly.basis[latest]),
            )
    return found


def _checked(
    store: Store, node: Node, correction: Correction, recent: _Recent, calibrated: bool
) -> Iterator[str]:
    """Refuse what cannot be right, and give a note on what may not be."""
    given, quantity = hours.quantities_of(store, node.id), correction.quantity
    if given and (missing := [signal for signal in correction.inputs if signal not in given]):
        raise InputError(f"{node.name} has no readings of {missing[0]}; it has {', '.join(sorted(given))}")
    if node.reference:
        yield f"{node.name} is a reference, so the other sensors will be corrected towards these values."
    if isinstance(correction, PlantowerHumidity):
        yield from _checked_formula(node, recent.model)
    elif recent.signals:
        values, own = correction.apply(recent.signals).values, recent.signals.get(quantity, np.nan)
        cut = np.isin(values, valid_range(quantity)) & (values != own)
        if cut.sum() >= max(MOST_CUT * np.isfinite(values).sum(), FEWEST_VALUES):
            raise InputError(
                f"that would make nearly all of {node.name}'s {quantity} {values[cut][0]:g}; "
                "check the gain and the offset"
            )
    ours = not calibrated and not is_corrected_by_maker(recent.model)
    if ours and recent.basis in AUTOMATIC and recent.basis != correction.basis:
        yield f"It starts from the raw readings, in place of {AUTOMATIC[recent.basis]}."


def _checked_formula(node: Node, model: str) -> Iterator[str]:
    if is_corrected_by_maker(model):
        raise InputError(
            f"the maker has already corrected {node.name}'s pm25, so it takes no formula; "
            "choose the channel with the sensor's own values"
        )
    if model == UNKNOWN:
        yield (
            "The sensor model is unknown, so its values are taken as atmospheric. "
            "If they are CF=1, set the model to pms5003-cf1."
        )
    elif not is_plantower(model):
        yield f"The formula was made for Plantower sensors, and may make a sensor of the model {model} worse."
