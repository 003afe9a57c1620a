"""The process that does a job."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from inspect import signature
from pathlib import Path

from pydantic_core import to_json

from airquilt.core.times import now_ms
from airquilt.store import Store, jobs
from airquilt_agent.protocol.errors import InputError

NICENESS = 5  # Ingest and the page come first.
PROGRESS_EVERY_S = 0.5

Work = Callable[..., object]


def run_job(_stop: threading.Event, folder: Path, number: int, author: str, work: Work, doing: str) -> None:
    os.nice(NICENESS)
    with Store(folder) as store:
        store.author = author
        try:
            result = to_json(do(store, number, work, doing), inf_nan_mode="null").decode()
        except InputError as error:
            jobs.end(store, number, "failed", str(error), now_ms=now_ms())
        else:
            jobs.end(store, number, "done", "Done.", result, now_ms=now_ms())


def do(store: Store, number: int, work: Work, doing: str = "") -> object:
    """Call `work(store)`, with those of `say`, `progress` and `committing` that it has parameters for.

    It calls `committing` before it changes what the operator sees. Until then, Cancel kills it.
    """
    said_s = 0.0

    def say(sentence: str) -> None:
        jobs.touch(store, number, sentence, now_ms=now_ms())

    def progress(share: float) -> None:
        nonlocal said_s
        if time.monotonic() - said_s > PROGRESS_EVERY_S:
            say(f"{doing}: {share:.0%}.")
            said_s = time.monotonic()

    if doing:
        say(f"{doing}.")
    offered = {"say": say, "progress": progress, "committing": partial(jobs.commit, store, number)}
    return work(store, **{name: offered[name] for name in offered.keys() & signature(work).parameters})
