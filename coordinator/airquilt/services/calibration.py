"""Calibrating a node: beside a reference, by hand, or by a published correction."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

import numpy as np

from airquilt.analysis.calibration import Correction, Fit, PlantowerHumidity, Refused, fit_colocation
from airquilt.analysis.model import Floats, Times
from airquilt.core.periods import Period
from airquilt.core.rows import Numbers, Span
from airquilt.core.times import ALWAYS_MS, DAY_MS, HOUR_MS, iso, iso_or_none, now_ms, to_ms
from airquilt.formats.values import plain, rounded
from airquilt.quality.query import query
from airquilt.services.analysis_input import catch_up
from airquilt.store import Store, hours, network, overlays
from airquilt.store.compaction import compact
from airquilt.store.imports import Origins
from airquilt.store.network import Deployment, Node
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS, QUANTITIES, units_of

MAX_COLOCATION_MS = 3 * 366 * DAY_MS
MENDABLE = ("offset", "gain", "unconfirmed")  # These are what a calibration is for, so they stay in its fit.
NOT_ATMOSPHERIC = re.compile(r"(cf1|cf3 alt)( [ab])?|file corrected")  # As publishers' channels are named.


class MetricRow(TypedDict):
    quantity: str
    metric: str
    value: float | None
    unit: str
    target: str
    met: bool | None


@dataclass
class Trial:
    """One quantity's co-location. With a `refusal` it must not be applied, and `fit` may be None."""

    node: str
    reference: str
    quantity: str
    from_ms: int
    to_ms: int
    fit: Fit | None
    refusal: str

    def metric_rows(self) -> list[MetricRow]:
        return [
            {
                "quantity": self.quantity,
                "metric": m.name,
                "value": plain(m.value, 3),
                "unit": m.unit,
                "target": m.target,
                "met": m.met,
            }
            for m in (self.fit.metrics if self.fit else ())
        ]


class HeldOut(TypedDict):
    times: list[str]
    reference: Numbers
    held_out: Numbers


class TrialRow(Span):
    """`applied` is the number of the calibration that it became."""

    node: str
    reference: str
    quantity: str
    unit: str
    refusal: str
    metrics: list[MetricRow]
    averaging_hours: int | None
    hours: HeldOut | None
    applied: int | None


def trial_row(trial: Trial, applied: int | None) -> TrialRow:
    fit = trial.fit
    return {
        "node": trial.node,
        "reference": trial.reference,
        "quantity": trial.quantity,
        "unit": units_of(trial.quantity)[0],
        "from": iso(trial.from_ms),
        "to": iso(trial.to_ms),
        "refusal": trial.refusal,
        "metrics": trial.metric_rows(),
        "averaging_hours": fit.averaging_hours if fit else None,
        "hours": HeldOut(
            times=[iso(to_ms(time)) for time in fit.times],
            reference=rounded(fit.reference),
            held_out=rounded(fit.held_out),
        )
        if fit
        else None,
        "applied": applied,
    }


