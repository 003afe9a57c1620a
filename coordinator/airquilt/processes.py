"""Functions run in processes of their own, which never outlive the one that started them.

`multiprocessing` would add a tracker process that lingers after Ctrl-C.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pkgutil import resolve_name

from airquilt_agent.protocol.console import start_logging, stop_on_signals
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"  # Where they listen, and reach each other.
GRACE_S = 4.0
RESTART_AFTER_S = 1.0


class Child:
    """Runs `module:function` as `function(stop, *arguments)`, where `stop` is a `threading.Event`."""

    def __init__(self, target: str, *arguments: object, log_level: int = logging.INFO) -> None:
        self.target = target
        self._order = pickle.dumps((log_level, arguments))  # On a pipe, since arguments may hold keys.
        self._start()

    def _start(self) -> None:
        self._started_s = time.monotonic()
        command = [sys.executable, "-P", "-m", __name__, self.target]
        # The arrays are small, and the cores are shared out by process.
        environment = {"OMP_NUM_THREADS": "1", **os.environ}
        # Ctrl-C is for the parent, which stops its children in order. They inherit the mask, from their first line.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        assert self.process.stdin
        self._pipe = self.process.stdin
        with suppress(BrokenPipeError):
            self._pipe.write(self._order)
            self._pipe.flush()

    def revive(self) -> None:
        """Start it again if it has ended. Call this now and then."""
        if self.process.poll() is not None and time.monotonic() - self._started_s > RESTART_AFTER_S:
            log.warning("%s ended with status %d; starting it again", self.target, self.process.returncode)
            self.close()
            self._start()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.close()


def stop_all(children: Iterable[Child]) -> None:
    children = list(children)
    for child in children:
        child.process.terminate()
    deadline_s = time.monotonic() + GRACE_S
    for child in children:
        try:
            child.process.wait(max(0, deadline_s - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()
        child.close()


def _run(target: str) -> None:
    stop = stop_on_signals()
    log_level, arguments = pickle.load(sys.stdin.buffer)
    start_logging(log_level)

    def end_with_parent() -> None:
        os.read(0, 1)  # Returns once the parent's end of the pipe has closed.
        stop.set()
        time.sleep(GRACE_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        resolve_name(target)(stop, *arguments)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    _run(sys.argv[1])
