"""Tells systemd that a program is ready and that its loop still turns, as in sd_notify(3)."""

import os
import socket
import time
from contextlib import suppress


class Watchdog:
    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._every_s = int(os.environ.get("WATCHDOG_USEC", "60000000")) / 4e6
        self._fed_s = time.monotonic()
        self._notify(b"READY=1")

    def feed(self) -> None:
        if time.monotonic() - self._fed_s >= self._every_s:
            self._fed_s = time.monotonic()
            self._notify(b"WATCHDOG=1")

    def _notify(self, state: bytes) -> None:
        if self._address:
            address = "\0" + self._address[1:] if self._address.startswith("@") else self._address
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto(state, socket.MSG_DONTWAIT, address)
