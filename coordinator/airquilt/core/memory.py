"""Giving freed memory back to the system."""

import ctypes
from contextlib import suppress


def release_freed_memory() -> None:
    """glibc keeps what many small arrays have freed, where a large one cannot reuse it. Other libraries lack this."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
