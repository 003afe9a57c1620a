"""What each kind of job does. Each imports what it needs itself, since a job starts in a new process."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_json

from airquilt.core.times import now_ms
from airquilt.store import Store, jobs
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.services.calibration.requests import Colocation
    from airquilt.services.exports import ExportRequest
    from airquilt.services.history.answers import Service
    from airquilt.services.placement.plan import Plan

NICENESS = 5  # Ingest and the page come first.
PROGRESS_EVERY_S = 0.5

Result = Mapping[str, object]


class Job(NamedTuple):
    """Work calls `commit` before it changes what the operator sees. Until then, Cancel kills it."""

    store: Store
    number: int

    def say(self, progress: str) -> None:
        jobs.touch(self.store, self.number, progress, now_ms=now_ms())

    def commit(self) -> None:
        jobs.commit(self.store, self.number)


def run_job(
    _stop: threading.Event, folder: Path, number: int, author: str, kind: str, arguments: tuple[Any, ...]
) -> None:
    os.nice(NICENESS)
    with Store(folder) as store:
        store.author = author
        try:
            result = to_json(KINDS[kind](store, Job(store, number), *arguments), inf_nan_mode="null").decode()
        except InputError as error:
            jobs.end(store, number, "failed", str(error), now_ms=now_ms())
        else:
            jobs.end(store, number, "done", "Done.", result, now_ms=now_ms())


def try_plan(store: Store, job: Job, plan: "Plan") -> Result:
    from airquilt.services.placement.trial import try_plan

    return try_plan(store, plan, job.say)


def calibrate(store: Store, job: Job, asked: "Colocation") -> Result:
    from airquilt.services.calibration.colocation import colocate

    return colocate(store, asked, job.say, job.commit)


def evaluate(store: Store, job: Job, quantities: list[str]) -> Result:
    from airquilt.services.evaluation import evaluation_rows

    job.say("Reading the recent weeks.")
    return {"rows": evaluation_rows(store, quantities, job.say)}


def prepare_export(store: Store, job: Job, what: str, asked: "ExportRequest", must_match: bool) -> Result:
    from airquilt.services import exports

    job.say("Bringing flags and results up to date.")
    exports.prepare(store, what, asked, job.say)
    if (reason := exports.export_or_reason(store, what, asked)[1]) and must_match:
        raise InputError(reason)
    return {}


def write_export(store: Store, job: Job, what: str, asked: "ExportRequest", style: str, path: Path) -> Result:
    from airquilt.formats import binary
    from airquilt.services import exports
    from airquilt.services.typed_times import network_zone

    job.say(f"Writing {what} as {style}.")
    table, reason = exports.export_or_reason(store, what, asked)
    if reason:
        raise InputError(reason)
    binary.write(table, style, path, network_zone(store))
    return {}


def answer(store: Store, job: Job, service: "Service[Any, Any]", asked: object) -> Result:
    from airquilt.services.history.answers import work_out

    work_out(store, service, asked, job.say)
    return {}


def import_file(
    store: Store, job: Job, file: Path | None, stations: Path | None, options: dict[str, Any]
) -> Result:
    from airquilt.intake import files

    said_s = 0.0

    def progress(share: float) -> None:
        nonlocal said_s
        if file and time.monotonic() - said_s > PROGRESS_EVERY_S:
            job.say(f"Reading {file.name}: {share:.0%}.")
            said_s = time.monotonic()

    return files.import_file(
        store, file, stations=stations, progress=progress, committing=job.commit, **options
    )


def undo_import(store: Store, job: Job, number: int) -> Result:
    from airquilt.intake import files

    job.say("Removing its values.")
    return files.undo_import(store, number, job.commit)


def take_land_use(store: Store, job: Job, file: Path) -> Result:
    from airquilt.services.land_use import take_land_use

    job.say(f"Reading {file.name}.")
    return {"summary": take_land_use(store, file, job.commit)}


KINDS: dict[str, Callable[..., Result]] = {
    "plan": try_plan,
    "calibrate": calibrate,
    "evaluate": evaluate,
    "export": prepare_export,
    "file": write_export,
    "history": answer,
    "import": import_file,
    "undo import": undo_import,
    "landuse": take_land_use,
}
