"""Asking after long work."""

from tempfile import TemporaryDirectory
from typing import Any, Literal, NotRequired, TypedDict

from flask import request

from airquilt.core.roles import Role
from airquilt.core.times import iso, now_ms
from airquilt.services.requests import Ask, Name
from airquilt.store import jobs
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import runner, store

blueprint = Routes("jobs", __name__)

MAY_CANCEL: dict[str, Role] = {  # Whoever could have started it.
    **dict.fromkeys(("history", "export", "file"), "viewer"),
    **dict.fromkeys(("plan", "calibrate", "evaluate"), "editor"),
}


class Ticket(Ask):
    ticket: Name


class JobRow(TypedDict):
    """`progress` is what it is doing or why it failed. Once `committed`, it cannot be cancelled."""

    id: int
    kind: str
    state: jobs.State
    progress: str
    updated: str
    committed: bool
    result: NotRequired[dict[str, Any] | None]


Started = tuple[JobRow, Literal[202]]


def started(kind: str, *arguments: object, files: TemporaryDirectory[str] | None = None) -> Started:
    number = runner().start(
        store(), kind, *arguments, files=files, ticket=request.headers.get("X-Job-Ticket")
    )
    return _described(jobs.get(store(), number, now_ms=now_ms())), 202


def _described(job: jobs.Job) -> JobRow:
    return {
        "id": job.id,
        "kind": job.kind,
        "state": job.state,
        "progress": job.progress,
        "updated": iso(job.updated_ms),
        "committed": job.committed,
    }


@blueprint.get("/jobs", role="viewer")
def list_jobs() -> list[JobRow]:
    """Recent jobs, newest first, without their results."""
    return list(map(_described, jobs.listing(store(), now_ms=now_ms())))


@blueprint.get("/jobs/<int:number>", role="viewer")
def get_job(number: int) -> JobRow:
    """How a job stands, with its result once it is done."""
    job = jobs.get(store(), number, now_ms=now_ms())
    return {**_described(job), "result": jobs.result(store(), job)}


@blueprint.delete("/jobs/<int:number>", role="viewer")
def cancel_job(number: int) -> None:
    """Cancel a job, if it is still running. One that is `committed` answers 409, and goes on."""
    access.require(MAY_CANCEL.get(jobs.get(store(), number, now_ms=now_ms()).kind, "admin"))
    jobs.cancel(store(), number, now_ms=now_ms())


@blueprint.post("/jobs/cancel", role="admin")
def cancel_ticket(asked: Ticket) -> JobRow:
    """Cancel the job whose request has this `X-Job-Ticket` header, even while that is still being uploaded."""
    return _described(jobs.cancel_ticket(store(), asked.ticket, now_ms=now_ms()))
