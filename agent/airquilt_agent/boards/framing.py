"""Cut a stream of bytes into lines or frames, in bounded memory, however the port splits it."""

import re

from airquilt_agent.boards.base import Fault


class Lines:
    """Lines that end in LF, CR or both. Empty ones are dropped."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = b""

    def feed(self, chunk: bytes) -> list[bytes | Fault]:
        *lines, rest = re.split(rb"[\r\n]", self._pending + chunk)
        # One byte past the limit is enough to remember that this line is spoiled.
        self._pending = rest[: self._limit + 1]
        overrun = Fault(f"a line is longer than {self._limit} bytes; check the baud rate")
        return [overrun if len(line) > self._limit else line for line in lines if line]
