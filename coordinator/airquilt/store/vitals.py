"""Lets `serve` tell the page and the alerts which of its processes are failing.

It holds a file's lock for each, since a hung process may hold the store's, and a lock ends with its holder.
"""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import IO

SUFFIX = ".failing"


class Vitals:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, IO[str]] = {}

    def report(self, failing: set[str]) -> None:
        """Call this now and then."""
        for job in self._held.keys() - failing:
            self._held.pop(job).close()
        for job in failing - self._held.keys():
            with suppress(OSError):
                file = (self._folder / (job + SUFFIX)).open("a")
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._held[job] = file
                except BlockingIOError:
                    file.close()


def failing_jobs(folder: Path) -> list[str]:
    failing = []
    for path in sorted(folder.glob("*" + SUFFIX)):
        with path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                failing.append(path.stem)
    return failing
