"""Fitting nodes to the reference that they stood beside."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypedDict

import numpy as np

from airquilt.analysis.calibration import Fit, Refused, fit_colocation
from airquilt.analysis.correction.comparison import BESIDE_KM
from airquilt.analysis.faults.findings import MENDABLE
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Floats, Times
from airquilt.core.periods import ALWAYS, Period
from airquilt.core.rows import Numbers, Span
from airquilt.core.times import ALWAYS_MS, DAY_MS, HOUR_MS, iso, to_ms
from airquilt.formats.values import plain, rounded
from airquilt.quality.query import query
from airquilt.services.analysis_input import catch_up
from airquilt.services.calibration.choosing import chosen_nodes
from airquilt.services.calibration.records import Register, consequences
from airquilt.services.calibration.requests import Colocation
from airquilt.services.typed_times import time_ms
from airquilt.store import Store, hours, network
from airquilt.store.compaction import compact
from airquilt.store.network import Deployment, Node
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS, units_of

MAX_DAYS = 3 * 366
MAX_NODES = 200  # More than stand on any roof.


class MetricRow(TypedDict):
    quantity: str
    metric: str
    value: float | None
    unit: str
    target: str
    met: bool | None
    node: str


class HeldOut(TypedDict):
    times: list[str]
    reference: Numbers
    held_out: Numbers


class TrialRow(Span):
    """One quantity's co-location. `applied` is the number of the calibration that it became, unless refused."""

    node: str
    reference: str
    quantity: str
    unit: str
    refusal: str
    warnings: list[str]
    metrics: list[MetricRow]
    averaging_hours: int | None
    hours: HeldOut | None
    applied: int | None


class Trial(NamedTuple):
    row: TrialRow
    together: Period
    fit: Fit | None


class Trials(TypedDict):
    """`notes` say which nodes could not be fitted at all, and what applying did to other calibrations."""

    trials: list[TrialRow]
    notes: list[str]


def colocate(
    store: Store,
    asked: Colocation,
    say: Callable[[str], None] = lambda _: None,
    committing: Callable[[], None] = lambda: None,
) -> Trials:
    """Fit each node and, if asked, call `committing` and apply the fits that are not refused."""
    period = asked.period(store) or ALWAYS
    nodes, since_ms = chosen_nodes(store, asked), time_ms(store, asked.since, None)
    if len(nodes) > MAX_NODES:
        raise InputError(f"one co-location takes {MAX_NODES} nodes at most; name those that stood there")
    trials, notes = [], []
    for node in nodes:
        say(f"Fitting {node.name} to {asked.reference}.")
        try:
            trials += try_colocation(store, node, asked.reference, period, asked.quantities)
        except InputError as error:
            notes.append(str(error))
    if not trials:
        raise InputError(notes[0])
    kept = []
    if asked.apply:
        committing()
        with store.writing():
            register = Register(store)
            for row, together, fit in trials:
                if fit and not row["refusal"]:
                    summary = (
                        f"Beside {row['reference']} from {row['from']} to {row['to']}; "
                        f"RMSE {fit.metrics[0].value:.3g} {fit.metrics[0].unit} on held-out days."
                    )
                    start_ms = together.start_ms if since_ms is None else since_ms
                    kept.append(register.keep(row["node"], fit.model, summary, start_ms, together.end_ms))
                    row["applied"] = kept[-1].number
    notes = [*dict.fromkeys(notes), *consequences(store, kept)]
    return {"trials": [trial.row for trial in trials], "notes": notes}


