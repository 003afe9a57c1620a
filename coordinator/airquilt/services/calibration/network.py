"""How the network corrects itself: each sensor model against the references, as the operator is shown it."""

from collections import defaultdict
from typing import TypedDict

from msgspec import Struct

from airquilt.core.basis import Basis
from airquilt.core.rows import Numbers
from airquilt.core.sensor_models import is_corrected_by_maker
from airquilt.core.times import DAY_MS, iso
from airquilt.formats.values import plain
from airquilt.quality.correction_report import Agreement, CorrectionReport, Drifted, HeldOutHours, ModelReport
from airquilt.store import Store, corrections, results
from airquilt.store.settings import Settings, load_settings
from airquilt_agent.protocol.quantities import units_of

WHAT_A_REFERENCE_GIVES = (
    "Add one reference station within 15 km of them, by a feed or a file, and they are corrected after three days "
    "of common readings. In Denver, a few references took 40% off the sensors' error."
)
_NOT_APPLIED = {
    "no gain": (
        "On references that were left out, the correction did no better than the raw values. "
        "A sensor beside a reference would show whether it is the sensors or the places that differ."
    ),
    "unrelated": "No reference rises and falls with these sensors. Check the clocks and the units of both.",
    "no reference": "No reference within 15 km shares three days of readings with these sensors; both need a position.",
}


class Movement(Struct):
    """What a usual reading was multiplied by, on each day from `first`."""

    first_ms: int
    factors: Numbers


class ModelSummary(TypedDict):
    model: str
    quantity: str
    sensors: int
    basis: str
    references: int
    rmse_before: float | None
    rmse_after: float | None
    unit: str
    factor: float | None
    reason: str


class ModelRow(ModelSummary):
    """`held_out` is `stations`, or `days` where the references stand on one spot; empty if nothing was."""

    stations: list[str]
    held_out: str
    averaging_hours: int
    metrics: list[Agreement]
    hours: HeldOutHours | None
    movement: Movement | None


class NetworkCorrection(TypedDict):
    """Of the 30 days up to `hour`, which is None until they have been examined."""

    hour: str | None
    network_correction: bool
    purpleair_formula: bool
    models: list[ModelRow]
    drifted: list[Drifted]
    advice: str


def network_correction(store: Store) -> NetworkCorrection:
    """Each sensor model against the references, before and after its correction, and the nodes that have drifted."""
    report, settings = results.load(store, CorrectionReport), load_settings(store)
    factors: defaultdict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for day, quantity, model, factor in corrections.factors(store):
        factors[model, quantity][day] = factor
    models = report.models if report else []
    return {
        "hour": iso(report.hour_ms) if report else None,
        "network_correction": settings.network_correction,
        "purpleair_formula": settings.purpleair_formula,
        "models": [_row(each, settings, factors[each.model, each.quantity]) for each in models],
        "drifted": report.drifted if report else [],
        "advice": WHAT_A_REFERENCE_GIVES
        * any(report.uncorrected(each.quantity) for each in models if report),
    }


def _basis(model: ModelReport, settings: Settings) -> tuple[Basis, str]:
    if model.applied and settings.network_correction:
        carried = "The references have fallen silent, so their last fit stands in, for about three months."
        tested = "It beats the raw values on references that the fit had not seen."
        return Basis.NETWORK_CORRECTED, carried if model.outcome == "carried" else tested
    reason = _NOT_APPLIED.get(model.outcome, "The network's correction is turned off.")
    if is_corrected_by_maker(model.model):
        return Basis.FORMULA, f"{reason} Their maker has corrected them."
    if model.has_formula and settings.purpleair_formula:
        return Basis.FORMULA, f"{reason} They take the US EPA's formula."
    return Basis.UNCORRECTED, reason


def _row(model: ModelReport, settings: Settings, factors: dict[int, float]) -> ModelRow:
    basis, reason = _basis(model, settings)
    days = range(min(factors, default=0), max(factors, default=-1) + 1)
    daily = [plain(factors[day], 3) if day in factors else None for day in days]
    return {
        "model": model.model,
        "quantity": model.quantity,
        "sensors": model.sensors,
        "basis": basis.word,
        "references": len(model.references),
        "rmse_before": model.metrics[0].before if model.metrics else None,
        "rmse_after": model.metrics[0].after if model.metrics else None,
        "unit": units_of(model.quantity)[0],
        "factor": daily[-1] if daily and model.applied else None,
        "reason": reason,
        "stations": [station.site for station in model.references],
        "held_out": "" if not model.metrics else "stations" if model.by_station else "days",
        "averaging_hours": model.averaging_hours,
        "metrics": model.metrics,
        "hours": model.hours,
        "movement": Movement(days.start * DAY_MS, daily) if daily else None,
    }
