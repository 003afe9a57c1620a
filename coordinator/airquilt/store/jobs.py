"""Long work that the page has asked for. It is kept here so that any web process can tell how it stands."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from sqlalchemy import select

from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt.store.schema.running import jobs
from airquilt_agent.protocol.errors import InputError

R = TypeVar("R")
State = Literal["running", "done", "failed", "cancelled"]

MAX_RUNNING = 8
KEPT_OF_A_KIND = 20
LOST_AFTER_MS = 60_000  # A running job is touched every few seconds by the process that started it.
LOST = "the coordinator stopped before this had finished; start it again"
WAITING = "Waiting to start."
CANCELLED = "Cancelled. Nothing was changed."


class Busy(InputError):
    """Too many jobs are running."""


class TooLate(InputError):
    """The job can no longer be cancelled."""


class Job(NamedTuple):
    """`progress` is a sentence: what it is doing or, once it has failed, why.

    One that is `committed` has begun to change what the operator sees, and runs to its end.
    """

    id: int
    kind: str
    state: State
    progress: str
    updated_ms: int
    committed: bool


def add(store: Store, kind: str, *, now_ms: int, ticket: str | None = None) -> int:
    """By its `ticket`, the client can cancel a job before it knows the number."""
    with store.writing():
        if ticket and _with_ticket(store, ticket):
            raise InputError("that ticket has been used or cancelled, so nothing was started")
        if sum(job.state == "running" for job in listing(store, now_ms=now_ms)) >= MAX_RUNNING:
            raise Busy(f"{MAX_RUNNING} jobs are running already; wait for one, or cancel it")
        return _insert(store, kind, ticket, now_ms)


def _insert(store: Store, kind: str, ticket: str | None, now_ms: int) -> int:
    older = [job for job in listing(store, now_ms=now_ms) if job.kind == kind][KEPT_OF_A_KIND:]
    store.delete("jobs", [job.id for job in older if job.state != "running"])
    return store.add(jobs, kind=kind, state="running", progress=WAITING, updated_ms=now_ms, ticket=ticket)


def _with_ticket(store: Store, ticket: str) -> int | None:
    return store.run(select(jobs.c.id).filter_by(ticket=ticket)).scalar()


def _change(store: Store, number: int, **values: object) -> bool:
    """Only while it runs. Returns whether it does."""
    return bool(store.run(jobs.update().filter_by(id=number, state="running").values(values)).rowcount)


def commit(store: Store, number: int) -> None:
    """Pass the point of no return, unless the job has been cancelled."""
    if not _change(store, number, committed=True):
        raise InputError(CANCELLED)


def cancel(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing():
        job = get(store, number, now_ms=now_ms)
        if job.committed and job.state == "running":
            raise TooLate("it is too late to cancel this, so it will finish")
        if not job.committed:
            end(store, number, "cancelled", CANCELLED, now_ms=now_ms)


def cancel_ticket(store: Store, ticket: str, *, now_ms: int) -> Job:
    """If its request is still on the way, a cancelled job takes its place. Returns the job, however it stands."""
    with store.writing():
        number = _with_ticket(store, ticket) or _insert(store, "upload", ticket, now_ms)
        with suppress(TooLate):
            cancel(store, number, now_ms=now_ms)
        return get(store, number, now_ms=now_ms)


def touch(store: Store, number: int, progress: str | None = None, *, now_ms: int) -> None:
    _change(store, number, progress=progress or jobs.c.progress, updated_ms=now_ms)


def end(
    store: Store, number: int, state: State, progress: str, result: str | None = None, *, now_ms: int
) -> None:
    """`result` is JSON. A job ends once; whatever comes later is ignored."""
    _change(store, number, state=state, progress=progress, result=result, updated_ms=now_ms)


def listing(store: Store, *, now_ms: int) -> list[Job]:
    """Newest first."""
    return [
        job._replace(state="failed", progress=LOST)
        if job.state == "running" and now_ms - job.updated_ms >= LOST_AFTER_MS
        else job
        for job in map(Job._make, store.run(select(*jobs.c[Job._fields]).order_by(jobs.c.id.desc())))
    ]


def get(store: Store, number: int, *, now_ms: int) -> Job:
    for job in listing(store, now_ms=now_ms):
        if job.id == number:
            return job
    raise NotFound(f"there is no job {number}; only the last {KEPT_OF_A_KIND} of each kind are kept")


def result(store: Store, job: Job, kind: type[R], dec_hook: Callable[[type, Any], Any] | None = None) -> R:
    """`dec_hook` builds the parts of `kind` that msgspec does not know."""
    text = store.scalar(select(jobs.c.result).filter_by(id=job.id)) or "null"
    return msgspec.json.decode(text, type=kind, dec_hook=dec_hook)
