"""Long work that the page has asked for. It is kept here so that any web process can tell how it stands."""

import json
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt_agent.protocol.errors import InputError

State = Literal["running", "done", "failed", "cancelled"]

MAX_RUNNING = 8
KEPT_OF_A_KIND = 20
LOST_AFTER_MS = 60_000  # A running job is touched every few seconds by the process that started it.
LOST = "the coordinator stopped before this had finished; start it again"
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
    with store.writing() as sql:
        if ticket and _with_ticket(store, ticket):
            raise InputError("that ticket has been used or cancelled, so nothing was started")
        query = "SELECT count(*) FROM jobs WHERE state = 'running' AND updated_ms > ?"
        if sql.execute(query, (now_ms - LOST_AFTER_MS,)).fetchone()[0] >= MAX_RUNNING:
            raise Busy(f"{MAX_RUNNING} jobs are running already; wait for one, or cancel it")
        return _insert(store, kind, ticket, now_ms)


def _insert(store: Store, kind: str, ticket: str | None, now_ms: int) -> int:
    store.sql.execute(
        """DELETE FROM jobs WHERE kind = ? AND (state <> 'running' OR updated_ms <= ?)
           AND id NOT IN (SELECT id FROM jobs WHERE kind = ? ORDER BY id DESC LIMIT ?)""",
        (kind, now_ms - LOST_AFTER_MS, kind, KEPT_OF_A_KIND),
    )
    query = """INSERT INTO jobs (kind, state, progress, updated_ms, ticket)
               VALUES (?, 'running', 'Waiting to start.', ?, ?) RETURNING id"""
    return int(store.sql.execute(query, (kind, now_ms, ticket)).fetchone()[0])


def _with_ticket(store: Store, ticket: str) -> int | None:
    row = store.sql.execute("SELECT id FROM jobs WHERE ticket = ?", (ticket,)).fetchone()
    return row[0] if row else None


def commit(store: Store, number: int) -> None:
    """Pass the point of no return, unless the job has been cancelled."""
    query = "UPDATE jobs SET committed = 1 WHERE id = ? AND state = 'running'"
    with store.writing() as sql:
        if not sql.execute(query, (number,)).rowcount:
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
    query = (
        "UPDATE jobs SET progress = coalesce(?, progress), updated_ms = ? WHERE id = ? AND state = 'running'"
    )
    with store.writing() as sql:
        sql.execute(query, (progress, now_ms, number))


def end(
    store: Store, number: int, state: State, progress: str, result: str | None = None, *, now_ms: int
) -> None:
    """`result` is JSON. A job ends once; whatever comes later is ignored."""
    query = """UPDATE jobs SET state = ?, progress = ?, result = ?, updated_ms = ?
               WHERE id = ? AND state = 'running'"""
    with store.writing() as sql:
        sql.execute(query, (state, progress, result, now_ms, number))


def listing(store: Store, *, now_ms: int) -> list[Job]:
    """Newest first."""
    rows = store.sql.execute(
        "SELECT id, kind, state, progress, updated_ms, committed FROM jobs ORDER BY id DESC"
    )
    return [
        job._replace(state="failed", progress=LOST)
        if job.state == "running" and now_ms - job.updated_ms >= LOST_AFTER_MS
        else job
        for job in (Job._make((*row[:-1], bool(row[-1]))) for row in rows)
    ]


def get(store: Store, number: int, *, now_ms: int) -> Job:
    for job in listing(store, now_ms=now_ms):
        if job.id == number:
            return job
    raise NotFound(f"there is no job {number}; only the last {KEPT_OF_A_KIND} of each kind are kept")


def result(store: Store, job: Job) -> Any:
    row = store.sql.execute("SELECT result FROM jobs WHERE id = ?", (job.id,)).fetchone()
    return json.loads(row[0]) if row and row[0] else None
