"""Fit a node to the reference beside it, and judge the fit on days that it has not seen."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.calibration.corrections import Colocation
from airquilt.analysis.calibration.curve import Curve
from airquilt.analysis.calibration.targets import Metric, assess
from airquilt.analysis.model import Bools, Floats, Ints, Times
from airquilt.analysis.stations import mappable, valid_range
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS, QUANTITIES

MIN_HOURS = 120
MIN_DAYS = 7  # Traffic, and with it the mix of gases, has a weekly cycle.
MIN_COVERAGE = 0.75  # Of the best-covered signal's hours. A patchier input would blank too many results.
MIN_EXPLAINED = 0.5
FOLDS = 7
CLEAR_GAIN = 0.85  # Held-out error varies by about this much between shapes that are equally good.
WEATHER = ("temperature", "humidity")


class Fit(NamedTuple):
    """`held_out` predicts each hour of `reference` from other days. `metrics` compare the two."""

    model: Colocation
    times: Times
    reference: Floats
    held_out: Floats
    metrics: list[Metric]
    averaging_hours: int


class Refused(InputError):
    """No calibration should be made of this co-location. `fit` is the attempt, if there was one."""

    def __init__(self, reason: str, fit: Fit | None = None) -> None:
        super().__init__(reason)
        self.fit = fit


def fit_colocation(
    times: ArrayLike,
    signals: Mapping[str, ArrayLike],
    reference: ArrayLike,
    quantity: str,
    *,
    reference_c: float = 25.0,
) -> Fit:
    """Fit `quantity` to a node's hourly `signals`. All are in the cube's units, and NaN where missing.

    The inputs are the signals named `*_raw`, the node's own `quantity`, temperature and humidity.
    """
    if not mappable(quantity):
        choices = ", ".join(filter(mappable, QUANTITIES))
        raise InputError(f"{quantity} cannot be fitted to a reference; choose from {choices}")
    stamps, truth = np.asarray(times, dtype="datetime64[s]"), np.asarray(reference, dtype=np.float64)
    columns = {name: np.asarray(column, dtype=np.float64) for name, column in signals.items()}
    if stamps.ndim != 1 or any(column.shape != stamps.shape for column in (truth, *columns.values())):
        raise InputError("the times, signals and reference differ in length; give each one value an hour")
    names = _usable(columns, np.isfinite(truth), quantity)
    inputs = np.column_stack([columns[name] for name in names])
    paired = np.isfinite(inputs).all(axis=1) & np.isfinite(truth)
    stamps, inputs, truth = stamps[paired], inputs[paired], truth[paired]
    folds = _folds(stamps)
    if not np.ptp(truth):
        raise Refused(f"the reference's {quantity} never changed; check it, or choose another period")

    shapes = _shapes(quantity, names, inputs)
    held_out = {
        shape: _held_out(shape, inputs, truth, logged, folds).clip(*valid_range(quantity))
        for shape, logged in shapes.items()
    }
    errors = {shape: float(np.sqrt(np.mean((guess - truth) ** 2))) for shape, guess in held_out.items()}
    usual, best = next(iter(shapes)), min(errors, key=errors.__getitem__)
    shape = best if errors[best] < CLEAR_GAIN * errors[usual] else usual

    ranges = np.column_stack([inputs.min(axis=0), inputs.max(axis=0)]).tolist()
    model = Colocation(quantity, names, ranges, len(truth), Curve.fit(shape, inputs, truth, shapes[shape]))
    metrics, averaging_hours = assess(stamps, held_out[shape], truth, quantity, reference_c)
    fit = Fit(model, stamps, truth, held_out[shape], metrics, averaging_hours)
    explained = 1 - errors[shape] ** 2 / truth.var()
    if explained < MIN_EXPLAINED:
        raise Refused(
            f"the fit is too poor: on held-out days it explains {max(explained, 0):.0%} of the reference's "
            f"variance, and {MIN_EXPLAINED:.0%} is the least; check that both stood side by side with their "
            "clocks right, or co-locate for longer",
            fit,
        )
    return fit


def _usable(signals: Mapping[str, Floats], referenced: Bools, quantity: str) -> list[str]:
    """The inputs that vary, and are present, in the hours that have a reference value."""
    sensing = [name for name in signals if name == quantity or name.endswith("_raw")]
    if not sensing:
        raise Refused(f"the node reports neither {quantity} nor a signal named like {quantity}_raw")
    seen = {name: column[referenced & np.isfinite(column)] for name, column in signals.items()}
    most = max(len(seen[name]) for name in sensing)
    if most < MIN_HOURS:
        raise _too_short(f"{most} hours")
    names = [
        name
        for name in signals
        if name in (*sensing, *WEATHER) and len(seen[name]) >= MIN_COVERAGE * most and np.ptp(seen[name])
    ]
    if set(names).isdisjoint(sensing):
        raise Refused(f"the node's {', '.join(sensing)} never changed; check the sensor")
    return names


def _folds(times: Times) -> Ints:
    """Runs of whole days, since a day is much like the next."""
    days, day = np.unique(times.astype("datetime64[D]"), return_inverse=True)
    if len(times) < MIN_HOURS or len(days) < MIN_DAYS:
        raise _too_short(f"{len(times)} hours on {len(days)} days")
    return day * FOLDS // len(days)


def _too_short(overlap: str) -> Refused:
    return Refused(
        f"the overlap is too short: node and reference share {overlap}, and a fit needs {MIN_HOURS} hours "
        f"on {MIN_DAYS} days; co-locate for two weeks or more"
    )


def _shapes(quantity: str, names: list[str], inputs: Floats) -> dict[str, Bools]:
    """The shapes worth trying, the usual one first, each with the inputs that it takes the logarithm of."""
    none = np.full(len(names), False)
    if quantity in names or quantity not in POLLUTANTS:
        return {"line": none}
    return {
        "square root": none,
        "line": none,
        "power law": ~np.isin(names, WEATHER) & (inputs > 0).all(axis=0),
    }


def _held_out(shape: str, inputs: Floats, reference: Floats, logged: Bools, folds: Ints) -> Floats:
    predicted = np.empty(len(reference))
    for fold in range(FOLDS):
        unseen = folds == fold
        predicted[unseen] = Curve.fit(shape, inputs[~unseen], reference[~unseen], logged)(inputs[unseen])
    return predicted
