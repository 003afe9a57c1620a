"""Progress of work that takes seconds."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airquilt.cli.common import say

QUIET_S = 1.0  # Work that is over sooner says nothing to a log, and longer work a line this often.


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """At a terminal, one line that is rewritten and then goes."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda message: status.update(Text(message))
        return
    said_s = time.monotonic()

    def now_and_then(message: str) -> None:
        nonlocal said_s
        if time.monotonic() - said_s >= QUIET_S:
            say(message)
            said_s = time.monotonic()

    yield now_and_then
