"""Long work that the page has asked for. It is kept here so that any web process can tell how it stands."""

import json
from typing import Any, Literal, NamedTuple

from airquilt.store.database import Store
from airquilt.store.network import NotFound
from airquilt_agent.protocol.errors import InputError

State = Literal["running", "done", "failed", "cancelled"]

MAX_RUNNING = 8
KEPT_OF_A_KIND = 20
LOST_AFTER_MS = 60_000  # A running job is touched every few seconds by the process that started it.
LOST = "the coordinator stopped before this had finished; start it again"


class Busy(InputError):
    """Too many jobs are running."""


class Job(NamedTuple):
    """`progress` is a sentence: what it is doing or, once it has failed, why."""

    id: int
    kind: str
    state: State
    progress: str
    updated_ms: int


def add(store: Store, kind: str, *, now_ms: int) -> int:
    with store.writing() as sql:
        query = "SELECT count(*) FROM jobs WHERE state = 'running' AND updated_ms > ?"
        if sql.execute(query, (now_ms - LOST_AFTER_MS,)).fetchone()[0] >= MAX_RUNNING:
            raise Busy(f"{MAX_RUNNING} jobs are running already; wait for one, or cancel it")
        sql.execute(
            """DELETE FROM jobs WHERE kind = ? AND (state <> 'running' OR updated_ms <= ?)
               AND id NOT IN (SELECT id FROM jobs WHERE kind = ? ORDER BY id DESC LIMIT ?)""",
            (kind, now_ms - LOST_AFTER_MS, kind, KEPT_OF_A_KIND),
        )
        query = """INSERT INTO jobs (kind, state, progress, updated_ms)
                   VALUES (?, 'running', 'Waiting to start.', ?) RETURNING id"""
        return int(sql.execute(query, (kind, now_ms)).fetchone()[0])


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
    rows = store.sql.execute("SELECT id, kind, state, progress, updated_ms FROM jobs ORDER BY id DESC")
    return [
        job._replace(state="failed", progress=LOST)
        if job.state == "running" and now_ms - job.updated_ms >= LOST_AFTER_MS
        else job
        for job in map(Job._make, rows)
    ]


def get(store: Store, number: int, *, now_ms: int) -> Job:
    for job in listing(store, now_ms=now_ms):
        if job.id == number:
            return job
    raise NotFound(f"there is no job {number}; only the last {KEPT_OF_A_KIND} of each kind are kept")


def result(store: Store, job: Job) -> Any:
    row = store.sql.execute("SELECT result FROM jobs WHERE id = ?", (job.id,)).fetchone()
    return json.loads(row[0]) if row and row[0] else None
