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
STOPPED_PATIENCE_S = 10
# Of a process that reports its progress: when it counts as failing, and when it is replaced.
LATE_S, HUNG_S = 60, 120
# So many in a row are a failure, and no mishap. What ends ingest may come only with a node's next try, in 16 s.
SHORT_LIFE_S, SHORT_LIVES = 30, 3

_progress_pipe: int | None = None  # In a child, the way to its parent.


def report_progress() -> None:
    """Say that the main loop still turns. A child that has said so once is replaced if it stops saying so."""
    if _progress_pipe is not None:
        with suppress(OSError):
            os.write(_progress_pipe, b".")


class Child:
    """Runs `module:function` as `function(stop, *arguments)`, where `stop` is a `threading.Event`."""

    def __init__(self, target: str, *arguments: object, log_level: int = logging.INFO) -> None:
        self.target = target
        self._order = pickle.dumps((log_level, arguments))  # On a pipe, since arguments may hold keys.
        self._short_lives = 0
        self._start()

    def _start(self) -> None:
        self._started_s = self._tended_s = time.monotonic()
        self._stopped_s = 0.0
        self._silent_s: float | None = None
        command = [sys.executable, "-P", "-c", f"from {__name__} import run_child; run_child()", self.target]
        # The arrays are small, and the cores are shared out by process.
        environment = {"OMP_NUM_THREADS": "1", **os.environ}
        # Ctrl-C is for the parent, which stops its children in order. They inherit the mask, from their first line.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        assert self.process.stdin
        assert self.process.stdout
        self._pipe, self._progress = self.process.stdin, self.process.stdout
        os.set_blocking(self._progress.fileno(), False)
        self._send_order()

    def _send_order(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.write(self._order)
            self._pipe.flush()

    @property
    def failing(self) -> bool:
        """As `revive` last found it."""
        keeps_ending = self._short_lives >= SHORT_LIVES and self._tended_s - self._started_s < SHORT_LIFE_S
        return keeps_ending or self._stopped_s > 1 or (self._silent_s or 0) > LATE_S

    def revive(self) -> None:
        """Start it again if it has ended or hangs. Call this often."""
        self.kill_if_hung()
        if (
            self.process.poll() is not None
            and (life_s := time.monotonic() - self._started_s) > RESTART_AFTER_S
        ):
            log.warning("%s ended with status %d; starting it again", self.target, self.process.returncode)
            self._short_lives = self._short_lives + 1 if life_s < SHORT_LIFE_S else 0
            self.close()
            self._start()

    def kill_if_hung(self) -> None:
        # Time in which the parent did not run either, as after Ctrl-Z, is not held against the child.
        now_s = time.monotonic()
        passed_s, self._tended_s = min(now_s - self._tended_s, 1), now_s
        if self.process.poll() is not None:
            return
        if self._progress.read():
            self._silent_s = 0
        elif self._silent_s is not None:
            self._silent_s += passed_s
        self._stopped_s = self._stopped_s + passed_s if self._is_stopped() else 0
        if self._stopped_s > STOPPED_PATIENCE_S or (self._silent_s or 0) > HUNG_S:
            log.error("%s is hung; killing it", self.target)
            self.process.kill()

    def _is_stopped(self) -> bool:
        if sys.platform == "linux":
            with suppress(ChildProcessError):
                return (
                    os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
                )
        return False

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.close()
        self._progress.close()


class Spare(Child):
    """A child that imports its target at once, and runs it only when it is given the arguments."""

    def __init__(self, target: str) -> None:
        self.target, self._order = target, b""
        self._start()

    def give(self, *arguments: object) -> Child:
        self._order = pickle.dumps((logging.INFO, arguments))
        self._send_order()
        return self


def stop_all(children: Iterable[Child]) -> None:
    children = list(children)
    for child in children:
        child.process.terminate()
        child.process.send_signal(signal.SIGCONT)
    deadline_s = time.monotonic() + GRACE_S
    for child in children:
        try:
            child.process.wait(max(0, deadline_s - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()
        child.close()


def run_child() -> None:
    global _progress_pipe
    _progress_pipe = os.dup(1)
    os.set_blocking(_progress_pipe, False)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    stop = stop_on_signals()
    target = resolve_name(sys.argv[1])
    try:
        log_level, arguments = pickle.load(sys.stdin.buffer)
    except EOFError:  # The parent has gone.
        return
    start_logging(log_level)

    def end_with_parent() -> None:
        os.read(0, 1)  # Returns once the parent's end of the pipe has closed.
        stop.set()
        time.sleep(GRACE_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        target(stop, *arguments)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
