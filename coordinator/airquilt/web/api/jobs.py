"""Asking after long work."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

from flask import request

from airquilt.core.roles import Role
from airquilt.core.times import iso, now_ms
from airquilt.services.requests import Ask, Name
from airquilt.store import jobs
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import runner, store

R = TypeVar("R")

blueprint = Routes("jobs", __name__)

MAY_CANCEL: dict[str, Role] = {  # Whoever could have started it.
    **dict.fromkeys(("history", "export", "file"), "viewer"),
    **dict.fromkeys(("plan", "calibrate", "evaluate"), "editor"),
}


class Ticket(Ask):
    ticket: Name


class JobRow(TypedDict, Generic[R]):
    """`progress` is what it is doing or why it failed. Once `committed`, it cannot be cancelled."""

    id: int
    kind: str
    state: jobs.State
    progress: str
    updated: str
    committed: bool
    result: NotRequired[R | None]


Started = tuple[JobRow[R], Literal[202]]


def started(
    kind: str, work: Callable[..., R], doing: str = "", *, files: TemporaryDirectory[str] | None = None
) -> Started[R]:
    """`work` is a service, which the job gives the store. `doing` is its first progress."""
    number = runner().start(
        store(), kind, work, doing, files=files, ticket=request.headers.get("X-Job-Ticket")
    )
    return _described(jobs.get(store(), number, now_ms=now_ms())), 202


def _described(job: jobs.Job) -> JobRow[Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "state": job.state,
        "progress": job.progress,
        "updated": iso(job.updated_ms),
        "committed": job.committed,
    }


@blueprint.get("/jobs", role="viewer")
def list_jobs() -> list[JobRow[None]]:
    """Recent jobs, newest first, without their results."""
    return list(map(_described, jobs.listing(store(), now_ms=now_ms())))


@blueprint.get("/jobs/<int:number>", role="viewer")
def get_job(number: int) -> JobRow[object]:
    """How a job stands, and once it is done its `result`, as the route that started it describes."""
    job = jobs.get(store(), number, now_ms=now_ms())
    return {**_described(job), "result": jobs.result(store(), job, object)}


@blueprint.delete("/jobs/<int:number>", role="viewer")
def cancel_job(number: int) -> None:
    """Cancel a job, if it is still running. One that is `committed` answers 409, and goes on."""
    access.require(MAY_CANCEL.get(jobs.get(store(), number, now_ms=now_ms()).kind, "admin"))
    jobs.cancel(store(), number, now_ms=now_ms())


@blueprint.post("/jobs/cancel", role="admin")
def cancel_ticket(asked: Ticket) -> JobRow[None]:
    """Cancel the job whose request has this `X-Job-Ticket` header, even while that is still being uploaded."""
    return _described(jobs.cancel_ticket(store(), asked.ticket, now_ms=now_ms()))
