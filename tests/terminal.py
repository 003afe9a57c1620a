"""Runs an `airquilt` command as a person at a terminal would."""

import os
import pty
import subprocess
from contextlib import suppress

from rig import PROGRAMS


def typed(answer, *arguments, cwd=None):
    """Returns the exit status, what the terminal showed, and the standard output, which goes to a pipe."""
    ours, theirs = pty.openpty()
    command = [PROGRAMS / "airquilt", *map(str, arguments)]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, cwd=cwd) as process:
        os.close(theirs)
        os.write(ours, f"{answer}\n".encode())
        shown = b""
        with suppress(OSError):  # As the command closes its end.
            while more := os.read(ours, 4096):
                shown += more
        output = process.stdout.read().decode()
    os.close(ours)
    return process.returncode, shown.decode(), output