def try_colocation(
    store: Store, node: Node, reference: str, period: Period = ALWAYS, quantities: list[str] | None = None
) -> list[Trial]:
    """Fit these quantities, or each pollutant that the reference measures and the node has a signal for."""
    during = [d for d in network.deployments(store) if d.overlaps(period)]
    own = [d for d in during if d.node_id == node.id]
    reference, theirs = _reference(store, reference, [d for d in during if d.node_id != node.id])
    compact(store)
    if not (shared := _shared_period(store, own, theirs, period)):
        raise InputError(
            f"no readings lie between those two times that {node.name} and {reference} share; check the times"
        )
    catch_up(store, *shared)
    span = -(-shared.start_ms // HOUR_MS), shared.end_ms // HOUR_MS - 1
    times, signals = _series(store, span, own, calibrated=False)
    truths = _series(store, span, theirs, calibrated=True)[1]
    if not signals or not truths:
        raise InputError(
            f"{reference if signals else node.name} has no sound hourly values in that period; check the times, "
            "and that it was deployed by then"
        )
    wanted = quantities or [q for q in POLLUTANTS if q in truths and {q, f"{q}_raw"} & signals.keys()]
    if not wanted or not truths.keys() >= {*wanted}:
        raise InputError(
            f"{node.name} has {', '.join(signals)}, and {reference} has {', '.join(truths)}; "
            "name a quantity that the reference measures"
        )
    trials, reference_c = [], load_settings(store).aqi.reference_c
    sensed = np.isfinite(np.array([*signals.values()])).any(axis=0)
    for quantity in wanted:
        fit: Fit | None
        try:
            fit, refusal = (
                fit_colocation(times, signals, truths[quantity], quantity, reference_c=reference_c),
                "",
            )
        except Refused as refused:
            fit, refusal = refused.fit, str(refused)
        overlap = np.flatnonzero(np.isfinite(truths[quantity]) & sensed)
        together = Period.of_hours(*((span[0] + overlap[[0, -1]]).tolist() if len(overlap) else span))
        row: TrialRow = {
            "node": node.name,
            "reference": reference,
            "quantity": quantity,
            "unit": units_of(quantity)[0],
            "from": iso(together.start_ms),
            "to": iso(together.end_ms),
            "refusal": refusal,
            "warnings": [*_warnings(node, reference, _longest(own, together), _longest(theirs, together))],
            "metrics": _metric_rows(node, quantity, fit) if fit else [],
            "averaging_hours": fit.averaging_hours if fit else None,
            "hours": _held_out(fit) if fit else None,
            "applied": None,
        }
        trials.append(Trial(row, together, fit))
    return trials


def _metric_rows(node: Node, quantity: str, fit: Fit) -> list[MetricRow]:
    return [
        MetricRow(
            quantity=quantity,
            metric=m.name,
            value=plain(m.value, 3),
            unit=m.unit,
            target=m.target,
            met=m.met,
            node=node.name,
        )
        for m in fit.metrics
    ]


def _held_out(fit: Fit) -> HeldOut:
    times = [iso(to_ms(time)) for time in fit.times]
    return HeldOut(times=times, reference=rounded(fit.reference), held_out=rounded(fit.held_out))


def _shared_period(
    store: Store, own: list[Deployment], theirs: list[Deployment], period: Period
) -> Period | None:
    """Return the period from the first to the last day on which both have values.

    An open period keeps their last three years.
    """
    first, second = (
        {day for each in side for day in hours.reported_hours(store, each.id, period.days.stop)}
        for side in (own, theirs)
    )
    if not (days := [day for day in first & second if day in period.days]):
        return None
    if max(days) - min(days) >= MAX_DAYS and period.start_ms != ALWAYS_MS:
        raise InputError("a co-location can span three years at most; give a later start, or an earlier end")
    start_ms = max(period.start_ms, DAY_MS * min(day for day in days if day > max(days) - MAX_DAYS))
    end_ms = min(period.end_ms, DAY_MS * (max(days) + 1))
    return Period(start_ms, end_ms) if -(-start_ms // HOUR_MS) < end_ms // HOUR_MS else None


def _longest(deployments: list[Deployment], period: Period) -> Deployment:
    return max(deployments, key=lambda d: min(d.end_ms, period.end_ms) - max(d.start_ms, period.start_ms))


def _warnings(node: Node, reference: str, own: Deployment, theirs: Deployment) -> Iterator[str]:
    if node.reference:
        yield f"{node.name} is itself a reference, and this would bend it to {reference}. Are the two swapped?"
    if not theirs.site.reference:
        yield f"{reference} is not marked as a reference, so {node.name} would take on its errors."
    km = float(distances_km(hours.as_sites([own.site]), hours.as_sites([theirs.site]))[0, 0])
    if km > BESIDE_KM:
        yield (
            f"{node.name} is on record {km:.1f} km from {reference}. Unless they did stand side by side, "
            "the fit takes the difference between the two places for the sensor's error."
        )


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
    """Return the sound hourly values by quantity, wherever among these deployments each was measured."""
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
