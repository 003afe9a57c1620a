"""Asking after long work."""

from tempfile import TemporaryDirectory
from typing import Any

from apiflask import APIBlueprint
from flask import Response, jsonify

from airquilt.store import jobs
from airquilt.times import iso, now_ms
from airquilt.web.api import answers
from airquilt.web.context import runner, store

blueprint = APIBlueprint("jobs", __name__)


def started(kind: str, *arguments: object, files: TemporaryDirectory[str] | None = None) -> Response:
    number = runner().start(store(), kind, *arguments, files=files)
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
    }


@blueprint.get("/jobs")
@blueprint.output(answers.many(answers.Job))
def list_jobs() -> Response:
    """Recent jobs, newest first, without their results."""
    return jsonify(list(map(_described, jobs.listing(store(), now_ms=now_ms()))))


@blueprint.get("/jobs/<int:number>")
@blueprint.output(answers.Job)
def get_job(number: int) -> Response:
    """How a job stands, with its result once it is done."""
    job = jobs.get(store(), number, now_ms=now_ms())
    return jsonify(_described(job) | {"result": jobs.result(store(), job)})


@blueprint.delete("/jobs/<int:number>")
@blueprint.output({}, status_code=204)
def cancel_job(number: int) -> None:
    """Cancel a job, if it is still running."""
    jobs.end(
        store(), jobs.get(store(), number, now_ms=now_ms()).id, "cancelled", "Cancelled.", now_ms=now_ms()
    )