def try_colocation(
    store: Store, name: str, reference: str, from_ms: int, to_ms: int, quantities: list[str] | None = None
) -> list[Trial]:
    """Fit these quantities, or each pollutant that the reference measures and the node has a signal for."""
    node, everyone = network.get_node(store, name), network.deployments(store)
    own = [d for d in everyone if d.node_id == node.id]
    others = [d for d in everyone if d.node_id != node.id and d.start_ms < to_ms and d.end_ms > from_ms]
    reference, theirs = _reference(store, reference, others)
    catch_up(store, from_ms, to_ms)
    first_day, last_day = hours.span(store) or (0, 0)
    from_ms, to_ms = max(from_ms, first_day * DAY_MS), min(to_ms, (last_day + 1) * DAY_MS)
    span = -(-from_ms // HOUR_MS), to_ms // HOUR_MS - 1
    if span[0] > span[1]:
        raise InputError(
            "no readings lie between those two times; check them, and that the first is the earlier"
        )
    if to_ms - from_ms > MAX_COLOCATION_MS:
        raise InputError("a co-location can span three years at most; give its start and its end")
    times, signals = _series(store, span, own, calibrated=False)
    truths = _series(store, span, theirs, calibrated=True)[1]
    if not signals or not truths:
        raise InputError(
            f"{reference if signals else node.name} has no sound hourly values in that period; check the times, "
            "and that it was deployed by then (`airquilt node since`)"
        )
    wanted = quantities or [q for q in POLLUTANTS if q in truths and {q, f"{q}_raw"} & signals.keys()]
    if not wanted or not truths.keys() >= {*wanted}:
        raise InputError(
            f"{node.name} has {', '.join(signals)}, and {reference} has {', '.join(truths)}; "
            "name a quantity that the reference measures with --quantity"
        )
    trials = []
    for quantity in wanted:
        fit: Fit | None
        try:
            reference_c = load_settings(store).aqi.reference_c
            fit, refusal = (
                fit_colocation(times, signals, truths[quantity], quantity, reference_c=reference_c),
                "",
            )
        except Refused as refused:
            fit, refusal = refused.fit, str(refused)
        overlap = np.flatnonzero(
            np.isfinite(truths[quantity]) & np.isfinite(np.array([*signals.values()])).any(axis=0)
        )
        first, last = (span[0] + overlap[[0, -1]]).tolist() if len(overlap) else span
        trials.append(
            Trial(node.name, reference, quantity, first * HOUR_MS, (last + 1) * HOUR_MS, fit, refusal)
        )
    return trials


def _reference(store: Store, name: str, others: list[Deployment]) -> tuple[str, list[Deployment]]:
    """A node, or else a site's one instrument. Other nodes that stand there to be calibrated are no part of it."""
    node = network.find_node(store, name)
    name = (node or network.get_site(store, name)).name
    theirs = [d for d in others if name == (d.node if node else d.site.name)]
    if not theirs:
        raise InputError(
            f"{name} had no other node deployed then; check the times, or name another reference"
        )
    if any(later.start_ms < earlier.end_ms for earlier, later in pairwise(theirs)):
        nodes = ", ".join(sorted({d.node for d in theirs}))
        raise InputError(f"several nodes stood at {name} ({nodes}); name the one that is the reference")
    return name, theirs


def _series(
    store: Store, span: tuple[int, int], deployments: list[Deployment], *, calibrated: bool
) -> tuple[Times, dict[str, Floats]]:
    """Sound hourly values by quantity, wherever among these deployments each was measured."""
    hourly = query(store, Period.of_hours(*span), deployments)
    cube = hourly.corrected if calibrated else hourly.raw
    allowed = [
        code for code, word in enumerate(hourly.words) if not word or (word in MENDABLE and not calibrated)
    ]
    values = np.fmax.reduce(
        np.where(np.isin(hourly.flag, allowed), cube.values, np.nan), axis=2, initial=np.nan
    )
    return cube.times, {
        q: values[:, row] for row, q in enumerate(cube.quantities) if np.isfinite(values[:, row]).any()
    }


def apply_trial(store: Store, trial: Trial, *, since_ms: int | None = None) -> int:
    """From `since_ms`, or else from the co-location's start. Return the record's number."""
    if trial.refusal or trial.fit is None:
        raise InputError(f"{trial.quantity}: {trial.refusal}")
    rmse = next(metric for metric in trial.fit.metrics if metric.name.casefold() == "rmse")
    summary = (
        f"Beside {trial.reference} from {iso(trial.from_ms)} to {iso(trial.to_ms)}; "
        f"RMSE {rmse.value:.3g} {rmse.unit} on held-out days."
    )
    start_ms = trial.from_ms if since_ms is None else since_ms
    model = trial.fit.model.to_json()
    return overlays.add_calibration(
        store,
        trial.node,
        trial.quantity,
        model,
        summary,
        start_ms=start_ms,
        fitted_ms=trial.to_ms,
        now_ms=now_ms(),
    )


def apply_correction(store: Store, name: str, correction: Correction, *, since_ms: int | None = None) -> int:
    """From `since_ms`, or else to all of the node's readings. Return the record's number."""
    node = network.get_node(store, name)
    if correction.quantity not in QUANTITIES:
        raise InputError(f"'{correction.quantity}' cannot be calibrated; choose from {', '.join(QUANTITIES)}")
    compact(store)
    given = hours.quantities_of(store, node.id)
    if given and (missing := [signal for signal in correction.inputs if signal not in given]):
        raise InputError(f"{node.name} has no readings of {missing[0]}; it has {', '.join(sorted(given))}")
    start_ms = ALWAYS_MS if since_ms is None else since_ms
    if isinstance(correction, PlantowerHumidity) and NOT_ATMOSPHERIC.fullmatch(
        channel := _usual_channel(store, node, "pm25", start_ms)
    ):
        raise InputError(
            f"the EPA's correction takes a Plantower's own atmospheric PM2.5, but {node.name}'s is from the "
            f"channel '{channel}'; import the former, and pick its channel with `airquilt node use`"
        )
    return overlays.add_calibration(
        store,
        node.name,
        correction.quantity,
        correction.to_json(),
        correction.describe(),
        start_ms=start_ms,
        fitted_ms=None,
        now_ms=now_ms(),
    )


def _usual_channel(store: Store, node: Node, quantity: str, from_ms: int) -> str:
    """The one that gives most of the node's hourly means since then; empty if it has none."""
    first_day, last_day = hours.span(store) or (0, 0)
    span = 24 * min(max(first_day, from_ms // DAY_MS), last_day), 24 * last_day + 23
    means = query(store, Period.of_hours(*span), network.deployments(store, node.id), [quantity]).means
    sources = means.source[:, 0].T
    used = Counter(
        channels[place]
        for channels, places in zip(means.channels, sources, strict=True)
        for place in places[places > 0].tolist()
    )
    names = {number: name for (_, name), number in Origins(store).channels.items()}
    return names[used.most_common(1)[0][0]] if used else ""


class CalibrationRow(TypedDict):
    id: int
    node: str
    quantity: str
    since: str | None
    made: str
    undone: str | None
    summary: str


def calibration_rows(store: Store) -> list[CalibrationRow]:
    return [
        {
            "id": c.id,
            "node": c.node,
            "quantity": c.quantity,
            "since": iso_or_none(c.start_ms),
            "made": iso(c.made_ms),
            "undone": iso_or_none(c.undone_ms),
            "summary": c.summary,
        }
        for c in overlays.calibrations(store, with_undone=True)
    ]
