"""Starts jobs and watches over them."""

import logging
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from airquilt.core.processes import Child, Spare
from airquilt.core.times import now_ms
from airquilt.store import Store, jobs
from airquilt.store.database import STORAGE_ERRORS
from airquilt.store.imports.history import clear_hidden
from airquilt.web.jobs.process import Work
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

AT_ONCE = 2
TICK_S = 0.1
TOUCH_S = 10
SPARE_S = 300


class Runner:
    """With `keeps_spare`, a process stands ready for a while after a question, since more often follow."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.keeps_spare = folder, False
        self._slots = threading.Semaphore(AT_ONCE)
        self._watchers: dict[int, threading.Thread] = {}
        self._spares: list[Spare] = []

    def start(
        self,
        store: Store,
        kind: str,
        work: Work,
        doing: str = "",
        *,
        files: TemporaryDirectory[str] | None = None,
        ticket: str | None = None,
    ) -> int:
        """`doing` is its first progress. `files` are its uploads, which go when it ends."""
        with ExitStack() as stack:
            if files:
                stack.enter_context(files)
            number = jobs.add(store, kind, now_ms=now_ms(), ticket=ticket)
            order = number, kind, (self._folder, number, store.author, work, doing), stack.pop_all()
        watcher = self._watchers[number] = threading.Thread(target=self._watch, args=order, daemon=True)
        watcher.start()
        return number

    def wait(self, number: int | None = None) -> None:
        """Until this job has ended, or all that were started here."""
        for each, watcher in list(self._watchers.items()):
            if number in (None, each):
                watcher.join()

    def _child(self, arguments: tuple[object, ...]) -> Child:
        with suppress(IndexError):
            if (spare := self._spares.pop()).process.poll() is None:
                return spare.give(*arguments)
            spare.close()
        return Child("airquilt.web.jobs.process:run_job", *arguments)

    def _keep_spare(self) -> None:
        def end_if_unused() -> None:
            with suppress(ValueError):
                self._spares.remove(spare)
                _end(spare)

        self._spares.append(spare := Spare("airquilt.web.jobs.ready:run_job"))
        timer = threading.Timer(SPARE_S, end_if_unused)
        timer.daemon = True
        timer.start()

    def _watch(self, number: int, kind: str, arguments: tuple[object, ...], stack: ExitStack) -> None:
        stack.callback(self._watchers.pop, number)
        try:
            with stack, Store(self._folder) as store:
                child, touched_s = None, time.monotonic()
                while jobs.get(store, number, now_ms=now_ms()).state == "running":
                    if child is None and self._slots.acquire(blocking=False):
                        stack.callback(self._slots.release)
                        child = self._child(arguments)
                        if kind == "history" and self.keeps_spare and not self._spares:
                            self._keep_spare()
                        if kind == "import":
                            stack.callback(_clear_unfinished_import, self._folder)
                        stack.callback(_end, child)
                    elif child and child.process.poll() is not None:
                        reason = "it stopped before it had finished; the coordinator's log may say why"
                        jobs.end(store, number, "failed", reason, now_ms=now_ms())
                    elif time.monotonic() - touched_s > TOUCH_S:
                        jobs.touch(store, number, now_ms=now_ms())
                        touched_s = time.monotonic()
                    time.sleep(TICK_S)
        except STORAGE_ERRORS as error:
            log.error("job %d was given up (%s)", number, error)


def _end(child: Child) -> None:
    child.process.kill()  # All of a job's writes are transactions.
    child.process.wait()
    child.close()


def _clear_unfinished_import(folder: Path) -> None:
    with suppress(InputError), Store(folder) as store, store.lock("import", busy="the next import does it"):
        clear_hidden(store)
