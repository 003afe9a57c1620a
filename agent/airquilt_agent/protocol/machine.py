"""What a machine knows of its own time."""

import ctypes
import sys
import time
from functools import cache
from pathlib import Path

KERNEL_CLOCK_UNSET = 5  # TIME_ERROR, from adjtimex(2).
_UPTIME = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC
_LIBC = ctypes.CDLL(None)


@cache
def boot_id() -> str:
    """Empty on a system that gives its boots no names."""
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text().strip() if path.exists() else ""


def uptime_ns() -> int:
    """It runs on while the machine sleeps, and is never stepped."""
    return time.clock_gettime_ns(_UPTIME)


def uptime_ms() -> int:
    return uptime_ns() // 1_000_000


def is_synchronised() -> bool:
    """Whether a time service vouches for the wall clock. A plausible date proves nothing."""
    # A zeroed `struct timex` only asks.
    return (
        sys.platform == "linux"
        and 0 <= int(_LIBC.adjtimex(ctypes.create_string_buffer(512))) < KERNEL_CLOCK_UNSET
    )
