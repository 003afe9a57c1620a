"""Where a cycle's independent tasks run: here, in a pool of local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from airquilt.cycle.examination import Mapper
from airquilt_agent.protocol.errors import InputError

POOL_FROM_NODES = 300  # With fewer, starting the processes takes longer than they save.
MAX_WORKERS = 8
CONNECT_PATIENCE_S = 20


@contextmanager
def task_runner(nodes: int, dask: str | None = None) -> Iterator[Mapper]:
    """A function like `map`."""
    # One core is left to ingest and the page.
    workers = min((os.cpu_count() or 1) - 1, MAX_WORKERS)
    if dask:
        try:
            from distributed import Client
        except ModuleNotFoundError:
            raise InputError(
                "--dask needs the cluster extra; run: pip install '.[coordinator,cluster]'"
            ) from None
        with Client(dask, timeout=CONNECT_PATIENCE_S, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=CONNECT_PATIENCE_S)
            with client.get_executor(pure=False) as executor:
                yield executor.map
    elif nodes >= POOL_FROM_NODES and workers > 1:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
            yield pool.map
    else:
        yield map


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
