"""Asking after long work."""

from tempfile import TemporaryDirectory
from typing import Any

from apiflask import APIBlueprint
from flask import Response, jsonify, request

from airquilt.core.times import iso, now_ms
from airquilt.store import jobs
from airquilt.web.api import responses
from airquilt.web.api.requests import Ask, Name
from airquilt.web.context import runner, store

blueprint = APIBlueprint("jobs", __name__)


class Ticket(Ask):
    ticket: Name


def started(kind: str, *arguments: object, files: TemporaryDirectory[str] | None = None) -> Response:
    number = runner().start(
        store(), kind, *arguments, files=files, ticket=request.headers.get("X-Job-Ticket")
    )
    response = jsonify(_described(jobs.get(store(), number, now_ms=now_ms())))
    response.status_code = 202
    return response


def _described(job: jobs.Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "state": job.state,
        "progress": job.progress,
        "updated": iso(job.updated_ms),
        "committed": job.committed,
    }


@blueprint.get("/jobs")
@blueprint.output(responses.many(responses.Job))
def list_jobs() -> Response:
    """Recent jobs, newest first, without their results."""
    return jsonify(list(map(_described, jobs.listing(store(), now_ms=now_ms()))))


@blueprint.get("/jobs/<int:number>")
@blueprint.output(responses.Job)
def get_job(number: int) -> Response:
    """How a job stands, with its result once it is done."""
    job = jobs.get(store(), number, now_ms=now_ms())
    return jsonify(_described(job) | {"result": jobs.result(store(), job)})


@blueprint.delete("/jobs/<int:number>")
@blueprint.output({}, status_code=204)
def cancel_job(number: int) -> None:
    """Cancel a job, if it is still running. One that is `committed` answers 409, and goes on."""
    jobs.cancel(store(), number, now_ms=now_ms())


@blueprint.post("/jobs/cancel")
@blueprint.input(Ticket)
@blueprint.output(responses.Job)
def cancel_ticket(json_data: Ticket) -> Response:
    """Cancel the job whose request has this `X-Job-Ticket` header, even while that is still being uploaded."""
    return jsonify(_described(jobs.cancel_ticket(store(), json_data.ticket, now_ms=now_ms())))
