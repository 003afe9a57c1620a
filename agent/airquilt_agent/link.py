"""One board's serial port: kept open, drained without pause, and found again after any fault."""

import errno
import logging
import math
import termios
import threading
import time
from collections.abc import Callable
from pathlib import Path

import serial

from airquilt_agent.boards.base import Event, Fault, Resting, Sample, Send, WarmingUp
from airquilt_agent.config import BoardConfig
from airquilt_agent.pi import port_advice
from airquilt_agent.protocol.messages import BROKEN_STATES, BoardHealth

log = logging.getLogger(__name__)

BY_SOCKET = Path("/dev/serial/by-path")
READ_TIMEOUT_S = 0.2
RETRY_S = (0.25, 5.0)
QUIET_AFTER_S = 120.0  # For a board that sets no patience of its own.
LOG_FAULTS_EVERY_S = 600.0


def open_port(port: str, baud: int, parity: str = "N", stop_bits: int = 1) -> serial.Serial:
    return serial.serial_for_url(
        port, baud, parity=parity, stopbits=stop_bits, timeout=READ_TIMEOUT_S, write_timeout=2, exclusive=True
    )


def explain(error: Exception, port: str) -> str:
    if isinstance(error, termios.error) and error.args[0] == errno.EINVAL:
        return f"{port} refuses this parity or baud rate; a Pi's mini UART and a simulator have no parity"
    match getattr(error, "errno", None):
        case errno.ENOENT | errno.ENXIO | errno.ENODEV:
            advice = port_advice(port) or "plug the board in, or find its port with `airquilt-agent doctor`"
            return f"{port} is not there; {advice}"
        case errno.EACCES | errno.EPERM:
            return f"no permission to open {port}; add this user to the port's group, usually dialout"
        case errno.EAGAIN | errno.EBUSY:
            return f"another program has {port} open; stop it"
    return f"{port} failed ({error}); the board was unplugged, or a second program is reading it"


def _socket_name(port: str) -> Path | None:
    """The name that follows the port's USB socket, even when the adapter comes back under a new number."""
    if Path(port).is_symlink():  # The operator has chosen a stable name already.
        return None
    return next((link for link in BY_SOCKET.glob("*") if link.resolve() == Path(port)), None)


class Link(threading.Thread):
    """Calls `on_sample` from its own thread, as each sample arrives."""

    def __init__(self, board: BoardConfig, on_sample: Callable[[str, Sample], None]) -> None:
        super().__init__(name=f"board {board.channel}", daemon=True)
        self.health = BoardHealth(board.channel, driver=board.driver_name)
        self.stopping = threading.Event()
        self._board, self._on_sample = board, on_sample
        self._next_log_s = 0.0
        self._heard_bytes = False  # Since the board last showed that it works.
        self._cause = ""  # The reason of the last decisive fault since then.
        self._explained = False  # Whether the diagnosis rests on one, and so goes before other faults.

    def run(self) -> None:
        socket_name: Path | None = None
        wait_s = RETRY_S[0]
        while not self.stopping.is_set():
            name = str(socket_name) if socket_name and socket_name.exists() else self._board.port
            samples = self.health.samples
            try:
                serial_format = self._board.driver(self._board.options).serial_format
                with open_port(name, self._board.baud, *serial_format) as port:
                    socket_name = socket_name or _socket_name(name)
                    self.health.state, self.health.problem = "starting", ""
                    while not self.stopping.is_set():
                        self._converse(port)
            except Exception as error:  # A fault in a driver, too, must cost no more than a reopening.
                self.health.errors += self.health.state != "closed"
                self.health.state, self.health.problem = "closed", explain(error, name)
                log.warning("%s: %s", self._board.channel, self.health.problem)
            wait_s = RETRY_S[0] if self.health.samples > samples else min(2 * wait_s, RETRY_S[1])
            self.stopping.wait(wait_s)

    def _converse(self, port: serial.Serial) -> None:
        """Talk until the board has given no sample for as long as its driver will wait."""
        driver = self._board.driver(self._board.options)
        began_s = fed_s = time.monotonic()
        self._act_on(driver.tick(0.0), port.write)
        while not self.stopping.is_set():
            chunk = port.read(port.in_waiting or 1)
            now_s = time.monotonic()
            if chunk:
                self._heard_bytes = True
                if self._act_on(driver.feed(chunk), port.write):
                    fed_s = now_s
            if self._act_on(driver.tick(now_s - began_s), port.write):
                fed_s = now_s
            if now_s - fed_s > (driver.patience_s if math.isfinite(driver.patience_s) else QUIET_AFTER_S):
                self.diagnose()
                if math.isfinite(driver.patience_s):
                    return
                fed_s = now_s
        port.write(driver.farewell())

    def diagnose(self) -> None:
        """Say why no sample has come."""
        heard_bytes, self._heard_bytes = self._heard_bytes, False
        cause, self._cause = self._cause, ""
        self._explained = bool(cause)
        if heard_bytes:
            self.health.state = "unreadable"
            self.health.problem = (
                cause or "bytes arrive but no valid frame; check the driver and the baud rate"
            )
        else:
            self.health.state = "silent"
            advice = (
                port_advice(self._board.port) or cause or "check the board's power, and that TX goes to RX"
            )
            self.health.problem = f"no bytes arrive; {advice}"
        log.warning("%s: %s", self._board.channel, self.health.problem)

    def _act_on(self, events: list[Event], write: Callable[[bytes], object]) -> bool:
        """Return whether the board showed that it works."""
        works = False
        for event in events:
            match event:
                case Send(data):
                    write(data)
                case Sample():
                    if self.health.state in BROKEN_STATES:
                        self.health.problem = ""
                    self.health.samples += 1
                    self.health.state, works = "reading", True
                    self._on_sample(self._board.channel, event)
                case WarmingUp():
                    if self.health.state in BROKEN_STATES:
                        self.health.problem = ""
                    self.health.state, works = "warming up", True
                case Resting():  # Its state stays as it is, since older coordinators know of no other.
                    works = True
                case Fault(reason, decisive):
                    self.health.errors += 1
                    if decisive:
                        self._cause = reason[:300]
                    if not (self._explained and self.health.state in BROKEN_STATES):
                        self.health.problem = reason[:300]
                    if time.monotonic() >= self._next_log_s:
                        self._next_log_s = time.monotonic() + LOG_FAULTS_EVERY_S
                        log.warning("%s: %s", self._board.channel, reason)
        if works:
            self._heard_bytes, self._cause = False, ""
        return works
