"""Cut a stream of bytes into lines or frames, in bounded memory, however the port splits it."""

import re
from collections.abc import Callable, Mapping

from airquilt_agent.boards.base import Event, Fault

BAD_CHECKSUM = Fault("a frame has a wrong checksum; if many do, check the wiring and the power supply")
STRAY_BYTES = Fault("some bytes belong to no frame; if no frame comes, check the baud rate and the driver")

_STRAY_BYTES_PER_FAULT = 64  # More than a frame, so that one spoiled frame counts once.


class Lines:
    """Lines that end in LF, CR or both, or in another `end`. Empty ones are dropped."""

    def __init__(self, limit: int, end: bytes = rb"[\r\n]") -> None:
        self._end = re.compile(end)
        self._limit = limit
        self._overrun = Fault(f"a message is longer than {limit} bytes; check the baud rate and the driver")
        self._pending = b""

    def feed(self, chunk: bytes) -> list[bytes | Fault]:
        *lines, rest = self._end.split(self._pending + chunk)
        # One byte past the limit is enough to remember that this line is spoiled.
        self._pending = rest[: self._limit + 1]
        return [self._overrun if len(line) > self._limit else line for line in lines if line]


class Frames:
    """Binary frames. `sizes` maps each head, all of one length, to the size of its whole frame."""

    def __init__(self, sizes: Mapping[bytes, int], is_sound: Callable[[bytes], bool]) -> None:
        self._sizes = sizes
        self._head = len(next(iter(sizes)))
        self._is_sound = is_sound
        self._pending = b""
        self._dropped = 0

    def feed(self, chunk: bytes) -> list[bytes | Fault]:
        data, at = self._pending + chunk, 0
        found: list[bytes | Fault] = []
        while at + self._head <= len(data):
            size = self._sizes.get(data[at : at + self._head], 0)
            if at + size > len(data):
                break
            if size and self._is_sound(frame := data[at : at + size]):
                found.append(frame)
                at, self._dropped = at + size, 0
                continue
            if size:
                found.append(BAD_CHECKSUM)
                self._dropped = 0
            elif self._dropped % _STRAY_BYTES_PER_FAULT == 0:
                found.append(STRAY_BYTES)
            # Only one byte goes, since a good frame may start inside a spoiled one.
            at, self._dropped = at + 1, self._dropped + 1
        self._pending = data[at:]
        return found


def decode_each(pieces: list[bytes | Fault], decode: Callable[[bytes], list[Event]]) -> list[Event]:
    return [event for piece in pieces for event in ([piece] if isinstance(piece, Fault) else decode(piece))]
