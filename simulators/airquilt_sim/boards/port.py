"""A simulated board on a pseudo-terminal, which programs open like any serial port."""

import os
import selectors
import socket
import threading
import time
import tty
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Self

from airquilt_agent.protocol.errors import InputError
from airquilt_sim.boards.device import Device
from airquilt_sim.boards.devices import DEVICES
from airquilt_sim.boards.sensors import Measure, Sensors

FAULTS = {
    "garbage": "random bytes come between messages",
    "checksum": "every message has a flipped bit",
    "silence": "the board sends nothing",
    "stuck": "every value repeats",
    "spike": "one reading in five has ten times the pollution",
    "drift": "pollutants creep upwards",
    "fan": "an SPS30's fan is blocked",
}


class VirtualPort:
    """Runs the board in a thread while it is plugged in. `faults` may be changed at any time.

    `measure` gives the true values; typical ones stand in for any others that the board has.
    A board that streams does so every `every_s` seconds. `warm_up_s` replaces its real warm-up time.
    """

    path: Path

    def __init__(
        self,
        driver: str,
        measure: Measure,
        *,
        link: Path | None = None,
        seed: int = 0,
        every_s: float = 1.0,
        warm_up_s: float | None = None,
    ) -> None:
        if driver not in DEVICES:
            raise InputError(f"there is no simulator for '{driver}'; use one of {', '.join(DEVICES)}")
        if not 0 < every_s <= 86400:
            raise InputError("the time between readings must be above 0 and at most 86400 seconds")
        self.faults: set[str] = set()
        self._link = link
        self._random = Random(seed)
        sensors = Sensors(measure, DEVICES[driver].needs, self._random, lambda: self.faults)
        self._power_up = partial(DEVICES[driver], sensors.read, every_s, warm_up_s)
        self._plugged: ExitStack | None = None

    def __enter__(self) -> Self:
        self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def plug(self) -> None:
        """Power the board up on a new terminal. `path` changes, unless it is a link."""
        if self._plugged:
            return
        with ExitStack() as stack:
            # We hold the user's end open too, so that ours does not fail between their visits.
            ours, theirs = os.openpty()
            stack.callback(os.close, ours)
            stack.callback(os.close, theirs)
            tty.setraw(theirs)
            os.set_blocking(ours, False)
            terminal = Path(os.ttyname(theirs))
            if self._link:
                _point(self._link, terminal)
                stack.callback(self._link.unlink, missing_ok=True)
            self.path = self._link or terminal
            stop, stopped = map(stack.enter_context, socket.socketpair())
            thread = threading.Thread(target=self._run, args=(self._power_up(), ours, stopped), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.send, b".")
            self._plugged = stack.pop_all()

    def unplug(self) -> None:
        """Take the port away, as pulling its USB plug does."""
        if self._plugged:
            self._plugged.close()
            self._plugged = None

    def _run(self, device: Device, terminal: int, stopped: socket.socket) -> None:
        started_s = time.monotonic()
        with selectors.DefaultSelector() as selector:
            selector.register(terminal, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while True:
                ready = {
                    key.fileobj for key, _ in selector.select(started_s + device.due_s - time.monotonic())
                }
                if stopped in ready:
                    return
                device.faults = self.faults
                messages = device.advance(time.monotonic() - started_s)
                with suppress(BlockingIOError):  # Like a real wire, it loses what nobody reads.
                    if ready:
                        messages += device.receive(os.read(terminal, 4096))
                    for message in messages:
                        os.write(terminal, self._on_the_wire(device, message))

    def _on_the_wire(self, device: Device, message: bytes) -> bytes:
        if "silence" in self.faults:
            return b""
        if "checksum" in self.faults:
            message = device.spoil(message)
        if "garbage" in self.faults and self._random.random() < 0.5:
            message = self._random.randbytes(self._random.randint(1, 24)) + b"\r\n" + message
        return message


def _point(link: Path, terminal: Path) -> None:
    """Replace a link that an earlier run left, but never a file."""
    try:
        if link.is_symlink():
            link.unlink()
        link.symlink_to(terminal)
    except OSError as error:
        raise InputError(f"cannot make the link {link}: {error.strerror}; choose another path") from error
