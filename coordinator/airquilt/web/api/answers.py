"""Answers about a period. A job works each out, and it is then kept until the readings change."""

from functools import partial
from typing import TypeVar, get_type_hints

from flask import abort, make_response, request

from airquilt.core.times import now_ms
from airquilt.services.history.answers import Service, recall, work_out
from airquilt.services.history.requests import OfPeriod
from airquilt.store import jobs
from airquilt.web.api.jobs import started
from airquilt.web.context import runner, store
from airquilt.web.jobs.process import Work
from airquilt_agent.protocol.errors import InputError

Request = TypeVar("Request")
Found = TypeVar("Found")
Asked = TypeVar("Asked", bound=OfPeriod)


def answer_to(service: Service[Asked, Found], asked: Asked) -> Found:
    """A route's own fields, such as `format`, are no part of the question. A wrong period is refused at once."""
    asked.period(store())
    question = get_type_hints(service)["asked"].model_construct(**dict(asked) | {"as_is": False})
    return answered(service, question, as_is=asked.as_is)


def answered(service: Service[Request, Found], asked: Request, *, as_is: bool) -> Found:
    """Waits for the job, unless the client has sent `Prefer: respond-async`, which gets 202 and the job."""
    if (found := recall(store(), service, asked, as_is=as_is)) is not None:
        return found
    work = partial(work_out, service=service, request=asked)
    if "respond-async" in request.headers.get("Prefer", ""):
        abort(make_response(started("history", work, "Reading the period")))
    finish("history", work)
    if (found := recall(store(), service, asked, as_is=True)) is None:
        raise jobs.Busy("newer answers have taken this one's place already; ask again")
    return found


def finish(kind: str, work: Work) -> None:
    """Run a job to its end, and raise its refusal."""
    runner().wait(number := runner().start(store(), kind, work))
    if (job := jobs.get(store(), number, now_ms=now_ms())).state != "done":
        raise InputError(job.progress)
