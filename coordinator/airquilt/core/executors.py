"""Where a cycle's independent tasks run: here, in a pool of local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from airquilt_agent.protocol.errors import InputError

POOL_FROM_NODES = 300  # With fewer, starting the processes takes longer than they save.
MAX_WORKERS = 8
CONNECT_PATIENCE_S = 20.0

Mapper = Callable[..., Iterator[Any]]


@contextmanager
def task_runner(nodes: int, dask: str | None = None) -> Iterator[Mapper]:
    """A function like `map`."""
    # They inherit a niceness that lets ingest and the page go first.
    workers = min(os.cpu_count() or 1, MAX_WORKERS)
    if dask:
        with _Cluster(dask) as cluster:
            yield cluster.map
    elif nodes >= POOL_FROM_NODES and workers > 1:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
            try:
                yield pool.map
            except KeyboardInterrupt:  # The pool would finish its tasks first.
                for worker in multiprocessing.active_children():
                    worker.terminate()
                raise
    else:
        yield map


class _Cluster(ExitStack):
    """Connects at the first task, so that any trouble is the cycle's, and is reported with it."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address, self._problem = address, ""
        self._client: Any = None

    def map(self, work: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        client = self._ready()
        # As partials, or Dask would look through the arguments for tasks of its own.
        futures = [
            client.submit(_on_one_thread, partial(work, *row), pure=False)
            for row in zip(*columns, strict=False)
        ]
        futures.reverse()
        while futures:
            yield self._result(futures.pop())

    def _result(self, future: Any) -> Any:
        while not future.done():  # Dask itself would wait for ever for a worker to come back.
            try:
                future.exception(timeout=CONNECT_PATIENCE_S)
            except (TimeoutError, CancelledError):
                self._ready()
        if future.cancelled():
            raise InputError(f"the Dask cluster at {self._address} dropped a task; see its scheduler's log")
        return future.result()

    def _ready(self) -> Any:
        """The client, once the cluster has a worker. After one failure, the cycle's other parts fail at once."""
        if not self._problem:
            try:
                import dask
                from distributed import Client

                # Workers have no access to the store, so tasks carry their arrays, which Dask would warn of.
                dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
                self._client = self._client or self.enter_context(
                    Client(self._address, timeout=CONNECT_PATIENCE_S, set_as_default=False)
                )
                deadline_s = time.monotonic() + CONNECT_PATIENCE_S
                while time.monotonic() < deadline_s:
                    if self._client.nthreads():
                        return self._client
                    time.sleep(0.2)
                self._problem = (
                    f"the Dask cluster at {self._address} has no workers; start some with `dask worker`"
                )
            except ModuleNotFoundError:
                self._problem = "Dask needs the cluster extra; run: pip install '.[coordinator,cluster]'"
            except Exception:  # Dask has no one kind of error for a scheduler that is wrong or gone.
                self._problem = (
                    f"the Dask cluster at {self._address} cannot be reached; start it, or correct that"
                )
        raise InputError(self._problem)


def _on_one_thread(task: Callable[[], Any]) -> Any:
    threadpool_limits(1)
    return task()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
