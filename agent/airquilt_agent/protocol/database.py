"""How both ends open and lock their SQLite files."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from operator import methodcaller
from pathlib import Path

from airquilt_agent.protocol.errors import InputError

DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# On a full disk, the file that lets processes share a database cannot be made. One alone can still read it.
NO_ROOM_TO_SHARE = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE


def open_file(path: Path, *, alone: bool = False) -> sqlite3.Connection:
    """Open a private database whose commits survive a power cut. `alone` shuts other connections out."""
    if not path.exists():  # Closing any descriptor of an open database would drop SQLite's locks on it.
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    # A flipped bit in a text is for its row's checksum to find, and must not fail the whole query.
    connection.text_factory = methodcaller("decode", "utf-8", "replace")
    try:
        if alone:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA journal_size_limit = 16000000")
        return connection
    except Exception as error:  # SQLite's message about a damaged schema may not even be text.
        connection.close()
        if not alone and getattr(error, "sqlite_errorcode", 0) in NO_ROOM_TO_SHARE:
            return open_file(path, alone=True)
        raise


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[None]:
    """Hold a lock across processes. Wait for it, or with `busy` fail at once with that message."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError:
            raise InputError(busy) from None
        yield
