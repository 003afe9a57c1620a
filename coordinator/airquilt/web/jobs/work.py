"""What each kind of job does. Each imports what it needs itself, since a job starts in a new process."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from airquilt.store import Store, jobs
from airquilt.times import iso, now_ms
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.calibrating import Trial
    from airquilt.cycle.plan import Plan
    from airquilt.store.readings import Selection

NICENESS = 5  # Ingest and the page come first.
PROGRESS_EVERY_S = 0.5

Say = Callable[[str], None]
Result = dict[str, Any]


def run_job(_stop: threading.Event, folder: Path, number: int, kind: str, arguments: tuple[Any, ...]) -> None:
    os.nice(NICENESS)
    with Store(folder) as store:

        def say(progress: str) -> None:
            jobs.touch(store, number, progress, now_ms=now_ms())

        try:
            result = to_json(KINDS[kind](store, say, *arguments), inf_nan_mode="null").decode()
        except InputError as error:
            jobs.end(store, number, "failed", str(error), now_ms=now_ms())
        else:
            jobs.end(store, number, "done", "Done.", result, now_ms=now_ms())


def try_plan(store: Store, say: Say, plan: "Plan") -> Result:
    from airquilt.cycle import advice
    from airquilt.cycle.uncertainty import before_and_after

    say("Reading the recent weeks.")
    survey = advice.survey_for_planning(store)
    say(f"Ranking sites by {plan.method}.")
    found = advice.advise(survey, plan, advice.advice_in_force(store))
    say("Mapping the uncertainty that they would leave.")
    uncertainty = before_and_after(survey, plan, found)
    return {"plan": plan.model_dump(exclude_defaults=True), "advice": found, "uncertainty": uncertainty}


def calibrate(
    store: Store,
    say: Say,
    node: str,
    reference: str,
    period: tuple[int, int],
    quantities: list[str],
    apply: bool,
) -> Result:
    from airquilt.calibrating import apply_trial, try_colocation

    say(f"Fitting {node} to {reference}.")
    trials = try_colocation(store, node, reference, *period, quantities)
    applied = [apply_trial(store, trial) if apply and not trial.refusal else None for trial in trials]
    return {
        "trials": [_described(t) | {"applied": number} for t, number in zip(trials, applied, strict=True)]
    }


def _described(trial: "Trial") -> Result:
    from airquilt.formats.values import rounded
    from airquilt.times import to_ms
    from airquilt_agent.protocol.quantities import units_of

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
        "averaging_hours": fit and fit.averaging_hours,
        "hours": fit
        and {
            "times": [iso(to_ms(time)) for time in fit.times],
            "reference": rounded(fit.reference),
            "held_out": rounded(fit.held_out),
        },
    }


def evaluate(store: Store, say: Say, quantities: list[str]) -> Result:
    from airquilt.evaluating import evaluation_rows

    say("Reading the recent weeks.")
    return {"rows": evaluation_rows(store, quantities, say)}


def prepare_export(store: Store, say: Say, what: str, selection: "Selection") -> Result:
    from airquilt import exports

    say("Bringing flags and results up to date.")
    exports.prepare(store, what, selection, say)
    exports.export(store, what, selection)  # Reads no row, but raises what the download would.
    return {}


def import_file(store: Store, say: Say, file: Path, stations: Path | None, options: dict[str, Any]) -> Result:
    from airquilt import importing

    said_s = 0.0

    def progress(share: float) -> None:
        nonlocal said_s
        if time.monotonic() - said_s > PROGRESS_EVERY_S:
            say(f"Reading {file.name}: {share:.0%}.")
            said_s = time.monotonic()

    return importing.import_file(store, file, stations=stations, progress=progress, **options)


def undo_import(store: Store, say: Say, number: int) -> Result:
    from airquilt import importing

    say("Removing its values.")
    return importing.undo_import(store, number)


def take_land_use(store: Store, say: Say, file: Path) -> Result:
    from airquilt.cycle.land import take_land_use

    say(f"Reading {file.name}.")
    return {"summary": take_land_use(store, file)}


KINDS: dict[str, Callable[..., Result]] = {
    "plan": try_plan,
    "calibrate": calibrate,
    "evaluate": evaluate,
    "export": prepare_export,
    "import": import_file,
    "undo import": undo_import,
    "landuse": take_land_use,
}
